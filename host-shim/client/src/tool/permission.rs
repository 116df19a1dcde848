//! Which calls are allowed in read-only mode.

use protocol::json::Object;
use protocol::{Effect, Error, ErrorCode, Result};
use serde_json::Value;

use super::{Tool, ToolAction};
use crate::caller::ToolClient;
use crate::config::HostSettings;

impl Tool {
    /// Whether at least some calls of this tool are allowed. Only `read_only` can make that false.
    pub fn is_usable(&self, read_only: bool) -> bool {
        if !read_only {
            return true;
        }
        match self.action {
            ToolAction::Dispatch { has_reading_tool } => has_reading_tool,
            _ => self.traits.effect == Effect::Read || self.delegates || !self.writing_parameters.is_empty(),
        }
    }

    /// The first of the tool's `writing_parameters` that this call gives.
    fn writing_parameter(&self, parameters: &Object) -> Option<&'static str> {
        let is_given = |name: &&str| !matches!(parameters.get(*name), None | Some(Value::Null | Value::Bool(false)));
        self.writing_parameters.iter().copied().find(is_given)
    }

    /// Whether this call could change something by itself.
    pub fn would_change(&self, parameters: &Object) -> bool {
        !self.is_usable(true) || self.writing_parameter(parameters).is_some()
    }

    /// Refuses a call that `read_only` or `tools_read` forbids.
    pub fn admit(&self, settings: &HostSettings, parameters: &Object) -> Result<()> {
        let is_read_only = settings.read_only || ToolClient::current().only_reads;
        if !is_read_only || !self.would_change(parameters) {
            return Ok(());
        }
        let what = match self.writing_parameter(parameters) {
            Some(name) => format!("{} with `{name}`", self.name),
            None => self.name.clone(),
        };
        let (who, hint) = if settings.read_only {
            ("This server", "Only the user can turn off read-only mode, in the config or on the server's command line")
        } else {
            ("tools_read", "Run it with tools_call")
        };
        let message = format!("{who} is read-only, and {what} can change something");
        Err(Error::new(ErrorCode::DENIED, message).about("read_only").hint(hint))
    }
}
