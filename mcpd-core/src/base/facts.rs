//! The few AmigaOS constants that the daemon's logic depends on, under the SDK's names.

/// The lowest address of memory-mapped devices. A stray access from here up can stop the machine in a way that no trap
/// handler survives.
pub const FIRST_DEVICE_ADDRESS: u32 = 0x8000_0000;

macro_rules! facts {
    ($($name:ident: $type:ty = $value:literal,)*) => {
        $(pub(crate) const $name: $type = $value;)*

        /// Each constant with its name, for checking against the SDK.
        pub const ALL: &[(&str, u32)] = &[$((stringify!($name), $value)),*];
    };
}

facts! {
    TRAPNUM_BUS_ERROR: u32 = 0x0100_0000,
    TRAPNUM_DATA_SEGMENT_VIOLATION: u32 = 0x0200_0000,
    TRAPNUM_INST_SEGMENT_VIOLATION: u32 = 0x0300_0000,
    TRAPNUM_ALIGNMENT: u32 = 0x0400_0000,
    TRAPNUM_ILLEGAL_INSTRUCTION: u32 = 0x0500_0000,
    TRAPNUM_PRIVILEGE_VIOLATION: u32 = 0x0600_0000,
    TRAPNUM_TRAP: u32 = 0x0700_0000,

    WFLG_MENUSTATE: u32 = 0x8000,

    MACHINETYPE_BLIZZARDPPC: u32 = 1,
    MACHINETYPE_CYBERSTORMPPC: u32 = 2,
    MACHINETYPE_AMIGAONE: u32 = 3,
    MACHINETYPE_SAM440: u32 = 4,
    MACHINETYPE_PEGASOS2: u32 = 5,
    MACHINETYPE_X1000: u32 = 6,
    MACHINETYPE_SAM460: u32 = 7,
    MACHINETYPE_X5000_20: u32 = 9,
    MACHINETYPE_X5000_40: u32 = 10,
    MACHINETYPE_A1222: u32 = 11,

    APPNOTIFY_OK_MSGQUEUED: u32 = 0,
    APPNOTIFY_OK_APPREGISTERED: u32 = 1,
    APPNOTIFY_ERROR_TOOMANYMESSAGESQUEUED: u32 = 20,
    APPNOTIFY_ERROR_APPNOTALLOWED: u32 = 50,
    APPNOTIFY_ERROR_APPNOTREGISTERED: u32 = 60,
    APPNOTIFY_ERROR_GAMEMODEACTIVE: u32 = 70,
    APPNOTIFY_ERROR_SERVERNOTRUNNING: u32 = 120,

    IECODE_UP_PREFIX: u8 = 0x80,
    IECODE_LBUTTON: u8 = 0x68,
    IECODE_RBUTTON: u8 = 0x69,
    IECODE_MBUTTON: u8 = 0x6a,
    IEQUALIFIER_LSHIFT: u16 = 1,
    IEQUALIFIER_NUMERICPAD: u16 = 0x100,
    IEQUALIFIER_MIDBUTTON: u16 = 0x1000,
    IEQUALIFIER_RBUTTON: u16 = 0x2000,
    IEQUALIFIER_LEFTBUTTON: u16 = 0x4000,
    RAWKEY_SPACE: u8 = 0x40,
    RAWKEY_BACKSPACE: u8 = 0x41,
    RAWKEY_TAB: u8 = 0x42,
    RAWKEY_ENTER: u8 = 0x43,
    RAWKEY_RETURN: u8 = 0x44,
    RAWKEY_ESC: u8 = 0x45,
    RAWKEY_DEL: u8 = 0x46,
    RAWKEY_INSERT: u8 = 0x47,
    RAWKEY_PAGEUP: u8 = 0x48,
    RAWKEY_PAGEDOWN: u8 = 0x49,
    RAWKEY_F11: u8 = 0x4b,
    RAWKEY_CRSRUP: u8 = 0x4c,
    RAWKEY_CRSRDOWN: u8 = 0x4d,
    RAWKEY_CRSRRIGHT: u8 = 0x4e,
    RAWKEY_CRSRLEFT: u8 = 0x4f,
    RAWKEY_F1: u8 = 0x50,
    RAWKEY_HELP: u8 = 0x5f,
    RAWKEY_LSHIFT: u8 = 0x60,
    RAWKEY_RSHIFT: u8 = 0x61,
    RAWKEY_CAPSLOCK: u8 = 0x62,
    RAWKEY_LCTRL: u8 = 0x63,
    RAWKEY_LALT: u8 = 0x64,
    RAWKEY_RALT: u8 = 0x65,
    RAWKEY_LCOMMAND: u8 = 0x66,
    RAWKEY_RCOMMAND: u8 = 0x67,
    RAWKEY_F12: u8 = 0x6f,
    RAWKEY_HOME: u8 = 0x70,
    RAWKEY_END: u8 = 0x71,
}
