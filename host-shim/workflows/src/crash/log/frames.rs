//! One line of a stack trace.

use super::{find, hex};
use crate::crash::report::Frame;

pub fn parse(line: &str) -> Option<Frame> {
    let (sp, line) = match find!(r"\(0x([0-9a-f]{8})\)\s*(.*)", line) {
        Some([sp, rest]) => (hex(sp), rest),
        None => (None, line),
    };
    if let Some([module, offset]) = find!(r"native kernel module (.+?)\s*\+0x([0-9a-f]{8})", line) {
        return Some(Frame { sp, module: Some(module.into()), offset: hex(offset), ..Frame::default() });
    }
    let [place, section, offset] = find!(r"(.*?)\s*\(section (\d+) @ 0x([0-9a-f]{1,8})\)", line)?;
    let frame = Frame { sp, section: section.parse().ok(), offset: hex(offset), ..Frame::default() };
    if let Some([module, address]) = find!(r"module (.*) at 0x([0-9a-f]{8})$", place) {
        return Some(Frame { module: Some(module.into()), address: hex(address), ..frame });
    }
    let [name] = find!(r"^(?:[\[\d/. -]*\d+:\d\d:\d\d\S*\s+)?(.*)\(\)\s*\+\s*0x[0-9a-f]+$", place)?;
    let (source, name) = match find!(r"\[([^\[\]]*[a-z][^\[\]]*):(\d+)\]\s*(.*)", name) {
        Some([file, line, name]) => (Some([file, line]), name),
        None => (None, name),
    };
    // Two colons belong to a C++ name.
    let (module, function) = match find!(r"^(.*[^:]):([^:].*)$", name) {
        Some([module, function]) => (Some(module.into()), function),
        None => (None, name),
    };
    let (file, line) = source.map_or((None, None), |[file, line]| (Some(file.into()), line.parse().ok()));
    Some(Frame { module, function: Some(function.into()), file, line, ..frame })
}
