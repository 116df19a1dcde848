//! GDB's remote protocol, as QEMU speaks it.
//!
//! While the CPU runs, any byte but the acknowledgement of a packet halts it and is lost.

use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use protocol::{Error, ErrorCode, Result};
use socket2::Socket;

use crate::qemu::socket;

/// Ctrl-C, which halts a running CPU.
const INTERRUPT: u8 = 3;
/// The `#` and the two checksum digits that end a packet.
const TRAILER_BYTES: usize = 3;
const MAX_PACKET_BYTES: usize = 64 << 10;

/// A blocking connection to QEMU's GDB stub.
pub struct GdbStub {
    stream: Socket,
    /// Bytes that have arrived and are not yet parsed.
    received: Vec<u8>,
    /// How error messages refer to this stub.
    name: String,
    /// How long an answer may take.
    pub reply_timeout: Duration,
    /// The stop packet from the last time that [`Self::halt`] stopped the CPU.
    pub last_stop: String,
    /// The error that broke the connection, if it is broken.
    pub failure: Option<io::ErrorKind>,
}

fn checksum(text: &[u8]) -> String {
    format!("{:02x}", text.iter().fold(0, |sum: u8, byte| sum.wrapping_add(*byte)))
}

/// Removes the first complete packet, `$PAYLOAD#CHECKSUM`, from the buffer and returns its payload.
pub fn take_packet(received: &mut Vec<u8>) -> io::Result<Option<String>> {
    let start = received.iter().position(|byte| *byte == b'$').unwrap_or(received.len());
    received.drain(..start);
    let invalid = || io::Error::new(io::ErrorKind::InvalidData, "it does not speak GDB's protocol");
    let end = received.iter().position(|byte| *byte == b'#').filter(|end| end + TRAILER_BYTES <= received.len());
    let Some(end) = end else {
        return if received.len() <= MAX_PACKET_BYTES { Ok(None) } else { Err(invalid()) };
    };
    let packet: Vec<u8> = received.drain(..end + TRAILER_BYTES).collect();
    let payload = &packet[1..end];
    if packet[end + 1..].eq_ignore_ascii_case(checksum(payload).as_bytes()) {
        Ok(Some(String::from_utf8_lossy(payload).into()))
    } else {
        Err(invalid())
    }
}

/// Whether a packet reports that the CPU has halted.
pub fn is_stop(packet: &str) -> bool {
    packet.starts_with(['T', 'S'])
}

impl GdbStub {
    /// Connects to the stub, which halts the guest.
    pub fn connect(target: &str, endpoint: &str, reply_timeout: Duration) -> Result<Self> {
        let name = format!("The GDB stub of {target} at {endpoint}");
        let stream = socket::connect_blocking(endpoint, reply_timeout).map_err(|error| {
            Error::new(ErrorCode::UNREACHABLE, format!("{name} cannot be reached: {error}"))
                .about(target)
                .hint("Start the guest with qemu_start, or restart it if the channel gdb is new in the config")
        })?;
        Ok(Self { stream, received: Vec::new(), name, reply_timeout, last_stop: String::new(), failure: None })
    }

    /// Marks the connection as broken, and returns the error for the user.
    fn fail(&mut self, error: &io::Error) -> Error {
        self.failure = Some(error.kind());
        let (code, problem) = match error.kind() {
            io::ErrorKind::TimedOut => (ErrorCode::BUSY, format!("timed out after {} s", self.reply_timeout.as_secs())),
            _ => (ErrorCode::UNREACHABLE, format!("was lost: {error}")),
        };
        Error::new(code, format!("{} {problem}", self.name))
            .hint("QEMU may be suspended or gone, or have another debugger. Once it answers, debug_detach lets the guest run; breakpoints must be set again")
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.stream.write_all(bytes).map_err(|error| self.fail(&error))
    }

    pub fn send(&mut self, packet: &str) -> Result<()> {
        self.write(format!("${packet}#{}", checksum(packet.as_bytes())).as_bytes())
    }

    /// Returns and acknowledges the next packet, if one arrives within `limit`.
    pub fn poll(&mut self, limit: Duration) -> Result<Option<String>> {
        let (deadline, mut buffer) = (Instant::now() + limit, [0; 4096]);
        let mut read = || loop {
            if let Some(packet) = take_packet(&mut self.received)? {
                return self.stream.write_all(b"+").map(|()| Some(packet));
            }
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Ok(None);
            }
            // A timeout that rounds down to zero would mean no timeout.
            self.stream.set_read_timeout(Some(left.max(Duration::from_micros(1))))?;
            match self.stream.read(&mut buffer).map_err(|error| error.kind()) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(count) => self.received.extend(&buffer[..count]),
                Err(io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut | io::ErrorKind::Interrupted) => {}
                Err(kind) => return Err(kind.into()),
            }
        };
        read().map_err(|error: io::Error| self.fail(&error))
    }

    pub fn receive(&mut self) -> Result<String> {
        self.poll(self.reply_timeout)?.ok_or_else(|| self.fail(&io::ErrorKind::TimedOut.into()))
    }

    /// Sends a packet and returns the reply. The CPU must be halted.
    pub fn ask(&mut self, packet: &str) -> Result<String> {
        self.send(packet)?;
        self.receive()
    }

    /// Sends a packet whose reply must be `OK`. `what` names the action for an error message.
    pub fn ask_for_ok(&mut self, packet: &str, what: &str) -> Result<()> {
        match self.ask(packet)?.as_str() {
            "OK" => Ok(()),
            other => Err(self.refusal(what, other)),
        }
    }

    /// The error for an unexpected reply.
    pub fn refusal(&self, what: &str, reply: &str) -> Error {
        let reply: String = reply.chars().take(40).collect();
        Error::new(ErrorCode::FAILED, format!("{} could not {what} (it said {reply:?})", self.name))
    }

    /// Halts the CPU. Returns the stop packet, or `None` if the CPU was halted already.
    pub fn halt(&mut self) -> Result<Option<String>> {
        // A halted CPU ignores the interrupt, so the answer to a harmless question marks the end of the wait.
        self.write(&[INTERRUPT])?;
        self.send("qC")?;
        let (mut stop, deadline) = (None, Instant::now() + self.reply_timeout);
        while Instant::now() < deadline {
            match self.receive()? {
                packet if is_stop(&packet) => {
                    self.last_stop = packet.clone();
                    stop = Some(packet);
                }
                packet if packet.starts_with("QC") => return Ok(stop),
                _ => {}
            }
        }
        Err(self.fail(&io::ErrorKind::TimedOut.into()))
    }
}
