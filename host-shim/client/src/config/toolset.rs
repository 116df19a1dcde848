//! Which tools an MCP client is shown.

use std::str::FromStr;

/// A choice of tools, for clients that cap their number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Toolset {
    /// Every tool.
    #[default]
    All,
    /// The everyday tools, and the `tools_` ones that reach the rest.
    Core,
    /// The tools of these namespaces.
    Namespaces(Vec<String>),
}

impl Toolset {
    /// The namespaces of all tools. A test of the shim, which has the tools, keeps this complete.
    pub const NAMESPACES: &[&str] = &[
        "app",
        "debug",
        "dev",
        "events",
        "exec",
        "fleet",
        "fs",
        "input",
        "installer",
        "keys",
        "lease",
        "notify",
        "peer",
        "power",
        "proto",
        "qemu",
        "rexx",
        "sandbox",
        "serial",
        "sys",
        "tests",
        "tools",
        "wb",
    ];
}

impl FromStr for Toolset {
    type Err = String;

    /// Parses `all`, `core`, or namespaces separated by commas or spaces.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase();
        let words: Vec<&str> = text.split([',', ' ']).filter(|word| !word.is_empty()).collect();
        let known = Self::NAMESPACES;
        let choices = format!("Write \"all\", \"core\", or a list of these: {}", known.join(", "));
        match words[..] {
            ["all"] => Ok(Self::All),
            ["core"] => Ok(Self::Core),
            [] => Err(format!("the toolset is empty. {choices}")),
            _ => match words.iter().find(|word| !known.contains(word)) {
                Some(unknown) => Err(format!("there is no namespace `{unknown}`. {choices}")),
                None => Ok(Self::Namespaces(words.into_iter().map(String::from).collect())),
            },
        }
    }
}
