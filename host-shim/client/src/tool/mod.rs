//! The definition of a tool. Other crates declare theirs with [`HostTool`], and the shim lists and calls them all.

pub mod local_paths;
pub mod memory_dump;
mod permission;
pub mod results;

use std::pin::Pin;

use protocol::json::Object;
use protocol::methods::Traits;
use protocol::schema::FieldInfo;
use protocol::{Effect, MethodInfo, Record, Result};

use crate::fleet::{Fleet, FleetTarget};
use crate::link::Watcher;
use crate::objects::{from_object, to_object};

/// The field of a result that an MCP client receives as an image block, and not as text.
pub const IMAGE_FIELD: &str = "image_b64";

/// Something that a client can call.
pub struct Tool {
    /// The name that clients call, such as `fs_list`.
    pub name: String,
    /// The dotted name, such as `fs.list`.
    pub title: String,
    /// What it does.
    pub description: String,
    /// Its effect, stream and need for confirmation.
    pub traits: Traits,
    /// See [`HostTool::SCOPE`].
    pub scope: Scope,
    /// See [`HostTool::RETURNS_IMAGE`].
    pub returns_image: bool,
    /// See [`HostTool::WRITING_PARAMETERS`].
    pub writing_parameters: &'static [&'static str],
    /// See [`HostTool::DELEGATES`].
    pub delegates: bool,
    /// Whether it can act on a machine without its daemon, which therefore cannot enforce a lease.
    pub bypasses_daemon: bool,
    /// See [`HostTool::local_output`].
    pub local_output: fn(&Object) -> &'static str,
    /// Its parameters.
    pub request: &'static [FieldInfo],
    /// The fields of its result.
    pub reply: &'static [FieldInfo],
    /// How it is run.
    pub action: ToolAction,
}

/// How a tool is run.
pub enum ToolAction {
    /// The daemon runs this method.
    Forward(&'static MethodInfo),
    /// This computer runs it.
    Host(RunWithJson),
    /// It runs the tool of its namespace that the call names.
    Dispatch {
        /// Whether any tool of that namespace can be used in read-only mode.
        has_reading_tool: bool,
    },
    /// It describes or runs any other tool.
    Generic(GenericTool),
}

/// One of the `tools_` tools.
#[derive(Clone, Copy)]
pub enum GenericTool {
    /// `tools_describe`.
    Describe,
    /// `tools_read`.
    Read,
    /// `tools_call`.
    Call,
    /// `tools_more`.
    More,
}

/// What a tool's parameter `target` means.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// The machine to work on, or else the default one.
    Target,
    /// A machine to report on as well, or else none.
    OptionalTarget,
    /// There is no such parameter.
    Fleet,
}

/// The context of one tool call.
#[derive(Clone, Copy)]
pub struct ToolContext<'a> {
    /// All machines.
    pub fleet: &'a Fleet,
    /// The parameter `target`.
    pub target_name: Option<&'a str>,
    /// Receives the call's progress, and signals its cancellation.
    pub watcher: &'a Watcher,
}

impl<'a> ToolContext<'a> {
    /// The machine that the call is for.
    pub fn target(&self) -> Result<&'a FleetTarget> {
        self.fleet.target(self.target_name)
    }
}

/// A tool that runs on the host, implemented by the record of its parameters.
/// `target` and `confirm` are removed before that is parsed, so it has no such fields.
pub trait HostTool: Record + Send + 'static {
    /// Its result.
    type Reply: Record;
    /// The dotted name.
    const TITLE: &'static str;
    /// The description that clients are shown.
    const DESCRIPTION: &'static str;
    /// Its effect, and whether it needs confirmation.
    const TRAITS: Traits;
    /// What its parameter `target` means.
    const SCOPE: Scope = Scope::Target;
    /// Whether the reply has the field [`IMAGE_FIELD`].
    const RETURNS_IMAGE: bool = false;
    /// The parameters that make the tool change something. If this is not empty, a call without them only reads.
    const WRITING_PARAMETERS: &'static [&'static str] = &[];
    /// Whether it only runs the tool that its caller names, and so is as harmless as that one.
    const DELEGATES: bool = false;
    /// Whether it can act on a machine without its daemon. That holds for all QEMU, GDB stub and serial cable tools.
    const BYPASSES_DAEMON: bool = false;

    /// The parameter that names the file or folder of this computer which a call with these parameters writes.
    fn local_output(parameters: &Object) -> &'static str {
        default_local_output(parameters)
    }

    /// Does the work.
    fn run(self, call: ToolContext<'_>) -> impl Future<Output = Result<Self::Reply>> + Send;
}

/// A call that is under way.
pub type Running<'a> = Pin<Box<dyn Future<Output = Result<Object>> + Send + 'a>>;
/// [`HostTool::run`], with JSON for the parameters and the result.
pub type RunWithJson = for<'a> fn(Object, ToolContext<'a>) -> Running<'a>;

/// [`HostTool::local_output`] of most tools. One that lacks this parameter writes nothing here.
pub fn default_local_output(_: &Object) -> &'static str {
    "save_path"
}

impl Tool {
    /// The tool that a type declares.
    pub fn of<T: HostTool>() -> Self {
        let run: RunWithJson =
            |parameters, call| Box::pin(async move { to_object(&from_object::<T>(&parameters)?.run(call).await?) });
        Self {
            name: T::TITLE.replace('.', "_"),
            title: T::TITLE.into(),
            description: T::DESCRIPTION.into(),
            traits: T::TRAITS,
            scope: T::SCOPE,
            returns_image: T::RETURNS_IMAGE,
            writing_parameters: T::WRITING_PARAMETERS,
            delegates: T::DELEGATES,
            bypasses_daemon: T::BYPASSES_DAEMON,
            local_output: T::local_output,
            request: T::FIELDS,
            reply: T::Reply::FIELDS,
            action: ToolAction::Host(run),
        }
    }

    /// The first part of its name, such as `fs`.
    pub fn namespace(&self) -> &str {
        self.title.split('.').next().unwrap_or_default()
    }

    /// The first sentence of its description.
    pub fn summary(&self) -> &str {
        self.description.split_inclusive(". ").next().unwrap_or_default().trim_end()
    }

    /// Whether it can lose data.
    pub fn is_destructive(&self) -> bool {
        self.traits.effect == Effect::Destructive
    }

    /// Whether it has a parameter of this name.
    pub fn has_parameter(&self, name: &str) -> bool {
        protocol::schema::names(self.request).contains(&name)
    }
}
