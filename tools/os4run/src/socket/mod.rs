//! bsdsocket.library, on the host's sockets. Every opener gets a base of its own, which only its process may use.

mod connections;
mod options;
mod select;
mod transfer;

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::rc::Rc;

use amiga_model::VersionNumber;
use rustix::event::PollFlags;
use rustix::io::Errno;
use socket2::{SockAddr, Socket};

use crate::abi::*;
use crate::calls::{Call, Failure, Flow, Library, Result, methods, violation};
use crate::exec::libraries::interface;
use crate::os::Os;
use crate::tags;
use crate::task::{TaskId, Wake};

pub const VERSION: VersionNumber = VersionNumber { version: 4, revision: 1 };
const DEFAULT_TABLE_SIZE: u32 = 64;
const RELEASED: &str = "released socket";
const OK: Flow = Flow::Return(0);

pub static LIBRARY: Library = Library {
    key: "bsdsocket",
    name: "bsdsocket.library",
    interface_name: "main",
    version: 1,
    kind: "the bsdsocket interface",
    tables: &[interface::METHODS, METHODS, connections::METHODS, options::METHODS, select::METHODS, transfer::METHODS],
};

methods! {
    136 CloseSocket [WAITS] |os, call| take(os, call).map(|_| OK);
    152 ObtainSocket [WAITS] obtain_socket;
    156 ReleaseSocket [WAITS] release_socket;
    164 Errno [] |os, call| Ok(Flow::Return(base(os, call)?.errno));
    248 gethostname [WAITS] gethostname;
    256 SocketBaseTagList [WAITS] socket_base_tags;
    260 SocketBaseTags [WAITS VARARGS] socket_base_tags;
}

#[derive(Default)]
pub struct State {
    bases: HashMap<u32, Base>,
    released: HashMap<u32, Descriptor>,
}

struct Base {
    owner: TaskId,
    table: Vec<Option<Descriptor>>,
    errno: u32,
    errno_address: u32,
    break_mask: u32,
}

/// The host's socket never blocks; `blocking` is what the guest believes.
#[derive(Clone)]
struct Descriptor {
    socket: Rc<Socket>,
    stream: bool,
    blocking: bool,
    /// `bind`, `connect` or `accept` has given it an address.
    bound: bool,
    /// It is a stream that neither listens nor has tried to connect, which the host would report as hung up.
    idle: bool,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Errno(match Errno::from_io_error(&error) {
            Some(Errno::AGAIN) => EWOULDBLOCK,
            Some(Errno::ACCESS | Errno::PERM) => EACCES,
            Some(Errno::INVAL) => EINVAL,
            Some(Errno::MFILE | Errno::NFILE) => EMFILE,
            Some(Errno::PIPE) => EPIPE,
            Some(Errno::INPROGRESS) => EINPROGRESS,
            Some(Errno::ALREADY) => EALREADY,
            Some(Errno::DESTADDRREQ) => EDESTADDRREQ,
            Some(Errno::MSGSIZE) => EMSGSIZE,
            Some(Errno::NOPROTOOPT) => ENOPROTOOPT,
            Some(Errno::OPNOTSUPP) => EOPNOTSUPP,
            Some(Errno::ADDRINUSE) => EADDRINUSE,
            Some(Errno::ADDRNOTAVAIL) => EADDRNOTAVAIL,
            Some(Errno::CONNABORTED) => ECONNABORTED,
            Some(Errno::CONNRESET) => ECONNRESET,
            Some(Errno::NOBUFS | Errno::NOMEM) => ENOBUFS,
            Some(Errno::ISCONN) => EISCONN,
            Some(Errno::NOTCONN) => ENOTCONN,
            Some(Errno::TIMEDOUT) => ETIMEDOUT,
            Some(Errno::CONNREFUSED) => ECONNREFUSED,
            _ => EIO,
        })
    }
}

pub fn open(os: &mut Os, address: u32) {
    let table = vec![None; DEFAULT_TABLE_SIZE as usize];
    let base = Base { owner: os.scheduler.current, table, errno: 0, errno_address: 0, break_mask: SIGBREAKF_CTRL_C };
    os.network.bases.insert(address, base);
    os.machine.stack.get_or_insert_default().openers = os.network.bases.len();
}

