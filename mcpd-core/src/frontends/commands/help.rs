//! The command `HELP`.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::methods::METHODS;
use protocol::{MethodInfo, Record, Result, json, record};

use super::answer::CommandAnswer;
use super::line::method_named;
use super::results::DecodedReply;
use super::template::{items, template};
use super::terms::for_commands;
use crate::base::text;
use crate::platform::CommandSender;
use crate::runtime::worker::Finish;

/// The width of a Shell window on the smallest screen.
const COLUMNS: usize = 76;
/// The width of the column of names, left of the descriptions.
const NAME_COLUMNS: usize = 22;

record! {
    struct HelpReply {
        /// All commands, or the one that was asked for.
        commands: Vec<CommandHelp>,
    }

    struct CommandHelp {
        /// Its name.
        name: String,
        /// Its keywords.
        template: String,
        /// What it does.
        description: String,
    }
}

/// Answers `HELP`, for all commands or for the one named by `topic`.
///
/// A script gets bare names or a template, and the Shell gets text to read.
pub fn answer(answer: CommandAnswer, topic: Option<&str>) -> Result<Finish> {
    let asked = match topic {
        Some(name) if !name.eq_ignore_ascii_case("help") => Some(method_named(name)?),
        _ => None,
    };
    let describe = |method: &&MethodInfo| CommandHelp {
        name: method.name.to_ascii_uppercase(),
        template: template(method),
        description: for_commands(method.description),
    };
    let commands: Vec<_> = match &asked {
        Some(method) => alloc::vec![describe(method)],
        None => METHODS.iter().map(describe).collect(),
    };

    let result = match (asked, answer.sender()) {
        (None, CommandSender::Script) => commands.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(" "),
        (None, CommandSender::Shell) => overview(),
        (Some(method), CommandSender::Script) => template(method),
        (Some(method), CommandSender::Shell) => page(method),
    };
    let values = json::from_message(HelpReply::FIELDS, &HelpReply { commands }.encode()).unwrap_or_default();
    answer.with_values(
        &DecodedReply::new(HelpReply::FIELDS, values),
        Some(text::encode_for_display(&result).into_bytes()),
    )
}

/// A list of the commands that are not internal, each with the first sentence of its description.
fn overview() -> String {
    let mut text = String::from("MCPd CALL HELP COMMAND describes one of these.\n");
    let mut namespace = "";
    let mut methods: Vec<_> =
        METHODS.iter().filter(|method| !method.traits.internal || method.traits.wrapped).collect();
    methods.sort_unstable_by_key(|method| method.name);
    for method in methods {
        let (own_namespace, _) = method.name.split_once('.').unwrap_or_default();
        if own_namespace != namespace {
            text.push('\n');
            namespace = own_namespace;
        }
        let summary = method.description.split_inclusive(". ").next().unwrap_or_default();
        push_row(&mut text, &method.name.to_ascii_uppercase(), summary);
    }
    text
}

/// A command's template, what it does, and each keyword.
fn page(method: &MethodInfo) -> String {
    let mut text = format!("{}\n\n", template(method));
    push_wrapped(&mut text, 0, method.description);
    text.push('\n');
    for (item, field) in items(method) {
        push_row(&mut text, &item, field.description);
    }
    text
}

/// Appends a name with its description beside it, or below it if the name is too long.
fn push_row(text: &mut String, name: &str, description: &str) {
    *text += &format!("{name:<NAME_COLUMNS$}");
    if name.len() >= NAME_COLUMNS {
        *text += &format!("\n{:NAME_COLUMNS$}", "");
    }
    push_wrapped(text, NAME_COLUMNS, description);
}

/// Appends a word-wrapped paragraph with every line indented by `indent`. The text must already be at that column.
fn push_wrapped(text: &mut String, indent: usize, description: &str) {
    let mut column = indent;
    for word in for_commands(description).split_whitespace() {
        if column > indent && column + 1 + word.len() > COLUMNS {
            *text += &format!("\n{:indent$}", "");
            column = indent;
        } else if column > indent {
            text.push(' ');
            column += 1;
        }
        text.push_str(word);
        column += word.len();
    }
    text.push('\n');
}
