//! Lists all that Intuition's structures tell.

use core::fmt::{Result, Write};

use guests::*;

use crate::abi::*;
use crate::{Libraries, chain, half, nodes, shown};

/// Holds text until it is safe to call DOS.
struct Notes {
    bytes: [u8; 4096],
    length: usize,
}

impl Write for Notes {
    fn write_str(&mut self, text: &str) -> Result {
        self.bytes[self.length..][..text.len()].copy_from_slice(text.as_bytes());
        self.length += text.len();
        Ok(())
    }
}

pub unsafe fn everything(libraries: Libraries) {
    let mut notes = Notes { bytes: [0; 4096], length: 0 };
    libraries.locked(|| screens(&mut notes, libraries.base())).unwrap();
    for node in nodes(call(libraries.intuition, LockPubScreenList, [])) {
        let title = peek(peek(node + psn_Screen) + Screen_Title);
        writeln!(notes, "public {} is {}", shown(peek(node + ln_Name)), shown(title)).unwrap();
    }
    call(libraries.intuition, UnlockPubScreenList, []);
    write(&notes.bytes[..notes.length]);
}

unsafe fn screens(out: &mut Notes, base: u32) -> Result {
    for screen in chain(peek(base + IntuitionBase_FirstScreen)) {
        writeln!(out, "screen {} {}", shown(peek(screen + Screen_Title)), half(screen + Screen_Width))?;
        for it in chain(peek(screen + Screen_FirstWindow)) {
            window(out, it, it == peek(base + IntuitionBase_ActiveWindow))?;
        }
        let mut layer = peek(screen + Screen_LayerInfo);
        while layer != 0 {
            writeln!(out, "layer {}", shown(peek(peek(layer + Layer_Window) + Window_Title)))?;
            layer = peek(layer + Layer_back);
        }
    }
    Ok(())
}

unsafe fn window(out: &mut Notes, window: u32, active: bool) -> Result {
    writeln!(out, "window {} {} {active}", shown(peek(window + Window_Title)), half(window + Window_LeftEdge))?;
    gadgets(out, peek(window + Window_FirstGadget))?;
    for requester in chain(peek(window + Window_FirstRequest)) {
        write!(out, "requester {}", shown(peek(peek(requester + Requester_ReqText) + IntuiText_IText)))?;
        gadgets(out, peek(requester + Requester_ReqGadget))?;
    }
    let strip = peek(window + Window_MenuStrip);
    if strip != 0 && half(strip + Menu_Flags) & BOOPSIMENU != 0 {
        return writeln!(out, " {}", shown(class_name(strip)));
    }
    for menu in chain(strip) {
        write!(out, " {}", shown(peek(menu + Menu_MenuName)))?;
        items(out, peek(menu + Menu_FirstItem))?;
        writeln!(out)?;
    }
    Ok(())
}

unsafe fn gadgets(out: &mut Notes, first: u32) -> Result {
    for gadget in chain(first) {
        let (flags, label) = (half(gadget + Gadget_Flags), peek(gadget + Gadget_GadgetText));
        let is_object = flags & GFLG_EXTENDED != 0 && peek(gadget + ExtGadget_MoreFlags) & GMORE_BOOPSIGADGET != 0;
        let name = match flags & GFLG_LABELMASK {
            _ if is_object => class_name(gadget),
            GFLG_LABELITEXT if label != 0 => peek(label + IntuiText_IText),
            GFLG_LABELSTRING => label,
            _ => 0,
        };
        write!(out, " {}", shown(name))?;
        if half(gadget + Gadget_GadgetType) & GTYP_GTYPEMASK == GTYP_STRGADGET {
            write!(out, "={}", shown(peek(peek(gadget + Gadget_SpecialInfo))))?;
        }
    }
    writeln!(out)
}

unsafe fn items(out: &mut Notes, first: u32) -> Result {
    for item in chain(first) {
        let flags = half(item + MenuItem_Flags);
        let label = if flags & ITEMTEXT != 0 { peek(peek(item + MenuItem_ItemFill) + IntuiText_IText) } else { 0 };
        write!(out, " ({}", shown(label))?;
        if flags & COMMSEQ != 0 {
            write!(out, " {}", (half(item + MenuItem_Command) >> 8) as u8 as char)?;
        }
        items(out, peek(item + MenuItem_SubItem))?;
        write!(out, ")")?;
    }
    Ok(())
}

unsafe fn class_name(object: u32) -> u32 {
    let class = peek(object - 4);
    match peek(class + cl_ID) {
        0 => peek(peek(class + cl_Super) + cl_ID),
        name => name,
    }
}
