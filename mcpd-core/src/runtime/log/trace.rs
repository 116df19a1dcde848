//! `MCPd --trace`: each step goes to the debug output before it is taken, so that after a freeze the last line shows
//! the cause.

use alloc::format;

use crate::platform::System;

/// Whether the command line has the trace switch. This runs before DOS and the heap are open, so it cannot use
/// `ReadArgs`.
pub fn is_asked_for(arguments: &[u8]) -> bool {
    let mut words = arguments.split(|byte| byte.is_ascii_whitespace() || *byte == b'=').filter(|word| !word.is_empty());
    let is = |word: &[u8], name: &str| word.strip_prefix(b"--").unwrap_or(word).eq_ignore_ascii_case(name.as_bytes());
    let Some(first) = words.next() else { return false };
    // The words after CALL are a command for a running daemon, and not switches.
    if is(first, "call") {
        return false;
    }
    is(first, "trace") || words.any(|word| is(word, "trace"))
}

/// Writes one step to the debug output.
pub(crate) fn write(system: &dyn System, step: &str) {
    system.debug_line(&format!("[MCPd] trace {step}"));
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_switch_is_found_in_either_spelling_but_not_in_a_command() {
        let lines = ["--trace\n", " port=1 TRACE", "", "--traces", "CALL EXEC.CMD trace"];
        assert_eq!(lines.map(|line| super::is_asked_for(line.as_bytes())), [true, true, false, false, false]);
    }
}
