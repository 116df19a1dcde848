//! What a window's program does when one of its gadgets or menu items is used, at once or later.

use std::time::Duration;

use serde::Deserialize;

use crate::values::Text;
use crate::{Id, Rect};

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "EffectConfig")]
pub(crate) struct Effect {
    pub after: Duration,
    pub change: Change,
}

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Open(Vec<u8>),
    Close(Vec<u8>),
    Relabel { from: Vec<u8>, to: Vec<u8> },
    Animate { region: Rect, length: Duration },
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct EffectConfig {
    after_ms: u32,
    open: Option<Text>,
    close: Option<Text>,
    relabel: Option<Text>,
    to: Option<Text>,
    animate: Option<Rect>,
    for_ms: Option<u32>,
}

impl TryFrom<EffectConfig> for Effect {
    type Error = &'static str;

    fn try_from(it: EffectConfig) -> Result<Self, Self::Error> {
        let change = match (it.open, it.close, (it.relabel, it.to), (it.animate, it.for_ms)) {
            (Some(title), None, (None, None), (None, None)) => Change::Open(title.0),
            (None, Some(title), (None, None), (None, None)) => Change::Close(title.0),
            (None, None, (Some(from), Some(to)), (None, None)) => Change::Relabel { from: from.0, to: to.0 },
            (None, None, (None, None), (Some(region), Some(ms))) => {
                Change::Animate { region, length: Duration::from_millis(ms.into()) }
            }
            _ => return Err("an effect is one of: open; close; relabel with to; animate with for_ms"),
        };
        Ok(Self { after: Duration::from_millis(it.after_ms.into()), change })
    }
}

pub(crate) struct Pending {
    pub due: Duration,
    pub window: Id,
    pub change: Change,
}

/// A region of a window that looks different at each step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Animation {
    pub region: Rect,
    pub step: u32,
    pub start: Duration,
    pub end: Duration,
}
