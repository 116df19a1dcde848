//! The legacy wire: the JSON-RPC protocol of MCP-AmigaOS4, with its limits, error codes and methods.
//!
//! A frame is a big-endian 32-bit length and that many bytes of JSON. Most methods map to ours of the same name.

use crate::methods::{METHODS, MethodInfo};

/// The size of a frame's length prefix.
pub const HEADER: usize = 4;
/// The longest body of a frame.
pub const MAX_BODY: usize = 32 << 20;
/// The most data that fits a frame as base64, with its envelope.
pub const MAX_PAYLOAD: u64 = 25_116_672;
/// The value of `implementation` in our daemon's capabilities. The daemon of MCP-AmigaOS4 has no such field.
pub const IMPLEMENTATION: &str = "amiga-fleet";

/// The frame is not a JSON object.
pub const PARSE_ERROR: i64 = -32700;
/// The request names no method.
pub const INVALID_REQUEST: i64 = -32600;
/// There is no such method.
pub const NO_SUCH_METHOD: i64 = -32601;
/// A parameter is wrong or missing, or the job is unknown.
pub const INVALID_PARAMS: i64 = -32602;
/// A bug, or no memory.
pub const INTERNAL: i64 = -32603;
/// The operation failed on the Amiga, or a command's time is up.
pub const FAILED: i64 = -32001;
/// The call was cancelled.
pub const CANCELLED: i64 = -32002;
/// This machine cannot do it, or the gate for input is shut.
pub const NOT_AVAILABLE: i64 = -32003;
/// Our daemon does not serve this wire at present.
pub const NOT_ENABLED: i64 = -32004;
/// A table is full.
pub const BUSY: i64 = -32005;

/// The DOS errors that have a message of their own. Clients match on these texts.
pub const DOS_MESSAGES: &[(i32, &str)] = &[
    (103, "No free memory"),
    (202, "Object in use"),
    (203, "Object already exists"),
    (204, "Directory not found"),
    (205, "Object not found"),
    (211, "Invalid lock"),
    (212, "Object wrong type"),
    (214, "Disk is write-protected"),
    (216, "Directory not empty"),
    (221, "Disk full"),
    (222, "Object is protected from deletion"),
];
/// The message of every other DOS error.
pub const OTHER_DOS_MESSAGE: &str = "I/O error";

/// One method of the legacy wire.
#[derive(Debug)]
#[non_exhaustive]
pub struct LegacyMethod {
    /// Its dotted name.
    pub name: &'static str,
    /// The names of its parameters, with spaces between them.
    parameters: &'static str,
    /// If its result is a bare JSON array, the field of our reply that holds that array.
    pub list: Option<&'static str>,
}

impl LegacyMethod {
    /// Whether it has this parameter.
    pub fn takes(&self, parameter: &str) -> bool {
        self.parameters.split(' ').any(|own| own == parameter)
    }

    /// Our method of the same name.
    pub fn method(&self) -> Option<&'static MethodInfo> {
        METHODS.iter().copied().find(|method| method.name == self.name)
    }
}

/// The method with this name.
pub fn by_name(name: &str) -> Option<&'static LegacyMethod> {
    LEGACY_METHODS.iter().find(|row| row.name == name)
}

const fn row(name: &'static str, parameters: &'static str) -> LegacyMethod {
    LegacyMethod { name, parameters, list: None }
}

/// A method without parameters whose result is a bare array.
const fn list(name: &'static str, field: &'static str) -> LegacyMethod {
    LegacyMethod { name, parameters: "", list: Some(field) }
}

/// Every method of the last version of MCP-AmigaOS4.
pub static LEGACY_METHODS: &[LegacyMethod] = &[
    row("proto.version", ""),
    row("proto.capabilities", ""),
    LegacyMethod { parameters: "path recursive max_depth", ..list("fs.list", "entries") },
    row("fs.stat", "path"),
    row("fs.read", "path offset length"),
    row("fs.write", "path content_b64 compression raw_size"),
    row("fs.write_chunk", "path content_b64 compression raw_size offset truncate total_size"),
    row("fs.delete", "path recursive"),
    row("fs.makedir", "path"),
    row("fs.rename", "src dst"),
    row("fs.protect", "path bits"),
    row("fs.copy", "src dst"),
    row("fs.hash", "path algo"),
    row("fs.sync", "path"),
    row("fs.stream_get", "path offset length"),
    row("fs.stream_put", "path offset length"),
    row("fs.stream_status", ""),
    row("exec.cmd", "command args cwd timeout_ms timeout_s stream priority return_running sandboxed"),
    row("exec.status", "job_id"),
    row("exec.output", "job_id offset max_bytes"),
    row("exec.kill", "job_id signal wait_ms force"),
    row("exec.list", ""),
    row("sys.version", ""),
    row("sys.tasks", ""),
    list("sys.libraries", "libraries"),
    list("sys.devices", "devices"),
    list("sys.ports", "ports"),
    row("sys.modules", ""),
    row("sys.crashhook_status", ""),
    row("sys.lastalert", ""),
    row("sys.alert_decode", "code"),
    row("sys.uptime", ""),
    row("sys.memory", ""),
    list("sys.volumes", "volumes"),
    list("sys.assigns", "assigns"),
    row("sys.hardware", ""),
    row("sys.hardware.i2c", "addr_low addr_high"),
    row("sys.hardware.perfcounters", ""),
    row("sys.executable.symbols", "path match binding type max"),
    row("sys.applications", ""),
    row("sys.cold_reboot", "confirm delay_ms"),
    row("sys.read_ccsr", "offset count"),
    row("sys.read_pa", "pa count width"),
    row("sys.tlb_dump", ""),
    row("sys.mcu_cmd", "cmd unit confirm"),
    row("app.notify", "title text priority"),
    list("wb.screens", "screens"),
    list("wb.windows", "windows"),
    list("wb.publicscreens", "public_screens"),
    row("wb.frontmost", ""),
    row("wb.screenshot", "screen_index path"),
    row("debug.task_snapshot", "name max_frames"),
    row("debug.symbol", "address"),
    row("debug.stacktrace", "name max_frames"),
    row("debug.write_memory", "address bytes_b64 confirm"),
    row("debug.write_register", "name register value confirm"),
    row("input.state", ""),
    row("input.type", "text keymap delay_ms confirm"),
    row("input.key", "keys delay_ms confirm confirm_reset"),
    row("input.mouse_move", "x y dx dy absolute_mode steps delay_ms"),
    row("input.click", "button count x y delay_ms confirm"),
    row("input.drag", "from_x from_y to_x to_y button steps delay_ms confirm"),
    row("input.scroll", "clicks direction style delay_ms"),
    row("events.wait", "topics timeout_ms"),
    row("events.subscribe", "topics"),
    row("events.unsubscribe", ""),
    row("events.test_emit", "topic data"),
];
