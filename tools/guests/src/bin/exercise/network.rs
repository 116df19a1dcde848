//! Sockets.

use guests::abi::*;
use guests::*;

const FAILED: u32 = u32::MAX;

fn address(host: [u8; 4], port: u32) -> [u32; 4] {
    [16 << 24 | AF_INET << 16 | port, u32::from_be_bytes(host), 0, 0]
}

/// Makes a socket on a port of the stack's choice, and returns it with its address.
unsafe fn bound(net: u32, kind: u32) -> (u32, [u32; 4]) {
    let (descriptor, mut own) = (call(net, socket, [AF_INET, kind, 0]), address([0; 4], 0));
    assert_eq!(call(net, bind, [descriptor, at(&own), 16]), 0);
    call(net, getsockname, [descriptor, at_mut(&mut own), at_mut(&mut 16u32)]);
    (descriptor, own)
}

unsafe extern "C" fn serve() -> u32 {
    let net = open_interface(c"bsdsocket.library");
    let connection = call(net, ObtainSocket, [child_data(), AF_INET, SOCK_STREAM, 0]);
    let (mut buffer, mut short_sends) = ([0u8; 4096], 0);
    while let count @ 1..=4096 = call(net, recv, [connection, at_mut(&mut buffer), 4096, 0]) {
        let mut sent = 0;
        while sent < count {
            sent += call(net, send, [connection, at(&buffer) + sent, count - sent, 0]);
            short_sends += u32::from(sent < count);
        }
    }
    assert_ne!(short_sends, 0);
    close_interface(net);
    0
}

unsafe extern "C" fn spin() -> u32 {
    exec(SetTaskPri, [this_process(), -2i32 as u32]);
    while peek(child_data()) == 0 {}
    0
}

/// Prints its port, and hands one connection to a child that sends everything back, while another child spins.
pub unsafe fn echo() {
    let mut net = open_interface(c"bsdsocket.library");
    while net == 0 {
        dos(Delay, [1]);
        net = open_interface(c"bsdsocket.library");
    }
    let stop = exec(AllocVec, [4, MEMF_SHARED | MEMF_CLEAR]);
    start_child(spin, stop);
    call(net, SocketBaseTagList, [at(&[SBTM_SETVAL_BREAKMASK, 0, TAG_DONE])]);
    let (listener, own) = bound(net, SOCK_STREAM);
    call(net, listen, [listener, 1]);
    say!("{}", own[0] & 0xFFFF);
    loop {
        let (mut readable, mut signals) = (1u32 << listener, SIGBREAKF_CTRL_C);
        call(net, WaitSelect, [listener + 1, at_mut(&mut readable), 0, 0, 0, at_mut(&mut signals)]);
        if signals != 0 {
            break;
        }
        start_child(serve, call(net, ReleaseSocket, [call(net, accept, [listener, 0, 0]), UNIQUE_ID]));
        exec(Wait, [SIGF_CHILD]);
    }
    poke(stop, 1);
    exec(Wait, [SIGF_CHILD]);
    exec(FreeVec, [stop]);
    close_interface(net);
}

pub unsafe fn sockets() {
    let net = open_interface(c"bsdsocket.library");
    if net == 0 {
        return say!("no network");
    }
    let fails_with = |result, errno| assert_eq!((result, call(net, Errno, [])), (FAILED, errno));
    let (datagram, own) = bound(net, SOCK_DGRAM);
    assert_eq!(own[1], 0x7F00_0001);
    let (mut buffer, mut sender) = ([0u8; 16], [0u32; 4]);
    call(net, IoctlSocket, [datagram, FIONBIO, at(&1u32)]);
    fails_with(call(net, recv, [datagram, at_mut(&mut buffer), 16, 0]), EWOULDBLOCK);
    assert_eq!(call(net, WaitSelect, [datagram + 1, at_mut(&mut (1u32 << datagram)), 0, 0, at(&[0u32, 1000]), 0]), 0);
    call(net, sendto, [datagram, at(b"ping"), 4, 0, at(&own), 16]);
    assert_eq!(call(net, WaitSelect, [datagram + 1, at_mut(&mut (1u32 << datagram)), 0, 0, 0, 0]), 1);
    call(net, recvfrom, [datagram, at_mut(&mut buffer), 16, 0, at_mut(&mut sender), at_mut(&mut 16u32)]);
    assert_eq!((text(at(&buffer)), sender), (&b"ping"[..], own));

    let (listener, own) = bound(net, SOCK_STREAM);
    let refused = call(net, socket, [AF_INET, SOCK_STREAM, 0]);
    fails_with(call(net, connect, [refused, at(&own), 16]), ECONNREFUSED);
    call(net, listen, [listener, 1]);
    let client = call(net, socket, [AF_INET, SOCK_STREAM, 0]);
    assert_eq!(call(net, connect, [client, at(&own), 16]), 0);
    exec(SetSignal, [SIGBREAKF_CTRL_C, SIGBREAKF_CTRL_C]);
    fails_with(call(net, WaitSelect, [0, 0, 0, 0, 0, 0]), EINTR);
    fails_with(call(net, recv, [client, at_mut(&mut buffer), 16, 0]), EINTR);
    fails_with(call(net, CloseSocket, [40]), EBADF);
    call(net, gethostname, [at_mut(&mut buffer), 16]);
    say!("{}", text(at(&buffer)).escape_ascii());
    close_interface(net);
}
