//! Runs one script in Regina, and passes all that it does to the modelled Amiga on standard input and output.
//!
//! It is a process of its own because Regina takes over signals and cannot be stopped from outside, and so that a
//! script can be denied the host's files. With `--probe` it only tells, by its exit code, whether Regina is installed.

mod saa;

use std::ffi::{CString, c_long, c_ulong, c_void};
use std::process::{self, ExitCode};
use std::sync::{LazyLock, Mutex, mpsc};
use std::{env, io, ptr, thread};

use amiga_model::rexx::wire::{self, InterpreterOrder, InterpreterReply, InterpreterRequest};

use crate::saa::*;

static REGINA: LazyLock<Option<Regina>> = LazyLock::new(Regina::load);

/// A thread reads them, so that a script in an endless loop ends with its machine.
static ORDERS: LazyLock<Mutex<mpsc::Receiver<InterpreterOrder>>> = LazyLock::new(|| {
    let (sender, orders) = mpsc::channel();
    thread::spawn(move || {
        while let Some(order) = wire::read(&mut io::stdin().lock()) {
            match order {
                InterpreterOrder::Halt => interrupt(),
                other => _ = sender.send(other),
            }
        }
        process::exit(1)
    });
    Mutex::new(orders)
});

fn regina() -> &'static Regina {
    REGINA.as_ref().expect("main has checked")
}

fn next_order() -> InterpreterOrder {
    ORDERS.lock().ok().and_then(|orders| orders.recv().ok()).unwrap_or_else(|| process::exit(1))
}

fn tell(request: &InterpreterRequest) {
    wire::write(&mut io::stdout().lock(), request).unwrap_or_else(|_| process::exit(1));
}

/// Serves the variable pool until the reply comes.
fn ask(request: &InterpreterRequest) -> InterpreterReply {
    tell(request);
    loop {
        match next_order() {
            InterpreterOrder::Set(name, Some(value)) => _ = variable(RXSHV_SET, &name, Text::of(&value)),
            InterpreterOrder::Set(name, None) => _ = variable(RXSHV_DROPV, &name, Text::NONE),
            InterpreterOrder::Get(name) => tell(&InterpreterRequest::Value(variable(RXSHV_FETCH, &name, Text::NONE))),
            InterpreterOrder::Reply(reply) => return reply,
            InterpreterOrder::Start { .. } | InterpreterOrder::Halt => return InterpreterReply::Error,
        }
    }
}

fn variable(code: u8, name: &[u8], value: Text) -> Vec<u8> {
    let (name, next) = (Text::of(name), ptr::null_mut());
    let mut block =
        Variable { next, name_length: name.length, value_length: value.length, name, value, code, outcome: 0 };
    // SAFETY: this is inside an exit, the texts outlive the call, and Regina allocates a value that it fetches.
    unsafe {
        (regina().variable_pool)(&mut block);
        block.value.bytes().to_vec()
    }
}

/// A copy that Regina frees.
fn give(bytes: &[u8]) -> Text {
    // SAFETY: the new block has room for the bytes.
    unsafe {
        let start = (regina().allocate)(bytes.len() as c_ulong + 1);
        assert!(!start.is_null(), "out of memory");
        start.copy_from(bytes.as_ptr(), bytes.len());
        Text { length: bytes.len() as c_ulong, start }
    }
}

/// Regina carries on when this exit asks it to raise an error, so the script is ended here.
fn end_without_host() -> ! {
    const FAILURE_IN_SYSTEM_SERVICE: i32 = 48;
    tell(&InterpreterRequest::Ended { error: FAILURE_IN_SYSTEM_SERVICE, value: None });
    process::exit(0)
}

