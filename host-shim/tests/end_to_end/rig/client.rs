//! A small MCP client that shares nothing with the server. It checks every result against the tool's schema.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;

use data_encoding::BASE64;
use serde_json::{Value, json};

use super::{TIMEOUT, eventually};

/// The host's executable, kept away from any config of the user's.
pub fn host() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_amiga-fleet-mcp"));
    command.env("AMIGA_FLEET_CONFIG", Path::new(env!("CARGO_TARGET_TMPDIR")).join("no-config.toml"));
    command.env("AMIGA_FLEET_STATE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("state"));
    command.env("AMIGA_FLEET_NO_BROADCAST", "1");
    command
}

/// A tool's error.
#[derive(Debug)]
pub struct Failure {
    pub text: String,
    pub data: Value,
}

impl Failure {
    #[track_caller]
    pub fn is(&self, code: &str, text: &str) {
        assert!(self.data["code"] == code && self.text.contains(text), "expected {code} with {text:?}: {}", self.text);
    }
}

/// A call that was sent.
pub struct Pending {
    pub id: u64,
    tool: String,
}

pub struct Client {
    server: Child,
    messages: mpsc::Receiver<Value>,
    responses: HashMap<u64, Value>,
    notifications: Vec<Value>,
    pub tools: Vec<Value>,
    last_id: u64,
}

