//! A bound on the sessions of clients that use the older handshake. Many never end theirs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use rmcp::transport::streamable_http_server::session::SessionId;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use tokio::sync::Mutex;

const MOST_SESSIONS: usize = 256;

#[derive(Default)]
pub struct HttpSessions {
    pub manager: Arc<LocalSessionManager>,
    uses: Mutex<HashMap<SessionId, SessionUse>>,
}

/// Marks a session as in use for as long as it is held.
#[derive(Clone, Default)]
pub struct InUse(Arc<()>);

struct SessionUse {
    latest: Instant,
    mark: InUse,
}

impl SessionUse {
    /// The order in which sessions are ended: those without running calls first, and the longest idle of them.
    fn rank(&self) -> (bool, Instant) {
        let has_calls = Arc::strong_count(&self.mark.0) > 1;
        (has_calls, self.latest)
    }
}

impl HttpSessions {
    /// Records a request in this session. `None` if there is no such session.
    pub async fn enter(&self, id: &str) -> Option<InUse> {
        let mut uses = self.uses.lock().await;
        let session = uses.get_mut(id)?;
        session.latest = Instant::now();
        Some(session.mark.clone())
    }

    /// Ends the longest idle sessions beyond the limit. Their clients get 404, and MCP then has them reconnect.
    pub async fn trim(&self) {
        let mut uses = self.uses.lock().await;
        {
            let open = self.manager.sessions.read().await;
            uses.retain(|id, _| open.contains_key(id));
            for id in open.keys() {
                uses.entry(id.clone()).or_insert_with(|| SessionUse { latest: Instant::now(), mark: InUse::default() });
            }
        }
        while uses.len() > MOST_SESSIONS {
            let Some(id) = uses.iter().min_by_key(|(_, session)| session.rank()).map(|(id, _)| id.clone()) else {
                return;
            };
            uses.remove(&id);
            // A session whose client does not read can be slow to close, and must not hold up the others.
            if let Some(session) = self.manager.sessions.write().await.remove(&id) {
                tokio::spawn(async move { session.close().await });
            }
        }
    }
}
