//! MCP's streamable HTTP transport.

use std::convert::Infallible;
use std::env;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{AUTHORIZATION, HeaderValue, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::{LONGEST_MESSAGE, Server};
use crate::config::Token;
use crate::fleet::Fleet;

const PATH: &str = "/mcp";
const TOKEN_VARIABLE: &str = "AMIGA_FLEET_HTTP_TOKEN";
/// More wait to be accepted.
const CONNECTIONS: usize = 256;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

type Reply = Response<BoxBody<Bytes, Infallible>>;

struct Door {
    token: Option<Token>,
    mcp: StreamableHttpService<Server, LocalSessionManager>,
}

/// Serves until the future is dropped.
pub async fn serve(fleet: Arc<Fleet>, address: &str) -> Result<()> {
    let token = match env::var(TOKEN_VARIABLE).ok().filter(|text| !text.is_empty()) {
        Some(text) => Some(Token::checked(&text).map_err(|why| anyhow!("{TOKEN_VARIABLE}: {why}."))?),
        None => fleet.settings.http_token.clone(),
    };
    let listener = listen(address, token.is_some()).await?;
    let bound = listener.local_addr()?;
    // A web page must not reach the server, by its own name or through a name that it has pointed at loopback.
    let config = StreamableHttpServerConfig::default().enforce_origin_validation();
    let config = match token {
        Some(_) => config.disable_allowed_hosts(),
        None => config.with_allowed_hosts(["localhost".to_owned(), bound.ip().to_string()]),
    };
    let config = config.with_max_request_body_bytes(LONGEST_MESSAGE);
    let mcp = StreamableHttpService::new(move || Ok(Server::new(fleet.clone())), Arc::default(), config);
    let (door, places) = (Arc::new(Door { token, mcp }), Arc::new(Semaphore::new(CONNECTIONS)));
    let _ = writeln!(io::stderr(), "amiga-fleet-mcp: serving MCP at http://{bound}{PATH}");
    loop {
        let (place, door) = (places.clone().acquire_owned().await?, door.clone());
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        tokio::spawn(async move {
            let service = hyper::service::service_fn(|request| door.answer(request));
            // With a timer, hyper drops a client that does not finish its headers.
            let _ =
                http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service).await;
            drop(place);
        });
    }
}

async fn listen(address: &str, has_token: bool) -> Result<TcpListener> {
    let resolved = tokio::net::lookup_host(address).await;
    let resolved: Vec<SocketAddr> =
        resolved.with_context(|| format!("{address:?} is no address to serve on, such as 127.0.0.1:7180"))?.collect();
    if !has_token && resolved.iter().any(|it| !it.ip().is_loopback()) {
        bail!(
            "Other computers can reach {address}, so it needs a token. Run `amiga-fleet-mcp keygen`, and put the result \
             under [server] as mcp_http_token = \"...\" or into {TOKEN_VARIABLE}."
        );
    }
    let bound = TcpListener::bind(&resolved[..]).await;
    bound.with_context(|| format!("Cannot serve on {address}; choose another with --http=ADDRESS or mcp_http_addr"))
}

impl Door {
    async fn answer(&self, request: Request<Incoming>) -> Result<Reply, Infallible> {
        if self.token.is_some() && bearer(&request) != self.token {
            let mut reply =
                refusal(StatusCode::UNAUTHORIZED, "Send the header `Authorization: Bearer TOKEN`.\n".into());
            reply.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            return Ok(reply);
        }
        Ok(match request.uri().path().trim_end_matches('/') {
            PATH => self.mcp.handle(request).await,
            _ => refusal(StatusCode::NOT_FOUND, format!("MCP is served at {PATH}.\n")),
        })
    }
}

/// Without a session, closing its connection is a client's only way to cancel a call.
pub fn is_sessionless(context: &RequestContext<RoleServer>) -> bool {
    context.extensions.get::<Parts>().is_some_and(|request| !request.headers.contains_key("mcp-session-id"))
}

fn bearer(request: &Request<Incoming>) -> Option<Token> {
    let (scheme, token) = request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| Token::of(token.trim().as_bytes()))
}

fn refusal(status: StatusCode, text: String) -> Reply {
    let mut reply = Response::new(Full::from(text).boxed());
    *reply.status_mut() = status;
    reply
}
