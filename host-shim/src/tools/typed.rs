//! Requests and results as Rust types, for the shim's own calls of tools.

use fleet_client::objects::{from_object, to_object};
use protocol::json::{Object, default_of};
use protocol::{Record, Result, schema};

/// The parameters of a call with this request. Those that have their default are left out, as a client would.
pub fn parameters<R: Record>(request: &R, target: Option<&str>) -> Result<Object> {
    let mut parameters = to_object(request)?;
    for field in schema::visible(R::FIELDS) {
        if parameters.get(field.name) == default_of(field).as_ref() {
            parameters.shift_remove(field.name);
        }
    }
    if let Some(target) = target {
        parameters.insert("target".into(), target.into());
    }
    Ok(parameters)
}

/// A tool's result as its record, without the fields that the shim has added, such as `target`.
pub fn reply<R: Record>(mut result: Object) -> Result<R> {
    let own_fields = schema::names(R::FIELDS);
    result.retain(|name, _| own_fields.contains(&name.as_str()));
    from_object(&result)
}
