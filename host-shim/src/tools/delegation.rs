//! What the tools that run another tool have in common.

use fleet_client::tool::Tool;
use protocol::json::Object;
use serde_json::{Value, json};

use super::catalogue::Catalogue;
use super::schema;

/// What a call of such a tool comes to.
pub enum Delegation<'a> {
    /// It has this result, and runs no other tool.
    Answered(Object),
    /// It runs this tool with these parameters.
    Run(&'a Tool, Object),
}

/// Passes a parameter on to the tool that this call runs, unless `params` has it already.
pub fn pass_to_inner_tool(parameters: &mut Object, name: &str, value: Value) {
    let nested = parameters.entry("params").or_insert(Value::Null);
    if nested.is_null() {
        *nested = Object::new().into();
    }
    if let Value::Object(nested) = nested {
        nested.entry(name).or_insert(value);
    }
}

/// What a client needs to know to call a tool that it was not shown.
pub fn description_of(catalogue: &Catalogue, tool: &Tool, with_result: bool) -> Object {
    let mut parts = Object::from_iter([
        ("tool".into(), json!(tool.name)),
        ("description".into(), json!(tool.description)),
        ("destructive".into(), json!(tool.is_destructive())),
        ("params".into(), json!(schema::input(catalogue, tool))),
    ]);
    if with_result {
        parts.insert("result".into(), json!(schema::output(tool)));
    }
    parts
}
