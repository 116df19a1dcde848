//! Runs the programs of `tools/guests` under os4run. Build them first with `cargo xtask guests`.

mod calls;
mod checks;
mod commands;
mod desktop;
mod rig;
mod starting;
