//! Ready-made requests that a person picks in an MCP client.

use fleet_client::config::Toolset;
use protocol::json::Object;
use rmcp::ErrorData;
use rmcp::model::{GetPromptResult, Prompt, PromptArgument, PromptMessage, Role};
use serde_json::Value;

/// Added to every prompt with the toolset `core`, which does not list every tool that the prompts name.
const IN_CORE: &str = "\nRun a tool that is not offered with tools_read or tools_call.\n";

struct RecipeArgument {
    name: &'static str,
    meaning: &'static str,
    /// What the prompt says if the argument is left out. An argument without this is required.
    default_text: Option<&'static str>,
}

const fn required(name: &'static str, meaning: &'static str) -> RecipeArgument {
    RecipeArgument { name, meaning, default_text: None }
}

const fn optional(name: &'static str, meaning: &'static str, default_text: &'static str) -> RecipeArgument {
    RecipeArgument { name, meaning, default_text: Some(default_text) }
}

const TARGET: RecipeArgument =
    optional("target", "The machine's name in the config", "the default one; leave `target` out");
const BUILD: RecipeArgument = required("local_path", "The new file on this computer");
const INSTALLED: RecipeArgument = required("remote_path", "The file on the Amiga that it replaces");
const DRAWER: RecipeArgument = optional("remote_dir", "The drawer on the Amiga; RAM: if left out", "RAM:");

struct PromptRecipe {
    name: &'static str,
    summary: &'static str,
    arguments: &'static [RecipeArgument],
    steps: &'static str,
}

macro_rules! recipe {
    ($name:literal, $summary:literal, $arguments:expr) => {
        PromptRecipe {
            name: $name,
            summary: $summary,
            arguments: &$arguments,
            steps: include_str!(concat!($name, ".txt")),
        }
    };
}

const RECIPES: [PromptRecipe; 8] = [
    recipe!("getting_started", "Take a first look at a machine, changing nothing.", [TARGET]),
    recipe!(
        "investigate_crash",
        "Collect the evidence of a crash and name its likely cause.",
        [TARGET, optional("what_happened", "What you saw, and what ran just before", "not given")]
    ),
    recipe!(
        "deploy_and_run",
        "Send a program to the Amiga, run it and report how it ended.",
        [
            required("local_path", "The program on this computer"),
            TARGET,
            DRAWER,
            optional("args", "Its arguments", "none")
        ]
    ),
    recipe!(
        "check_fleet",
        "Make one table of the state of all machines.",
        [optional("tags", "Only machines with all these tags, separated by commas", "none; take every machine")]
    ),
    recipe!("safe_reboot", "Restart a machine without losing data.", [TARGET]),
    recipe!("deploy_library", "Replace a library or driver, with a way back.", [BUILD, INSTALLED, TARGET]),
    recipe!(
        "run_test_batch",
        "Run an AmigaDOS test script as a job and sum up its results.",
        [
            required("local_script", "The script on this computer"),
            TARGET,
            DRAWER,
            optional("results", "The file or drawer on the Amiga that it writes", "none; use the job's output"),
        ]
    ),
    recipe!(
        "ab_test_fix",
        "Show that a failure happens before a fix and not after it.",
        [required("repro", "The command or steps that show the failure"), BUILD, INSTALLED, TARGET]
    ),
];

pub fn list() -> Vec<Prompt> {
    let argument = |it: &RecipeArgument| {
        PromptArgument::new(it.name).with_description(it.meaning).with_required(it.default_text.is_none())
    };
    RECIPES
        .iter()
        .map(|it| Prompt::new(it.name, Some(it.summary), Some(it.arguments.iter().map(argument).collect())))
        .collect()
}

/// The text of `--list-prompts`.
pub fn summary() -> String {
    let argument = |it: &RecipeArgument| format!("{}{}", it.name, if it.default_text.is_some() { "?" } else { "" });
    let signature = |recipe: &PromptRecipe| recipe.arguments.iter().map(argument).collect::<Vec<_>>().join(", ");
    RECIPES.iter().map(|recipe| format!("{}({})\n    {}\n", recipe.name, signature(recipe), recipe.summary)).collect()
}

/// A prompt's text: its steps and then its arguments, which are quoted so that none reads as a further step.
pub fn get(toolset: &Toolset, name: &str, given: &Object) -> Result<GetPromptResult, ErrorData> {
    let refuse = |problem: String| ErrorData::invalid_params(problem, None);
    let recipe = RECIPES.iter().find(|recipe| recipe.name == name).ok_or_else(|| {
        refuse(format!("There is no prompt {name:?}. Use: {}", RECIPES.map(|recipe| recipe.name).join(", ")))
    })?;
    let known: Vec<&str> = recipe.arguments.iter().map(|argument| argument.name).collect();
    if let Some(stray) = given.keys().find(|key| !known.contains(&key.as_str())) {
        return Err(refuse(format!("{name} has no argument `{stray}`. Use: {}", known.join(", "))));
    }
    let mut text = format!("{}\n", recipe.steps);
    for RecipeArgument { name, meaning, default_text } in recipe.arguments {
        let is_blank = |value: &Value| value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
        let value = given.get(*name).filter(|value| !is_blank(value));
        let value = value.map(Value::to_string).or(default_text.map(String::from));
        text += &format!("{name}: {}\n", value.ok_or_else(|| refuse(format!("`{name}` is missing. {meaning}.")))?);
    }
    if *toolset == Toolset::Core {
        text += IN_CORE;
    }
    Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]).with_description(recipe.summary))
}
