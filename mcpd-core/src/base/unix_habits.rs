//! Hints for commands and paths that were written for Unix.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::return_codes::RETURN_ERROR;

/// Unix commands that AmigaDOS lacks, each with what to use instead.
const COMMANDS: &[(&str, &str)] = &[
    ("cat", "Type FILE, or fs_read_text"),
    ("chmod", "Protect FILE FLAGS, as in Protect hello +e"),
    ("cp", "Copy FROM TO, with ALL for a drawer, or fs_copy"),
    ("df", "Info, or sys_volumes"),
    ("env", "SetEnv and GetEnv"),
    ("export", "SetEnv NAME VALUE"),
    ("find", "List DRAWER ALL PAT #?.c, or fs_search"),
    ("free", "Avail, or sys_memory"),
    ("grep", "Search FILE TEXT, or fs_search"),
    ("head", "Type FILE, or fs_read_text with lines"),
    ("kill", "Break NUMBER, or exec_stop"),
    ("less", "Type FILE, or fs_read_text"),
    ("ln", "MakeLink FROM TO"),
    ("ls", "List or Dir, with ALL to go into drawers, or fs_list"),
    ("mkdir", "MakeDir NAME, with ALL for its parents"),
    ("mv", "Rename FROM TO"),
    ("ps", "Status, or sys_tasks"),
    ("pwd", "CD with no argument"),
    ("rm", "Delete FILE, with ALL for a drawer, or fs_delete"),
    ("rmdir", "Delete DRAWER"),
    ("sleep", "Wait SECONDS"),
    ("source", "Execute SCRIPT"),
    ("tail", "Type FILE, or fs_read_text with tail"),
    ("touch", "SetDate FILE, or Echo >FILE NOLINE for a new one"),
    ("uname", "Version, or sys_version"),
];

const NO_DOT: &str = "AmigaDOS has no . or ..: a bare name is in the current drawer, and each leading / goes up one";

/// A hint on how to write `command` for AmigaDOS, if it looks meant for a Unix shell.
pub fn command_hint(command: &str, return_code: i32) -> Option<String> {
    let line = command.trim();
    // A script of several lines gets no hint: comments are usual there, and we cannot tell which line failed.
    if line.contains('\n') {
        return None;
    }

    let bare = without_quoted_text(line);
    let (before_comment, comment) = bare.split_once(';').unwrap_or((&bare, ""));
    let words: Vec<&str> = before_comment.split_whitespace().collect();
    let failure_hint = if return_code == 0 { None } else { hint_for_failure(&words, return_code) };
    if failure_hint.is_none() && !words.is_empty() && !comment.trim().is_empty() {
        return Some(
            "In AmigaDOS ; starts a comment, so the rest did not run. Put each command on a line of its own".into(),
        );
    }
    failure_hint
}

fn hint_for_failure(words: &[&str], return_code: i32) -> Option<String> {
    let name = words.first()?;
    if return_code >= RETURN_ERROR
        && let Some((_, instead)) = COMMANDS.iter().find(|(unix, _)| unix == name)
    {
        return Some(format!("AmigaDOS has no {name}. Use {instead}"));
    }
    words.iter().find_map(|word| word_hint(word)).map(String::from)
}

/// A hint for one word of a command line, if it is Unix shell syntax.
fn word_hint(word: &str) -> Option<&'static str> {
    match word {
        "&&" | "||" => Some("Put each command on a line of its own: a script stops at a return code of 10 or more"),
        "&" => Some("Begin the command with Run, or give exec_cmd timeout_s: 0"),
        _ if word.starts_with("2>") => Some("AmigaDOS redirects errors with *>, and a job's output has them already"),
        _ if word.ends_with("/dev/null") => Some("AmigaDOS has NIL: for /dev/null"),
        _ if has_dot_step(word) => Some(NO_DOT),
        _ if word.len() > 1 && word.contains('*') && !word.starts_with("*>") => {
            Some("The wildcard of AmigaDOS is #?, as in #?.c")
        }
        _ => None,
    }
}

/// A hint for a path that was not found, if it looks meant for Unix or Windows.
pub fn path_hint(path: &str) -> Option<&'static str> {
    if path.contains('*') || path.contains("#?") {
        Some("A path here is never a pattern. Find the names with fs_search, or give exec_cmd a pattern such as #?.c")
    } else if has_dot_step(path) {
        Some("AmigaDOS has no . or .. in a path. Write it in full, as in Work:drawer/name")
    } else if path.contains('\\') {
        Some("AmigaDOS separates drawers with /, as in Work:drawer/name")
    } else {
        None
    }
}

/// Whether one of the names in `path` is `.` or `..`.
pub fn has_dot_step(path: &str) -> bool {
    path.split([':', '/']).any(|step| step == "." || step == "..")
}

/// The line with each quoted string replaced by `""`. Inside quotes, `*` escapes the next character.
fn without_quoted_text(line: &str) -> String {
    let mut bare = String::new();
    let mut is_quoted = false;
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => {
                is_quoted = !is_quoted;
                bare.push('"');
            }
            '*' if is_quoted => {
                characters.next();
            }
            _ if is_quoted => {}
            _ => bare.push(character),
        }
    }
    bare
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unix_habit_gets_a_hint_for_amigados() {
        for (command, code, expected) in [
            ("ls -la", 10, "Use List or Dir"),
            ("cat S:Startup-Sequence; echo done", 10, "Use Type FILE"),
            ("./hello", 10, "a bare name is in the current drawer"),
            ("CD ..", 20, "each leading / goes up"),
            ("echo a; echo b", 0, "; starts a comment"),
            ("Delete *.o", 5, "#?"),
            ("make >/dev/null", 10, "NIL:"),
            ("CD Work: && List", 20, "a line of its own"),
        ] {
            assert!(command_hint(command, code).is_some_and(|hint| hint.contains(expected)), "{command}");
        }
    }

    #[test]
    fn good_amigados_gets_no_hint() {
        for (command, code) in [
            ("Echo \"a; *\" ; b\"", 0),
            ("ls -la", 0),
            ("Echo a ; a remark\nEcho b", 0),
            ("Copy * RAM:x *>NIL:", 20),
            ("Type \"../*\"\"", 20),
            ("; only a remark", 0),
            ("", 10),
        ] {
            assert_eq!(command_hint(command, code), None, "{command}");
        }
    }
}
