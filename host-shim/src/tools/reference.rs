//! The tools as text for people.

use std::fmt::Write;

use fleet_client::tool::Tool;
use protocol::Effect;
use protocol::json::Object;
use serde_json::Value;

use super::catalogue::Catalogue;
use super::schema;

/// A line for each tool, and a count.
pub fn summary(tools: &[&Tool]) -> String {
    let mut text = String::new();
    for tool in tools {
        let _ = writeln!(text, "{:<28} {:<30} {}", tool.name, format!("[{}]", tool.title), tool.summary());
    }
    text + &format!("{} tools\n", tools.len())
}

/// The manual's reference page.
pub fn markdown(catalogue: &Catalogue) -> String {
    let mut page = String::from(
        "# Tool reference\n\n\
         Made by `amiga-fleet-mcp --list-tools=markdown`. Every tool that works on one machine also takes `target`, the name of \
         a machine in the config.\n",
    );
    for tool in catalogue.iter() {
        let effect = match tool.traits.effect {
            Effect::Read => "Changes nothing",
            Effect::Write => "Changes the machine",
            Effect::Destructive => "Can lose data",
        };
        let _ = write!(page, "\n## {}\n\n{} *{effect}.*\n", tool.name, tool.description);
        let mut input = schema::input(catalogue, tool);
        if let Some(properties) = input["properties"].as_object_mut() {
            properties.shift_remove("target");
        }
        table(&mut page, "Parameter", &input);
        if let Some(output) = schema::output(tool) {
            table(&mut page, "Result", &output);
        }
    }
    page
}

fn table(page: &mut String, heading: &str, schema: &Object) {
    let mut rows = String::new();
    add_rows(&mut rows, "", schema, heading == "Parameter");
    if !rows.is_empty() {
        let _ = write!(page, "\n| {heading} | Type | Meaning |\n|---|---|---|\n{rows}");
    }
}

/// Adds a row for each field of an object, and for the fields inside it, whose names begin with `prefix`.
fn add_rows(rows: &mut String, prefix: &str, schema: &Object, is_input: bool) {
    for (name, field) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
        let mut kind = words(field.get("enum").unwrap_or(&field["type"])).join(" or ");
        if let Some(default) = field.get("default") {
            let _ = write!(kind, "; default `{default}`");
        } else if is_input && words(&schema["required"]).contains(&name.as_str()) {
            kind += "; required";
        }
        let _ = writeln!(rows, "| `{prefix}{name}` | {kind} | {} |", field["description"].as_str().unwrap_or_default());
        let (inner, joint) = field.get("items").map_or((field, "."), |items| (items, "[]."));
        inner.as_object().into_iter().for_each(|it| add_rows(rows, &format!("{prefix}{name}{joint}"), it, is_input));
    }
}

fn words(value: &Value) -> Vec<&str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str).collect()
}
