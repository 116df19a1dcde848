//! JSON Schemas from the tools' static descriptions.
//!
//! They are plain on purpose. Some clients refuse `$ref`, a choice at the root, or a format such as `uint32`.

use fleet_client::tool::{Scope, Tool, ToolAction, memory_dump};
use fleet_workflows::text;
use protocol::Record;
use protocol::json::{HEX_SUFFIX, Object, default_of};
use protocol::methods::Stream;
use protocol::schema::{FieldInfo, Shape};
use serde_json::{Value, json};

use super::catalogue::Catalogue;

/// Whether a schema is for a tool's parameters or for its result.
#[derive(Clone, Copy, PartialEq)]
enum SchemaUse {
    Input,
    Output,
}

#[derive(Default)]
struct ObjectSchema {
    properties: Object,
    required: Vec<String>,
}

impl ObjectSchema {
    fn add(&mut self, name: &str, schema: Value, is_required: bool) {
        self.properties.insert(name.into(), schema);
        if is_required {
            self.required.push(name.into());
        }
    }

    fn add_fields(&mut self, fields: &[FieldInfo], side: SchemaUse) {
        for field in fields {
            if let Some(inner) = field.inlined() {
                // The fields of an optional record are all optional.
                let required = self.required.len();
                self.add_fields(inner, side);
                if let Shape::Optional(_) = field.shape {
                    self.required.truncate(required);
                }
                continue;
            }
            let mut schema = schema_of(field.shape, side);
            schema["description"] = field.description.into();
            if let Some(default) = default_of(field).filter(|default| side == SchemaUse::Input && !default.is_null()) {
                schema["default"] = default;
            }
            // A result always has every field, if only as null.
            self.add(field.name, schema, side == SchemaUse::Output || field.default.is_none());
            let hex_name = format!("{}{HEX_SUFFIX}", field.name);
            if side == SchemaUse::Output && field.is_hex && fields.iter().all(|other| other.name != hex_name) {
                self.add(&hex_name, hex_schema(field.shape), false);
            }
        }
    }

    fn finish(self) -> Object {
        Object::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), self.properties.into()),
            ("required".into(), self.required.into()),
        ])
    }
}

fn schema_of(shape: &Shape, side: SchemaUse) -> Value {
    match shape {
        Shape::Bool => json!({"type": "boolean"}),
        Shape::Unsigned(_) if side == SchemaUse::Input => json!({"type": "integer", "minimum": 0}),
        Shape::Unsigned(_) | Shape::Signed => json!({"type": "integer"}),
        Shape::Number | Shape::Seconds | Shape::Thousandths => json!({"type": "number"}),
        Shape::Named(names) if side == SchemaUse::Input => {
            json!({"type": "string", "enum": names.iter().map(|(_, name)| *name).collect::<Vec<_>>()})
        }
        // A newer daemon may answer with a name that we do not know.
        Shape::Text | Shape::Named(_) => json!({"type": "string"}),
        Shape::Json => json!({"type": "object"}),
        Shape::Bytes => json!({"type": "array", "items": {"type": "integer"}}),
        // Some clients refuse a list of types in an input schema. Null is still accepted.
        Shape::Optional(inner) if side == SchemaUse::Input => schema_of(inner, side),
        Shape::Optional(inner) => {
            let mut schema = schema_of(inner, side);
            schema["type"] = json!([schema["type"], "null"]);
            schema
        }
        Shape::List(inner) => json!({"type": "array", "items": schema_of(inner, side)}),
        Shape::Record(fields) | Shape::Inline(fields) => {
            let mut schema = ObjectSchema::default();
            schema.add_fields(fields, side);
            schema.finish().into()
        }
    }
}

/// The schema of the field that repeats a number in hexadecimal.
fn hex_schema(shape: &Shape) -> Value {
    let mut schema = match shape {
        Shape::List(_) => json!({"type": "array", "items": {"type": "string"}}),
        Shape::Optional(_) => json!({"type": ["string", "null"]}),
        _ => json!({"type": "string"}),
    };
    schema["description"] = "The same in hex.".into();
    schema
}

fn base64() -> Value {
    json!({"type": "string", "description": "The bytes, in base64."})
}

/// The schema of a tool's parameters.
pub fn input(catalogue: &Catalogue, tool: &Tool) -> Object {
    let mut schema = ObjectSchema::default();
    if let ToolAction::Dispatch { .. } = tool.action {
        let verbs = catalogue.verbs(tool);
        schema.add("method", json!({"type": "string", "enum": verbs, "description": "The tool to run."}), true);
        schema.add("params", json!({"type": "object", "description": "That tool's parameters."}), false);
        return schema.finish();
    }
    schema.add_fields(tool.request, SchemaUse::Input);
    if let Stream::ToDaemon(name) = tool.traits.stream {
        if tool.traits.takes_text {
            schema.add_fields(text::TextParameters::FIELDS, SchemaUse::Input);
        }
        schema.add(name, base64(), !tool.traits.takes_text);
    }
    if tool.traits.needs_confirm {
        let description = "Must be true, or the call is refused.";
        schema.add("confirm", json!({"type": "boolean", "default": false, "description": description}), false);
    }
    let description = match tool.scope {
        Scope::Fleet => return schema.finish(),
        Scope::OptionalTarget => "A machine to ask about its daemon.",
        Scope::Target => "The machine, if not the default one.",
    };
    schema.add("target", json!({"type": "string", "description": description}), false);
    schema.finish()
}

/// The schema of a tool's result. A dispatcher has none, since it returns the result of another tool.
pub fn output(tool: &Tool) -> Option<Object> {
    let mut schema = ObjectSchema::default();
    if tool.traits.names_target {
        schema.add("target", json!({"type": "string", "description": "The machine."}), true);
    }
    schema.add_fields(tool.reply, SchemaUse::Output);
    if let Stream::FromDaemon(name) = tool.traits.stream {
        schema.add(name, base64(), true);
    }
    if ["addr", "content_b64"].iter().all(|name| schema.properties.contains_key(*name)) {
        schema.add(
            memory_dump::FIELD,
            json!({"type": "string", "description": "The first 4096 bytes as a hex dump."}),
            true,
        );
    }
    matches!(tool.action, ToolAction::Forward(_) | ToolAction::Host(_)).then(|| schema.finish())
}
