//! Tests of the hub's limits on workers, waiting calls and kept outcomes. Each test sets the clock, and no worker ever
//! answers.

use alloc::sync::Arc;
use alloc::vec;
use core::ffi::CStr;
use core::sync::atomic::{AtomicI32, Ordering};

use protocol::link::control::{Attach, decode_outcome};
use protocol::messages::proto::Role;
use protocol::messages::sys::Memory;
use protocol::methods::METHODS;
use protocol::{ErrorCode, SecretKey};

use super::*;
use crate::base::dos_error::DosResult;
use crate::platform::{
    Address, Command, CommandSender, ExecList, ExecNode, LibraryVersion, NetError, NotSent, OpenedPorts, Socket,
    SocketWatch, Sockets, System, Wakeup,
};
use crate::runtime::config::keys::NamedKey;
use crate::runtime::config::settings::DaemonSettings;
use crate::runtime::event_loop::{EventLoop, Message};
use crate::runtime::hub::Hub;
use crate::runtime::hub::calls::{CallEntry, CallStage, StreamFlow, keyless};
use crate::runtime::hub::hooks::Hooks;
use crate::runtime::ids::SessionId;
use crate::runtime::worker::{Finish, WorkerOrder};

/// No worker runs here, so only the hooks that the hub calls itself are reached.
static HOOKS: Hooks = Hooks {
    run_housekeeping: |_, _| unreachable!(),
    prepare_command: |_| unreachable!(),
    conclude_command: |_, _| unreachable!(),
    fail_command: |command, error| command.answer(if error.code == ErrorCode::BUSY { 20 } else { 10 }, &[]),
    has_legacy_gate_file: |_| unreachable!(),
    prepare_legacy: |_, _, _, _| unreachable!(),
    announce_legacy: |_, _, _| unreachable!(),
    legacy_failure: |_, _| unreachable!(),
};

