//! Sending and receiving.

use rustix::event::PollFlags;
use rustix::net::{RecvFlags, recvfrom};
use std::net::SocketAddrV4;

use super::{descriptor, ensure_bound, loopback_address, put_address, retry_or_fail};
use crate::abi::*;
use crate::calls::{Call, Flow, Result, methods, violation};
use crate::os::Os;

/// One send on a stream in this many is cut short.
const SHORT_SEND_ODDS: u32 = 4;
const MOST_AT_ONCE: u32 = 256 << 10;

methods! {
    96 sendto [WAITS] |os, call| send(os, call, call.args[4]);
    100 send [WAITS] |os, call| send(os, call, 0);
    104 recvfrom [WAITS] |os, call| receive(os, call, call.args[4]);
    108 recv [WAITS] |os, call| receive(os, call, 0);
}

fn require_flags(flags: u32, known: u32) -> Result<()> {
    if flags & !known == 0 { Ok(()) } else { violation!("os4run does not implement the flags {:#x}", flags & !known) }
}

fn send(os: &mut Os, call: &Call, destination: u32) -> Result<Flow> {
    let [_, buffer, mut length, flags, ..] = call.args;
    require_flags(flags, MSG_DONTWAIT)?;
    let destination =
        (destination != 0).then(|| loopback_address(os, destination, call.args[5], ENETUNREACH)).transpose()?;
    if descriptor(os, call)?.stream && length > 0 {
        os.memory.check(buffer, length, false)?;
        let whole = length;
        length = if os.random.u32(..SHORT_SEND_ODDS) == 0 { os.random.u32(1..=whole) } else { whole }.min(MOST_AT_ONCE);
        os.meters.short_sends += u64::from(length < whole);
    }
    let data = os.memory.read(buffer, length)?;
    let descriptor = descriptor(os, call)?;
    ensure_bound(descriptor)?;
    let sent = match destination {
        Some(address) => descriptor.socket.send_to(&data, &address),
        None => descriptor.socket.send(&data),
    };
    match sent {
        Ok(count) => Ok(Flow::Return(count as u32)),
        Err(error) => retry_or_fail(os, call, error, PollFlags::OUT, flags),
    }
}

fn receive(os: &mut Os, call: &Call, source: u32) -> Result<Flow> {
    let [_, buffer, length, flags, ..] = call.args;
    require_flags(flags, MSG_DONTWAIT | MSG_PEEK)?;
    if length > 0 {
        os.memory.check(buffer, length, true)?;
    }
    let mut data = vec![0; length.min(MOST_AT_ONCE) as usize];
    let host_flags = if flags & MSG_PEEK != 0 { RecvFlags::PEEK } else { RecvFlags::empty() };
    let (count, _, sender) = match recvfrom(&*descriptor(os, call)?.socket, &mut data[..], host_flags) {
        Ok(received) => received,
        Err(error) => return retry_or_fail(os, call, error.into(), PollFlags::IN, flags),
    };
    os.memory.write(buffer, &data[..count])?;
    if let Some(sender) = sender.and_then(|sender| SocketAddrV4::try_from(sender).ok()) {
        put_address(os, source, call.args[5], &sender.into())?;
    }
    Ok(Flow::Return(count as u32))
}
