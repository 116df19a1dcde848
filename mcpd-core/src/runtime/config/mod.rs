//! The daemon's configuration on the Amiga: keys, peers, gate files and settings.

pub(crate) mod document;
pub(crate) mod gate_file;
pub mod keys;
pub(crate) mod peers;
pub mod settings;
