//! What the daemon pays for each byte that it unpacks, searches, edits or converts to base64.

use std::fs;
use std::io::{Cursor, Read, Write};
use std::net::TcpStream;
use std::path::Path;

use amiga_packer::{Archive, Member, Method};
use anyhow::{Context, Result, ensure};
use data_encoding::BASE64;
use serde_json::{Value, json};

use super::Figure;
use super::client::Client;
use super::machine::{Machine, put};
use super::samples::{executable, text};

const SIZE: usize = 2 << 20;
/// In instructions a byte.
const LHA_GOAL: f64 = 60.0;
const TEXT_GOAL: f64 = 5.0;
const BASE64_GOAL: f64 = 10.0;

/// What is searched for, and whether its letter case matters. Each is rare enough to fit on one page.
const SEARCHES: [(&str, bool); 5] =
    [("deadlock", false), ("TODO", false), ("Amiga's own", true), ("let mut tree = ", false), ("Größe", false)];

/// Runs `work` on [`SIZE`] bytes, and leaves its profile under the figure's name.
fn per_byte<T>(machine: &Machine, name: &str, work: impl FnOnce() -> Result<T>) -> Result<Figure> {
    let profile = name.replace(|character: char| !character.is_alphanumeric(), "-");
    let cost = machine.cost(&format!("formats-{profile}"), work)?;
    Ok(Figure::new(format!("{name}, instructions a byte"), cost.of("/instructions") / SIZE as f64))
}

fn extraction(machine: &Machine, client: &mut Client) -> Result<Vec<Figure>> {
    let (work, mut figures) = (machine.folder.join("root/Work"), Vec::new());
    for (kind, content) in [("code", executable(SIZE)?), ("text", text(SIZE)?)] {
        for (id, method) in [("lh5", Method::Compressed), ("lh6", Method::Lh6), ("lh7", Method::Lh7)] {
            let mut archive = Archive::new(Cursor::new(Vec::new()));
            archive.file(&Member { method, ..Member::new("file") }, &content[..])?;
            put(&work.join("archive.lha"), archive.finish()?.into_inner())?;
            fs::create_dir(work.join(format!("{kind}-{id}")))?;
            let arguments =
                json!({"archive": "Work:archive.lha", "dest": format!("Work:{kind}-{id}"), "confirm": true});
            let figure =
                per_byte(machine, &format!("{id} of {kind}"), || client.call("installer_apply_lha", arguments))?;
            ensure!(fs::read(work.join(format!("{kind}-{id}/file")))? == content, "the file was not unpacked whole");
            figures.push(figure.at_most(LHA_GOAL));
        }
    }
    Ok(figures)
}

fn searches(machine: &Machine, client: &mut Client) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for (kind, content, searches) in [("text", text(SIZE)?, &SEARCHES[..]), ("code", executable(SIZE)?, &SEARCHES[..1])]
    {
        put(&machine.folder.join("root/Work/searched"), content)?;
        for (wanted, case_sensitive) in searches {
            let arguments = json!({"path": "Work:searched", "text": wanted, "case_sensitive": case_sensitive});
            let figure = per_byte(machine, &format!("fs_search of {kind} for {wanted:?}"), || {
                ensure!(client.call("fs_search", arguments)?["truncated"] == false, "the search has stopped early");
                Ok(())
            })?;
            figures.push(figure.at_most(TEXT_GOAL));
        }
    }
    Ok(figures)
}

/// The first line from `offset` on that occurs only once.
fn unique_line(text: &str, offset: usize) -> Result<&str> {
    let mut lines = text[text.floor_char_boundary(offset)..].lines().skip(1);
    lines.find(|line| text.matches(line).take(2).count() == 1).context("every line is repeated")
}

fn edits(machine: &Machine, client: &mut Client) -> Result<Vec<Figure>> {
    let (text, mut figures) = (String::from_utf8(text(SIZE)?)?, Vec::new());
    let with_crlf = text.replace('\n', "\r\n");
    let with_crlf = &with_crlf[..with_crlf.floor_char_boundary(SIZE)];
    let two_lines = format!("{}\n", unique_line(with_crlf, SIZE / 2)?);
    let cases = [
        ("of a line at the start", &text[..], unique_line(&text, 0)?, false),
        ("of a line at the end", &text, unique_line(&text, SIZE - SIZE / 50)?, false),
        ("of a line with CRLF", with_crlf, &two_lines, false),
        ("of a word everywhere", &text, "Duration", true),
    ];
    for (number, (name, content, old_text, replace_all)) in cases.into_iter().enumerate() {
        put(&machine.folder.join(format!("root/Work/edited{number}")), content)?;
        let path = format!("Work:edited{number}");
        let arguments = json!({"path": path, "old_text": old_text, "new_text": "new", "replace_all": replace_all});
        figures.push(
            per_byte(machine, &format!("fs_edit {name}"), || client.call("fs_edit", arguments))?.at_most(TEXT_GOAL),
        );
    }
    Ok(figures)
}

/// Makes one call on the legacy wire. Our own host would use its raw streams for a file of this size.
fn legacy_call(wire: &mut TcpStream, method: &str, params: Value) -> Result<Value> {
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
    wire.write_all(&[&(request.len() as u32).to_be_bytes(), request.as_bytes()].concat())?;
    let mut length = [0; 4];
    wire.read_exact(&mut length)?;
    let mut reply = vec![0; u32::from_be_bytes(length) as usize];
    wire.read_exact(&mut reply)?;
    let mut reply: Value = serde_json::from_slice(&reply)?;
    ensure!(reply["error"].is_null(), "{reply}");
    Ok(reply["result"].take())
}

fn base64(machine: &Machine, client: &mut Client) -> Result<Vec<Figure>> {
    let (mut wire, content) = (TcpStream::connect(("127.0.0.1", machine.port))?, BASE64.encode(&executable(SIZE)?));
    let params = json!({"path": "Work:base64", "content_b64": content});
    let write = per_byte(machine, "base64 in fs.write", || legacy_call(&mut wire, "fs.write", params))?;
    // A file that has only just been written would also be hashed.
    client.call("fs_set_date", json!({"path": "Work:base64", "date": "2000-01-01T00:00:00"}))?;
    let read = per_byte(machine, "base64 in fs.read", || {
        let read = legacy_call(&mut wire, "fs.read", json!({"path": "Work:base64"}))?;
        ensure!(read["content_b64"] == content, "the file has not come back whole");
        Ok(())
    })?;
    Ok(vec![write.at_most(10.5).short_of(BASE64_GOAL), read.at_most(BASE64_GOAL)])
}

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    let machine = Machine::start_profiled(host, folder)?;
    let (mut client, mut figures) = (machine.client()?, Vec::new());
    client.call("sys_version", json!({}))?;
    for part in [extraction, searches, edits, base64] {
        figures.extend(part(&machine, &mut client)?);
    }
    Ok(figures)
}
