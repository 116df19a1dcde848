//! One host process, spoken to as an MCP client speaks to it.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

const TIMEOUT: Duration = Duration::from_secs(900);
const FAREWELL: Duration = Duration::from_secs(10);

pub struct Client {
    server: Child,
    messages: Receiver<(Value, Instant)>,
    responses: HashMap<u64, (Value, Instant)>,
    last_id: u64,
}

/// A request that is on its way.
pub struct Pending {
    id: u64,
    sent: Instant,
}

impl Client {
    /// The host gets this config, with no limit on results, and keeps its state below the folder.
    pub fn start(host: &Path, folder: &Path, config: &str) -> Result<Self> {
        let (mut host, path) = (Command::new(host), folder.join("config.toml"));
        let default = if config.contains("[targets.amiga]") { "default_target = 'amiga'\n" } else { "" };
        fs::write(&path, format!("{config}\n[server]\nmax_result_chars = 0\n{default}"))?;
        host.env("AMIGA_FLEET_CONFIG", path).env("AMIGA_FLEET_STATE", folder.join("state")).stderr(Stdio::null());
        let mut server = host.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (lines, (sender, messages)) = (BufReader::new(server.stdout.take().context("no pipe")?).lines(), channel());
        thread::spawn(move || {
            // Parsing is no part of the host's time.
            let timed = lines.map(|line| (line, Instant::now()));
            let mut all = timed.map_while(|(line, came)| Some((serde_json::from_str(&line.ok()?).ok()?, came)));
            all.try_for_each(|message| sender.send(message))
        });
        let mut client = Self { server, messages, responses: HashMap::new(), last_id: 0 };
        let about = json!({"name": "bench", "version": "1"});
        client.ask("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about}))?;
        client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(client)
    }

    pub fn process_id(&self) -> u32 {
        self.server.id()
    }

    fn send(&mut self, message: &Value) -> Result<()> {
        Ok(self.server.stdin.as_ref().context("no pipe")?.write_all(format!("{message}\n").as_bytes())?)
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Pending> {
        self.last_id += 1;
        let pending = Pending { id: self.last_id, sent: Instant::now() };
        self.send(&json!({"jsonrpc": "2.0", "id": pending.id, "method": method, "params": params})).map(|()| pending)
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Result<(Value, Duration)> {
        self.request(method, params).and_then(|pending| self.end(pending))
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) -> Result<Pending> {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    fn file(&mut self, message: (Value, Instant)) {
        self.responses.extend(message.0["id"].as_u64().map(|id| (id, message)));
    }

    pub fn has_ended(&mut self, pending: &Pending) -> bool {
        while let Ok(message) = self.messages.try_recv() {
            self.file(message);
        }
        self.responses.contains_key(&pending.id)
    }

    /// The result, and how long it took.
    pub fn end(&mut self, Pending { id, sent }: Pending) -> Result<(Value, Duration)> {
        loop {
            if let Some((mut response, came)) = self.responses.remove(&id) {
                ensure!(response["result"].is_object() && response["result"]["isError"] != true, "{response}");
                return Ok((response["result"]["structuredContent"].take(), came - sent));
            }
            self.file(self.messages.recv_timeout(TIMEOUT).context("the host has gone silent")?);
        }
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<Value> {
        self.begin(tool, arguments).and_then(|pending| Ok(self.end(pending)?.0))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // A host whose input ends removes its simulators' folders.
        drop(self.server.stdin.take());
        while self.messages.recv_timeout(FAREWELL).is_ok() {}
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
