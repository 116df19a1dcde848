//! Parses one line of a stack trace.

use super::{find, hex};
use crate::crash::report::CrashFrame;

/// Parses a frame in any of these forms, each with an optional stack pointer such as `(0x5E77FC90)` before it:
///
/// - `native kernel module NAME+0x0002a490`
/// - `module NAME at 0x7E9012C8 (section 1 @ 0x12C4)`
/// - `[FILE:LINE] MODULE:FUNCTION()+0x18 (section 1 @ 0x12C4)`, where the source and the module are optional
pub fn parse(line: &str) -> Option<CrashFrame> {
    let (sp, line) = match find!(r"\(0x([0-9a-f]{8})\)\s*(.*)", line) {
        Some([sp, rest]) => (hex(sp), rest),
        None => (None, line),
    };
    if let Some([module, offset]) = find!(r"native kernel module (.+?)\s*\+0x([0-9a-f]{8})", line) {
        return Some(CrashFrame { sp, module: Some(module.into()), offset: hex(offset), ..CrashFrame::default() });
    }

    let [place, section, offset] = find!(r"(.*?)\s*\(section (\d+) @ 0x([0-9a-f]{1,8})\)", line)?;
    let frame = CrashFrame { sp, section: section.parse().ok(), offset: hex(offset), ..CrashFrame::default() };
    if let Some([module, address]) = find!(r"module (.*) at 0x([0-9a-f]{8})$", place) {
        return Some(CrashFrame { module: Some(module.into()), address: hex(address), ..frame });
    }
    // The optional start of this pattern skips a timestamp that a terminal program has added.
    let [name] = find!(r"^(?:[\[\d/. -]*\d+:\d\d:\d\d\S*\s+)?(.*)\(\)\s*\+\s*0x[0-9a-f]+$", place)?;
    let (source, name) = match find!(r"\[([^\[\]]*[a-z][^\[\]]*):(\d+)\]\s*(.*)", name) {
        Some([file, line, name]) => (Some([file, line]), name),
        None => (None, name),
    };
    // A single colon ends the module's name. A double one is part of a C++ name.
    let (module, function) = match find!(r"^(.*[^:]):([^:].*)$", name) {
        Some([module, function]) => (Some(module.into()), function),
        None => (None, name),
    };
    let file = source.map(|[file, _]| file.into());
    let line = source.and_then(|[_, line]| line.parse().ok());
    Some(CrashFrame { module, function: Some(function.into()), file, line, ..frame })
}
