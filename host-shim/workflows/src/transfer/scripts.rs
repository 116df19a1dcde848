//! Detects scripts that were saved with CRLF line ends.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// How many bytes at the start of a file are checked.
const START_BYTES: u64 = 4096;
const SCRIPT_EXTENSIONS: [&str; 4] = ["rexx", "rx", "script", "sh"];
/// A file without an extension is taken for a script, unless it has one of these names.
const DOCUMENT_NAMES: [&str; 7] = ["authors", "changelog", "copying", "licence", "license", "readme", "todo"];

/// Returns a warning if this file looks like a script and has CRLF. AmigaDOS would take each CR as part of a command.
pub fn crlf_warning(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let is_script = match name.rsplit_once('.') {
        Some((_, extension)) => SCRIPT_EXTENSIONS.contains(&extension),
        None => !DOCUMENT_NAMES.contains(&name.as_str()),
    };
    if !is_script {
        return None;
    }

    let mut start = Vec::new();
    File::open(path).ok()?.take(START_BYTES).read_to_end(&mut start).ok()?;
    let is_binary = start.contains(&0);
    let has_crlf = !is_binary && memchr::memmem::find(&start, b"\r\n").is_some();
    has_crlf.then(|| {
        format!("{} has CRLF line ends, so it will not run as a script on the Amiga. Save it with LF.", path.display())
    })
}
