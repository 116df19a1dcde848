//! What every part of the host needs to reach an Amiga.
//!
//! [`config`] reads the user's file. From it a [`fleet::Fleet`] makes the targets, each with a [`link::DaemonLink`] to its
//! daemon, and an [`archive`] of the calls. [`discovery`] finds daemons that are not in the config yet.
//!
//! [`tool`] defines a tool, [`objects`] turns its records into JSON and back, and [`caller`] identifies its client.
//! [`local_access`], [`local_files`], [`user_files`] and [`private_folders`] guard and write this computer's files, and
//! [`logging`] keeps the host's log.

#![forbid(unsafe_code)]

pub mod archive;
pub mod caller;
pub mod config;
pub mod discovery;
pub mod fleet;
#[cfg(feature = "fuzz")]
pub mod fuzz;
pub mod link;
pub mod local_access;
pub mod local_files;
pub mod logging;
pub mod objects;
pub mod pixels;
pub mod private_folders;
pub mod tool;
pub mod user_files;

#[cfg(any(test, feature = "testing"))]
pub mod testing;

/// The host's version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Bytes from the operating system's cryptographic source.
pub fn random<const N: usize>() -> protocol::Result<[u8; N]> {
    let mut bytes = [0; N];
    let no_source = |error| protocol::Error::new(protocol::ErrorCode::INTERNAL, format!("No random numbers: {error}"));
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(no_source)
}

/// The known name that `name` is probably a typo of.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase().replace(['-', '.'], "_");
    let distances = known.into_iter().map(|known| (strsim::damerau_levenshtein(&name, known), known));
    let (distance, closest) = distances.min()?;
    let max_distance = if closest.len() > 7 { 2 } else { 1 };
    (distance <= max_distance).then_some(closest)
}
