//! Making sockets and connections.

use std::net::Shutdown;
use std::rc::Rc;

use rustix::event::PollFlags;
use socket2::{Domain, Socket, Type};

use super::{
    Descriptor, OK, blocking_wake, descriptor, ensure_bound, install, loopback_address, put_address, retry_or_fail,
    vacancy,
};
use crate::abi::*;
use crate::calls::{Call, Failure, Flow, Result, methods};
use crate::os::Os;

methods! {
    76 socket [WAITS] socket;
    80 bind [WAITS] bind;
    84 listen [WAITS] listen;
    88 accept [WAITS] accept;
    92 connect [WAITS] connect;
    112 shutdown [WAITS] shutdown;
    124 getsockname [WAITS] |os, call| name(os, call, Socket::local_addr);
    128 getpeername [WAITS] |os, call| name(os, call, Socket::peer_addr);
}

fn socket(os: &mut Os, call: &Call) -> Result<Flow> {
    let stream = match call.args[..3] {
        [AF_INET, SOCK_STREAM, 0 | IPPROTO_TCP] => true,
        [AF_INET, SOCK_DGRAM, 0 | IPPROTO_UDP] => false,
        _ => return Err(Failure::Errno(EPROTONOSUPPORT)),
    };
    let socket = Socket::new(Domain::IPV4, if stream { Type::STREAM } else { Type::DGRAM }, None)?;
    socket.set_nonblocking(true)?;
    install(os, call, Descriptor { socket: Rc::new(socket), stream, blocking: true, bound: false, idle: stream })
}

fn bind(os: &mut Os, call: &Call) -> Result<Flow> {
    let address = loopback_address(os, call.args[1], call.args[2], EADDRNOTAVAIL)?;
    let descriptor = descriptor(os, call)?;
    descriptor.socket.bind(&address)?;
    descriptor.bound = true;
    Ok(OK)
}

fn listen(os: &mut Os, call: &Call) -> Result<Flow> {
    let descriptor = descriptor(os, call)?;
    ensure_bound(descriptor)?;
    descriptor.socket.listen(call.args[1] as i32)?;
    descriptor.idle = false;
    Ok(OK)
}

fn accept(os: &mut Os, call: &Call) -> Result<Flow> {
    vacancy(os, call)?;
    let listener = descriptor(os, call)?.clone();
    let (socket, peer) = match listener.socket.accept() {
        Ok(accepted) => accepted,
        Err(error) => return retry_or_fail(os, call, error, PollFlags::IN, 0),
    };
    socket.set_nonblocking(true)?;
    put_address(os, call.args[1], call.args[2], &peer)?;
    install(os, call, Descriptor { socket: Rc::new(socket), ..listener })
}

fn connect(os: &mut Os, call: &Call) -> Result<Flow> {
    let address = loopback_address(os, call.args[1], call.args[2], ENETUNREACH)?;
    let descriptor = descriptor(os, call)?;
    ensure_bound(descriptor)?;
    descriptor.idle = false;
    match descriptor.socket.connect(&address).map_err(Failure::from) {
        Err(Failure::Errno(EINPROGRESS)) if descriptor.blocking => finish_connecting(os, *call),
        other => other.map(|()| OK),
    }
}

fn finish_connecting(os: &mut Os, call: Call) -> Result<Flow> {
    let socket = &descriptor(os, &call)?.socket;
    match socket.take_error()? {
        Some(error) => Err(error.into()),
        None if socket.peer_addr().is_ok() => Ok(OK),
        None => {
            Ok(Flow::Wait(blocking_wake(os, &call, PollFlags::OUT)?, Box::new(move |os| finish_connecting(os, call))))
        }
    }
}

fn shutdown(os: &mut Os, call: &Call) -> Result<Flow> {
    let how =
        [Shutdown::Read, Shutdown::Write, Shutdown::Both].get(call.args[1] as usize).ok_or(Failure::Errno(EINVAL))?;
    descriptor(os, call)?.socket.shutdown(*how)?;
    Ok(OK)
}

fn name(os: &mut Os, call: &Call, which: fn(&Socket) -> std::io::Result<socket2::SockAddr>) -> Result<Flow> {
    let address = which(&descriptor(os, call)?.socket)?;
    put_address(os, call.args[1], call.args[2], &address)?;
    Ok(OK)
}