fn with_hub<T>(test: impl FnOnce(&mut Hub<'_>) -> T) -> T {
    test(&mut Hub::new(&StubMachine, &mut StubMachine, &mut |_| (), &HOOKS, DaemonSettings::default(), [0; 32]))
}

/// A new session, on the connection with this number.
fn attach(hub: &mut Hub<'_>, number: u32) -> SessionId {
    let key = NamedKey { name: "a".into(), role: Role::FULL, key: SecretKey::new([1; 16]), only_file: None };
    let attach = Attach { session: number.into(), generation: 1, ..Attach::default() };
    hub.sessions.attach(key, &attach, ConnectionId(number)).id
}

/// Queues a call of this method, and starts it if it may start.
fn submit(hub: &mut Hub<'_>, session: SessionId, name: &str) -> CallId {
    let method = METHODS.iter().find(|method| method.name == name).unwrap();
    let id = CallId { session, sequence: hub.calls.0.len() as u32 + 1 };
    hub.calls.0.push(CallEntry::unpaired(id, method, keyless(""), Box::new(|_| Finish::Nothing), hub.now_ms));
    hub.hand_out_work();
    id
}

fn is_running(hub: &mut Hub<'_>, id: CallId) -> bool {
    matches!(hub.calls.get(id).unwrap().stage, CallStage::Running(_))
}

/// Sets the clock to `now_ms`, and returns the call's error if it has ended by then.
fn failure_at(hub: &mut Hub<'_>, id: CallId, now_ms: u64) -> Option<Error> {
    hub.now_ms = now_ms;
    hub.expire();
    let CallStage::Done(outcome) = &hub.calls.get(id).unwrap().stage else { return None };
    Some(decode_outcome(outcome).unwrap().unwrap_err())
}

/// A method, and how many of its calls run at a time.
const ROOM: [(&str, usize); 7] = [
    ("sys.version", 6),
    ("fs.search", 4),
    ("wb.screens", 1),
    ("input.type", 1),
    ("sys.mcu_cmd", 1),
    ("debug.symbol", 1),
    ("sys.applications", 1),
];

#[test]
fn one_call_too_many_waits_for_30_seconds_without_progress() {
    for (name, room) in ROOM {
        with_hub(|hub| {
            let session = attach(hub, 1);
            for _ in 0..room {
                let id = submit(hub, session, name);
                assert!(is_running(hub, id), "{name}");
            }
            let waiting = submit(hub, session, name);
            assert!(!is_running(hub, waiting), "{name}");

            hub.pool.note_progress(0, 5000);
            assert!(failure_at(hub, waiting, 34_999).is_none(), "{name}");
            let error = failure_at(hub, waiting, 35_000).unwrap();
            assert!(error.code == ErrorCode::BUSY && error.message.contains(&format!("{name} for 35 s")), "{error}");
        });
    }
}

#[test]
fn a_transfer_is_interrupted_after_stall_s_without_progress() {
    with_hub(|hub| {
        hub.settings.stall_ms = 7000;
        let session = attach(hub, 1);
        let id = submit(hub, session, "fs.read");
        hub.calls.get(id).unwrap().flow =
            Some(StreamFlow { connection: ConnectionId(1), credit: 0, last_activity_ms: 1000 });
        let aborts = [7999, 8000].map(|now_ms| {
            hub.now_ms = now_ms;
            hub.expire();
            hub.pool.workers[0].as_ref().unwrap().abort.as_ref().map(|error| error.code)
        });
        assert_eq!(aborts, [None, Some(ErrorCode::INTERRUPTED)]);
    });
}

#[test]
fn calls_wait_while_their_host_has_over_2_mib_to_collect() {
    for (held, may_start) in [(2 << 20, true), ((2 << 20) + 1, false)] {
        with_hub(|hub| {
            let (session, other) = (attach(hub, 1), attach(hub, 2));
            let first = submit(hub, session, "sys.version");
            hub.conclude(first, vec![0; held]);
            let next = [session, other].map(|session| submit(hub, session, "sys.version"));
            assert_eq!(next.map(|id| is_running(hub, id)), [may_start, true]);
        });
    }
}

#[test]
fn absent_callers_keep_4_mib_of_outcomes() {
    for more in [0, 1] {
        with_hub(|hub| {
            let sessions = [(1, 2 << 20), (2, (2 << 20) + more)].map(|(number, held)| {
                let session = attach(hub, number);
                let id = submit(hub, session, "sys.version");
                hub.sessions.detach(ConnectionId(number), number.into());
                hub.conclude(id, vec![0; held]);
                session
            });
            assert_eq!(sessions.map(|session| hub.sessions.get(session).is_some()), [more == 0, true]);
        });
    }
}

#[test]
fn the_65th_command_of_a_script_gets_rc_20() {
    with_hub(|hub| {
        let scripts: Vec<Arc<StubCommand>> = (0..65).map(|_| Arc::default()).collect();
        for script in &scripts {
            hub.take_command(script.clone());
        }
        let codes: Vec<i32> = scripts.iter().map(|script| script.code.load(Ordering::Relaxed)).collect();
        assert_eq!((&codes[..64], codes[64]), (&[0; 64][..], 20));
    });
}

/// A command that keeps only its return code.
#[derive(Default)]
struct StubCommand {
    code: AtomicI32,
}

impl Command for StubCommand {
    fn sender(&self) -> CommandSender {
        CommandSender::Script
    }

    fn line(&self) -> &[u8] {
        b"SYS.VERSION"
    }

    fn set_variable(&self, _: &CStr, _: &CStr) -> bool {
        true
    }

    fn is_cancelled(&self) -> bool {
        false
    }

    fn answer(&self, code: i32, _: &[u8]) {
        self.code.store(code, Ordering::Relaxed);
    }
}

/// A machine with no network, whose workers take orders and do nothing. Any other call of the OS fails the test.
struct StubMachine;

impl System for StubMachine {
    fn uptime_us(&self) -> u32 {
        0
    }

    fn uptime_ms(&self) -> u64 {
        0
    }

    fn last_alert(&self) -> [u32; 4] {
        [0; 4]
    }

    fn debug_line(&self, _: &str) {}

    fn is_simulated(&self) -> bool {
        unimplemented!()
    }

    fn library_version(&self, _: &CStr) -> Option<LibraryVersion> {
        unimplemented!()
    }

    fn exec_list(&self, _: ExecList, _: usize) -> Vec<ExecNode> {
        unimplemented!()
    }

    fn expunge(&self, _: ExecList, _: u32) {
        unimplemented!()
    }

    fn eclock_frequency(&self) -> u32 {
        unimplemented!()
    }

    fn free_memory(&self) -> u64 {
        unimplemented!()
    }

    fn memory(&self) -> Memory {
        unimplemented!()
    }

    fn entropy(&self, _: &mut [u8]) -> bool {
        unimplemented!()
    }
}

impl EventLoop for StubMachine {
    fn post(&mut self, _: usize, _: WorkerOrder) {}

    fn start_worker(&mut self, _: u32) -> DosResult<()> {
        unimplemented!()
    }

    fn take_hub_priority(&mut self) {
        unimplemented!()
    }

    fn join_workers(&mut self) {
        unimplemented!()
    }

    fn open_ports(&mut self) -> OpenedPorts {
        unimplemented!()
    }

    fn close_ports(&mut self) {
        unimplemented!()
    }

    fn send_rexx(&mut self, _: u32, _: &CStr, _: &[u8]) -> Result<(), NotSent> {
        unimplemented!()
    }

    fn next_message(&mut self) -> Option<Message> {
        unimplemented!()
    }

    fn wait(&mut self, _: &mut [SocketWatch], _: Option<u64>) -> Wakeup {
        unimplemented!()
    }
}

impl Sockets for StubMachine {
    fn open_stack(&mut self) -> bool {
        unimplemented!()
    }

    fn close_stack(&mut self) {
        unimplemented!()
    }

    fn listen(&mut self, _: u16) -> Result<(Socket, u16), NetError> {
        unimplemented!()
    }

    fn bind_datagrams(&mut self, _: u16) -> Result<(Socket, u16), NetError> {
        unimplemented!()
    }

    fn allow_broadcast(&mut self, _: Socket) {
        unimplemented!()
    }

    fn connect(&mut self, _: Address) -> Result<Socket, NetError> {
        unimplemented!()
    }

    fn finish_connecting(&mut self, _: Socket) -> Result<(), NetError> {
        unimplemented!()
    }

    fn accept(&mut self, _: Socket) -> Result<(Socket, Address), NetError> {
        unimplemented!()
    }

    fn receive(&mut self, _: Socket, _: &mut [u8]) -> Result<usize, NetError> {
        unimplemented!()
    }

    fn send(&mut self, _: Socket, _: &[u8]) -> Result<usize, NetError> {
        unimplemented!()
    }

    fn receive_from(&mut self, _: Socket, _: &mut [u8]) -> Result<(usize, Address), NetError> {
        unimplemented!()
    }

    fn send_to(&mut self, _: Socket, _: &[u8], _: Address) {
        unimplemented!()
    }

    fn set_no_delay(&mut self, _: Socket, _: bool) {
        unimplemented!()
    }

    fn close(&mut self, _: Socket) {
        unimplemented!()
    }
}
