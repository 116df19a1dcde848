//! A list of tools, and looking tools up in it.

use std::collections::BTreeSet;
use std::ops::Deref;

use fleet_client::tool::Tool;
use protocol::{Error, ErrorCode, Result};

/// The parameters that tools take without declaring them as fields.
const COMMON_PARAMETERS: [&str; 5] = ["confirm", "method", "params", "target", "encoding"];
/// The method by which a dispatcher describes its tools.
pub const DESCRIBE: &str = "describe";

/// Every tool, in a stable order.
pub struct Catalogue {
    tools: Vec<Tool>,
    parameter_names: BTreeSet<&'static str>,
}

impl Deref for Catalogue {
    type Target = [Tool];

    fn deref(&self) -> &[Tool] {
        &self.tools
    }
}

impl Catalogue {
    /// Sorts the tools by namespace. Within one, they keep their order.
    pub(super) fn new(mut tools: Vec<Tool>) -> Self {
        tools.sort_by(|left, right| left.namespace().cmp(right.namespace()));
        let mut parameter_names = BTreeSet::from(COMMON_PARAMETERS);
        for tool in &tools {
            parameter_names.extend(protocol::schema::names(tool.request));
        }
        Self { tools, parameter_names }
    }

    /// The tool of this name, which may be dotted.
    pub fn find(&self, name: &str) -> Result<&Tool> {
        if let Some(tool) = self.iter().find(|tool| tool.name == name || tool.title == name) {
            return Ok(tool);
        }
        const WHERE_LISTED: &str = "tools_describe and `amiga-fleet-mcp --list-tools` list them all";
        let hint = match fleet_client::nearest(name, self.iter().map(|tool| tool.name.as_str())) {
            Some(meant) => format!("Did you mean {meant}? {WHERE_LISTED}"),
            None => WHERE_LISTED.into(),
        };
        Err(Error::new(ErrorCode::UNKNOWN_METHOD, format!("There is no tool {name:?}")).about(name).hint(hint))
    }

    /// The name of every parameter of any tool.
    pub(super) fn parameter_names(&self) -> &BTreeSet<&'static str> {
        &self.parameter_names
    }

    /// The tools of a dispatcher's namespace, each with its verb: `list` for `fs_list`.
    pub(super) fn members(&self, dispatcher: &Tool) -> impl Iterator<Item = (&str, &Tool)> {
        self.iter().filter_map(|tool| Some((tool.name.strip_prefix(&dispatcher.name)?.strip_prefix('_')?, tool)))
    }

    /// The values that a dispatcher's parameter `method` can have.
    pub(super) fn verbs(&self, dispatcher: &Tool) -> Vec<&str> {
        self.members(dispatcher).map(|(verb, _)| verb).chain([DESCRIBE]).collect()
    }

    /// The tool of a dispatcher's namespace that `method` names, by its verb or its whole name.
    pub(super) fn member(&self, dispatcher: &Tool, method: &str) -> Result<&Tool> {
        let method = method.replace('.', "_");
        match self.members(dispatcher).find(|(verb, tool)| *verb == method || tool.name == method) {
            Some((_, tool)) => Ok(tool),
            None => Err(Error::new(ErrorCode::UNKNOWN_METHOD, format!("{} has no method {method:?}", dispatcher.name))
                .hint(format!("Use: {}", self.verbs(dispatcher).join(", ")))),
        }
    }
}

/// The namespaces of these tools, sorted.
pub fn namespaces(tools: &[Tool]) -> Vec<&str> {
    tools.iter().map(Tool::namespace).collect::<BTreeSet<_>>().into_iter().collect()
}
