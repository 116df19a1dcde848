//! The tools that read a serial log.

use data_encoding::BASE64;
use fleet_client::tool::{HostTool, ToolContext};
use protocol::methods::Traits;
use protocol::{Result, record};

use super::parameters::{console, default_channel};
use crate::serial::{SerialConsole, text_of};
use crate::serial_log::LogExcerpt;

const MAX_BYTES: u64 = 1 << 20;

record! {
    pub struct ReadLog {
        /// uboot for the debug port or a QEMU guest's console, mcu for the board's controller.
        channel: String = default_channel(),
        /// Where to start, such as an earlier next_offset.
        offset: u64 = 0,
        /// The most bytes to return. No call returns more than 1 MiB.
        max_bytes: u64 = 65536,
        /// Return text instead of base64.
        as_text: bool = false,
    }

    pub struct Tail {
        /// uboot for the debug port or a QEMU guest's console, mcu for the board's controller.
        channel: String = default_channel(),
        /// The most bytes to return. No call returns more than 1 MiB.
        max_bytes: u64 = 8192,
        /// Return text instead of base64.
        as_text: bool = false,
    }

    pub struct Bytes {
        /// The channel.
        channel: String,
        /// The bytes in base64; empty with as_text.
        bytes_b64: String,
        /// With as_text, the bytes read as Latin-1.
        text: Option<String>,
        /// Their offset. It is later than requested if the log has dropped that part.
        offset: u64,
        /// The offset to read next. There is more if this is below file_size.
        next_offset: u64,
        /// The oldest offset that the log still has.
        first_offset: u64,
        /// The offset of the next byte to arrive: the log's length, including dropped parts.
        file_size: u64,
        /// Whether it is being recorded.
        running: bool,
    }
}

fn present(console: &SerialConsole<'_>, excerpt: LogExcerpt, as_text: bool) -> Bytes {
    Bytes {
        channel: console.channel.name().into(),
        bytes_b64: if as_text { String::new() } else { BASE64.encode(&excerpt.bytes) },
        text: as_text.then(|| text_of(&excerpt.bytes)),
        offset: excerpt.offset,
        next_offset: excerpt.next_offset(),
        first_offset: excerpt.first,
        file_size: excerpt.end,
        running: console.is_recorded(),
    }
}

impl HostTool for ReadLog {
    type Reply = Bytes;
    const TITLE: &str = "serial.read";
    const DESCRIPTION: &str = "Reads a serial log from an offset, as base64, or as text with as_text.";
    const TRAITS: Traits = Traits::READ.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<Bytes> {
        let console = console(call, &self.channel)?;
        Ok(present(&console, console.log().read(self.offset, self.max_bytes.min(MAX_BYTES))?, self.as_text))
    }
}

impl HostTool for Tail {
    type Reply = Bytes;
    const TITLE: &str = "serial.tail";
    const DESCRIPTION: &str = "The end of a serial log, as base64, or as text with as_text.";
    const TRAITS: Traits = Traits::READ.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<Bytes> {
        let console = console(call, &self.channel)?;
        Ok(present(&console, console.log().tail(self.max_bytes.min(MAX_BYTES))?, self.as_text))
    }
}
