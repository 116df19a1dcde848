//! `--init` and `--doctor`: getting from nothing to a machine that an MCP client can drive.

/// Prints a line. Setting up goes on if nobody reads it.
macro_rules! say {
    ($($line:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stdout(), $($line)*);
    }};
}

mod claude_code;
mod clients;
mod dialogue;
mod doctor;
mod machine;
mod probing;
mod wizard;

pub use self::doctor::examine;
pub use self::probing::{PROBE_TIMEOUT, for_each_target};
pub use self::wizard::{ask_and_write, write_empty_config};
