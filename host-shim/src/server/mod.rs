//! The tools, resources and prompts over MCP. rmcp speaks both the stateless revision and the older handshake.

mod budget;
mod http;
pub mod prompts;
pub mod resources;
pub mod screening;
mod stdio;

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Result;
use fleet_client::caller::ToolClient;
use fleet_client::config::with_restart_advice;
use fleet_client::fleet::Fleet;
use fleet_client::link::Watcher;
use fleet_client::tool::Tool;
use protocol::json::Object;
use protocol::{Effect, Error};
use rmcp::model::{
    self, CallToolRequestParams, CallToolResponse, CallToolResult, CancelledNotificationParam, ContentBlock,
    Implementation, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, RequestId, ServerCapabilities,
    ServerConfig, ToolAnnotations,
};
use rmcp::service::{NotificationContext, RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::tools::{TOOLS, offer, schema};

/// How many ids of cancelled calls a session remembers.
const CANCELLATIONS_KEPT: usize = 1024;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

const INSTRUCTIONS: &str = include_str!("instructions.txt");

/// A tool as MCP describes it.
pub fn describe(tool: &Tool) -> model::Tool {
    let is_read_only = tool.traits.effect == Effect::Read;
    let annotations = ToolAnnotations::new()
        .read_only(is_read_only)
        .destructive(tool.is_destructive())
        .idempotent(is_read_only)
        .open_world(false);
    let mut described = model::Tool::new(tool.name.clone(), tool.description.clone(), schema::input(&TOOLS, tool));
    // An output schema requires structured content, and clients are reported to drop an image that comes with that.
    described.output_schema = schema::output(tool).filter(|_| !tool.returns_image).map(Arc::new);
    described.with_title(tool.title.clone()).with_annotations(annotations)
}

/// The server for one session of one client.
struct McpServer {
    fleet: Arc<Fleet>,
    /// The latest calls that the client has cancelled.
    cancelled: watch::Sender<VecDeque<RequestId>>,
    /// Distinguishes this session from others of the same client program.
    instance: u16,
}

impl McpServer {
    fn new(fleet: Arc<Fleet>) -> Self {
        Self { fleet, cancelled: watch::Sender::default(), instance: random_instance() }
    }

    /// Who is calling, for leases, the history and the limit on results.
    fn client(&self, context: &RequestContext<RoleServer>) -> ToolClient {
        /// Clients without a session cannot be distinguished, so they share one instance number.
        static SESSIONLESS: LazyLock<u16> = LazyLock::new(random_instance);
        let instance = if http::is_sessionless(context) { *SESSIONLESS } else { self.instance };
        let program = context.client_info().map_or("an MCP client".into(), |info| info.name);
        ToolClient::mcp(&program, instance, self.fleet.settings.result_limit)
    }
}

fn random_instance() -> u16 {
    u16::from_be_bytes(fleet_client::random().unwrap_or_default())
}

/// Serves on stdio or HTTP, as the config says. `http` is the flag `--http`: it forces HTTP, at the config's address if
/// it is empty.
pub async fn run(fleet: Arc<Fleet>, http: Option<String>) -> Result<()> {
    fleet.begin_serving();
    let guest_files =
        fleet.targets().iter().flat_map(|target| fleet_machines::qemu::files_of(&target.config)).collect();
    fleet_client::local_access::restrict(&fleet, guest_files);
    if http.is_some() || fleet.settings.uses_http {
        let address = http.filter(|address| !address.is_empty()).unwrap_or(fleet.settings.http_address.clone());
        return http::serve(fleet, &address).await;
    }
    if io::stdin().is_terminal() {
        eprintln!(
            "amiga-fleet-mcp: waiting for an MCP client on stdio. To try it by hand, run `amiga-fleet-mcp demo`."
        );
    }
    serve(fleet, tokio::io::stdin(), tokio::io::stdout()).await
}

/// Serves one client until it goes away.
pub async fn serve(
    fleet: Arc<Fleet>,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> Result<()> {
    match McpServer::new(fleet).serve(stdio::StdioTransport::new(input, output)).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        running => Ok(running?.waiting().await.map(drop)?),
    }
}

impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_prompts().enable_resources().enable_tools().build())
            .with_server_info(Implementation::new(crate::SERVER_NAME, fleet_client::VERSION))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(offer::offered(&TOOLS, &self.fleet.settings).map(describe).collect()))
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<model::ListResourcesResult, ErrorData> {
        Ok(model::ListResourcesResult::with_all_items(resources::fixed()))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<model::ListResourceTemplatesResult, ErrorData> {
        Ok(model::ListResourceTemplatesResult::with_all_items(resources::templates()))
    }

    async fn read_resource(
        &self,
        request: model::ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<model::ReadResourceResponse, ErrorData> {
        Ok(model::ReadResourceResult::new(vec![resources::read(&self.fleet, &request.uri).await?]).into())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<model::ListPromptsResult, ErrorData> {
        Ok(model::ListPromptsResult::with_all_items(prompts::list()))
    }

    async fn get_prompt(
        &self,
        request: model::GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<model::GetPromptResponse, ErrorData> {
        Ok(prompts::get(&self.fleet.settings.toolset, &request.name, &request.arguments.unwrap_or_default())?.into())
    }

    async fn on_cancelled(&self, notice: CancelledNotificationParam, _: NotificationContext<RoleServer>) {
        self.cancelled.send_modify(|ids| {
            ids.extend(notice.request_id);
            ids.drain(..ids.len().saturating_sub(CANCELLATIONS_KEPT));
        });
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Box::pin(self.client(&context).run(self.run_tool(request, context))).await
    }
}

impl McpServer {
    async fn run_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let refuse = |error| ErrorData::invalid_params(for_client(error).to_string(), None);
        let tool = TOOLS.find(&request.name).map_err(refuse)?;
        offer::check_toolset(tool, &self.fleet.settings.toolset).map_err(refuse)?;

        let (progress, reports) = watch::channel((0, None, None));
        let report = move |done, total, step: Option<&str>| {
            let _ = progress.send((done, total, step.map(String::from)));
        };
        let watcher = Watcher { cancel: CancellationToken::new(), progress: Some(Arc::new(report)) };
        let outcome = tokio::select! {
            outcome = TOOLS.call_recorded(tool, &self.fleet, request.arguments.unwrap_or_default(), &watcher) => outcome,
            never = self.pass_on_cancel(&context, &watcher) => never,
            never = pass_on_progress(&context, reports) => never,
        };
        Ok(match outcome {
            Ok(result) => present(result),
            Err(error) => {
                CallToolResult::error(vec![ContentBlock::text(fleet_client::objects::error_text(&for_client(error)))])
            }
        }
        .into())
    }

    /// Cancels the tool's call when the client asks for that, and never returns.
    ///
    /// rmcp also cancels calls when the client has gone. That is ignored, since a job is meant to outlive its client.
    async fn pass_on_cancel<T>(&self, context: &RequestContext<RoleServer>, watcher: &Watcher) -> T {
        context.ct.cancelled().await;
        if !http::is_sessionless(context) {
            let _ = self.cancelled.subscribe().wait_for(|ids| ids.contains(&context.id)).await;
        }
        watcher.cancel.cancel();
        std::future::pending().await
    }
}

/// Cuts an error to the client's limit. A hint to change the config also says that the server must be restarted.
fn for_client(mut error: Error) -> Error {
    error.hint = error.hint.map(with_restart_advice);
    if let Some(limit) = ToolClient::current().result_limit {
        for text in [Some(&mut error.message), error.hint.as_mut(), error.object.as_mut()].into_iter().flatten() {
            *text = fleet_client::tool::results::head_and_tail(text, limit / 4).0;
        }
    }
    error
}

/// A tool's result for MCP: structured content, or an image and the rest as text.
fn present(mut result: Object) -> CallToolResult {
    match result.get_mut(fleet_client::tool::IMAGE_FIELD).map(Value::take) {
        Some(Value::String(png)) => CallToolResult::success(vec![
            ContentBlock::image(png, "image/png"),
            ContentBlock::text(Value::from(result).to_string()),
        ]),
        _ => CallToolResult::structured(result.into()),
    }
}

/// Sends the call's progress to a client that has asked for it, and never returns.
async fn pass_on_progress<T>(
    context: &RequestContext<RoleServer>,
    mut reports: watch::Receiver<(u64, Option<u64>, Option<String>)>,
) -> T {
    let mut furthest = 0;
    while let (Some(token), Ok(())) = (context.meta.get_progress_token(), reports.changed().await) {
        let (done, total, step) = reports.borrow_and_update().clone();
        // MCP requires progress to grow, and that of a restarted transfer goes back.
        if done > furthest {
            furthest = done;
            let mut notice = ProgressNotificationParam::new(token, done as f64);
            notice.total = total.map(|total| total as f64);
            notice.message = step;
            let _ = context.peer.notify_progress(notice).await;
            tokio::time::sleep(PROGRESS_INTERVAL).await;
        }
    }
    std::future::pending().await
}
