//! MCP's streamable HTTP transport.

mod sessions;
mod token;

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use fleet_client::config::BearerToken;
use fleet_client::fleet::Fleet;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{AUTHORIZATION, CONNECTION, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use self::sessions::HttpSessions;
use super::McpServer;
use super::budget::Budget;
use super::screening::{self, LONGEST_MESSAGE, Outline};

const PATH: &str = "/mcp";
const SESSION_HEADER: &str = "mcp-session-id";
/// The most connections at a time. Further ones wait to be accepted.
const CONNECTIONS: usize = 256;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);
/// How long a request's body may take to arrive. It holds a share of the budget meanwhile.
const BODY_TIMEOUT: Duration = Duration::from_secs(300);

type HttpReply = Response<BoxBody<Bytes, Infallible>>;

/// What all connections share.
struct Endpoint {
    token: BearerToken,
    budget: Budget,
    sessions: HttpSessions,
    mcp: StreamableHttpService<McpServer, LocalSessionManager>,
}

/// Serves until the future is dropped.
pub async fn serve(fleet: Arc<Fleet>, address: &str) -> Result<()> {
    let (token, place_of_token) = token::choose(&fleet.settings)?;
    let listener = listen(address).await?;
    let bound = listener.local_addr()?;
    let endpoint = Arc::new(Endpoint::new(fleet, token));
    let free_slots = Arc::new(Semaphore::new(CONNECTIONS));
    let _ = writeln!(io::stderr(), "amiga-fleet-mcp: serving MCP at http://{bound}{PATH}");
    let _ = writeln!(io::stderr(), "Clients must send `Authorization: Bearer TOKEN`. The token is in {place_of_token}");
    loop {
        let slot = free_slots.clone().acquire_owned().await?;
        let endpoint = endpoint.clone();
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        tokio::spawn(async move {
            let service = hyper::service::service_fn(|request| endpoint.answer(request));
            // With a timer, hyper drops a client that does not finish its headers.
            let _ =
                http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service).await;
            drop(slot);
        });
    }
}

async fn listen(address: &str) -> Result<TcpListener> {
    let resolved = tokio::net::lookup_host(address).await;
    let resolved: Vec<SocketAddr> = resolved
        .with_context(|| format!("{address:?} is not an address to serve on. Write one such as 127.0.0.1:7180"))?
        .collect();
    let bound = TcpListener::bind(&resolved[..]).await;
    bound.with_context(|| format!("Cannot serve on {address}; choose another with --http=ADDRESS or mcp_http_addr"))
}

