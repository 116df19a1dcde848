//! Socket options.

use std::time::Duration;

use super::{OK, descriptor};
use crate::abi::*;
use crate::calls::{Call, Failure, Flow, Result, methods};
use crate::os::Os;

methods! {
    116 setsockopt [WAITS] setsockopt;
    120 getsockopt [WAITS] getsockopt;
    132 IoctlSocket [WAITS] ioctl_socket;
}

fn setsockopt(os: &mut Os, call: &Call) -> Result<Flow> {
    let [_, level, option, at, length, ..] = call.args;
    let descriptor = descriptor(os, call)?.clone();
    let expected = match (level, option) {
        (SOL_SOCKET, SO_LINGER) => linger::SIZE,
        (SOL_SOCKET, SO_RCVTIMEO | SO_SNDTIMEO) => timeval::SIZE,
        _ => 4,
    };
    if length < expected {
        return Err(Failure::Errno(EINVAL));
    }
    let (socket, value) = (&descriptor.socket, os.memory.word(at)?);
    match (level, option) {
        (SOL_SOCKET, SO_REUSEADDR) if descriptor.stream => socket.set_reuse_address(value != 0)?,
        (SOL_SOCKET, SO_KEEPALIVE) => socket.set_keepalive(value != 0)?,
        (SOL_SOCKET, SO_SNDBUF) => socket.set_send_buffer_size(value as usize)?,
        (SOL_SOCKET, SO_RCVBUF) => socket.set_recv_buffer_size(value as usize)?,
        (SOL_SOCKET, SO_LINGER) => {
            // Only a reset is passed on: a real lingering close would stop the whole emulator.
            let reset = os.memory.get(at, linger::l_onoff)? != 0 && os.memory.get(at, linger::l_linger)? == 0;
            socket.set_linger(reset.then_some(Duration::ZERO))?;
        }
        (IPPROTO_TCP, TCP_NODELAY) => socket.set_tcp_nodelay(value != 0)?,
        // Roadshow ignores the timeouts too. The others would let two runs share a port, or mean nothing on loopback.
        (SOL_SOCKET, SO_RCVTIMEO | SO_SNDTIMEO | SO_REUSEADDR | SO_REUSEPORT | SO_BROADCAST) => {}
        _ => return Err(Failure::Errno(ENOPROTOOPT)),
    }
    Ok(OK)
}

fn getsockopt(os: &mut Os, call: &Call) -> Result<Flow> {
    let [_, level, option, at, length_at, ..] = call.args;
    let descriptor = descriptor(os, call)?;
    let value = match (level, option) {
        (SOL_SOCKET, SO_ERROR) => match descriptor.socket.take_error()?.map(Failure::from) {
            Some(Failure::Errno(number)) => number,
            _ => 0,
        },
        (SOL_SOCKET, SO_TYPE) if descriptor.stream => SOCK_STREAM,
        (SOL_SOCKET, SO_TYPE) => SOCK_DGRAM,
        (SOL_SOCKET, SO_SNDBUF) => descriptor.socket.send_buffer_size()? as u32,
        (SOL_SOCKET, SO_RCVBUF) => descriptor.socket.recv_buffer_size()? as u32,
        (IPPROTO_TCP, TCP_NODELAY) => descriptor.socket.tcp_nodelay()?.into(),
        _ => return Err(Failure::Errno(ENOPROTOOPT)),
    };
    if os.memory.word(length_at)? < 4 {
        return Err(Failure::Errno(EINVAL));
    }
    os.memory.set_word(at, value)?;
    os.memory.set_word(length_at, 4)?;
    Ok(OK)
}

fn ioctl_socket(os: &mut Os, call: &Call) -> Result<Flow> {
    let [_, request, at, ..] = call.args;
    match request {
        FIONBIO => descriptor(os, call)?.blocking = os.memory.word(at)? == 0,
        FIONREAD => {
            let count = rustix::io::ioctl_fionread(&*descriptor(os, call)?.socket).map_err(std::io::Error::from)?;
            os.memory.set_word(at, count as u32)?;
        }
        _ => return Err(Failure::Errno(EINVAL)),
    }
    Ok(OK)
}
