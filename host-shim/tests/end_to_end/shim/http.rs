//! MCP over HTTP.

use std::fs;
use std::io::{BufRead, BufReader, Write, read_to_string};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::rig::{Setup, TIMEOUT, eventually, host};

pub const TOKEN: &str = "a-token-of-some-length";

pub struct Served {
    server: Child,
    pub address: String,
    /// The line in which it says where the token is.
    about_token: String,
}

impl Served {
    /// A server that wants [`TOKEN`].
    pub fn by(command: &mut Command) -> Self {
        Self::as_configured(command.env("AMIGA_FLEET_HTTP_TOKEN", TOKEN))
    }

    fn as_configured(command: &mut Command) -> Self {
        let mut server = command.arg("--http=127.0.0.1:0").stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(server.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let (line, about_token) = (lines.next().unwrap(), lines.next().unwrap());
        let address = line.split_once("http://").and_then(|it| it.1.strip_suffix("/mcp")).expect(&line).into();
        Self { server, address, about_token }
    }

    /// Posts a message, and leaves its response unread.
    fn send_message(&self, path: &str, headers: &str, body: &str) -> TcpStream {
        let request = format!(
            "POST {path} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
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
        let routing = format!("MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: {tool}");
        self.send_message(path, &format!("{headers}\r\n{routing}"), &body)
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

/// The headers of a client that has this token.
fn bearing(token: &str) -> String {
    format!("Host: localhost\r\nAuthorization: Bearer {token}")
}

#[test]
fn a_program_with_the_token_is_served_and_no_web_page() {
    let setup = Setup::new("").simulated("sim", "");
    let served = Served::by(host().arg("--config").arg(setup.path()));
    let (status, response) = served.post("/mcp", &bearing(TOKEN));
    assert!(status == 200 && response.contains("\"simulated\":true"), "{response}");
    assert_eq!(served.post("/", &bearing(TOKEN)).0, 404);
    assert_eq!(served.post("/mcp", "Host: rebound.example").0, 401);
    assert_eq!(served.post("/mcp", &(bearing(TOKEN) + "\r\nOrigin: https://page.example")).0, 403);
}

#[test]
fn without_a_token_one_is_made_and_kept_privately() {
    let setup = Setup::new("").simulated("sim", "");
    let state = setup.folder.path().join("state");
    let server = || {
        let mut server = host();
        server.arg("--config").arg(setup.path()).env("AMIGA_FLEET_STATE", &state).env_remove("AMIGA_FLEET_HTTP_TOKEN");
        server
    };
    let first = Served::as_configured(&mut server());
    assert_eq!(first.post("/mcp", "Host: localhost").0, 401);
    let file = first.about_token.split_once("The token is in the file ").unwrap().1;
    let token = fs::read_to_string(file).unwrap().trim().to_owned();
    assert!(!first.about_token.contains(&token));
    assert_eq!(first.post("/mcp", &bearing(&token)).0, 200);
    assert_eq!(Served::as_configured(&mut server()).post("/mcp", &bearing(&token)).0, 200);

    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;

        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
        fs::set_permissions(file, fs::Permissions::from_mode(0o644)).unwrap();
        let refused = server().arg("--http=127.0.0.1:0").output().unwrap();
        assert!(String::from_utf8_lossy(&refused.stderr).contains("Other users have access"), "{refused:?}");
    }
}

#[test]
fn a_message_beyond_a_limit_is_refused_before_it_is_parsed() {
    let served = Served::by(host().arg("--config").arg(Setup::new("").path()));
    let call = served.send("/mcp", &bearing(TOKEN), "fs_stat", json!({"path": vec![0; 100_000]}));
    let response = read_to_string(call).unwrap();
    assert!(response.starts_with("HTTP/1.1 400") && response.contains("\"id\":1"), "{response}");
    assert!(response.contains("more than 100000 values"), "{response}");
}

#[test]
fn a_session_too_many_ends_the_longest_idle() {
    let served = Served::by(host().arg("--config").arg(Setup::new("").path()));
    let post = |headers: String, method: &str, params: Value| {
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        read_to_string(served.send_message("/mcp", &headers, &message.to_string())).unwrap()
    };
    let open = || {
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        let response = post(bearing(TOKEN), "initialize", hello);
        response.lines().find(|line| line.starts_with("mcp-session-id:")).unwrap().to_owned()
    };
    let ping = |session: &str| post(format!("{}\r\n{session}", bearing(TOKEN)), "ping", json!({}))[9..12].to_owned();
    let sessions: Vec<String> = (0..256).map(|_| open()).collect();
    assert_eq!(ping(&sessions[0]), "200");
    open();
    assert_eq!([0, 1, 2].map(|index| ping(&sessions[index])), ["200", "404", "200"]);
}

#[test]
fn closing_the_connection_cancels_a_call_that_has_no_session() {
    let setup = Setup::new("").simulated("sim", "");
    let served = Served::by(host().arg("--config").arg(setup.path()));
    let send = |tool, arguments| served.send("/mcp", &bearing(TOKEN), tool, arguments);
    let is_running = || read_to_string(send("exec_list", json!({}))).unwrap().contains("\"running\"");
    let call = send("exec_cmd", json!({"command": "Wait 3600", "timeout_s": 3600}));
    eventually("the job ran", is_running);
    drop(call);
    eventually("the job ended", || !is_running());
}

#[test]
fn the_token_can_be_set_in_the_config_or_the_environment() {
    let (open, locked) = (Setup::new(""), Setup::new(&format!("mcp_http_token = '{TOKEN}'")));
    let (open, locked) = (open.simulated("sim", ""), locked.simulated("sim", ""));
    for served in [
        Served::as_configured(host().arg("--config").arg(locked.path())),
        Served::by(host().arg("--config").arg(open.path())),
    ] {
        let status = |given: &str| served.post("/mcp", &format!("Host: pc.example\r\nAuthorization: {given}")).0;
        assert_eq!(served.post("/mcp", "Host: localhost").0, 401);
        assert_eq!([&format!("Bearer {TOKEN}x"), TOKEN, &format!("bearer {TOKEN}")].map(status), [401, 401, 200]);
    }
}

#[test]
fn a_short_token_and_the_old_transport_are_refused() {
    for (lines, advice) in [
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
    assert_eq!(served.post("/mcp", &bearing(TOKEN)).0, 200);
    idle.push(connect(0));
    let waiting = served.send("/mcp", &bearing(TOKEN), "sys_version", json!({}));
    waiting.set_read_timeout(Some(TIMEOUT / 200)).unwrap();
    assert!(waiting.peek(&mut [0]).is_err());
    idle.pop();
    waiting.set_read_timeout(Some(TIMEOUT)).unwrap();
    assert!(read_to_string(waiting).unwrap().starts_with("HTTP/1.1 200"));
}
