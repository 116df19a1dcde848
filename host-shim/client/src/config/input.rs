//! The limits on keyboard and mouse input: `[targets.NAME.input]`.

use super::error::Result;
use super::schema::InputTable;

/// The host's own lock and limits on the input that it sends to a target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputLimits {
    /// Whether any input is sent.
    pub enabled: bool,
    /// The maximum number of characters in one call.
    pub max_text_len: u64,
    /// The maximum number of events in one call. A character counts as two.
    pub max_events: u64,
    /// The pause after each event, for a call that gives none. Without it, each tool has its own default.
    pub default_delay_ms: Option<u64>,
    /// Whether `input_drag` is allowed.
    pub allow_drag: bool,
}

impl Default for InputLimits {
    fn default() -> Self {
        Self { enabled: false, max_text_len: 512, max_events: 1024, default_delay_ms: None, allow_drag: true }
    }
}

impl InputLimits {
    pub(super) fn read(table: &InputTable) -> Result<Self> {
        let default = Self::default();
        Ok(Self {
            enabled: table.enabled.unwrap_or(default.enabled),
            max_text_len: table.max_text_len.validated()?.unwrap_or(default.max_text_len),
            max_events: table.max_events.validated()?.unwrap_or(default.max_events),
            default_delay_ms: table.default_delay_ms.validated()?,
            allow_drag: table.allow_drag.unwrap_or(default.allow_drag),
        })
    }
}
