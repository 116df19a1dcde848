//! `amiga-fleet-mcp demo`: an MCP client, this server and the simulator, all in one process.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use data_encoding::BASE64;
use fleet_client::fleet::Fleet;
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Value, json};

use crate::server;

macro_rules! say {
    ($($line:tt)*) => { writeln!(io::stdout(), $($line)*)? };
}

struct DemoClient(RunningService<RoleClient, ()>);

impl DemoClient {
    /// Shows a call, and returns its result or the text of its error.
    async fn attempt(&self, tool: &'static str, parameters: Value) -> Result<Result<Value, String>> {
        say!("  > {tool} {parameters}");
        let arguments = parameters.as_object().cloned().unwrap_or_default();
        let result = self.0.call_tool(CallToolRequestParams::new(tool).with_arguments(arguments)).await?;
        let text = result.content.first().and_then(|block| block.as_text()).map(|block| block.text.clone());
        Ok(result.structured_content.ok_or(text.unwrap_or_default()))
    }

    /// Shows a call and these fields of its result.
    async fn call(&self, tool: &'static str, parameters: Value, fields: &[&str]) -> Result<Value> {
        let result = self.attempt(tool, parameters).await?.map_err(anyhow::Error::msg)?;
        if !fields.is_empty() {
            say!(
                "    {}",
                fields.iter().map(|name| format!("{name}: {}", result[name])).collect::<Vec<_>>().join(", ")
            );
        }
        Ok(result)
    }
}

pub async fn run(fleet: Arc<Fleet>) -> Result<()> {
    let (client_end, server_end) = tokio::io::duplex(1 << 16);
    let (input, output) = tokio::io::split(server_end);
    let server = tokio::spawn(server::serve(fleet, input, output));
    let client = DemoClient(().serve(client_end).await?);
    say!("This is a simulated Amiga: the daemon's own code on a model of AmigaOS 4.1, with nothing kept afterwards.");
    say!("An MCP client has connected and found {} tools.", client.0.list_all_tools().await?.len());
    tour(&client).await?;
    say!("\nTo give an MCP client the same machine, have it run: amiga-fleet-mcp --sim");
    client.0.cancel().await?;
    server.await?
}

async fn tour(client: &DemoClient) -> Result<()> {
    say!("\n1. Ask the machine what it is.");
    client.call("sys_version", json!({}), &["raw", "simulated"]).await?;

    say!("\n2. Write a script into a new drawer, and list it.");
    let script = BASE64.encode(b"Echo \"Hello from the Amiga\"\nQuit 5\n");
    client.call("fs_makedir", json!({"path": "Work:Démo"}), &["ok"]).await?;
    client.call("fs_write", json!({"path": "Work:Démo/hello", "content_b64": script}), &["size"]).await?;
    let listing = client.call("fs_list", json!({"path": "work:démo"}), &[]).await?;
    for entry in listing["entries"].as_array().context("the listing has no entries")? {
        say!("    {} {} bytes {} {}", entry["name"], entry["size"], entry["protection"], entry["modified_iso"]);
    }

    say!("\n3. Run it, and get its output and return code.");
    let run = json!({"command": "Execute hello", "cwd": "Work:Démo"});
    let ran = client.call("exec_cmd", run, &["output", "exit_code"]).await?;
    ensure!(ran["exit_code"] == 5, "the script did not run");

    say!("\n4. A job outlives its timeout. Other calls go on meanwhile, and a break ends it.");
    let job = client.call("exec_cmd", json!({"command": "Wait 600", "timeout_s": 0.2}), &["job_id", "state"]).await?;
    client.call("sys_uptime", json!({}), &["seconds"]).await?;
    client.call("exec_kill", json!({"job_id": job["job_id"]}), &["state", "exit_code"]).await?;

    say!("\n5. Read a window as a tree. Its references and labels are what clicks take.");
    let snapshot = client.call("wb_snapshot", json!({"window": "Notepad"}), &[]).await?;
    for line in snapshot["tree"].as_str().context("the snapshot has no tree")?.lines() {
        say!("    {line}");
    }

    say!("\n6. A mistake gets an error that says what to do.");
    match client.attempt("fs_list", json!({"path": "Games:"})).await? {
        Err(error) => say!("    {error}"),
        Ok(_) => bail!("a missing volume was listed"),
    }
    Ok(())
}
