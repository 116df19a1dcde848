//! Finds, adds and removes the lines of a start-up script that start MCPd. Every other byte stays as it is.

use alloc::vec::Vec;
use core::ops::Range;

use installer_payload::daemon::START_LINES;

const COMMENT: &[u8] = b"; MCPd";
/// Appended to our comment if we had to end the script's last line, so that removing our lines can undo that too.
const ADDED_LINE_END: &[u8] = b" (it added the line end above)";
const PROGRAMS: [&[u8]; 2] = [b"SYS:System/MCPd/MCPd", b"SYS:System/MCPd/MCPd-Watchdog"];
const LAUNCHERS: [&[u8]; 4] = [b"Run", b"C:Run", b"Execute", b"C:Execute"];

/// Where a script starts MCPd.
#[derive(Default)]
pub struct StartLines {
    /// The byte range of each standard start line, as we or MCP-AmigaOS4 write it, including the comment line above it.
    standard: Vec<Range<usize>>,
    /// The number of the first line that runs MCPd with arguments or by another path, and so is the user's own.
    pub custom: Option<usize>,
}

impl StartLines {
    pub fn find(script: &[u8]) -> Self {
        let mut starts = Self::default();
        let mut at = 0;
        // The offset of the previous line, if that is our comment.
        let mut comment = None;
        for (line, number) in script.split_inclusive(|byte| *byte == b'\n').zip(1..) {
            match classify(line) {
                Some(StartLineKind::Standard) => starts.standard.push(comment.unwrap_or(at)..at + line.len()),
                Some(StartLineKind::Custom) => starts.custom = starts.custom.or(Some(number)),
                None => {}
            }
            comment = line.trim_ascii_start().starts_with(COMMENT).then_some(at);
            at += line.len();
        }
        starts
    }

    /// Whether there is a standard start line.
    pub fn any(&self) -> bool {
        !self.standard.is_empty()
    }
}

enum StartLineKind {
    /// As we or MCP-AmigaOS4 write it.
    Standard,
    /// With arguments, or by another path.
    Custom,
}

/// How a line starts MCPd or its watchdog with `Run` or `Execute`. `None` if it does not.
fn classify(line: &[u8]) -> Option<StartLineKind> {
    let is_among = |word: &[u8], names: &[&[u8]]| names.iter().any(|name| name.eq_ignore_ascii_case(word));
    let command = line.split(|byte| *byte == b';').next()?;
    let words = command.split(|byte| byte.is_ascii_whitespace() || *byte == b'"');
    // Redirections are left out.
    let mut words = words.filter(|word| word.first().is_some_and(|first| !b"<>*".contains(first)));
    if !is_among(words.next()?, &LAUNCHERS) {
        return None;
    }

    let arguments: Vec<&[u8]> = words.skip_while(|word| is_among(word, &LAUNCHERS)).collect();
    if matches!(arguments[..], [program] if is_among(program, &PROGRAMS)) {
        return Some(StartLineKind::Standard);
    }
    // `MCPd CALL` sends a command, and starts no daemon.
    let is_call = arguments.iter().any(|word| word.eq_ignore_ascii_case(b"CALL"));
    let names_mcpd = arguments.iter().any(|word| {
        let file_name = word.rsplit(|byte| b"/:".contains(byte)).next().unwrap_or_default();
        is_among(file_name, &[b"MCPd", b"MCPd-Watchdog"])
    });
    (names_mcpd && !is_call).then_some(StartLineKind::Custom)
}

/// The lines of a script, without their comments.
fn commands(script: &[u8]) -> impl Iterator<Item = &[u8]> {
    script.split(|byte| *byte == b'\n').filter_map(|line| line.split(|byte| *byte == b';').next())
}

/// The index of the first line whose command has this name in it.
pub fn first_mention(script: &[u8], name: &[u8]) -> Option<usize> {
    commands(script).position(|command| command.windows(name.len()).any(|part| part.eq_ignore_ascii_case(name)))
}

pub fn mentions(script: &[u8], name: &[u8]) -> bool {
    first_mention(script, name).is_some()
}

