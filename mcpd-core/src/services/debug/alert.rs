//! Decoding alert numbers. Bit 31 marks a dead end; then come the subsystem (7 bits), the general error (8 bits) and
//! the specific error (16 bits).

use protocol::messages::sys::Alert;

/// The code in exec's alert record before the first alert.
pub const NONE: u32 = u32::MAX;

pub(crate) const DEAD_END: u32 = 1 << 31;

/// The alerts that have a name of their own, as the SDK has them.
pub const NAMED: &[(&str, u32)] = &[
    ("ACPU_BusErr", 0x8000_0002),
    ("ACPU_AddressErr", 0x8000_0003),
    ("ACPU_InstErr", 0x8000_0004),
    ("ACPU_DivZero", 0x8000_0005),
    ("ACPU_PrivErr", 0x8000_0008),
    ("AN_MemCorrupt", 0x8100_0005),
    ("AN_IntrMem", 0x8100_0006),
    ("AN_InitAPtr", 0x0100_0007),
    ("AN_SemCorrupt", 0x0100_0008),
    ("AN_FreeTwice", 0x0100_0009),
    ("AN_IOUsedTwice", 0x0100_000b),
    ("AN_MemoryInsane", 0x0100_000c),
    ("AN_IOAfterClose", 0x0100_000d),
    ("AN_StackProbe", 0x0100_000e),
    ("AN_BadFreeAddr", 0x0100_000f),
    ("AN_BadSemaphore", 0x0100_0010),
    ("AN_BadMemory", 0x0100_0011),
    ("AN_BadHook", 0x0100_0012),
    ("AN_StartMem", 0x0701_0001),
    ("AN_EndTask", 0x0700_0002),
    ("AN_QPktFail", 0x0700_0003),
    ("AN_FreeVec", 0x0700_0005),
    ("AN_BitMap", 0x0700_0007),
    ("AN_NoBootNode", 0x0700_000f),
];

const SUBSYSTEMS: &[(u32, &str)] = &[
    (0x01, "exec.library"),
    (0x02, "graphics.library"),
    (0x03, "layers.library"),
    (0x04, "intuition.library"),
    (0x05, "math.library"),
    (0x07, "dos.library"),
    (0x08, "ramlib"),
    (0x09, "icon.library"),
    (0x0a, "expansion.library"),
    (0x0b, "diskfont.library"),
    (0x0e, "newlib.library"),
    (0x10, "audio.device"),
    (0x11, "console.device"),
    (0x12, "gameport.device"),
    (0x13, "keyboard.device"),
    (0x14, "trackdisk.device"),
    (0x15, "timer.device"),
    (0x16, "cybppc.device"),
    (0x20, "cia.resource"),
    (0x21, "disk.resource"),
    (0x22, "misc.resource"),
    (0x30, "bootstrap"),
    (0x31, "Workbench"),
    (0x32, "DiskCopy"),
    (0x33, "GadTools"),
    (0x34, "utility.library"),
];

/// The names of the general errors, whose ids start at 1.
const GENERAL: [&str; 12] = [
    "NoMemory",
    "MakeLib",
    "OpenLib",
    "OpenDev",
    "OpenRes",
    "IOError",
    "NoSignal",
    "BadParm",
    "CloseLib",
    "CloseDev",
    "ProcCreate",
    "Obsolete",
];

/// Splits an alert number into its parts, and names those that are known.
pub fn decode(code: u32) -> Alert {
    let (subsystem_id, general_id) = (code >> 24 & 0x7f, code >> 16 & 0xff);
    let subsystem = SUBSYSTEMS.iter().find(|(id, _)| *id == subsystem_id).map_or("unknown", |(_, name)| name);
    Alert {
        code,
        dead_end: code & DEAD_END != 0,
        subsystem_id,
        subsystem: subsystem.into(),
        general_id,
        general: GENERAL.into_iter().zip(1..).find(|(_, id)| *id == general_id).map(|(name, _)| name.into()),
        specific: code & 0xffff,
        // The same fault can be raised as a dead end or not.
        name: NAMED.iter().find(|(_, known)| known | DEAD_END == code | DEAD_END).map(|(name, _)| (*name).into()),
    }
}