/// `NetShutdown` sends each opener the signals of its break mask. Whether one with none hears of it is unknown.
pub fn tell_of_shutdown(os: &mut Os) -> Result<()> {
    if !std::mem::take(&mut os.machine.stack.get_or_insert_default().shutdown_requested) {
        return Ok(());
    }
    let owners =
        os.network.bases.values().filter_map(|base| Some((os.tasks.get(&base.owner)?.address, base.break_mask)));
    owners.collect::<Vec<_>>().into_iter().try_for_each(|(task, signals)| os.signal(task, signals))
}

/// Closes the base's remaining sockets too.
pub fn close(os: &mut Os, address: u32) -> Result<()> {
    base_at(os, address)?;
    os.network.bases.remove(&address);
    os.machine.stack.get_or_insert_default().openers = os.network.bases.len();
    Ok(())
}

pub fn set_errno(os: &mut Os, call: &Call, number: u32) -> Result<()> {
    let base = base(os, call)?;
    base.errno = number;
    match base.errno_address {
        0 => Ok(()),
        address => os.memory.set_word(address, number),
    }
}

fn base_at(os: &mut Os, address: u32) -> Result<&mut Base> {
    match os.network.bases.get_mut(&address) {
        Some(base) if base.owner == os.scheduler.current => Ok(base),
        Some(base) => violation!("wrong process: this socket base belongs to process {}", base.owner),
        None => violation!("bsdsocket.library has been closed"),
    }
}

fn base<'a>(os: &'a mut Os, call: &Call) -> Result<&'a mut Base> {
    base_at(os, os.memory.get(call.interface, InterfaceData::LibBase)?)
}

/// The descriptor that is the call's first argument.
fn descriptor<'a>(os: &'a mut Os, call: &Call) -> Result<&'a mut Descriptor> {
    base(os, call)?.table.get_mut(call.args[0] as usize).and_then(Option::as_mut).ok_or(Failure::Errno(EBADF))
}

fn take(os: &mut Os, call: &Call) -> Result<Descriptor> {
    base(os, call)?.table.get_mut(call.args[0] as usize).and_then(Option::take).ok_or(Failure::Errno(EBADF))
}

fn vacancy(os: &mut Os, call: &Call) -> Result<usize> {
    base(os, call)?.table.iter().position(Option::is_none).ok_or(Failure::Errno(EMFILE))
}

fn install(os: &mut Os, call: &Call, descriptor: Descriptor) -> Result<Flow> {
    let number = vacancy(os, call)?;
    base(os, call)?.table[number] = Some(descriptor);
    Ok(Flow::Return(number as u32))
}

/// What wakes a blocking call: the socket, or a break, which is consumed and makes the call fail.
fn blocking_wake(os: &mut Os, call: &Call, interest: PollFlags) -> Result<Wake> {
    let (socket, break_mask) = (Rc::clone(&descriptor(os, call)?.socket), base(os, call)?.break_mask);
    if os.take_signals(break_mask)? != 0 {
        return Err(Failure::Errno(EINTR));
    }
    Ok(Wake { sockets: vec![(socket, interest)], ..Wake::signals(break_mask) })
}

/// Repeats a blocking call once the socket is ready, if all that went wrong is that it was not.
fn retry_or_fail(os: &mut Os, call: &Call, error: io::Error, interest: PollFlags, flags: u32) -> Result<Flow> {
    if error.kind() != io::ErrorKind::WouldBlock || !descriptor(os, call)?.blocking || flags & MSG_DONTWAIT != 0 {
        return Err(error.into());
    }
    call.again_after(blocking_wake(os, call, interest)?)
}

/// Reads an address. Nothing but loopback gets past here: the wildcard becomes 127.0.0.1, the rest `refusal`.
fn loopback_address(os: &Os, at: u32, length: u32, refusal: u32) -> Result<SockAddr> {
    if length != sockaddr_in::SIZE {
        return Err(Failure::Errno(EINVAL));
    }
    if os.memory.get(at, sockaddr_in::sin_family)? != AF_INET {
        return Err(Failure::Errno(EAFNOSUPPORT));
    }
    let host = confine(os.memory.get(at, sockaddr_in::sin_addr)?.into()).ok_or(Failure::Errno(refusal))?;
    Ok(SocketAddrV4::new(host, os.memory.get(at, sockaddr_in::sin_port)? as u16).into())
}

fn confine(host: Ipv4Addr) -> Option<Ipv4Addr> {
    if host.is_unspecified() { Some(Ipv4Addr::LOCALHOST) } else { host.is_loopback().then_some(host) }
}

