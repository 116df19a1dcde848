//! The form of `desktop.toml`.

use amiga_model::Version;
use serde::Deserialize;

use crate::effects::Effect;
use crate::values::Text;
use crate::{Keymap, MenuStyle, Point, Rect, Rgb, WindowKind};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub keymap: Keymap,
    pub pointer: Point,
    pub acceleration_percent: Option<u16>,
    pub speed_percent: Option<u16>,
    pub ignores_absolute_moves: bool,
    pub menus: MenuStyle,
    pub double_click_ms: Option<u32>,
    pub menu_offset: Point,
    pub graphics: Option<Version>,
    pub application_library: LibraryConfig,
    pub applications: Option<Vec<ApplicationConfig>>,
    pub screens: Option<Vec<ScreenConfig>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LibraryConfig {
    pub present: Option<bool>,
    pub ringhio: Option<bool>,
    pub notify_ms: u32,
    pub notify_hangs: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ApplicationConfig {
    pub name: Text,
    pub url_identifier: Option<Text>,
    pub description: Option<Text>,
    pub file_name: Option<Text>,
    pub hidden: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ScreenConfig {
    pub title: Text,
    pub default_title: Option<Text>,
    pub public_name: Option<Text>,
    pub size: Option<Point>,
    pub offset: Point,
    pub depth: Option<u8>,
    pub blanker: bool,
    pub windows: Vec<WindowConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WindowConfig {
    pub title: Text,
    pub kind: WindowKind,
    #[serde(rename = "box")]
    pub rect: Option<Rect>,
    pub closed: bool,
    pub active: bool,
    pub gimme_zero_zero: bool,
    pub body: Text,
    pub gadgets: Vec<GadgetConfig>,
    pub menus: Vec<MenuConfig>,
    pub requester: Option<RequesterConfig>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RequesterConfig {
    #[serde(rename = "box")]
    pub rect: Rect,
    #[serde(default)]
    pub text: Text,
    #[serde(default)]
    pub gadgets: Vec<GadgetConfig>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GadgetKind {
    #[default]
    Button,
    Toggle,
    String,
    Prop,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LabelKind {
    #[default]
    Intuitext,
    String,
    Image,
}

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
    pub label: Text,
    pub label_kind: LabelKind,
    pub kind: GadgetKind,
    pub id: Option<u16>,
    #[serde(rename = "box")]
    pub rect: Option<Rect>,
    pub relative: Vec<Relative>,
    pub disabled: bool,
    pub hidden: bool,
    pub selected: bool,
    pub text: Text,
    pub max_chars: Option<u16>,
    pub colour: Option<Rgb>,
    pub effects: Vec<Effect>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct MenuConfig {
    pub title: Text,
    pub disabled: bool,
    pub items: Vec<ItemConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ItemConfig {
    pub label: Text,
    pub separator: bool,
    pub shortcut: Option<char>,
    pub checked: Option<bool>,
    pub disabled: bool,
    pub items: Vec<ItemConfig>,
    pub effects: Vec<Effect>,
}
