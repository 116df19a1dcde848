//! Parses the text of a command into a method, its parameters and the options that all commands share.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::json::{self, Object};
use protocol::methods::{METHODS, Stream};
use protocol::schema::{FieldInfo, Shape, visible};
use protocol::{Error, ErrorCode, MethodInfo, Record, Result};
use serde_json::Value;

use super::relative::{join_path, relative_paths};
use super::template::{positional, template};
use super::words::{Words, excerpt, is_same_keyword};
use crate::base::limits;

pub enum ParsedCommand {
    Help { topic: Option<String>, options: CommandOptions },
    Call { method: &'static MethodInfo, parameters: Object, options: CommandOptions },
}

/// The options of a command: the keywords that are not parameters of its method.
#[derive(Default)]
pub struct CommandOptions {
    /// `STEM`: the prefix of the variables that receive the reply. It is in upper case, and ends with a dot.
    pub stem: Option<String>,
    /// `VAR`: the variable that receives the result, in upper case.
    pub variable: Option<String>,
    /// `FIELD`: the one value of the reply that becomes the result.
    pub field: Option<String>,
    /// `PEER`: the machine that runs the method.
    pub peer: Option<String>,
    /// `RELATIVETO`: the drawer that relative paths start in.
    pub drawer: Option<String>,
    /// `CONTENT` or `TEXT`: the data to stream to the method.
    pub content: Option<String>,
    /// `FROMFILE` or `TOFILE`: the file that the stream comes from or goes to.
    pub file: Option<String>,
    pub confirmed: bool,
    /// Whether the command waits for a job to end, so that a job that is still running counts as a timeout.
    pub awaits_end: bool,
}

impl CommandOptions {
    /// The field that stores the option `keyword`. `None` if a method with this kind of stream has no such option.
    fn slot(&mut self, keyword: &str, stream: Stream) -> Option<&mut Option<String>> {
        let is = |name| is_keyword(keyword, name);
        Some(match stream {
            _ if is("stem") => &mut self.stem,
            _ if is("var") => &mut self.variable,
            _ if is("field") => &mut self.field,
            _ if is("peer") => &mut self.peer,
            _ if is("relativeto") => &mut self.drawer,
            Stream::ToDaemon(_) if is("content") || is("text") => &mut self.content,
            Stream::ToDaemon(_) if is("fromfile") => &mut self.file,
            Stream::FromDaemon(_) if is("tofile") => &mut self.file,
            _ => return None,
        })
    }

    /// Validates the names given with `STEM` and `VAR`, and normalizes them.
    fn validated(mut self) -> Result<Self> {
        for (keyword, name) in [("STEM", &mut self.stem), ("VAR", &mut self.variable)] {
            let Some(name) = name else { continue };
            let is_letter = |character: char| character.is_ascii_alphabetic() || "_!?".contains(character);
            let is_allowed = |character: char| is_letter(character) || character.is_ascii_digit() || character == '.';
            let is_symbol = name.starts_with(is_letter) && name.chars().all(is_allowed);
            if !is_symbol || name.len() > limits::VARIABLE_NAME {
                let hint = format!(
                    "Start with a letter, then use letters, digits and dots, up to {} characters in all",
                    limits::VARIABLE_NAME
                );
                return Err(
                    Error::invalid(keyword, format!("{:?} is not a valid variable name", excerpt(name))).hint(hint)
                );
            }
            name.make_ascii_uppercase();
        }
        if let Some(stem) = &mut self.stem
            && !stem.ends_with('.')
        {
            stem.push('.');
        }
        Ok(self)
    }
}

/// Whether `word` is the keyword `name`. Unlike `is_same_keyword`, it does not ignore dots.
fn is_keyword(word: &str, name: &str) -> bool {
    !word.contains('.') && is_same_keyword(word, name)
}

pub fn method_named(name: &str) -> Result<&'static MethodInfo> {
    METHODS.iter().copied().find(|method| is_same_keyword(method.name, name)).ok_or_else(|| {
        Error::new(ErrorCode::UNKNOWN_METHOD, format!("There is no command {:?}", excerpt(name)))
            .hint("HELP lists them")
    })
}

pub fn parse(line: &[u8]) -> Result<ParsedCommand> {
    if line.len() > limits::REXX_STRING {
        let message = format!("The command is longer than {} characters", limits::REXX_STRING);
        return Err(Error::new(ErrorCode::INVALID_PARAMS, message)
            .hint("Put long content in a file, and name that with FROMFILE"));
    }
    let mut words = Words(line);
    let name = words.next()?.map(|word| word.text).unwrap_or_default();
    if is_same_keyword(&name, "help") || name == "?" {
        let (parameters, options) = read_arguments(words, HELP_FIELDS, Stream::None)?;
        return Ok(ParsedCommand::Help {
            topic: parameters.get("command").and_then(Value::as_str).map(Into::into),
            options,
        });
    }

    let method = method_named(&name)?;
    if words.0.trim_ascii() == b"?" {
        return Ok(ParsedCommand::Help { topic: Some(name), options: CommandOptions::default() });
    }

    let with_template = |error: Error| match error.hint {
        Some(_) => error,
        None => error.hint(format!("The template is {}", template(method))),
    };
    let (mut parameters, mut options) =
        read_arguments(words, method.request, method.traits.stream).map_err(with_template)?;
    if let Some(drawer) = options.drawer.take() {
        for path in relative_paths(&mut parameters, &mut options) {
            *path = join_path(&drawer, path)?;
        }
    }

    options.awaits_end = method.request.iter().any(|field| field.name == "timeout_s")
        && parameters.get("timeout_s").and_then(Value::as_f64) != Some(0.0);
    if method.traits.needs_confirm && !options.confirmed {
        let message = format!("{} needs confirmation", method.name.to_ascii_uppercase());
        return Err(Error::invalid("CONFIRM", message).hint("Add the switch CONFIRM if you mean it"));
    }
    Ok(ParsedCommand::Call { method, parameters, options })
}

