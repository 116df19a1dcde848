//! The `lease` methods: acquiring, releasing and querying the lease. The hub enforces it when it admits a call.

use alloc::format;

use protocol::messages::lease::{Acquire, GetStatus, Release, Status};
use protocol::{Error, Result};

use crate::base::limits;
use crate::runtime::worker::Context;

pub fn acquire(context: &mut Context<'_>, Acquire { reason, duration_s, confirm }: Acquire) -> Result<Status> {
    if !(1..=limits::LEASE_MS).contains(&duration_s.0) {
        let message = format!("`duration_s` must be above 0 and at most {}", limits::LEASE_MS / 1000);
        return Err(Error::invalid("duration_s", message));
    }
    if reason.trim().is_empty() || reason.chars().count() > limits::CALLER_TEXT {
        let message = format!("`reason` must have from 1 to {} characters", limits::CALLER_TEXT);
        return Err(Error::invalid("reason", message).hint("Say in a few words what you need the machine for"));
    }
    let caller = context.caller().unwrap_or_default();
    let now_ms = context.os.uptime_ms();
    context.tables(move |tables| {
        if !confirm {
            tables.lease.require_free_for(&caller, now_ms)?;
        }
        tables.lease.grant(caller.clone(), reason, duration_s.0, now_ms);
        Ok(Status { lease: tables.lease.status(&caller, now_ms) })
    })
}

pub fn release(context: &mut Context<'_>, Release { confirm }: Release) -> Result<Status> {
    let caller = context.caller().unwrap_or_default();
    let now_ms = context.os.uptime_ms();
    context.tables(move |tables| {
        if !confirm {
            let hint = "To end another caller's lease, repeat the call with confirm: true";
            tables.lease.require_free_for(&caller, now_ms).map_err(|error| error.hint(hint))?;
        }
        tables.lease.end();
        Ok(Status { lease: None })
    })
}

pub fn status(context: &mut Context<'_>, _: GetStatus) -> Result<Status> {
    let caller = context.caller().unwrap_or_default();
    let now_ms = context.os.uptime_ms();
    Ok(Status { lease: context.tables(move |tables| tables.lease.status(&caller, now_ms)) })
}
