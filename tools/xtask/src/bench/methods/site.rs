//! The machine whose methods are measured, with its files, its peer and a client for each wire.

use std::fs::{self, File};
use std::path::Path;

use amiga_model::SandboxStandIn;
use amiga_packer::{Archive, Member};
use amiga_shaper::{Line, Shape, Way};
use anyhow::{Result, ensure};
use data_encoding::BASE64;
use serde_json::{Map, Value, json};

use super::cases::{Case, expand, expand_text};
use crate::bench::client::Client;
use crate::bench::machine::{Machine, put};
use crate::bench::samples;
use crate::shell::{command, output_dir, output_of};

// The sizes of the usual site.
const FILES: usize = 100;
const FILE_BYTES: usize = 1000;
const TEXT_BYTES: usize = 100_000;
const NOTE_BYTES: usize = 2000;
const PROGRAM_BYTES: usize = 500_000;
const MODULES: usize = 30;

/// Each figure is the median of this many calls.
const REPEATS: usize = 3;
/// How many ARexx commands one script sends.
const REXX_COMMANDS: usize = 10;

// The parts of a floor, in instructions.
const CIPHER_FOR_A_CALL: f64 = 6000.0;
const CIPHER_FOR_A_BYTE: f64 = 34.0;
const PREPARING_AN_OS_CALL: f64 = 100.0;

/// A way to call the daemon.
#[derive(Clone, Copy)]
pub enum Interface {
    Mcp,
    CommandLine,
    Rexx,
    Legacy,
}

/// What a call has cost, and the least that it could.
#[derive(Clone, Copy)]
pub struct Measurement {
    pub instructions: f64,
    pub floor: f64,
}

pub struct Site {
    paired: Client,
    legacy: Client,
    line: Line,
    machine: Machine,
    _peer: Machine,
    variables: Map<String, Value>,
    is_large: bool,
}

/// Writes the files of both sides, and returns the variables that hold texts.
fn make_files(folder: &Path, scale: usize) -> Result<Map<String, Value>> {
    let (root, work) = (folder.join("root"), folder.join("root/Work"));
    let machine = "board = 'x5000'\nrexx.applications = true\n[volumes.New]\n";
    put(&root.join("machine.toml"), machine)?;

    let text = samples::text(scale * TEXT_BYTES)?;
    let note: String =
        text.iter().filter(|byte| byte.is_ascii()).take(scale * NOTE_BYTES).map(|byte| *byte as char).collect();
    put(&work.join("note"), &note)?;
    for place in [folder, &work, &folder.join("peer/root/Work")] {
        put(&place.join("text"), &text)?;
    }
    let mut archive = Archive::new(File::create(work.join("drawer.lha"))?);
    for (number, content) in text.chunks(FILE_BYTES).take(scale * FILES).enumerate() {
        let name = format!("source-{number}.c");
        put(&work.join("drawer").join(&name), content)?;
        put(&folder.join("drawer").join(&name), content)?;
        archive.file(&Member::new(&name), content)?;
    }
    archive.finish()?;
    put(&folder.join("large/program"), samples::executable(scale * PROGRAM_BYTES)?)?;

    for name in ["MCPd", "MCPd.symbols"] {
        put(&work.join(name), fs::read(output_dir().join(name))?)?;
    }
    let hello = fs::read(output_dir().join("guests/hello"))?;
    put(&work.join("hello"), &hello)?;
    put(&folder.join("build/hello"), &hello)?;
    put(&root.join("System/Tools/sandboxvm"), SandboxStandIn::V1_1.file())?;

    for name in ["C/MountDiskImage", "Devs/diskimage.device", "L/CDFileSystem"] {
        put(&root.join("System").join(name), "")?;
    }
    put(&work.join("disc.iso"), disc_image())?;
    let modules: String = (0..scale * MODULES).map(|number| format!("MODULE Kickstart/module{number}\n")).collect();
    let kicklayout = format!("LABEL AmigaOS\nEXEC Kickstart/loader\n{modules}");
    put(&work.join("Kickstart/Kicklayout"), &kicklayout)?;
    put(&work.join("Kickstart/loader"), "")?;
    for number in 0..scale * MODULES {
        put(&work.join(format!("Kickstart/module{number}")), "")?;
    }
    for number in 0..REPEATS {
        put(&work.join(format!("Kickstart/added{number}")), "")?;
    }

    let texts = [("note_b64", BASE64.encode(note.as_bytes())), ("note", note), ("kicklayout", kicklayout)];
    Ok(texts.into_iter().map(|(name, text)| (name.into(), text.into())).collect())
}