/// Parses the words after a command's name into the parameters of `request` and the options.
fn read_arguments(
    mut words: Words<'_>,
    request: &'static [FieldInfo],
    stream: Stream,
) -> Result<(Object, CommandOptions)> {
    let mut parameters = Object::new();
    let mut options = CommandOptions::default();
    // The values that have no keyword before them.
    let mut bare = Vec::new();
    let fields = visible(request);
    while let Some(word) = words.next()? {
        let keyword = word.text.as_str();
        let path: Vec<&str> = keyword.split('.').collect();
        let field =
            fields.iter().find(|field| is_same_keyword(field.name, path[0]) && (path.len() == 1 || has_parts(field)));
        if word.is_quoted {
            bare.push(word.text);
        } else if is_keyword(keyword, "confirm") {
            options.confirmed = read_switch(&mut words, keyword)?;
            if let Some(field) = field {
                parameters.insert(field.name.into(), options.confirmed.into());
            }
        } else if let Some(slot) = options.slot(keyword, stream) {
            let given = read_value(&mut words, keyword)?;
            if slot.is_some() {
                return Err(given_twice(keyword));
            }
            *slot = Some(given);
        } else if let Some(field) = field {
            let slot = parameters.entry(field.name).or_insert(Value::Null);
            read_parameter(slot, field.shape, &path[1..], keyword, &mut words)?;
        } else if words.skip_equals() {
            return Err(Error::invalid(&excerpt(keyword), format!("There is no keyword {}", excerpt(keyword))));
        } else {
            bare.push(word.text);
        }
    }

    // Each bare value goes to the next positional parameter that has not been given by keyword.
    let mut candidates = positional(request).into_iter();
    for text in bare {
        let unexpected = || Error::new(ErrorCode::INVALID_PARAMS, format!("{:?} is not expected", excerpt(&text)));
        let field = candidates.find(|field| !parameters.contains_key(field.name)).ok_or_else(unexpected)?;
        parameters.insert(field.name.into(), text.into());
    }
    json::normalize(request, &mut parameters);
    Ok((parameters, options.validated()?))
}

/// Whether a field is a list or a record, and so takes keywords with dots, such as `ARGS.1`.
fn has_parts(field: &FieldInfo) -> bool {
    matches!(field.shape.without_option(), Shape::List(_) | Shape::Record(_))
}

/// Reads the value after `keyword`, and stores it at `path` inside `slot`, creating lists and records on the way.
fn read_parameter(slot: &mut Value, shape: &Shape, path: &[&str], keyword: &str, words: &mut Words<'_>) -> Result<()> {
    let invalid = |problem: &str| Error::invalid(&excerpt(keyword), format!("{} {problem}", excerpt(keyword)));
    match (shape.without_option(), path.split_first()) {
        (Shape::List(item), _) => {
            let mut items = if let Value::Array(items) = slot.take() { items } else { Vec::new() };
            // Items are numbered from 1. A keyword without a number appends an item.
            let (number, rest) = match path.split_first() {
                Some((number, rest)) => (number.parse().unwrap_or(0), rest),
                None => (items.len() + 1, path),
            };
            if number == items.len() + 1 {
                items.push(Value::Null);
            }
            let element = items.get_mut(number.wrapping_sub(1));
            let element = element.ok_or_else(|| invalid("is out of sequence: number the items from 1, in order"))?;
            read_parameter(element, item, rest, keyword, words)?;
            *slot = items.into();
        }
        (Shape::Record(fields), Some((name, rest))) => {
            let field = visible(fields).into_iter().find(|field| is_same_keyword(field.name, name));
            let field = field.ok_or_else(|| invalid("is not a keyword of this command"))?;
            let mut object = if let Value::Object(object) = slot.take() { object } else { Object::new() };
            read_parameter(object.entry(field.name).or_insert(Value::Null), field.shape, rest, keyword, words)?;
            *slot = object.into();
        }
        (Shape::Record(_), None) => {
            return Err(invalid("takes no value itself: give each of its fields with its own keyword"));
        }
        (_, Some(_)) => return Err(invalid("is not a keyword of this command")),
        _ if !slot.is_null() => return Err(given_twice(keyword)),
        (Shape::Bool, None) => *slot = read_switch(words, keyword)?.into(),
        (_, None) => *slot = read_value(words, keyword)?.into(),
    }
    Ok(())
}

