//! The legacy wire: driving a daemon of MCP-AmigaOS4 ("the original"), 1.0 to 2.5, for a target that has no key.
//!
//! A call arrives as our encoded request and returns our encoded reply, so the tools see no difference. An adapter
//! translates each method to JSON-RPC. All that this host knows about that daemon and its bugs is in this module.

mod attributes;
mod connection;
mod daemon;
mod dev_run;
mod events;
mod exchange;
mod faults;
mod file_locks;
mod files;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod input;
mod jobs;
mod kept_jobs;
mod mutex;
mod pool;
mod reading;
mod replies;
mod screenshot;
mod stopping;
mod swapping;
mod system;
mod tree_listing;
mod tree_reading;
mod tree_writing;
mod uploading;
mod writing;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use protocol::json::{self, Object};
use protocol::schema::FieldInfo;
use protocol::wire::Unknown;
use protocol::{Effect, Error, ErrorCode, Method, MethodInfo, Record, Result, legacy};
use serde_json::Value;

pub use self::daemon::LegacyDaemon;
pub use self::exchange::LegacyRoute;
use self::exchange::{CallStream, Exchange};
use self::kept_jobs::{KeptJob, LateJobs};
use self::pool::ConnectionPool;
use super::errors::bad_reply;
use super::request::{EncodedRequest, StreamData, TransferState};
use super::watcher::Watcher;
use crate::config::DaemonChannel;

/// For each method, our parameters that the original lacks and that its adapter emulates.
const EMULATED_PARAMETERS: &[(&str, &[&str])] = &[
    ("fs.list", &["offset", "limit"]),
    ("fs.read", &["max_bytes"]),
    ("fs.write", &["resume", "sha256"]),
    ("fs.makedir", &["parents"]),
    ("fs.hash", &["length"]),
    ("exec.cmd", &["max_bytes", "time_limit_s"]),
    ("exec.status", &["wait_s"]),
    ("exec.kill", &["wait_s"]),
    ("sys.cold_reboot", &["force", "soft"]),
    ("wb.screenshot", &["x", "y", "width", "height", "private", "scale", "fit", "remote_path", "send"]),
    ("input.type", &["skip_unmapped"]),
    ("input.key", &["chord"]),
    ("input.click", &["scale", "left", "top"]),
    ("events.wait", &["fallback_cursor"]),
];

/// A link on the legacy wire.
pub struct Legacy {
    pool: Arc<ConnectionPool>,
    kept_jobs: Mutex<VecDeque<KeptJob>>,
    late_jobs: LateJobs,
    file_locks: file_locks::LegacyFileLocks,
}

impl Legacy {
    pub fn new(channel: DaemonChannel) -> Self {
        Self {
            pool: Arc::new(ConnectionPool::new(channel)),
            kept_jobs: Mutex::default(),
            late_jobs: Arc::default(),
            file_locks: file_locks::LegacyFileLocks::default(),
        }
    }

    /// Drops the connections, and ends the calls that are on them.
    pub fn sever(&self) {
        self.pool.sever();
    }

    /// Describes the daemon that answers at present, and connects if necessary.
    pub async fn daemon(&self) -> Result<Arc<LegacyDaemon>> {
        self.pool.daemon().await
    }

    /// Makes a call, and returns its encoded reply.
    pub async fn call(
        &self,
        request: EncodedRequest,
        data: StreamData<'_>,
        transfer: &mut TransferState,
        route: &mut LegacyRoute,
        watcher: &Watcher,
    ) -> Result<Vec<u8>> {
        let method = request.method;
        if method.traits.needs_confirm && !request.confirmed {
            let message = format!("{} needs confirmation", method.name);
            return Err(Error::invalid("confirm", message).hint("Repeat the call with confirm: true if you mean it"));
        }
        let severed = self.pool.severed();
        let work = async {
            let daemon = watcher.cancel.run_until_cancelled(self.daemon()).await.ok_or_else(Error::cancelled)??;
            let Self { pool, kept_jobs, late_jobs, file_locks } = self;
            let exchange = Exchange { pool, kept_jobs, late_jobs, file_locks, daemon, watcher };
            exchange.run(method, &request.bytes, CallStream { data, transfer, route }).await
        };
        Box::pin(severed.run_until_cancelled(work)).await.unwrap_or_else(|| {
            Err(match method.traits.effect {
                Effect::Read => Error::new(ErrorCode::UNREACHABLE, "The machine has gone"),
                _ => Error::may_have_run("the machine has gone"),
            })
        })
    }
}

