//! A method's keywords, in the form of a `ReadArgs` template.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::MethodInfo;
use protocol::methods::Stream;
use protocol::schema::{FieldInfo, Shape, visible};

/// The keywords that every command takes.
pub const COMMON: &str = "STEM/K,VAR/K,FIELD/K,PEER/K,RELATIVETO/K";

/// The fields that can be given without their keyword, in order: the required ones, and the first one if it is text.
pub fn positional(fields: &'static [FieldInfo]) -> Vec<&'static FieldInfo> {
    let is_required = |field: &FieldInfo| {
        field.default.is_none() && !matches!(field.shape, Shape::Bool | Shape::List(_) | Shape::Record(_))
    };
    let mut fields = visible(fields);
    let has_required = fields.iter().any(|field| is_required(field));
    let is_leading_text = |first: &FieldInfo| match first.shape {
        Shape::Text => true,
        // An optional path before the required fields would take a word that is meant for one of those.
        other => matches!(other.without_option(), Shape::Text) && !has_required,
    };
    let first_name = fields.first().filter(|first| is_leading_text(first)).map(|first| first.name);
    fields.retain(|field| is_required(field) || Some(field.name) == first_name);
    fields
}

/// The template items for a method's parameters, such as `PATH/A`, each with the field that describes it.
pub fn items(method: &MethodInfo) -> Vec<(String, &'static FieldInfo)> {
    let mut items = Vec::new();
    let positional = positional(method.request);
    for field in visible(method.request).into_iter().filter(|field| field.name != "confirm") {
        let modifiers = match (positional.iter().any(|other| other.name == field.name), field.default) {
            (true, None) => "/A",
            (true, Some(_)) => "",
            (false, None) => "/A/K",
            (false, Some(_)) => "/K",
        };
        add(&mut items, field.name.to_ascii_uppercase(), field, field.shape, modifiers);
    }
    items
}

/// Adds the template items for one field. A record gets an item for each of its own fields.
fn add(
    items: &mut Vec<(String, &'static FieldInfo)>,
    name: String,
    field: &'static FieldInfo,
    shape: &Shape,
    modifiers: &str,
) {
    match shape.without_option() {
        Shape::Record(fields) => {
            for part in visible(fields) {
                add(items, format!("{name}.{}", part.name.to_ascii_uppercase()), part, part.shape, "/K");
            }
        }
        Shape::List(item @ Shape::Record(_)) => add(items, format!("{name}.n"), field, item, modifiers),
        Shape::List(item) => add(items, name, field, item, &format!("{modifiers}/M")),
        Shape::Bool => items.push((format!("{name}/S"), field)),
        Shape::Unsigned(_) | Shape::Signed | Shape::Seconds | Shape::Thousandths => {
            items.push((format!("{name}{modifiers}/N"), field));
        }
        _ => items.push((format!("{name}{modifiers}"), field)),
    }
}

/// A method's whole template: its parameters, then the keywords for its stream, `CONFIRM` and the common ones.
pub fn template(method: &MethodInfo) -> String {
    let can_be_confirmed =
        method.traits.needs_confirm || visible(method.request).iter().any(|field| field.name == "confirm");
    let stream = match method.traits.stream {
        Stream::None => "",
        Stream::ToDaemon(_) => "CONTENT/K,FROMFILE/K,",
        Stream::FromDaemon(_) => "TOFILE/K,",
    };
    let own: String = items(method).into_iter().map(|(item, _)| item + ",").collect();
    format!("{own}{stream}{}{COMMON}", if can_be_confirmed { "CONFIRM/S," } else { "" })
}
