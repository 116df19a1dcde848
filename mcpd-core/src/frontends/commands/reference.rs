//! Generates `docs/reference/arexx-commands.md`. The daemon never calls this, so it is not linked in.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::methods::{METHODS, Stream};
use protocol::schema::{Shape, visible};
use protocol::{MethodInfo, json};

use super::results::{join, main_list};
use super::template::{COMMON, items, template};
use super::terms::for_commands;

/// Every command with its keywords and results, as Markdown.
pub fn reference() -> String {
    let mut page = format!(
        "# ARexx and Shell commands\n\n\
         Generated from the method table by `cargo run -p mcpd-core --example commands`. [ARexx and the Shell](../guides/arexx.md) \
         explains the syntax.\nEvery command also takes `{COMMON}`. Results are named as below a stem, and `n` counts \
         from 1 to the value at `0`.\nData is never base64 here: it is `CONTENT` (or `TEXT`), or a file with `FROMFILE` or `TOFILE`.\n"
    );
    for method in METHODS {
        page += &section(method);
    }
    page
}

/// One command's section: its template, description, keywords and result names.
fn section(method: &MethodInfo) -> String {
    let name = method.name.to_ascii_uppercase();
    let template = template(method);
    let own_keywords = template.trim_end_matches(COMMON).trim_end_matches(',');
    let mut text = format!(
        "\n## {name}\n\n`{}`\n\n{}\n\n",
        format!("{name} {own_keywords}").trim_end(),
        for_commands(method.description)
    );
    for (item, field) in items(method) {
        let default = json::default_of(field).filter(|value| !value.is_null() && *value != false && !value.is_array());
        let default = default.map(|value| format!(" Default: {value}.")).unwrap_or_default();
        text += &format!(
            "- `{}`: {}{default}\n",
            item.split('/').next().unwrap_or_default(),
            for_commands(field.description)
        );
    }

    let main = main_list(method.reply);
    let mut tails = Vec::new();
    for field in visible(method.reply) {
        add_tails(&mut tails, if Some(field.name) == main { "" } else { field.name }, field.shape);
    }
    if matches!(method.traits.stream, Stream::FromDaemon(_)) {
        tails.push("content".into());
    }
    format!("{}\n\nResults: `{}`\n", text.trim_end(), tails.join(" "))
}

/// Adds the result names that a value of this shape has below a stem. `n` stands for the number of a list's item.
fn add_tails(tails: &mut Vec<String>, name: &str, shape: &Shape) {
    match shape.without_option() {
        Shape::List(item) => {
            tails.push(join(name, "0"));
            add_tails(tails, &join(name, "n"), item);
        }
        Shape::Record(fields) => {
            for field in visible(fields) {
                add_tails(tails, &join(name, field.name), field.shape);
            }
        }
        _ => tails.push(name.into()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_is_fresh() {
        let is_fresh = super::reference() == include_str!("../../../../docs/reference/arexx-commands.md");
        assert!(is_fresh, "run: cargo run -p mcpd-core --example commands > docs/reference/arexx-commands.md");
    }
}
