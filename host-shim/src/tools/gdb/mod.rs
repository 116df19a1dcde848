//! The `debug_` tools that stop a whole guest.

use super::Tool;

pub fn tools() -> Vec<Tool> {
    Vec::new()
}
