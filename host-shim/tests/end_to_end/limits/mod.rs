//! Limits of `docs/reference/limits.md`, at them and one past them, by subject. `stress` has those that are tried under load.

mod files;
mod memory;
mod mirrors;
mod parameters;
mod programs;
mod results;
mod sandbox;
mod times;