unsafe extern "C" fn exit_handler(exit: c_long, function: c_long, parameters: *mut c_void) -> c_long {
    // SAFETY: Regina passes the parameter block that belongs to the exit, with texts of the lengths that it states.
    unsafe {
        let name = |start, length: u16| Text { start, length: length.into() }.bytes().to_vec();
        match (exit, function) {
            (RXSIO, RXSIOSAY) => _ = ask(&InterpreterRequest::Say((*parameters.cast::<Text>()).bytes().into())),
            (RXSIO, RXSIOTRC) => _ = ask(&InterpreterRequest::Trace((*parameters.cast::<Text>()).bytes().into())),
            (RXSIO, _) => match ask(&InterpreterRequest::Pull) {
                InterpreterReply::Value(line) => parameters.cast::<Text>().write(give(&line)),
                _ => return RXEXIT_RAISE_ERROR,
            },
            (RXCMD, _) => {
                let it = &mut *parameters.cast::<Command>();
                let request =
                    InterpreterRequest::Command(name(it.address, it.address_length), it.command.bytes().into());
                let InterpreterReply::Code { code, is_failure } = ask(&request) else { end_without_host() };
                it.code = give(code.to_string().as_bytes());
                it.flags = match code {
                    0 => 0,
                    _ if is_failure => COMMAND_FAILURE,
                    _ => COMMAND_ERROR,
                };
            }
            (RXFNC, _) => {
                let it = &mut *parameters.cast::<FunctionCall>();
                let arguments = (0..it.count.into()).map(|at| (*it.arguments.add(at)).bytes().to_vec()).collect();
                match ask(&InterpreterRequest::Function(name(it.name, it.name_length), arguments)) {
                    InterpreterReply::Value(value) => it.value = give(&value),
                    InterpreterReply::NotFound => it.flags = FUNCTION_NOT_FOUND,
                    _ => it.flags = FUNCTION_ERROR,
                }
            }
            _ => return RXEXIT_RAISE_ERROR,
        }
    }
    RXEXIT_HANDLED
}

/// Restricted mode forbids commands and writing, but not reading. With this limit nothing can be opened at all.
#[cfg(unix)]
fn forbid_opening() -> bool {
    use rustix::process::{Resource, Rlimit, setrlimit};
    setrlimit(Resource::Nofile, Rlimit { current: Some(0), maximum: Some(0) }).is_ok()
}

/// Regina turns SIGINT into the condition HALT.
fn interrupt() {
    #[cfg(unix)]
    rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::INT).ok();
}

#[cfg(not(unix))]
fn forbid_opening() -> bool {
    false
}

fn main() -> ExitCode {
    if REGINA.is_none() || !forbid_opening() {
        eprintln!("amiga-rexx needs a Unix host with Regina; run: sudo apt-get install libregina3");
        return ExitCode::FAILURE;
    }
    if env::args().nth(1).is_some() {
        return ExitCode::SUCCESS;
    }
    let InterpreterOrder::Start { name, source, arguments, host } = next_order() else { return ExitCode::FAILURE };
    let (Ok(name), Ok(host)) = (CString::new(name), CString::new(host)) else { return ExitCode::FAILURE };
    let handler = c"AMIGA".as_ptr();
    let exits = [RXFNC, RXCMD, RXSIO, 0].map(|code| Exit { name: if code == 0 { ptr::null() } else { handler }, code });
    let (mut program, mut code, mut value) = ([Text::of(&source), Text::NONE], 0, Text::NONE);
    // SAFETY: every text outlives the call, the list of exits ends in a zero, and Regina allocates the value.
    let ended = unsafe {
        (regina().register_exit)(handler, exit_handler, ptr::null());
        let outcome = (regina().start)(
            (!arguments.is_empty()).into(),
            &Text::of(&arguments),
            name.as_ptr(),
            program.as_mut_ptr(),
            host.as_ptr(),
            RXRESTRICTED,
            exits.as_ptr(),
            &mut code,
            &mut value,
        );
        let value = (!value.start.is_null()).then(|| value.bytes().to_vec());
        InterpreterRequest::Ended { error: outcome.unsigned_abs() as i32, value }
    };
    tell(&ended);
    ExitCode::SUCCESS
}
