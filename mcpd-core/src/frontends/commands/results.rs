//! Flattens a reply into named values, which become variables or lines of text.
//!
//! The names follow ARexx: in `stem.1.name`, the caller chooses the stem and `1.name` is the tail. A list has its
//! length at `0` and its items from `1` on.

use alloc::borrow::ToOwned;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use protocol::json::{self, Object, RecordList};
use protocol::schema::{FieldInfo, Shape, visible};
use protocol::wire::WireError;
use serde_json::Value;

use super::words::push_value;

/// The name of the reply's first list of records. Its tails omit that name: `1.size`, not `entries.1.size`.
///
/// New fields are only added at the end of a reply, so the choice stays the same in later versions.
pub fn main_list(fields: &'static [FieldInfo]) -> Option<&'static str> {
    let is_list_of_records = |field: &&FieldInfo| matches!(field.shape.without_option(), Shape::List(Shape::Record(_)));
    visible(fields).into_iter().find(is_list_of_records).map(|field| field.name)
}

/// Joins two parts of a tail with a dot.
pub fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.into() } else { format!("{parent}.{name}") }
}

/// A decoded reply.
pub struct DecodedReply<'m> {
    pub fields: &'static [FieldInfo],
    pub values: Object,
    /// The main list, where it is not among the values.
    list: Option<RecordList<'m>>,
}

impl<'m> DecodedReply<'m> {
    pub fn new(fields: &'static [FieldInfo], values: Object) -> Self {
        Self { fields, values, list: None }
    }

    pub fn decode(fields: &'static [FieldInfo], message: &'m [u8]) -> Result<Self, WireError> {
        let (values, list) = json::from_message_with_list(fields, message, main_list(fields).unwrap_or_default())?;
        Ok(Self { fields, values, list })
    }

    /// Calls `visit` with the lower-case tail and the text of each value.
    pub fn for_each(&self, visit: &mut dyn FnMut(&str, &str)) -> Result<(), WireError> {
        let main = main_list(self.fields);
        let mut flattener = Flattener { tail: String::new(), visit };
        for field in visible(self.fields) {
            let is_main = Some(field.name) == main;
            match &self.list {
                Some(list) if is_main => flattener.record_list(list)?,
                _ => {
                    let value = self.values.get(field.name).unwrap_or(&Value::Null);
                    flattener.member(if is_main { "" } else { field.name }, field.shape, value);
                }
            }
        }
        Ok(())
    }
}

/// A walk through a reply.
struct Flattener<'v> {
    /// The tail of the current value.
    tail: String,
    visit: &'v mut dyn FnMut(&str, &str),
}

impl Flattener<'_> {
    /// Runs `action` with `name` added to the tail.
    fn within<T>(&mut self, name: &str, action: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.tail.len();
        if length > 0 {
            self.tail.push('.');
        }
        self.tail.push_str(name);
        let result = action(self);
        self.tail.truncate(length);
        result
    }

    fn give(&mut self, text: &str) {
        (self.visit)(&self.tail, text);
    }

    /// Flattens one value. An absent one is given as empty, to overwrite what an earlier command left in its variable.
    fn member(&mut self, name: &str, shape: &Shape, value: &Value) {
        self.within(name, |this| match (shape.without_option(), value) {
            (Shape::List(item), _) => this.list(item, value.as_array().map_or(&[], Vec::as_slice)),
            (Shape::Record(fields), _) => this.record(&visible(fields), value),
            (_, Value::String(text)) => this.give(text),
            (_, Value::Bool(is_true)) => this.give(if *is_true { "1" } else { "0" }),
            (_, Value::Number(number)) => {
                let digits = number.to_string();
                this.give(digits.strip_suffix(".0").unwrap_or(&digits));
            }
            _ => this.give(""),
        });
    }

    fn list(&mut self, shape: &Shape, items: &[Value]) {
        self.within("0", |this| this.give(&items.len().to_string()));
        let fields = if let Shape::Record(fields) = shape { Some(visible(fields)) } else { None };
        for (number, item) in (1_u32..).zip(items) {
            match &fields {
                Some(fields) => self.within(&number.to_string(), |this| this.record(fields, item)),
                None => self.member(&number.to_string(), shape, item),
            }
        }
    }

    fn record_list(&mut self, list: &RecordList<'_>) -> Result<(), WireError> {
        self.within("0", |this| this.give(&list.count().to_string()));
        for index in 0..list.count() {
            self.within(&(index + 1).to_string(), |this| {
                list.visit(index, &mut |field, value| this.member(field.name, field.shape, value))
            })?;
        }
        Ok(())
    }

    fn record(&mut self, fields: &[&FieldInfo], value: &Value) {
        for field in fields {
            self.member(field.name, field.shape, &value[field.name]);
        }
    }
}

