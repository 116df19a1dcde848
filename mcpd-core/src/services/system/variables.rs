//! Global environment variables.

use alloc::ffi::CString;
use alloc::format;
use alloc::string::String;

use protocol::messages::sys::{GetVariable, SetVariable, UnsetVariable, Variable};
use protocol::{Error, Result};

use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::base::{limits, text};
use crate::platform::Platform;
use crate::runtime::files;
use crate::runtime::worker::Context;
use crate::services::fs::access::{self, Guard};

/// Validates a variable's name, and refuses one that leads to the daemon's own files or through a dangling link.
///
/// Returns the name encoded for DOS, and the path of its file in `drawer` (`ENV:` or `ENVARC:`).
fn admit(os: &dyn Platform, drawer: &str, name: &str) -> Result<(CString, Path)> {
    if name.split('/').any(str::is_empty) || name.contains(':') {
        return Err(Error::invalid("name", format!("{name:?} is not a valid variable name"))
            .hint("Write it as Editor or Sys/Editor"));
    }
    let path = Path::parse("name", &format!("{drawer}{name}"))?;
    Guard::new(os)?.admit(os, &path)?;
    access::refuse_dangling_link(os, &path)?;
    Ok((text::encode_c("name", name)?, path))
}

fn read(os: &dyn Platform, name: String) -> Result<Variable> {
    let (dos_name, path) = admit(os, "ENV:", &name)?;
    // One extra byte shows whether the value is longer than the limit, and one is for DOS's NUL.
    let mut buffer = files::buffer(limits::VARIABLE + 2)?;
    let length = os.read_variable(&dos_name, &mut buffer).found().or_cannot("read", &path)?;
    let value = length.map(|length| text::decode(&buffer[..length.min(limits::VARIABLE)]));
    Ok(Variable { name, value, truncated: length.is_some_and(|length| length > limits::VARIABLE) })
}

/// Sets a variable, or deletes it if `value` is `None`, and reads it back. With `save`, `ENVARC:` is changed too.
fn write(os: &dyn Platform, name: String, value: Option<&[u8]>, save: bool) -> Result<Variable> {
    let (dos_name, path) = admit(os, "ENV:", &name)?;
    let saved = if save { Some(admit(os, "ENVARC:", &name)?) } else { None };
    match os.write_variable(&dos_name, value, save) {
        Err(error) if value.is_none() && error.is_not_found() => {}
        outcome => outcome.or_cannot("change", &path)?,
    }
    if let Some((_, saved_path)) = &saved {
        files::flush(os, saved_path)?;
    }
    read(os, name)
}

pub fn getenv(context: &mut Context<'_>, request: GetVariable) -> Result<Variable> {
    read(context.os, request.name)
}

pub fn setenv(context: &mut Context<'_>, request: SetVariable) -> Result<Variable> {
    write(context.os, request.name, Some(&text::encode("value", &request.value)?), request.save)
}

pub fn unsetenv(context: &mut Context<'_>, request: UnsetVariable) -> Result<Variable> {
    write(context.os, request.name, None, request.save)
}