/// Whether a command that ends the script comes before our lines.
pub fn may_end_early(script: &[u8]) -> bool {
    has_exit(&script[..StartLines::find(script).standard.first().map_or(0, |ours| ours.start)])
}

/// Whether these lines have a command that ends the script.
pub fn has_exit(lines: &[u8]) -> bool {
    let mut names = commands(lines).filter_map(|command| command.trim_ascii().split(u8::is_ascii_whitespace).next());
    names.any(|name| [&b"Quit"[..], b"EndCLI", b"EndShell"].iter().any(|exit| exit.eq_ignore_ascii_case(name)))
}

/// Our start lines, with [`ADDED_LINE_END`] in their comment if asked for.
fn our_lines(added_line_end: bool) -> Vec<u8> {
    let (comment, rest) = START_LINES.as_bytes().split_at(COMMENT.len());
    [comment, if added_line_end { ADDED_LINE_END } else { b"" }, rest].concat()
}

/// The script with our lines in it exactly once: in place of its first start line, or else at its end.
///
/// They end in LF even in a script that uses CRLF, since the shell would take a CR for part of the file's name.
pub fn with_ours(script: &[u8]) -> Vec<u8> {
    let Some(first) = StartLines::find(script).standard.into_iter().next() else {
        let lacks_line_end = script.last().is_some_and(|last| *last != b'\n');
        return [script, if lacks_line_end { b"\n" } else { b"" }, &our_lines(lacks_line_end)].concat();
    };
    let had_added_line_end = script[first.clone()] == our_lines(true);
    [&script[..first.start], &our_lines(had_added_line_end), &without_ours(&script[first.end..])].concat()
}

/// The script without its standard start lines.
pub fn without_ours(script: &[u8]) -> Vec<u8> {
    let mut rest = script.to_vec();
    for range in StartLines::find(script).standard.into_iter().rev() {
        // The line end that we added goes too, unless other lines follow ours.
        let takes_line_end = range.end == script.len() && script[range.clone()] == our_lines(true);
        rest.drain(range.start.saturating_sub(takes_line_end.into())..range.end);
    }
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adding_and_removing_gives_the_same_bytes() {
        for script in
            [&b""[..], b"A\n", b"A", b"A\r\nB\r\n", b"A\r\nB", b"\xef\xbb\xbf; Ren\xe9\n\n", b"; MCPd is good\n"]
        {
            let added = with_ours(script);
            assert!(added.starts_with(script) && StartLines::find(&added).standard.len() == 1);
            assert_eq!((with_ours(&added), without_ours(&added)), (added.clone(), script.to_vec()));
        }
    }

    #[test]
    fn a_later_line_keeps_its_own_line() {
        assert_eq!(without_ours(&[&with_ours(b"A")[..], b"B\n"].concat()), b"A\nB\n");
    }

    #[test]
    fn other_spellings_become_one_start_in_the_first_place() {
        let script = b"A\r\n; MCPd daemon\r\n  c:run <nil: >nil: \"sys:system/mcpd/mcpd\" ; x\r\nB\r\n\
                       Run >NIL: <NIL: Execute SYS:System/MCPd/MCPd-Watchdog";
        assert_eq!(with_ours(script), [b"A\r\n", START_LINES.as_bytes(), b"B\r\n"].concat());
    }

    #[test]
    fn a_start_that_we_cannot_replace_or_may_not_reach_is_noticed() {
        for line in ["Run > NIL: SYS:System/MCPd/MCPd", "Run QUIET SYS:System/MCPd/MCPd", "Run DH0:System/MCPd/MCPd"] {
            assert_eq!(StartLines::find(line.as_bytes()).custom, Some(1), "{line}");
        }
        assert!(may_end_early(&with_ours(b" quit 5\r\n")) && !may_end_early(&with_ours(b";Quit\n")));
    }

    #[test]
    fn the_users_lines_are_not_ours() {
        let script = b";Run >NIL: SYS:System/MCPd/MCPd\nEcho SYS:System/MCPd/MCPd\nRun SYS:System/MCPd/MCPd --port 5\n\
                       Execute SYS:System/MCPd/MCPd-Enable-Input\n";
        assert_eq!((without_ours(script), StartLines::find(script).custom), (script.to_vec(), Some(3)));
    }
}