fn decode_request<M: Method>(request: &[u8]) -> Result<M> {
    M::decode(request, Unknown::Skip).map_err(|error| bad_reply(M::INFO, error))
}

/// The parameters in `all` whose values differ from their defaults.
fn non_default_parameters(fields: &[FieldInfo], all: &Object) -> Object {
    let mut given = Object::new();
    for field in fields {
        if let Some(inner) = field.inlined() {
            given.extend(non_default_parameters(inner, all));
        } else if let Some(value) = all.get(field.name)
            && json::default_of(field).as_ref() != Some(value)
        {
            given.insert(field.name.into(), value.clone());
        }
    }
    given
}

impl Exchange<'_> {
    /// Runs a method through its adapter, or forwards it unchanged if it needs none.
    async fn run(&self, method: &'static MethodInfo, request: &[u8], stream: CallStream<'_, '_>) -> Result<Vec<u8>> {
        let all = json::from_message(method.request, request).map_err(|error| bad_reply(method, error))?;
        let given = non_default_parameters(method.request, &all);
        let row = legacy::by_name(method.name);
        let is_emulated =
            |name: &str| EMULATED_PARAMETERS.iter().any(|(own, names)| *own == method.name && names.contains(&name));
        if let Some(row) = row
            && let Some(name) = given.keys().find(|name| !row.takes(name) && !is_emulated(name))
        {
            return Err(self.daemon.lacks(&format!("has no parameter `{name}` for {}", method.name)).about(name));
        }

        // A read must not run between the renames of a replacement, when the file's name is missing.
        let read_file = all.get("path").and_then(Value::as_str).filter(|_| method.traits.effect == Effect::Read);
        let locks = read_file.map(|path| self.file_locks.of(path));
        let _read_guard = match &locks {
            Some(locks) => Some(self.wait_for(locks.name.read()).await?),
            None => None,
        };

        // Decodes the request, calls its adapter and encodes the reply.
        macro_rules! adapt {
            ($adapter:ident $(, $more:expr)?) => {
                Box::pin(self.$adapter(decode_request(request)? $(, $more)?)).await.map(|reply| reply.encode())
            };
        }
        match method.name {
            "proto.capabilities" => self.capabilities().await.map(|reply| reply.encode()),
            "fs.list" => adapt!(list),
            "fs.stat" => adapt!(stat),
            "fs.read" => adapt!(read, stream),
            "fs.write" => adapt!(write, stream),
            "fs.write_chunk" => adapt!(write_chunk, stream),
            "fs.partial" => adapt!(partial),
            "fs.delete" => adapt!(delete),
            "fs.makedir" => adapt!(makedir),
            "fs.rename" => adapt!(rename),
            "fs.protect" => adapt!(protect),
            "fs.copy" => adapt!(copy),
            "fs.hash" => adapt!(hash),
            "fs.list_tree" => adapt!(list_tree, stream),
            "fs.read_tree" => adapt!(read_tree, stream),
            "fs.write_tree" => adapt!(write_tree, stream),
            "dev.run" => adapt!(dev_run),
            "exec.cmd" => adapt!(cmd),
            "exec.status" => adapt!(status),
            "exec.output" => adapt!(output),
            "exec.kill" => adapt!(kill),
            "exec.stop" => adapt!(stop),
            "exec.list" => self.jobs().await.map(|reply| reply.encode()),
            "sys.flush" => self.flush().await.map(|reply| reply.encode()),
            "sys.debug_ring" => adapt!(debug_ring),
            "sys.cold_reboot" => adapt!(cold_reboot),
            "sys.mcu_cmd" => adapt!(mcu_cmd),
            "sys.read_ccsr" | "sys.tlb_dump" if self.daemon.board != "x5000" => {
                Err(self.daemon.lacks(&format!("would wrongly treat this board as an X5000 in {}", method.name)))
            }
            "sys.read_pa" => adapt!(read_pa),
            "app.notify" => adapt!(notify),
            "notify.on_alert" => adapt!(on_alert),
            "wb.screenshot" => adapt!(screenshot, stream),
            "debug.write_memory" => adapt!(write_memory, stream),
            "events.wait" => adapt!(wait),
            name if name.starts_with("input.") && row.is_some() => self.inject(method, given).await,
            _ => {
                let row = row.ok_or_else(|| self.daemon.lacks(&format!("has no {}", method.name)))?;
                Ok(replies::encode(method.reply, &self.forward(row, given).await?))
            }
        }
    }
}
