//! A model of an AmigaOS 4 desktop, shared by the simulator and by `os4run`.
//!
//! A [`DesktopModel`] is changed by [`DesktopModel::input`], by the passing of time and by application.library's calls. It never
//! reads a clock: its driver (the simulator or `os4run`) calls [`DesktopModel::advance`] before it reads the state or sends
//! input. Text is Latin-1. This crate's `README.md` describes `desktop.toml` and `desktop.log`.
//!
//! ```
//! use amiga_desktop::{DesktopModel, Rect};
//!
//! let mut desktop = DesktopModel::from_toml("")?;
//! let screen = desktop.screens()[0].id;
//! let pixels = desktop.frame(screen).and_then(|frame| frame.rgb(Rect::new(0, 0, 800, 600)));
//! assert_eq!(pixels.map(|pixels| pixels.len()), Some(800 * 600 * 3));
//! # Ok::<(), std::io::Error>(())
//! ```
#![forbid(unsafe_code)]

mod applications;
mod build;
mod config;
mod desktop;
mod effects;
pub mod flags;
mod gadget;
mod geometry;
mod input;
mod keymap;
mod log;
mod menu;
mod render;
mod run_effects;
mod screen;
mod values;
mod window;

pub use applications::{ApplicationLibrary, PopUp, RegisteredApplication};
pub use desktop::DesktopModel;
pub use gadget::Gadget;
pub use geometry::{Point, Rect};
pub use input::{InputAction, InputEvent};
pub use keymap::{Keymap, Stroke};
pub use log::read_log;
pub use menu::{Menu, MenuBehaviour, MenuItem};
pub use render::FrameBuffer;
pub use screen::{BAR_HEIGHT, Screen};
pub use values::{Id, Rgb};
pub use window::{Borders, Requester, Window, WindowKind};