/// An ISO image that has only a volume name.
fn disc_image() -> Vec<u8> {
    const SECTOR: usize = 2048;
    let mut image = vec![0; 17 * SECTOR];
    let descriptor = &mut image[16 * SECTOR..];
    descriptor[..7].copy_from_slice(b"\x01CD001\x01");
    descriptor[40..72].copy_from_slice(format!("{:32}", "Bench").as_bytes());
    image
}

impl Site {
    /// With `is_large`, files and drawers have ten times their usual size. File data is encrypted, as on a LAN.
    pub fn start(host: &Path, folder: &Path, is_large: bool) -> Result<Self> {
        let mut variables = make_files(folder, if is_large { 10 } else { 1 })?;
        let machine = Machine::start_profiled(host, folder)?;
        let peer = Machine::start(host, &folder.join("peer"))?;
        let endpoint = format!("127.0.0.1:{}", peer.port);
        variables.insert("folder".into(), json!(folder));
        variables.insert("peer".into(), json!(endpoint));
        variables.insert("peer_key".into(), json!(peer.key));

        // The line only counts bytes.
        let line = Line::for_streams(machine.port, Shape::new(10_000_000, 0))?;
        let amiga = Machine::config(line.port, &format!("{}bulk = 'encrypted'", machine.key_line()));
        let peer_config = Machine::config(peer.port, &peer.key_line()).replace("targets.amiga", "targets.peer");
        let mut paired = machine.client_with(&format!("{amiga}{peer_config}"))?;
        paired.call("sys_version", json!({}))?;
        let mut legacy = machine.client_with(&Machine::config(machine.port, ""))?;
        legacy.call("sys_version", json!({}))?;
        Ok(Self { paired, legacy, line, machine, _peer: peer, variables, is_large })
    }

    pub fn measure(&mut self, case: &Case, interface: Interface) -> Result<Measurement> {
        let mut measurements = Vec::new();
        for repeat in 0..REPEATS {
            let number = interface as usize * REPEATS + repeat;
            measurements.push(self.measure_once(case, interface, number)?);
        }
        measurements.sort_by(|left, right| left.instructions.total_cmp(&right.instructions));
        Ok(measurements[REPEATS / 2])
    }

    fn measure_once(&mut self, case: &Case, interface: Interface, number: usize) -> Result<Measurement> {
        let mut variables = self.variables.clone();
        variables.insert("n".into(), number.into());
        variables.insert("new_key".into(), json!(output_of(command(&self.machine.host, &["keygen"]))));
        for (tool, arguments) in &case.before {
            if let Value::Object(result) = self.paired.call(tool, expand(arguments, &variables))? {
                variables.extend(result);
            }
        }

        let arguments = expand(&case.arguments(self.is_large), &variables);
        let suffix = ["", "-command", "-rexx", "-legacy"][interface as usize];
        let profile = format!("{}{suffix}{}", case.method, if self.is_large { "-large" } else { "" });
        let carried = |line: &Line| (line.carried(Way::There) + line.carried(Way::Back)) as f64;
        let carried_before = carried(&self.line);
        let cost = match interface {
            Interface::Mcp => self.machine.cost(&profile, || self.paired.call(&case.tool(), arguments))?,
            Interface::Legacy => self.machine.cost(&profile, || self.legacy.call(&case.tool(), arguments))?,
            Interface::CommandLine => {
                let words = case.command.iter().flatten().map(|word| expand_text(word, &variables));
                let words: Vec<String> = words.collect();
                let words: Vec<&str> = words.iter().map(String::as_str).collect();
                self.machine.cost(&profile, || self.machine.run_host(&words))?
            }
            Interface::Rexx => {
                let instructions = self.cost_from_rexx(case.rexx.as_deref().unwrap_or_default(), number, &profile)?;
                return Ok(Measurement { instructions, floor: 0.0 });
            }
        };
        let work = if self.is_large { 10.0 * case.work } else { case.work };
        let link = CIPHER_FOR_A_CALL + CIPHER_FOR_A_BYTE * (carried(&self.line) - carried_before);
        let floor = link + PREPARING_AN_OS_CALL * cost.os_calls() + work;
        Ok(Measurement { instructions: cost.of("/instructions"), floor })
    }

    /// The cost of one ARexx command, without that of its script.
    fn cost_from_rexx(&mut self, line: &str, number: usize, profile: &str) -> Result<f64> {
        let lines = (0..REXX_COMMANDS).map(|index| line.replace("{n}", &format!("{number}-{index}")));
        let empty = self.machine.cost_of_script(&mut self.paired, profile, [])?;
        let full = self.machine.cost_of_script(&mut self.paired, profile, lines)?;
        ensure!(full > empty, "the script has done nothing");
        Ok((full - empty) / REXX_COMMANDS as f64)
    }
}
