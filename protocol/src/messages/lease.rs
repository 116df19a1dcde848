//! The `lease` messages, which reserve a machine for one caller.

use alloc::string::String;

use super::proto::Caller;
use crate::record;
use crate::wire::Millis;

record! {
    /// Takes or changes the lease.
    pub struct Acquire {
        /// What the machine is needed for, in up to 200 characters. Other callers see this.
        reason: String,
        /// How long the lease lasts after the holder's latest call, up to a day.
        duration_s: Millis = Millis(900_000),
        /// Take the lease over if another caller holds it.
        confirm: bool = false,
    }

    /// Ends the lease.
    pub struct Release {
        /// End the lease even if another caller holds it.
        confirm: bool = false,
    }

    /// Asks for [`Status`].
    pub struct GetStatus {}

    /// Whether the machine is reserved.
    pub struct Status {
        /// The lease; null if the machine is free.
        lease: Option<Lease>,
    }

    /// A reservation.
    pub struct Lease {
        /// Who holds it.
        holder: Caller,
        /// Whether this caller holds it.
        yours: bool,
        /// What the machine is needed for.
        reason: String,
        /// How long it lasts unless the holder makes another call.
        remaining_s: Millis,
    }
}

impl Lease {
    /// The error for another caller's call that would change the machine.
    pub fn refusal(&self) -> crate::Error {
        let Self { holder, reason, remaining_s, .. } = self;
        let seconds = remaining_s.0.div_ceil(1000);
        let message = alloc::format!("This machine is reserved by {holder} for {reason:?}, for {seconds} s more");
        crate::Error::new(crate::ErrorCode::IN_USE, message)
            .about("lease")
            .hint("Nothing was done, and reading still works. Wait, or take over with lease_acquire and confirm: true")
    }
}
