//! The file `cases.toml`, which says how to call each method.

use anyhow::{Context, Result};
use protocol::methods::METHODS;
use serde::Deserialize;
use serde_json::{Map, Value};

/// How to call one method.
///
/// In its texts, `{name}` stands for a variable: `n`, which counts the calls of this case; one that the site defines; or
/// a field of the result of the last call in `before`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    #[serde(skip)]
    pub method: String,
    /// Why the method has no figures.
    pub unmeasured: Option<String>,
    /// The tool to call, for a method that is no tool itself. All that the tool does is counted.
    pub tool: Option<String>,
    /// Calls that prepare each measured one, as tools with their arguments.
    pub before: Vec<(String, Value)>,
    arguments: Map<String, Value>,
    /// The arguments that differ at ten times the size.
    large: Map<String, Value>,
    /// The instructions that no implementation could avoid at the usual size, apart from the link and OS calls.
    pub work: f64,
    /// A like call as an ARexx command.
    pub rexx: Option<String>,
    /// A like call as the arguments of the host's command line.
    pub command: Option<Vec<String>>,
    /// Whether to call the tool over the legacy wire too.
    pub legacy: bool,
}

impl Case {
    pub fn tool(&self) -> String {
        self.tool.clone().unwrap_or_else(|| self.method.replace('.', "_"))
    }

    pub fn arguments(&self, is_large: bool) -> Value {
        let mut arguments = self.arguments.clone();
        if is_large {
            arguments.extend(self.large.clone());
        }
        arguments.into()
    }
}

/// The cases, in the file's order. Fails unless each method of the table has one.
pub fn all() -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for (method, table) in include_str!("cases.toml").parse::<toml::Table>()? {
        METHODS.iter().find(|known| known.name == method).with_context(|| format!("there is no method {method}"))?;
        cases.push(Case { method, ..table.try_into()? });
    }
    for method in METHODS {
        let case = cases.iter().find(|case| case.method == method.name);
        case.with_context(|| format!("tools/xtask/src/bench/methods/cases.toml lacks {}", method.name))?;
    }
    Ok(cases)
}

/// Replaces the variables in a text.
pub fn expand_text(text: &str, variables: &Map<String, Value>) -> String {
    let mut text = text.to_owned();
    for (name, value) in variables {
        let value = value.as_str().map_or_else(|| value.to_string(), String::from);
        text = text.replace(&format!("{{{name}}}"), &value);
    }
    text
}

/// Replaces the variables in all texts of a value. A text that is only a variable takes that variable's type.
pub fn expand(value: &Value, variables: &Map<String, Value>) -> Value {
    match value {
        Value::String(text) => {
            let whole = text.strip_prefix('{').and_then(|rest| variables.get(rest.strip_suffix('}')?));
            whole.cloned().unwrap_or_else(|| expand_text(text, variables).into())
        }
        Value::Array(items) => items.iter().map(|item| expand(item, variables)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), expand(field, variables))).collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_method_has_a_case() {
        assert_eq!(super::all().unwrap().len(), super::METHODS.len());
    }
}
