//! MCP over HTTP.

use std::io::{BufRead, BufReader, Write, read_to_string};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::rig::{PATIENCE, Setup, eventually, host};

const TOKEN: &str = "a-token-of-some-length";

pub struct Served {
    server: Child,
    pub address: String,
}

impl Served {
    pub fn by(command: &mut Command) -> Self {
        let mut server = command.arg("--http=127.0.0.1:0").stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(server.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let address = line.split_once("http://").and_then(|it| it.1.strip_suffix("/mcp")).expect(&line).into();
        Self { server, address }
    }

    /// Sends a call, and leaves its response unread.
    fn send(&self, path: &str, headers: &str, tool: &str, arguments: Value) -> TcpStream {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let params = json!({"name": tool, "arguments": arguments, "_meta": meta});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string();
        let request = format!(
            "POST {path} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: 2026-07-28\r\n\
             Mcp-Method: tools/call\r\nMcp-Name: {tool}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    /// The status, and the whole response, of a call of `sys_version`.
    fn post(&self, path: &str, headers: &str) -> (u16, String) {
        let response = read_to_string(self.send(path, headers, "sys_version", json!({}))).unwrap();
        (response[9..12].parse().unwrap(), response)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

#[test]
fn loopback_serves_programs_and_no_web_page() {
    let setup = Setup::new("").simulated("sim", "");
    let served = Served::by(host().arg("--config").arg(setup.path()));
    let (status, response) = served.post("/mcp", &format!("Host: {}", served.address));
    assert!(status == 200 && response.contains("\"simulated\":true"), "{response}");
    assert_eq!(served.post("/", "Host: localhost").0, 404);
    assert_eq!(served.post("/mcp", "Host: rebound.example").0, 403);
    assert_eq!(served.post("/mcp", "Host: localhost\r\nOrigin: https://page.example").0, 403);
}

#[test]
fn closing_the_connection_cancels_a_call_that_has_no_session() {
    let setup = Setup::new("").simulated("sim", "");
    let served = Served::by(host().arg("--config").arg(setup.path()));
    let send = |tool, arguments| served.send("/mcp", "Host: localhost", tool, arguments);
    let is_running = || read_to_string(send("exec_list", json!({}))).unwrap().contains("\"running\"");
    let call = send("exec_cmd", json!({"command": "Wait 3600", "timeout_s": 3600}));
    eventually("the job ran", is_running);
    drop(call);
    eventually("the job ended", || !is_running());
}

#[test]
fn a_token_is_demanded_once_there_is_one() {
    let (open, locked) = (Setup::new(""), Setup::new(&format!("mcp_http_token = '{TOKEN}'")));
    let (open, locked) = (open.simulated("sim", ""), locked.simulated("sim", ""));
    for served in [
        Served::by(host().arg("--config").arg(locked.path())),
        Served::by(host().arg("--config").arg(open.path()).env("AMIGA_FLEET_HTTP_TOKEN", TOKEN)),
    ] {
        let status = |given: &str| served.post("/mcp", &format!("Host: pc.example\r\nAuthorization: {given}")).0;
        assert_eq!(served.post("/mcp", "Host: localhost").0, 401);
        assert_eq!([&format!("Bearer {TOKEN}x"), TOKEN, &format!("bearer {TOKEN}")].map(status), [401, 401, 200]);
    }
}

#[test]
fn another_address_is_refused_without_a_good_token() {
    for (lines, advice) in [
        ("mcp_transport = 'streamable-http'\nmcp_http_addr = '0.0.0.0:7180'", "needs a token"),
        ("mcp_http_token = 'short'", "line 3: a token has at least 16"),
        ("mcp_transport = 'sse'", "Write \"streamable-http\""),
    ] {
        let ran = host().arg("--config").arg(Setup::new(lines).path()).output().unwrap();
        assert!(!ran.status.success() && String::from_utf8_lossy(&ran.stderr).contains(advice), "{ran:?}");
    }
}

#[test]
fn a_connection_too_many_waits_for_its_turn() {
    let setup = Setup::new("").simulated("sim", "");
    let served = Served::by(host().arg("--config").arg(setup.path()));
    let connect = |_| TcpStream::connect(&served.address).unwrap();
    let mut idle: Vec<_> = (0..255).map(connect).collect();
    assert_eq!(served.post("/mcp", "Host: localhost").0, 200);
    idle.push(connect(0));
    let waiting = served.send("/mcp", "Host: localhost", "sys_version", json!({}));
    waiting.set_read_timeout(Some(PATIENCE / 200)).unwrap();
    assert!(waiting.peek(&mut [0]).is_err());
    idle.pop();
    waiting.set_read_timeout(Some(PATIENCE)).unwrap();
    assert!(read_to_string(waiting).unwrap().starts_with("HTTP/1.1 200"));
}
