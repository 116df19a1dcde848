//! The program's exit codes. Those from 124 on are what timeout(1) and Unix shells use in the same cases.

/// A test has failed, or no crash was found.
pub const FAILED: u8 = 1;
/// The config file is missing or wrong. MCP-AmigaOS4 has the same code.
pub const BAD_CONFIG: u8 = 64;
pub const TIMED_OUT: u8 = 124;
/// The job could not be run, or its result is not known.
pub const NOT_RUN: u8 = 125;
pub const INTERRUPTED: u8 = 130;
pub const CRASHED: u8 = 139;
/// The reader of standard output has gone.
pub const BROKEN_PIPE: u8 = 141;

/// A number of failures as an exit code. It is capped, so that 256 does not look like 0, nor 64 like a bad config.
pub fn from_count(count: usize) -> u8 {
    count.min(usize::from(BAD_CONFIG) - 1) as u8
}
