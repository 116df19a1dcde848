//! Converts our errors to the codes and messages that legacy clients match on.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};

use protocol::json::Object;
use protocol::legacy::{self, DOS_MESSAGES, OTHER_DOS_MESSAGE};
use protocol::{Error, ErrorCode};
use serde_json::Value;

use super::values::{is_set, object};
use crate::base::dos_error::DosError;
use crate::base::limits;
use crate::base::return_codes::RETURN_FAIL;
use crate::services::desktop::input::gate;

/// A JSON-RPC error object.
pub struct LegacyError {
    pub code: i64,
    message: String,
    data: Box<Object>,
}

impl LegacyError {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: Box::default() }
    }

    /// Adds a field to the error's `data`.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.data.insert(name.into(), value.into());
        self
    }

    pub fn no_such_method(name: &str) -> Self {
        Self::new(legacy::NO_SUCH_METHOD, "Method not found").with("method", name)
    }

    pub fn missing(name: &str) -> Self {
        let message = format!("The parameter `{name}` is missing, or of the wrong type.");
        Self::new(legacy::INVALID_PARAMS, message).with("missing", name)
    }

    /// Converts one of our errors. On this wire a DOS error has a fixed message, so our own goes into `detail`.
    pub fn of(error: &Error) -> Self {
        let object = error.object.as_deref();
        let in_use = (error.code == ErrorCode::IN_USE).then_some(DosError::OBJECT_IN_USE.0);
        if let Some(number) = error.dos_error.or(in_use) {
            let known = DOS_MESSAGES.iter().find(|(code, _)| *code == number);
            let message = known.map_or(OTHER_DOS_MESSAGE, |(_, message)| *message);
            let fault = Self::new(legacy::FAILED, message).with("path", object).with("ioerr", number);
            return fault.with("detail", error.to_string());
        }

        let code = match error.code {
            ErrorCode::INVALID_PARAMS | ErrorCode::MISMATCH => legacy::INVALID_PARAMS,
            ErrorCode::NOT_FOUND if object == Some("screen_index") => legacy::INVALID_PARAMS,
            ErrorCode::NOT_CAPABLE => legacy::NOT_AVAILABLE,
            ErrorCode::BUSY => legacy::BUSY,
            ErrorCode::CANCELLED => legacy::CANCELLED,
            ErrorCode::INTERNAL => legacy::INTERNAL,
            _ => legacy::FAILED,
        };
        let fault = Self::new(code, error.to_string());
        match object {
            Some(gate::SHUT) => fault.with("reason", gate::SHUT).with("enable", error.hint.clone()),
            _ => fault,
        }
    }

    /// Like [`of`](Self::of), with the details that MCP-AmigaOS4 reports about the call that failed.
    pub fn of_call(error: &Error, method: &str, given: &Object) -> Self {
        let mut fault = Self::of(error);
        match (method, error.code) {
            ("exec.status" | "exec.output" | "exec.kill", ErrorCode::NOT_FOUND) if error.dos_error.is_none() => {
                fault.code = legacy::INVALID_PARAMS;
            }
            ("exec.cmd", ErrorCode::BUSY) => fault = fault.with("max_jobs", limits::RUNNING_JOBS),
            // MCP-AmigaOS4 runs shell commands for these.
            ("fs.copy" | "fs.delete", _) if method == "fs.copy" || is_set(given, "recursive") => {
                fault = fault.with("rc", RETURN_FAIL).with("output", error.to_string());
            }
            ("fs.hash", ErrorCode::NOT_CAPABLE) => {
                fault = fault.with("requested", given.get("algo").cloned()).with("supported", &["sha256"][..]);
            }
            _ => {}
        }
        for name in ["path", "name", "job_id"] {
            if let Some(value) = given.get(name) {
                fault = fault.with(name, value.clone());
            }
        }
        fault
    }

    pub fn into_json(self) -> Value {
        let mut error = object([("code", self.code.into()), ("message", self.message.into())]);
        if !self.data.is_empty() {
            error["data"] = (*self.data).into();
        }
        error
    }
}

impl From<Error> for LegacyError {
    fn from(error: Error) -> Self {
        Self::of(&error)
    }
}
