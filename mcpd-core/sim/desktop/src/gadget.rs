//! A gadget, and queries on its flags.

use crate::effects::GadgetEffect;
use crate::flags::*;
use crate::{Id, Rect, Rgb};

/// A gadget, with the fields of Intuition's `ExtGadget`.
#[derive(Clone, Debug, Default)]
pub struct Gadget {
    /// The model's id for it, which never changes.
    pub id: Id,
    /// `GadgetID`.
    pub gadget_id: u16,
    /// Its box as Intuition stores it, which may be relative: see [`crate::Window::gadget_box`].
    pub rect: Rect,
    /// `Flags`.
    pub flags: u16,
    /// `Activation`.
    pub activation: u16,
    /// `GadgetType`.
    pub gadget_type: u16,
    /// `MoreFlags`, which is valid only if `GFLG_EXTENDED` is set.
    pub more_flags: u32,
    /// The class of a BOOPSI gadget.
    pub class: Option<&'static str>,
    /// The text that is drawn on it and that names it in the log. A program can read only [`Self::readable_label`].
    pub label: Vec<u8>,
    /// The contents of a string gadget.
    pub text: Vec<u8>,
    /// `StringInfo.MaxChars`, which counts the final zero.
    pub max_chars: usize,
    /// `StringInfo.BufferPos`.
    pub cursor: usize,
    /// `PropInfo.HorizPot`.
    pub pot: u16,
    /// A solid colour that replaces the usual look.
    pub colour: Option<Rgb>,
    pub(crate) effects: Vec<GadgetEffect>,
}

impl Gadget {
    /// The `GTYP_` kind of a border gadget, such as `GTYP_CLOSE`.
    pub fn system_kind(&self) -> Option<u16> {
        (self.gadget_type & GTYP_SYSGADGET != 0).then_some(self.gadget_type & GTYP_SYSTYPEMASK)
    }

    /// The `GTYP_` kind of a gadget that is not a border gadget, such as `GTYP_STRGADGET`.
    pub fn kind(&self) -> u16 {
        self.gadget_type & GTYP_GTYPEMASK
    }

    /// The label that a program can read through `GadgetText`. `None` if it is empty or an image.
    pub fn readable_label(&self) -> Option<&[u8]> {
        (!self.label.is_empty() && self.flags & GFLG_LABELMASK != GFLG_LABELIMAGE).then_some(&self.label)
    }

    /// Whether it is hidden: it is not drawn, and clicks pass through it.
    pub fn is_hidden(&self) -> bool {
        self.more_flags & GMORE_HIDDEN != 0
    }

    /// Whether it ignores clicks.
    pub fn is_disabled(&self) -> bool {
        self.flags & GFLG_DISABLED != 0
    }

    /// Whether it is pressed, switched on, or being typed into.
    pub fn is_selected(&self) -> bool {
        self.flags & GFLG_SELECTED != 0
    }

    pub(crate) fn is_toggle(&self) -> bool {
        self.activation & GACT_TOGGLESELECT != 0
    }

    pub(crate) fn select(&mut self, selected: bool) {
        self.flags = self.flags & !GFLG_SELECTED | bits_if(selected, GFLG_SELECTED);
    }

    /// Its box on the screen, with the `GFLG_REL` flags resolved against the box that contains it.
    pub(crate) fn absolute_box(&self, container: Rect) -> Rect {
        let relative = |flag, size| bits_if(self.flags & flag != 0, size);
        Rect::new(
            container.left + self.rect.left + relative(GFLG_RELRIGHT, container.width - 1),
            container.top + self.rect.top + relative(GFLG_RELBOTTOM, container.height - 1),
            self.rect.width + relative(GFLG_RELWIDTH, container.width),
            self.rect.height + relative(GFLG_RELHEIGHT, container.height),
        )
    }
}