impl Endpoint {
    fn new(fleet: Arc<Fleet>, token: BearerToken) -> Self {
        // The Host header is not checked: that guards against web pages, which have no token and fail the Origin check.
        let config = StreamableHttpServerConfig::default()
            .enforce_origin_validation()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(LONGEST_MESSAGE);
        let sessions = HttpSessions::default();
        let mcp =
            StreamableHttpService::new(move || Ok(McpServer::new(fleet.clone())), sessions.manager.clone(), config);
        Self { token, budget: Budget::default(), sessions, mcp }
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<HttpReply, Infallible> {
        if bearer(&request).as_ref() != Some(&self.token) {
            let advice =
                "Send the header `Authorization: Bearer TOKEN`. The server prints where the token is when it starts.\n";
            let mut reply = refusal(StatusCode::UNAUTHORIZED, advice.into());
            reply.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            return Ok(reply);
        }
        if request.uri().path().trim_end_matches('/') != PATH {
            return Ok(refusal(StatusCode::NOT_FOUND, format!("MCP is served at {PATH}.\n")));
        }
        let mut request = match self.screen(request).await {
            Ok(request) => request,
            Err(refusal) => return Ok(refusal),
        };
        let Some(session) = request.headers().get(SESSION_HEADER) else {
            // This request may start a session.
            let reply = self.mcp.handle(request).await;
            self.sessions.trim().await;
            return Ok(reply);
        };
        // rmcp keeps a request's extensions for as long as its call runs.
        if let Some(in_use) = self.sessions.enter(session.to_str().unwrap_or_default()).await {
            request.extensions_mut().insert(in_use);
        }
        Ok(self.mcp.handle(request).await)
    }

    /// Reads the body once there is memory for it, and checks it against the limits.
    async fn screen(&self, request: Request<Incoming>) -> Result<Request<Full<Bytes>>, HttpReply> {
        let too_long = || rpc_refusal(StatusCode::PAYLOAD_TOO_LARGE, &Outline::default(), screening::too_long());
        let (mut head, body) = request.into_parts();
        let announced = body.size_hint().exact().unwrap_or(LONGEST_MESSAGE as u64);
        if announced > LONGEST_MESSAGE as u64 {
            return Err(too_long());
        }
        let mut share = self.budget.reserve(announced as usize).await;
        let body = match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, LONGEST_MESSAGE).collect()).await {
            Ok(Ok(body)) => body.to_bytes(),
            Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_long()),
            _ => return Err(refusal(StatusCode::BAD_REQUEST, "The request's body did not arrive whole.\n".into())),
        };
        let outline = Outline::of(&body);
        if let Err(error) = outline.check() {
            return Err(rpc_refusal(StatusCode::BAD_REQUEST, &outline, error));
        }
        share.shrink_to(body.len());
        head.extensions.insert(Arc::new(share));
        Ok(Request::from_parts(head, Full::new(body)))
    }
}

/// Whether the call came over HTTP without a session. Such a client can cancel only by closing its connection.
pub fn is_sessionless(context: &RequestContext<RoleServer>) -> bool {
    context.extensions.get::<Parts>().is_some_and(|request| !request.headers.contains_key(SESSION_HEADER))
}

/// The token in the Authorization header.
fn bearer(request: &Request<Incoming>) -> Option<BearerToken> {
    let (scheme, token) = request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| BearerToken::of(token.trim().as_bytes()))
}

fn refusal(status: StatusCode, text: String) -> HttpReply {
    let mut reply = Response::new(Full::from(text).boxed());
    *reply.status_mut() = status;
    reply
}

/// A refusal whose body is a JSON-RPC error.
fn rpc_refusal(status: StatusCode, request: &Outline, error: ErrorData) -> HttpReply {
    let mut reply = refusal(status, serde_json::to_string(&request.answer(error)).unwrap_or_default());
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    reply
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    /// The response to a request whose body comes this long after its head.
    async fn response_after(delay: Duration) -> String {
        let ((fleet, _folder), (mut client, server)) = (fleet_client::testing::fleet(""), tokio::io::duplex(4096));
        let endpoint = Endpoint::new(Arc::new(fleet), BearerToken::of(b"secret"));
        let service = hyper::service::service_fn(|request| endpoint.answer(request));
        let asking = async {
            let head = "POST /mcp HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer secret\r\n\
                        Connection: close\r\nContent-Length: 2\r\n\r\n";
            client.write_all(head.as_bytes()).await.unwrap();
            tokio::time::sleep(delay).await;
            // This fails if the server has hung up.
            let _ = client.write_all(b"{}").await;
            let mut response = String::new();
            client.read_to_string(&mut response).await.unwrap();
            response
        };
        let serving = async { http1::Builder::new().serve_connection(TokioIo::new(server), service).await };
        tokio::join!(asking, serving).0
    }

    #[tokio::test(start_paused = true)]
    async fn a_body_has_300_seconds_to_arrive() {
        // MCP's own check of the missing `Accept` comes after the body has been read.
        let in_time = response_after(Duration::from_millis(299_999)).await;
        assert!(in_time.starts_with("HTTP/1.1 406"), "{in_time}");
        let late = response_after(Duration::from_millis(300_001)).await;
        assert!(late.starts_with("HTTP/1.1 400") && late.contains("did not arrive"), "{late}");
    }
}
