//! Rewords hints and descriptions, which are written for MCP tools, so that they name commands and keywords.

use alloc::string::String;

use protocol::methods::METHODS;

/// The tools that only a host has, each with the text that replaces its name.
const HOST_TOOLS: [(&str, &str); 6] = [
    ("fs_upload", "FS.WRITE FROMFILE"),
    ("fs_download", "FS.READ TOFILE"),
    ("fs_mirror", "FS.COPY"),
    ("dev_crash_report", "A PC's crash report"),
    ("dev_recover", "EXEC.STOP"),
    ("proto_capabilities", "PROTO.CAPABILITIES"),
];

/// Turns `fs_list` into `FS.LIST`, `recursive: true` into `RECURSIVE`, and `timeout_s: 0` into `TIMEOUT_S 0`.
pub fn for_commands(text: &str) -> String {
    let is_in_name = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let mut result = String::new();
    let mut rest = text;
    while let Some(start) = rest.find(is_in_name) {
        result.push_str(&rest[..start]);
        let length = rest[start..].find(|character| !is_in_name(character)).unwrap_or(rest.len() - start);
        let (word, after) = rest[start..].split_at(length);
        rest = after;
        if let Some(after_switch) = after.strip_prefix(": true") {
            result.push_str(&word.to_ascii_uppercase());
            rest = after_switch;
        } else if let Some(command) = command_for(word) {
            result.push_str(&command);
        } else if word.contains('_') && after.starts_with(": ") {
            result.push_str(&word.to_ascii_uppercase());
            rest = &after[1..];
        } else {
            result.push_str(word);
        }
    }
    result + rest
}

/// The command that corresponds to a tool's name, if the word is one.
fn command_for(tool: &str) -> Option<String> {
    if !tool.contains('_') {
        return None;
    }
    if let Some((_, command)) = HOST_TOOLS.iter().find(|(name, _)| *name == tool) {
        return Some((*command).into());
    }
    let is_named = |name: &str| name.bytes().map(|byte| if byte == b'.' { b'_' } else { byte }).eq(tool.bytes());
    METHODS.iter().find(|method| is_named(method.name)).map(|method| method.name.to_ascii_uppercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tools_and_their_parameters_become_commands_and_keywords() {
        for (text, expected) in [
            ("Use fs_read_text, or fs_download.", "Use FS.READ_TEXT, or FS.READ TOFILE."),
            ("Pass recursive: true to delete", "Pass RECURSIVE to delete"),
            ("give exec_cmd timeout_s: 0", "give EXEC.CMD TIMEOUT_S 0"),
            ("Work:my_fs_list é: next_offset", "Work:my_fs_list é: next_offset"),
        ] {
            assert_eq!(for_commands(text), expected);
        }
    }
}
