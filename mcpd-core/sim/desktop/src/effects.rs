//! Effects: what a window's program does, at once or after a delay, when one of its gadgets or menu items is used.

use std::time::Duration;

use serde::Deserialize;

use crate::values::Latin1Text;
use crate::{Id, Rect};

/// An action, and its delay after the gadget or menu item is used.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "EffectConfig")]
pub(crate) struct GadgetEffect {
    pub after: Duration,
    pub action: EffectAction,
}

/// What an effect does.
#[derive(Clone, Debug)]
pub(crate) enum EffectAction {
    /// Opens the windows with this title.
    Open(Vec<u8>),
    /// Closes the windows with this title.
    Close(Vec<u8>),
    /// Gives the label `to` to every gadget that has the label `from`.
    Relabel { from: Vec<u8>, to: Vec<u8> },
    /// Keeps a region of the window changing for this long.
    Animate { region: Rect, length: Duration },
}

/// An effect as `desktop.toml` writes it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct EffectConfig {
    after_ms: u32,
    open: Option<Latin1Text>,
    close: Option<Latin1Text>,
    relabel: Option<Latin1Text>,
    to: Option<Latin1Text>,
    animate: Option<Rect>,
    for_ms: Option<u32>,
}

impl TryFrom<EffectConfig> for GadgetEffect {
    type Error = &'static str;

    fn try_from(config: EffectConfig) -> Result<Self, Self::Error> {
        let action = match (config.open, config.close, (config.relabel, config.to), (config.animate, config.for_ms)) {
            (Some(title), None, (None, None), (None, None)) => EffectAction::Open(title.0),
            (None, Some(title), (None, None), (None, None)) => EffectAction::Close(title.0),
            (None, None, (Some(from), Some(to)), (None, None)) => EffectAction::Relabel { from: from.0, to: to.0 },
            (None, None, (None, None), (Some(region), Some(ms))) => {
                EffectAction::Animate { region, length: Duration::from_millis(ms.into()) }
            }
            _ => return Err("an effect is one of: open; close; relabel with to; animate with for_ms"),
        };
        Ok(Self { after: Duration::from_millis(config.after_ms.into()), action })
    }
}

/// An effect that has been triggered and is waiting for its time.
pub(crate) struct PendingEffect {
    pub due: Duration,
    /// The window whose gadget or menu item triggered it.
    pub window: Id,
    pub action: EffectAction,
}

/// A region of a window that looks different at each step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Animation {
    pub region: Rect,
    pub step: u32,
    pub start: Duration,
    pub end: Duration,
}