impl Client {
    /// A server that has not been spoken to.
    pub fn spawn(server: &mut Command) -> Self {
        let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (lines, (sender, messages)) = (BufReader::new(server.stdout.take().unwrap()).lines(), mpsc::channel());
        thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|it| sender.send(serde_json::from_str(&it).unwrap()))
        });
        Self { server, messages, responses: HashMap::new(), notifications: Vec::new(), tools: Vec::new(), last_id: 0 }
    }

    pub fn with_config(config: &Path) -> Self {
        Self::spawn(host().arg("--config").arg(config)).initialized()
    }

    /// It has not fetched the tools' schemas, which would take most of the time of a crowd.
    pub fn unchecked(config: &Path) -> Self {
        let mut client = Self::spawn(host().arg("--config").arg(config));
        client.initialize("2025-11-25");
        client
    }

    /// A call that makes the host connect.
    pub fn greet_the_amiga(&mut self) {
        let answer = self.ask("tools/call", json!({"name": "sys_version"}));
        assert!(answer["result"]["structuredContent"].is_object(), "{answer}");
    }

    pub fn initialized(mut self) -> Self {
        self.initialize("2025-11-25");
        self.tools = self.ask("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone();
        self
    }

    pub fn initialize(&mut self, revision: &str) -> Value {
        let hello =
            json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        let response = self.ask("initialize", hello);
        self.notify("notifications/initialized", json!({}));
        response
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    fn send(&mut self, message: &Value) {
        self.server.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    fn receive(&mut self) {
        self.file(self.messages.recv_timeout(TIMEOUT).expect("the server has gone silent"));
    }

    fn file(&mut self, message: Value) {
        match message["id"].as_u64() {
            Some(id) => drop(self.responses.insert(id, message)),
            None => self.notifications.push(message),
        }
    }

    fn response(&mut self, id: u64) -> Value {
        while !self.responses.contains_key(&id) {
            self.receive();
        }
        self.responses.remove(&id).unwrap()
    }

    /// Any request, and its whole response.
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        self.response(id)
    }

    /// Sends these bytes, and gives the next message.
    pub fn ask_raw(&mut self, line: impl AsRef<[u8]>) -> Value {
        self.server.stdin.as_ref().unwrap().write_all(line.as_ref()).unwrap();
        self.messages.recv_timeout(TIMEOUT).unwrap()
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) -> Pending {
        let params = json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": self.last_id + 1}});
        Pending { id: self.request("tools/call", params), tool: tool.into() }
    }

    pub fn has_answered(&mut self, call: &Pending) -> bool {
        while let Ok(message) = self.messages.try_recv() {
            self.file(message);
        }
        self.responses.contains_key(&call.id)
    }

    pub fn cancel(&mut self, call: Pending) {
        self.notify("notifications/cancelled", json!({"requestId": call.id}));
    }

    /// Waits for a progress report on a call.
    pub fn await_progress(&mut self, call: &Pending) -> Value {
        loop {
            if let Some(index) = self.notifications.iter().position(|it| it["params"]["progressToken"] == call.id) {
                return self.notifications.remove(index)["params"].take();
            }
            assert!(!self.responses.contains_key(&call.id), "it ended without a report");
            self.receive();
        }
    }

    pub fn end(&mut self, call: Pending) -> Result<Value, Failure> {
        let mut response = self.response(call.id);
        let mut result = response["result"].take();
        let text = result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{response}")).to_owned();
        if result["isError"] == true {
            let data = text.rsplit_once(" [data: ").unwrap().1.strip_suffix(']').unwrap();
            return Err(Failure { data: serde_json::from_str(data).unwrap(), text });
        }
        let described = self.tools.iter().find(|tool| tool["name"] == call.tool).unwrap();
        if let Some(schema) = described.get("outputSchema") {
            jsonschema::validate(schema, &result["structuredContent"]).unwrap();
        }
        Ok(result["structuredContent"].take())
    }

    pub fn attempt(&mut self, tool: &str, arguments: Value) -> Result<Value, Failure> {
        let call = self.begin(tool, arguments);
        self.end(call)
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.attempt(tool, arguments).unwrap()
    }

    #[track_caller]
    pub fn fails(&mut self, tool: &str, arguments: Value) -> Failure {
        self.attempt(tool, arguments).unwrap_err()
    }

    #[track_caller]
    pub fn write(&mut self, path: &str, content: impl AsRef<[u8]>) -> Value {
        self.call("fs_write", json!({"path": path, "content_b64": BASE64.encode(content.as_ref())}))
    }

    #[track_caller]
    pub fn read(&mut self, path: &str) -> Vec<u8> {
        BASE64
            .decode(
                self.call("fs_read", json!({"path": path, "max_bytes": 24 << 20}))["content_b64"]
                    .as_str()
                    .unwrap()
                    .as_bytes(),
            )
            .unwrap()
    }

    #[track_caller]
    pub fn stat(&mut self, path: &str) -> Value {
        self.call("fs_stat", json!({"path": path}))
    }

    /// The sorted names in a tree.
    #[track_caller]
    pub fn names(&mut self, path: &str) -> Vec<String> {
        let listing = self.call("fs_list", json!({"path": path, "recursive": true, "limit": 1000}));
        let mut names: Vec<String> =
            listing["entries"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().into()).collect();
        names.sort();
        names
    }

    /// Runs a command that must succeed, and returns its output.
    #[track_caller]
    pub fn shell(&mut self, command: &str) -> String {
        let ran = self.call("exec_cmd", json!({"command": command, "max_bytes": 1 << 20}));
        assert_eq!(ran["exit_code"], 0, "{ran}");
        ran["output"].as_str().unwrap().into()
    }

    /// Starts a job without waiting for it, and returns its id.
    #[track_caller]
    pub fn background(&mut self, command: &str) -> Value {
        self.call("exec_cmd", json!({"command": command, "timeout_s": 0}))["job_id"].take()
    }

    /// The id of the job that was started last.
    #[track_caller]
    pub fn latest_job(&mut self) -> Value {
        self.call("exec_list", json!({}))["jobs"][0]["job_id"].take()
    }

    pub fn await_output(&mut self, job: &Value, text: &str) {
        let mut printed =
            || self.call("exec_output", json!({"job_id": job}))["output"].as_str().unwrap().contains(text);
        eventually("the job printed", &mut printed);
    }

    /// Closes the server's input, as a client does at its end, and demands a clean exit.
    pub fn close(mut self) {
        drop(self.server.stdin.take());
        eventually("the server ended", || self.server.try_wait().unwrap().is_some());
        assert!(self.server.wait().unwrap().success());
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

/// Asserts that an object has these fields, whatever else it has.
#[macro_export]
macro_rules! assert_has {
    ($object:expr, $expected:tt) => {{
        let object = &$object;
        for (name, value) in serde_json::json!($expected).as_object().unwrap() {
            assert_eq!(object.get(name), Some(value), "{name} of {object}");
        }
    }};
}
