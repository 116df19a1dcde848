//! Calling tools from a shell, with a progress bar and Ctrl-C.

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use fleet_client::fleet::Fleet;
use fleet_client::link::Watcher;
use fleet_client::tool::{HostTool, Tool};
use indicatif::{ProgressBar, ProgressStyle};
use protocol::json::Object;
use protocol::{Method, Record};
use tokio_util::sync::CancellationToken;

use super::interrupts::Interrupts;
use super::output::print;
use crate::tools::{TOOLS, typed};

const BAR: &str = "{msg}{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left";

// The flag `--target`. A doc comment here would replace the help of every command that has it.
#[derive(Args)]
pub struct TargetFlag {
    /// The machine [default: the default target]
    #[arg(long, short, value_name = "NAME")]
    pub target: Option<String>,
}

/// What the tool calls of one command share.
pub struct CliSession {
    pub fleet: Arc<Fleet>,
    pub interrupts: Interrupts,
    /// Cancelled by the first interrupt during a call.
    pub cancel: CancellationToken,
}

impl CliSession {
    pub fn new(fleet: Arc<Fleet>) -> io::Result<Self> {
        Ok(Self { fleet, interrupts: Interrupts::listen()?, cancel: CancellationToken::new() })
    }

    /// Calls the tool of a daemon's method.
    pub async fn call<M: Method>(&mut self, machine: &TargetFlag, request: &M) -> protocol::Result<M::Reply> {
        typed::reply(self.call_record(machine, M::INFO.name, request).await?)
    }

    /// Calls one of the host's own tools.
    pub async fn call_tool<T: HostTool>(&mut self, machine: &TargetFlag, request: &T) -> protocol::Result<T::Reply> {
        typed::reply(self.call_record(machine, T::TITLE, request).await?)
    }

    async fn call_record(
        &mut self,
        machine: &TargetFlag,
        tool: &str,
        request: &impl Record,
    ) -> protocol::Result<Object> {
        let parameters = typed::parameters(request, machine.target.as_deref())?;
        self.call_with_json(TOOLS.find(tool)?, parameters).await
    }

    /// Runs a tool with a progress bar. The first interrupt cancels the call, and the second stops waiting for it.
    async fn call_with_json(&mut self, tool: &Tool, parameters: Object) -> protocol::Result<Object> {
        if self.cancel.is_cancelled() {
            return Err(protocol::Error::cancelled());
        }
        // The bar is drawn only on a terminal.
        let style = ProgressStyle::with_template(BAR).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::no_length().with_style(style);
        let shown = bar.clone();
        let report = move |done, total: Option<u64>, step: Option<&str>| {
            if let Some(total) = total {
                shown.set_length(total);
                shown.set_position(done);
                shown.set_message(step.map(|step| format!("{step} ")).unwrap_or_default());
            }
        };
        let watcher = Watcher { cancel: self.cancel.clone(), progress: Some(Arc::new(report)) };
        let interrupted_twice = async {
            self.interrupts.next().await;
            watcher.cancel.cancel();
            self.interrupts.next().await;
        };
        let outcome = tokio::select! {
            outcome = TOOLS.call_recorded(tool, &self.fleet, parameters, &watcher) => outcome,
            () = interrupted_twice => Err(protocol::Error::may_have_run("it was interrupted")),
        };
        bar.finish_and_clear();
        outcome
    }
}

/// The parameters of the command `call`, from its argument or standard input, with `--target` added.
pub fn parse_parameters(json: Option<&str>, machine: &TargetFlag) -> Result<Object> {
    let text = match json {
        Some("-") => io::read_to_string(io::stdin()).context("Cannot read the parameters from standard input")?,
        other => other.unwrap_or("{}").into(),
    };
    let mut parameters: Object = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        anyhow!(
            "The parameters are not a JSON object: {error}. Quote them for your shell, as in '{{\"path\": \"SYS:\"}}'."
        )
    })?;
    if let Some(target) = &machine.target {
        let other = parameters.insert("target".into(), target.as_str().into());
        ensure!(other.is_none_or(|other| other == *target), "--target and the parameters name different targets.");
    }
    Ok(parameters)
}

/// Runs the command `call`.
pub async fn print_result(session: &mut CliSession, tool: &'static Tool, parameters: Object) -> Result<()> {
    let result = session
        .call_with_json(tool, parameters)
        .await
        .map_err(|error| anyhow!(fleet_client::objects::error_text(&error)))?;
    print(&(serde_json::to_string_pretty(&result)? + "\n"))
}
