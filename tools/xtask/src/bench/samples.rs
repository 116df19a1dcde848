//! What the benches work on.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::prerequisites;
use crate::shell::{output_dir, workspace_root};

/// Real machine code that does not repeat: MCPd, which is PowerPC code, and then os4run. There are about 10 MiB.
pub fn executable(length: usize) -> Result<Vec<u8>> {
    let mut bytes = [fs::read(output_dir().join("MCPd"))?, fs::read(output_dir().join("os4run"))?].concat();
    ensure!(bytes.len() >= length, "there are only {} bytes of machine code", bytes.len());
    bytes.truncate(length);
    Ok(bytes)
}

/// Real UTF-8 text that does not repeat: the manual, and then the source of Rust's library. There are over 20 MiB.
pub fn text(length: usize) -> Result<Vec<u8>> {
    let (mut text, library) = (String::new(), prerequisites::rust_library()?);
    append_text_files(&workspace_root().join("docs"), &mut text, length)?;
    // The last is mostly generated, so it is used only for the largest samples.
    for name in ["std", "core", "alloc", "coretests", "alloctests", "stdarch"] {
        append_text_files(&library.join(name), &mut text, length)?;
    }
    ensure!(text.len() >= length, "there are only {} bytes of text", text.len());
    // Spaces take the place of a character that the end would cut.
    text.truncate(text.floor_char_boundary(length));
    let mut bytes = text.into_bytes();
    bytes.resize(length, b' ');
    Ok(bytes)
}

/// Appends the Markdown and Rust files below a folder, in the order of their names, until the text has this length.
fn append_text_files(folder: &Path, text: &mut String, length: usize) -> Result<()> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        if text.len() >= length {
            break;
        }
        if path.is_dir() {
            append_text_files(&path, text, length)?;
        } else if path.extension().is_some_and(|extension| extension == "md" || extension == "rs") {
            text.push_str(&fs::read_to_string(path)?);
        }
    }
    Ok(())
}

/// Bytes that do not pack.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// The top 1080 rows of a photograph that is 1920 pixels wide, as RGB bytes.
pub fn photograph() -> Result<Vec<u8>> {
    let mut pixels = jpeg_decoder::Decoder::new(&fs::read(prerequisites::photograph()?)?[..]).decode()?;
    pixels.truncate(3 * 1920 * 1080);
    Ok(pixels)
}

/// 1920 by 1080, with eight windows of text that cover most of it. Each has a button that stays down.
pub fn desktop() -> String {
    desktop_with(8, "")
}

/// The same with up to eight windows, and these lines in the table of its screen.
pub fn desktop_with(windows: usize, screen_keys: &str) -> String {
    let mut luck = fastrand::Rng::with_seed(1);
    let mut desktop =
        format!("[[screens]]\npublic_name = 'Workbench'\ndepth = 32\nsize = [1920, 1080]\n{screen_keys}\n");
    for number in 0..windows {
        let mut word = || (0..luck.usize(2..9)).map(|_| luck.lowercase()).collect::<String>();
        let lines: Vec<String> = (0..24).map(|_| (0..8).map(|_| word()).collect::<Vec<_>>().join(" ")).collect();
        let (left, top, body) = (20 + number % 4 * 470, 40 + number / 4 * 510, lines.join("\\n"));
        desktop += &format!(
            "[[screens.windows]]\ntitle = 'Window {number}'\nbox = [{left}, {top}, 460, 480]\nbody = \"{body}\"\n\
             gadgets = [{{ label = 'Button {number}', kind = 'toggle', box = [20, 440, 120, 24] }}]\n"
        );
    }
    desktop
}