fn given_twice(keyword: &str) -> Error {
    Error::invalid(&excerpt(keyword), format!("{} is given twice", excerpt(keyword)))
        .hint("Put a value in quotes if it is spelt like a keyword")
}

/// Reads the value after a keyword, with or without `=` before it.
fn read_value(words: &mut Words<'_>, keyword: &str) -> Result<String> {
    words.skip_equals();
    let missing = || Error::invalid(&excerpt(keyword), format!("{} needs a value", excerpt(keyword)));
    Ok(words.value()?.ok_or_else(missing)?.text)
}

/// Reads a switch, which is on unless a value such as `=0` follows.
fn read_switch(words: &mut Words<'_>, keyword: &str) -> Result<bool> {
    if !words.skip_equals() {
        return Ok(true);
    }
    match read_value(words, keyword)?.to_ascii_lowercase().as_str() {
        "1" | "yes" | "on" | "true" => Ok(true),
        "0" | "no" | "off" | "false" => Ok(false),
        _ => Err(Error::invalid(
            &excerpt(keyword),
            format!("{} is a switch, so it takes only =1 or =0", excerpt(keyword)),
        )),
    }
}

protocol::record! {
    /// Lists the commands, or gives the template of one.
    struct Help {
        /// The command.
        command: Option<String> = None,
    }
}

/// The parameters of the command `HELP`.
pub const HELP_FIELDS: &[FieldInfo] = Help::FIELDS;

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parameters(line: &str) -> Result<Value> {
        match parse(line.as_bytes())? {
            ParsedCommand::Call { parameters, .. } => Ok(parameters.into()),
            ParsedCommand::Help { topic, .. } => Ok(topic.into()),
        }
    }

    #[test]
    fn lines_read_in_the_amigas_style() {
        for (line, expected) in [
            ("fs_list SYS:C", json!({"path": "SYS:C"})),
            ("FS.LIST path = \"a *\"b*\" ***N;\" Stem files.", json!({"path": "a \"b\" *\n;"})),
            ("FS.LIST \"path\" RECURSIVE", json!({"path": "path", "recursive": true})),
            ("FS.LIST path.txt recursive=NO", json!({"path": "path.txt", "recursive": false})),
            ("FS.RENAME b SRC a", json!({"src": "a", "dst": "b"})),
            (
                "EXEC.CMD x ARGS a=b ARGS \"\" TIMEOUTS .25",
                json!({"command": "x", "args": ["a=b", ""], "timeout_s": 0.25}),
            ),
            ("FS.READ x OFFSET $10 LENGTH 0x20", json!({"path": "x", "offset": 16, "length": 32})),
            ("DEBUG.STACKTRACE Workbench", json!({"name": "Workbench"})),
            ("DEBUG.STACKTRACE JOB_ID 7", json!({"job_id": 7})),
            ("FS.COPY a /b RELATIVETO Work:x/y", json!({"src": "Work:x/y/a", "dst": "Work:x/b"})),
            ("FS.STAT a RELATIVETO Work: PEER other", json!({"path": "a"})),
            ("FS.EDIT ?", json!("FS.EDIT")),
            ("help fs.edit", json!("fs.edit")),
        ] {
            assert_eq!(parameters(line), Ok(expected), "{line}");
        }
    }

    #[test]
    fn an_error_says_what_is_wrong() {
        for (line, expected) in [
            ("", "no command"),
            ("FS.LIST a b", "\"b\" is not expected"),
            ("FS.LIST \"a", "not closed"),
            ("FS.LIST PATH", "needs a value"),
            ("FS.LIST PATH a PATH b", "twice"),
            ("FS.LIST a DEEP=1", "no keyword DEEP"),
            ("FS.LIST a RECURSIVE=2", "is a switch"),
            ("FS.LIST a STEM 1x", "not a valid variable name"),
            ("EXEC.CMD x ARGS.2 a", "from 1, in order"),
            ("SYS.COLD_REBOOT", "needs confirmation"),
            ("SYS.COLD_REBOOT CONFIRM=0", "needs confirmation"),
        ] {
            assert!(parameters(line).unwrap_err().message.contains(expected), "{line}");
        }
    }

    #[test]
    fn no_two_names_are_alike() {
        for method in METHODS {
            assert_eq!(method_named(method.name).unwrap().number, method.number);
            let fields = visible(method.request);
            for field in &fields {
                assert!(CommandOptions::default().slot(field.name, method.traits.stream).is_none(), "{}", method.name);
                assert_eq!(
                    fields.iter().filter(|other| is_same_keyword(other.name, field.name)).count(),
                    1,
                    "{}",
                    method.name
                );
            }
        }
    }

    #[test]
    fn a_command_has_up_to_65_535_characters() {
        let line = |length: usize| parameters(&format!("FS.WRITE RAM:a CONTENT {}", "x".repeat(length - 23)));
        line(65_535).unwrap();
        assert!(line(65_536).unwrap_err().message.contains("longer than 65535"));
    }
}
