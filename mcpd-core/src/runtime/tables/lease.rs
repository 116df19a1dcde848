//! The lease: one caller's reservation of the machine. It lives in memory, so it ends with the daemon.

use alloc::string::String;
use alloc::sync::Arc;

use protocol::Result;
use protocol::messages::lease;
use protocol::messages::proto::Caller;
use protocol::wire::Millis;

/// A lease that has been granted.
struct GrantedLease {
    holder: Arc<Caller>,
    reason: String,
    /// How long it lasts after each renewal.
    duration_ms: u64,
    expires_ms: u64,
}

/// The machine's one lease, if anybody holds it.
#[derive(Default)]
pub struct LeaseSlot(Option<GrantedLease>);

impl LeaseSlot {
    /// The lease's holder. An expired lease still has one until [`status`](Self::status) clears it.
    pub fn holder(&self) -> Option<&Arc<Caller>> {
        self.0.as_ref().map(|held| &held.holder)
    }

    /// The lease as `caller` sees it. An expired lease is cleared first.
    pub fn status(&mut self, caller: &Caller, now_ms: u64) -> Option<lease::Lease> {
        self.0.take_if(|held| held.expires_ms <= now_ms);
        self.0.as_ref().map(|held| lease::Lease {
            holder: (*held.holder).clone(),
            yours: held.holder.is_same(caller),
            reason: held.reason.clone(),
            remaining_s: Millis(held.expires_ms - now_ms),
        })
    }

    /// Restarts the lease's duration, if `caller` is the holder.
    pub fn renew(&mut self, caller: &Caller, now_ms: u64) {
        if let Some(held) = self.0.as_mut().filter(|held| held.holder.is_same(caller)) {
            held.expires_ms = now_ms + held.duration_ms;
        }
    }

    /// Fails if another caller holds the lease.
    pub fn require_free_for(&mut self, caller: &Caller, now_ms: u64) -> Result<()> {
        match self.status(caller, now_ms) {
            Some(lease) if !lease.yours => Err(lease.refusal()),
            _ => Ok(()),
        }
    }

    /// Gives the lease to `holder`, whoever has it now.
    pub fn grant(&mut self, holder: Arc<Caller>, reason: String, duration_ms: u64, now_ms: u64) {
        self.0 = Some(GrantedLease { holder, reason, duration_ms, expires_ms: now_ms + duration_ms });
    }

    pub fn end(&mut self) {
        self.0 = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn caller(key: &str, client: &str) -> Caller {
        Caller { key: key.into(), client: client.into(), ..Caller::default() }
    }

    #[test]
    fn only_the_holders_use_renews_it_and_it_expires_by_itself() {
        let (holder, other) = (caller("pc", "one"), caller("pc", "two"));
        let mut lease = LeaseSlot::default();
        lease.grant(Arc::new(holder.clone()), "a test".into(), 1000, 0);
        lease.renew(&holder, 900);
        lease.renew(&other, 1800);
        assert!(lease.require_free_for(&holder, 1899).is_ok());
        let refusal = lease.require_free_for(&other, 1899).unwrap_err();
        assert_eq!(refusal.message, "This machine is reserved by one with the key pc for \"a test\", for 1 s more");
        assert!(lease.require_free_for(&caller("laptop", "one"), 1899).is_err());
        assert!(lease.require_free_for(&other, 1900).is_ok() && lease.holder().is_none());
    }
}
