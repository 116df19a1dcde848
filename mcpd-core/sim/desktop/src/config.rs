//! The schema of `desktop.toml`. `README.md` describes each key.

use std::path::PathBuf;

use amiga_model::VersionNumber;
use serde::Deserialize;

use crate::effects::GadgetEffect;
use crate::values::Latin1Text;
use crate::{Keymap, MenuBehaviour, Point, Rect, Rgb, WindowKind};

/// The whole file.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct DesktopConfig {
    pub keymap: Keymap,
    pub pointer: Point,
    pub acceleration_percent: Option<u16>,
    pub speed_percent: Option<u16>,
    pub ignores_absolute_moves: bool,
    pub menus: MenuBehaviour,
    pub double_click_ms: Option<u32>,
    pub menu_offset: Point,
    pub graphics: Option<VersionNumber>,
    pub application_library: LibraryConfig,
    pub applications: Option<Vec<ApplicationConfig>>,
    pub screens: Option<Vec<ScreenConfig>>,
}

/// How application.library behaves.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LibraryConfig {
    pub present: Option<bool>,
    pub ringhio: Option<bool>,
    pub notify_ms: u32,
    pub notify_hangs: bool,
}

/// An application that is registered from the start.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ApplicationConfig {
    pub name: Latin1Text,
    pub url_identifier: Option<Latin1Text>,
    pub description: Option<Latin1Text>,
    pub file_name: Option<Latin1Text>,
    pub hidden: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ScreenConfig {
    pub title: Latin1Text,
    pub default_title: Option<Latin1Text>,
    pub public_name: Option<Latin1Text>,
    pub size: Option<Point>,
    pub offset: Point,
    pub depth: Option<u8>,
    pub backdrop: Option<PathBuf>,
    pub blanker: bool,
    pub windows: Vec<WindowConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WindowConfig {
    pub title: Latin1Text,
    pub kind: WindowKind,
    #[serde(rename = "box")]
    pub rect: Option<Rect>,
    pub closed: bool,
    pub active: bool,
    pub gimme_zero_zero: bool,
    pub body: Latin1Text,
    pub gadgets: Vec<GadgetConfig>,
    pub menus: Vec<MenuConfig>,
    pub requester: Option<RequesterConfig>,
}

/// A requester inside a classic window.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RequesterConfig {
    #[serde(rename = "box")]
    pub rect: Rect,
    #[serde(default)]
    pub text: Latin1Text,
    #[serde(default)]
    pub gadgets: Vec<GadgetConfig>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GadgetConfigKind {
    #[default]
    Button,
    Toggle,
    String,
    Prop,
}

/// How a gadget stores its label. Other programs cannot read an image.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LabelKind {
    #[default]
    Intuitext,
    String,
    Image,
}

/// A part of a gadget's box that is relative to the size of its container, as with the `GFLG_REL` flags.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Relative {
    Right,
    Bottom,
    Width,
    Height,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct GadgetConfig {
    pub label: Latin1Text,
    pub label_kind: LabelKind,
    pub kind: GadgetConfigKind,
    pub id: Option<u16>,
    #[serde(rename = "box")]
    pub rect: Option<Rect>,
    pub relative: Vec<Relative>,
    pub disabled: bool,
    pub hidden: bool,
    pub selected: bool,
    pub text: Latin1Text,
    pub max_chars: Option<u16>,
    pub colour: Option<Rgb>,
    pub effects: Vec<GadgetEffect>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct MenuConfig {
    pub title: Latin1Text,
    pub disabled: bool,
    pub items: Vec<ItemConfig>,
}

/// A menu item or sub-item.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ItemConfig {
    pub label: Latin1Text,
    pub separator: bool,
    pub shortcut: Option<char>,
    pub checked: Option<bool>,
    pub disabled: bool,
    pub items: Vec<ItemConfig>,
    pub effects: Vec<GadgetEffect>,
}