/// Left alone, the host would give an unbound socket the wildcard address.
fn ensure_bound(descriptor: &mut Descriptor) -> Result<()> {
    if !descriptor.bound {
        descriptor.socket.bind(&SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0).into())?;
        descriptor.bound = true;
    }
    Ok(())
}

/// Stores as much of an address as the length at `length_at` allows, if `at` is not null.
fn put_address(os: &Os, at: u32, length_at: u32, address: &SockAddr) -> Result<()> {
    let Some(address) = address.as_socket_ipv4().filter(|_| at != 0) else { return Ok(()) };
    let mut bytes = [0; sockaddr_in::SIZE as usize];
    for (field, value) in [
        (sockaddr_in::sin_len, sockaddr_in::SIZE),
        (sockaddr_in::sin_family, AF_INET),
        (sockaddr_in::sin_port, address.port().into()),
        (sockaddr_in::sin_addr, address.ip().to_bits()),
    ] {
        let size = field.size as usize;
        bytes[field.offset as usize..][..size].copy_from_slice(&value.to_be_bytes()[4 - size..]);
    }
    let length = os.memory.word(length_at)?.min(sockaddr_in::SIZE);
    os.memory.write(at, &bytes[..length as usize])?;
    os.memory.set_word(length_at, length)
}

fn release_socket(os: &mut Os, call: &Call) -> Result<Flow> {
    let released = &os.network.released;
    let id = match call.args[1] {
        UNIQUE_ID => (0x10000..).find(|id| !released.contains_key(id)),
        id => Some(id).filter(|id| !released.contains_key(id)),
    };
    let id = id.ok_or(Failure::Errno(EINVAL))?;
    let descriptor = take(os, call)?;
    os.network.released.insert(id, descriptor);
    os.claim(RELEASED, id, id.to_string());
    Ok(Flow::Return(id))
}

fn obtain_socket(os: &mut Os, call: &Call) -> Result<Flow> {
    let id = call.args[0];
    vacancy(os, call)?;
    let descriptor = os.network.released.remove(&id).ok_or(Failure::Errno(EWOULDBLOCK))?;
    os.claims.retain(|claim| claim.kind != RELEASED || claim.key != id);
    install(os, call, descriptor)
}

fn gethostname(os: &mut Os, call: &Call) -> Result<Flow> {
    base(os, call)?;
    if os.machine.identity().name_server_silent {
        return call.again_after(crate::task::Wake::default());
    }
    let name = os.machine.variable(b"HOSTNAME").unwrap_or_else(|_| b"localhost".into());
    os.memory.put_string(call.args[0], call.args[1], &name)?;
    Ok(OK)
}

fn socket_base_tags(os: &mut Os, call: &Call) -> Result<Flow> {
    for item in tags::items(&os.memory, call.array(0))? {
        let place = if item.tag & SBTF_REF != 0 { item.data } else { item.data_address };
        let new = (item.tag & SBTF_SET != 0).then(|| os.memory.word(place)).transpose()?;
        let base = base(os, call)?;
        let mut table_size = base.table.len() as u32;
        let setting = match (item.tag & TAG_USER, item.tag >> SBTB_CODE & SBTS_CODE) {
            (TAG_USER, SBTC_BREAKMASK) => &mut base.break_mask,
            (TAG_USER, SBTC_ERRNO) => &mut base.errno,
            (TAG_USER, SBTC_ERRNOLONGPTR) => &mut base.errno_address,
            (TAG_USER, SBTC_DTABLESIZE) => &mut table_size,
            // These only name the program in the stack's log, or point to an error of the resolver.
            (TAG_USER, SBTC_LOGTAGPTR | SBTC_HERRNOLONGPTR) if new.is_some() => continue,
            _ => return tags::unknown(item.tag),
        };
        *setting = new.unwrap_or(*setting);
        let value = *setting;
        base.table.resize(base.table.len().max(table_size.min(FD_SETSIZE) as usize), None);
        if new.is_none() {
            os.memory.set_word(place, value)?;
        }
    }
    Ok(OK)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_addresses_pass() {
        assert_eq!(confine(Ipv4Addr::UNSPECIFIED), Some(Ipv4Addr::LOCALHOST));
        let passing: Vec<u8> = (0..=255).filter(|&first| confine(Ipv4Addr::new(first, 0, 0, 1)).is_some()).collect();
        assert_eq!(passing, [127]);
    }
}
