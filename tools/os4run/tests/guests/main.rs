//! Runs the programs of `tools/guests` under os4run. Build them first with `cargo xtask guests`.

mod arexx;
mod booting;
mod calls;
mod checks;
mod commands;
mod debugging;
mod desktop;
mod hardware;
mod meters;
mod rig;
mod starting;
