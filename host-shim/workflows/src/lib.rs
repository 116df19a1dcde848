//! Workflows that need both an Amiga and this computer's files, and the tools that run them.
//!
//! [`transfer`] copies a file, [`mirror`] a tree, and [`screenshot`] fetches a picture; [`text`] encodes text for
//! writing. [`crash`] gathers crashes and finds their source lines. Built on these are [`dev`], which deploys and runs
//! a build, with or without the [`sandbox`], and [`suites`], which runs tests. [`upgrade`] replaces the daemon or its
//! key, and [`installer`] stages the media of an AmigaOS install. [`fleet`] has the tools that span machines.
//! [`defaults`] applies the config to the parameters of a daemon's method.

#![forbid(unsafe_code)]

pub mod crash;
pub mod defaults;
pub mod dev;
pub mod fleet;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod input_limits;
pub mod installer;
pub mod mirror;
pub mod sandbox;
pub mod screenshot;
pub mod suites;
pub mod text;
pub mod transfer;
pub mod upgrade;