/// The reply as `name=value` text: a line for each item of the main list, and one for each other non-empty value.
pub fn as_text(reply: &DecodedReply<'_>) -> Result<String, WireError> {
    let mut text = String::new();
    let mut previous_number = String::new();
    reply.for_each(&mut |tail, value| {
        let numbered =
            tail.split_once('.').filter(|(number, _)| number.starts_with(|first: char| first.is_ascii_digit()));
        let (number, name) = numbered.unwrap_or(("", tail));
        let is_list_length = name == "0" || name.ends_with(".0");
        if value.is_empty() || is_list_length {
            return;
        }
        if !text.is_empty() {
            let is_same_item = !number.is_empty() && number == previous_number;
            text.push(if is_same_item { ' ' } else { '\n' });
        }
        number.clone_into(&mut previous_number);
        text.extend([name, "="]);
        push_value(&mut text, value);
    })?;
    Ok(text)
}

/// Why a command that ran returns `RETURN_WARN`.
#[derive(Default)]
pub struct CommandWarning {
    /// The value of `MCPD.LASTCODE`.
    pub name: &'static str,
    /// The value of `MCPD.LASTERROR`.
    pub reason: String,
}

impl CommandWarning {
    pub fn new(name: &'static str, reason: impl Into<String>) -> Self {
        Self { name, reason: reason.into() }
    }
}

/// The warning for a command that ran but did not fully succeed. The first that applies wins.
pub fn warning(reply: &Object, awaits_end: bool) -> Option<CommandWarning> {
    let is_set = |name: &str| reply.get(name) == Some(&Value::Bool(true));
    // `dev.run` has an `outcome` where other replies about a job have a `state`.
    let state = reply.get("state").or(reply.get("outcome")).and_then(Value::as_str);
    let has_timed_out = is_set("timed_out") || is_set("timeout") || (awaits_end && state == Some("running"));
    let exit_code = ["exit_code", "rc"].iter().find_map(|name| reply.get(*name)?.as_i64());
    if state == Some("crashed") {
        Some(CommandWarning::new("crashed", "The command has crashed."))
    } else if is_set("stopped") {
        // The job was stopped on request, so its return code only reflects the break.
        None
    } else if reply.get("stopped") == Some(&Value::Bool(false)) {
        Some(CommandWarning::new("timeout", "The job has not ended."))
    } else if is_set("time_limit_reached") || state == Some("timed_out") {
        Some(CommandWarning::new("timeout", "The job was stopped at its time limit."))
    } else if let Some(code) = exit_code
        && code != 0
    {
        Some(CommandWarning::new("exit_code", format!("The command returned {code}.")))
    } else if reply.get("outcome").is_some_and(|outcome| outcome == "failed") {
        Some(CommandWarning::new("exit_code", "The command was stopped before its end."))
    } else if has_timed_out {
        Some(CommandWarning::new("timeout", "The time was up."))
    } else if is_set("output_limit_reached") {
        Some(CommandWarning::new("truncated", "The job printed too much and was stopped."))
    } else if is_set("truncated") {
        Some(CommandWarning::new(
            "truncated",
            "The reply is incomplete. Raise the command's limit, or ask for the rest.",
        ))
    } else {
        None
    }
}
