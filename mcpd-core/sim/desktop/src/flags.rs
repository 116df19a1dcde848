//! The AmigaOS constants that the model uses, under their SDK names.
#![allow(missing_docs)]

// Screen.Flags
pub const WBENCHSCREEN: u16 = 0x1;
pub const PUBLICSCREEN: u16 = 0x2;
pub const CUSTOMSCREEN: u16 = 0xF;
pub const SHOWTITLE: u16 = 0x10;

// Window.Flags
pub const WFLG_SIZEGADGET: u32 = 0x1;
pub const WFLG_DRAGBAR: u32 = 0x2;
pub const WFLG_DEPTHGADGET: u32 = 0x4;
pub const WFLG_CLOSEGADGET: u32 = 0x8;
pub const WFLG_SIZEBBOTTOM: u32 = 0x20;
pub const WFLG_GIMMEZEROZERO: u32 = 0x400;
pub const WFLG_WINDOWACTIVE: u32 = 0x2000;
pub const WFLG_INREQUEST: u32 = 0x4000;
pub const WFLG_MENUSTATE: u32 = 0x8000;
pub const WFLG_ZOOMED: u32 = 0x10000000;
pub const WFLG_HASZOOM: u32 = 0x20000000;

// Gadget.Flags
pub const GFLG_RELBOTTOM: u16 = 0x8;
pub const GFLG_RELRIGHT: u16 = 0x10;
pub const GFLG_RELWIDTH: u16 = 0x20;
pub const GFLG_RELHEIGHT: u16 = 0x40;
pub const GFLG_SELECTED: u16 = 0x80;
pub const GFLG_DISABLED: u16 = 0x100;
pub const GFLG_LABELMASK: u16 = 0x3000;
pub const GFLG_LABELITEXT: u16 = 0x0;
pub const GFLG_LABELSTRING: u16 = 0x1000;
pub const GFLG_LABELIMAGE: u16 = 0x2000;
pub const GFLG_EXTENDED: u16 = 0x8000;

// Gadget.Activation
pub const GACT_RELVERIFY: u16 = 0x1;
pub const GACT_ENDGADGET: u16 = 0x4;
pub const GACT_TOGGLESELECT: u16 = 0x100;

// Gadget.GadgetType
pub const GTYP_SYSGADGET: u16 = 0x8000;
pub const GTYP_GZZGADGET: u16 = 0x2000;
pub const GTYP_REQGADGET: u16 = 0x1000;
pub const GTYP_SYSTYPEMASK: u16 = 0xF0;
pub const GTYP_SIZING: u16 = 0x10;
pub const GTYP_WDRAGGING: u16 = 0x20;
pub const GTYP_WDEPTH: u16 = 0x40;
pub const GTYP_WZOOM: u16 = 0x60;
pub const GTYP_CLOSE: u16 = 0x80;
pub const GTYP_GTYPEMASK: u16 = 0x7;
pub const GTYP_BOOLGADGET: u16 = 0x1;
pub const GTYP_PROPGADGET: u16 = 0x3;
pub const GTYP_STRGADGET: u16 = 0x4;
pub const GTYP_CUSTOMGADGET: u16 = 0x5;

// ExtGadget.MoreFlags
pub const GMORE_HIDDEN: u32 = 0x10;
pub const GMORE_BOOPSIGADGET: u32 = 0x400;

// Menu.Flags
pub const MENUENABLED: u16 = 0x1;
pub const MIDRAWN: u16 = 0x100;
pub const BOOPSIMENU: u16 = 0x400;

// MenuItem.Flags
pub const CHECKIT: u16 = 0x1;
pub const ITEMTEXT: u16 = 0x2;
pub const COMMSEQ: u16 = 0x4;
pub const MENUTOGGLE: u16 = 0x8;
pub const ITEMENABLED: u16 = 0x10;
pub const HIGHCOMP: u16 = 0x40;
pub const HIGHNONE: u16 = 0xC0;
pub const CHECKED: u16 = 0x100;
pub const ISDRAWN: u16 = 0x1000;
pub const HIGHITEM: u16 = 0x2000;

// InputEvent.ie_Code
pub const IECODE_UP_PREFIX: u16 = 0x80;
pub const IECODE_LBUTTON: u16 = 0x68;
pub const IECODE_RBUTTON: u16 = 0x69;
pub const IECODE_MBUTTON: u16 = 0x6A;
pub const IECODE_NOBUTTON: u16 = 0xFF;

// Key positions
pub const RAWKEY_SPACE: u8 = 0x40;
pub const RAWKEY_BACKSPACE: u8 = 0x41;
pub const RAWKEY_TAB: u8 = 0x42;
pub const RAWKEY_ENTER: u8 = 0x43;
pub const RAWKEY_RETURN: u8 = 0x44;
pub const RAWKEY_ESC: u8 = 0x45;
pub const RAWKEY_DEL: u8 = 0x46;
pub const RAWKEY_CRSRRIGHT: u8 = 0x4E;
pub const RAWKEY_CRSRLEFT: u8 = 0x4F;
pub const RAWKEY_LCTRL: u8 = 0x63;
pub const RAWKEY_LCOMMAND: u8 = 0x66;
pub const RAWKEY_RCOMMAND: u8 = 0x67;

// InputEvent.ie_Qualifier
pub const IEQUALIFIER_LSHIFT: u16 = 0x1;
pub const IEQUALIFIER_RSHIFT: u16 = 0x2;
pub const IEQUALIFIER_CAPSLOCK: u16 = 0x4;
pub const IEQUALIFIER_CONTROL: u16 = 0x8;
pub const IEQUALIFIER_LALT: u16 = 0x10;
pub const IEQUALIFIER_RALT: u16 = 0x20;
pub const IEQUALIFIER_LCOMMAND: u16 = 0x40;
pub const IEQUALIFIER_RCOMMAND: u16 = 0x80;
pub const IEQUALIFIER_MIDBUTTON: u16 = 0x1000;
pub const IEQUALIFIER_RBUTTON: u16 = 0x2000;
pub const IEQUALIFIER_LEFTBUTTON: u16 = 0x4000;
pub const IEQUALIFIER_RELATIVEMOUSE: u16 = 0x8000;

// Results of Notify
pub const APPNOTIFY_OK_MSGQUEUED: u32 = 0x0;
pub const APPNOTIFY_ERROR_APPNOTREGISTERED: u32 = 0x3C;
pub const APPNOTIFY_ERROR_SERVERNOTRUNNING: u32 = 0x78;

/// Returns `bits` if `condition` holds, and otherwise zero.
pub(crate) fn bits_if<T: Default>(condition: bool, bits: T) -> T {
    if condition { bits } else { T::default() }
}
