//! Copying Intuition's structures under its lock, into preallocated buffers. `decode` turns the copy into a scene.
//!
//! The lock protects only the lists of screens and windows. Their owners can free anything else at any time, so every
//! read here survives a trap and every linked list is cut off at a limit.

use alloc::vec::Vec;
use core::ops::Range;

use mcpd_core::platform::Detail;

use super::IntuitionLibrary;
use crate::abi::*;
use crate::debug::peek::Peek;

/// How many parts, and how many bytes of text, a copy can hold.
struct CopyCapacity {
    parts: usize,
    text_bytes: usize,
}

/// The capacity for screens and windows alone.
const OUTLINE_CAPACITY: CopyCapacity = CopyCapacity { parts: 512, text_bytes: 32 << 10 };
/// The capacity when the contents of windows are copied too.
const FULL_CAPACITY: CopyCapacity = CopyCapacity { parts: 4096, text_bytes: 80 << 10 };
const MAX_LABEL_BYTES: usize = 160;
/// The most that is copied of a string gadget's contents.
const MAX_CONTENT_BYTES: usize = 1024;
const MAX_LAYERS: usize = 1024;
const MAX_REQUESTER_LINES: usize = 16;
const MAX_SUPERCLASSES: usize = 8;
/// The most that is copied from the start of any structure. A window needs the most.
const HEAD_BYTES: usize = Window::FirstGadget.0 as usize + 4;

/// What a part is. The parts are a flat list, in which each belongs to the nearest earlier part that can contain it.
#[derive(Clone, Copy)]
pub enum PartKind {
    Screen,
    Window {
        depth: u32,
        is_hidden: bool,
    },
    /// A marker: the parts that follow are the contents of the window at this part's address.
    WindowContents,
    Gadget {
        is_hidden: bool,
    },
    /// A requester. The gadgets that follow belong to it.
    Requester,
    /// A menu (level 0), an item (1) or a sub-item (2).
    MenuEntry(u8),
    /// Menus that are BOOPSI objects, whose contents are private.
    OpaqueMenus,
}

/// One copied structure.
pub struct DesktopPart {
    pub kind: PartKind,
    pub address: Address,
    /// The first bytes of the structure.
    pub head: [u8; HEAD_BYTES],
    /// Two ranges of [`DesktopCopy::text`]: the title or label, and then a screen's default title, a string gadget's
    /// contents or a BOOPSI gadget's class name.
    pub texts: [Range<usize>; 2],
}

/// The raw copy of the desktop.
#[derive(Default)]
pub struct DesktopCopy {
    pub parts: Vec<DesktopPart>,
    /// The strings of all parts, one after another.
    pub text: Vec<u8>,
    pub active_screen: Address,
    pub active_window: Address,
    /// Whether something was left out because a buffer was full.
    pub truncated: bool,
}

pub fn copy(intuition: &IntuitionLibrary, detail: Detail) -> Option<DesktopCopy> {
    let capacity = if detail == Detail::Outline { OUTLINE_CAPACITY } else { FULL_CAPACITY };
    let copy = DesktopCopy {
        parts: Vec::with_capacity(capacity.parts),
        text: Vec::with_capacity(capacity.text_bytes),
        ..DesktopCopy::default()
    };
    let mut walk = DesktopWalk { peek: &Peek::new()?, copy };
    intuition.while_locked(|base| walk.desktop(base, detail));
    Some(walk.copy)
}

/// Calls `visitor` with the address and the title of each window, under Intuition's lock.
pub fn visit_windows(intuition: &IntuitionLibrary, visitor: &mut dyn FnMut(u32, &[u8])) -> Option<()> {
    let peek = Peek::new()?;
    let mut title = [0; MAX_LABEL_BYTES];
    // The limit ends a list that leads in a circle.
    let mut steps = 0..OUTLINE_CAPACITY.parts;
    intuition.while_locked(|base| {
        let mut screen = peek.field(&IntuitionBase::FirstScreen, base)?;
        while screen != 0 {
            steps.next()?;
            let mut window = peek.field(&Screen::FirstWindow, screen)?;
            while window != 0 {
                steps.next()?;
                let length = peek.copy_string(peek.field(&Window::Title, window)?, &mut title);
                visitor(window, &title[..length]);
                window = peek.field(&Window::NextWindow, window)?;
            }
            screen = peek.field(&Screen::NextScreen, screen)?;
        }
        Some(())
    })
}

/// A copy in progress. Its methods return `None` when the list of parts is full, which ends the walk.
struct DesktopWalk<'a> {
    peek: &'a Peek,
    copy: DesktopCopy,
}

/// A structure's address, and a copy of its first bytes.
#[derive(Clone, Copy)]
struct RawStruct {
    address: Address,
    head: [u8; HEAD_BYTES],
}

/// Iterates over a linked list of structures, from `first` along the field `next`, until a null pointer or a trap.
///
/// Each structure is copied up to the end of the 4-byte field at the offset `last`.
fn chain<'a>(
    peek: &'a Peek,
    first: Address,
    next: OsField<Address>,
    last: u32,
) -> impl Iterator<Item = RawStruct> + 'a {
    let read = move |address: Address| {
        let mut head = [0; HEAD_BYTES];
        let wanted = head.get_mut(..last as usize + 4)?;
        let is_readable = address != 0 && peek.read(address, wanted) == wanted.len();
        is_readable.then_some(RawStruct { address, head })
    };
    core::iter::successors(read(first), move |previous| read(next.of(&previous.head)))
}

impl DesktopWalk<'_> {
    /// Adds a part, unless the list is full.
    fn add(&mut self, kind: PartKind, RawStruct { address, head }: RawStruct, texts: [Range<usize>; 2]) -> Option<()> {
        if self.copy.parts.len() == self.copy.parts.capacity() {
            self.copy.truncated = true;
            return None;
        }
        self.copy.parts.push(DesktopPart { kind, address, head, texts });
        Some(())
    }

    /// Appends as many of the bytes as fit to the copy's text, and returns their range.
    fn append(&mut self, bytes: &[u8]) -> Range<usize> {
        let text = &mut self.copy.text;
        let start = text.len();
        let length = bytes.len().min(text.capacity() - start);
        text.extend_from_slice(&bytes[..length]);
        self.copy.truncated |= length < bytes.len();
        start..text.len()
    }

    /// Appends the C string at `address` to the copy's text, and returns its range.
    fn string(&mut self, address: Option<Address>, max_bytes: usize) -> Range<usize> {
        const PIECE_BYTES: usize = 32;
        let start = self.copy.text.len();
        let mut piece = [0; PIECE_BYTES];
        let mut next = address.unwrap_or(0);
        for done in (0..max_bytes).step_by(PIECE_BYTES) {
            let length = self.peek.copy_string(next, &mut piece[..PIECE_BYTES.min(max_bytes - done)]);
            self.append(&piece[..length]);
            if length < PIECE_BYTES {
                break;
            }
            next += PIECE_BYTES as u32;
        }
        start..self.copy.text.len()
    }

    /// Copies all screens and windows, and only then their contents, so that no window is missing for lack of space.
    fn desktop(&mut self, base: Address, detail: Detail) -> Option<()> {
        let peek = self.peek;
        self.copy.active_screen = peek.field(&IntuitionBase::ActiveScreen, base)?;
        self.copy.active_window = peek.field(&IntuitionBase::ActiveWindow, base)?;
        let first = peek.field(&IntuitionBase::FirstScreen, base)?;
        let screens = || chain(peek, first, Screen::NextScreen, Screen::BarHeight.0);
        let windows = |screen: &RawStruct| {
            chain(peek, Screen::FirstWindow.of(&screen.head), Window::NextWindow, Window::FirstGadget.0)
        };

        for screen in screens() {
            let title = self.string(Some(Screen::Title.of(&screen.head)), MAX_LABEL_BYTES);
            let default_title = self.string(Some(Screen::DefaultTitle.of(&screen.head)), MAX_LABEL_BYTES);
            self.add(PartKind::Screen, screen, [title, default_title])?;
            for window in windows(&screen) {
                self.window(window)?;
            }
        }

        for screen in screens() {
            for window in windows(&screen) {
                if detail == Detail::OfScreen(screen.address) || detail == Detail::OfWindow(window.address) {
                    self.window_contents(window)?;
                }
            }
        }
        Some(())
    }

    fn window(&mut self, window: RawStruct) -> Option<()> {
        let peek = self.peek;
        let layer = peek.field(&Window::WLayer, window.address).unwrap_or(0);
        // The depth counts the window's own layer and those in front of it.
        let depth = chain(peek, layer, Layer::front, Layer::front.0).take(MAX_LAYERS).count() as u32;
        let is_hidden = peek.field(&Layer::Flags, layer).is_some_and(|flags| flags & LAYERHIDDEN != 0);
        let title = self.string(Some(Window::Title.of(&window.head)), MAX_LABEL_BYTES);
        self.add(PartKind::Window { depth, is_hidden }, window, [title, 0..0])
    }

    /// Copies a window's gadgets, its first requester and its menus.
    fn window_contents(&mut self, window: RawStruct) -> Option<()> {
        self.add(PartKind::WindowContents, window, Default::default())?;
        self.gadgets(Window::FirstGadget.of(&window.head))?;
        let first_requester = Window::FirstRequest.of(&window.head);
        if let Some(requester) = chain(self.peek, first_requester, OsField::at(0), Requester::ReqText.0).next() {
            self.requester(requester)?;
        }
        self.menus(Window::MenuStrip.of(&window.head), 0)
    }

    /// Copies a requester, with its lines of text joined by spaces, and its gadgets.
    fn requester(&mut self, requester: RawStruct) -> Option<()> {
        let peek = self.peek;
        let lines = chain(peek, Requester::ReqText.of(&requester.head), IntuiText::NextText, IntuiText::NextText.0);
        let space_and_text = |line: RawStruct| {
            [b' '].into_iter().chain(peek.string(IntuiText::IText.of(&line.head)).take(MAX_LABEL_BYTES))
        };
        let start = self.copy.text.len();
        for byte in lines.take(MAX_REQUESTER_LINES).flat_map(space_and_text).skip(1) {
            self.append(&[byte]);
        }
        let text = start..self.copy.text.len();
        self.add(PartKind::Requester, requester, [text, 0..0])?;
        self.gadgets(Requester::ReqGadget.of(&requester.head))
    }

    fn gadgets(&mut self, first: Address) -> Option<()> {
        let peek = self.peek;
        for gadget in chain(peek, first, ExtGadget::NextGadget, ExtGadget::GadgetID.0) {
            let flags = ExtGadget::Flags.of(&gadget.head);
            let is_extended = flags & GFLG_EXTENDED != 0;
            let more_flags =
                if is_extended { peek.field(&ExtGadget::MoreFlags, gadget.address).unwrap_or(0) } else { 0 };

            let gadget_text = ExtGadget::GadgetText.of(&gadget.head);
            let label = match flags & GFLG_LABELMASK {
                GFLG_LABELITEXT => peek.field(&IntuiText::IText, gadget_text),
                GFLG_LABELSTRING => Some(gadget_text),
                _ => None,
            };
            let contents_or_class = match ExtGadget::GadgetType.of(&gadget.head) & GTYP_GTYPEMASK {
                GTYP_STRGADGET => peek.field(&StringInfo::Buffer, ExtGadget::SpecialInfo.of(&gadget.head)),
                GTYP_CUSTOMGADGET if more_flags & GMORE_BOOPSIGADGET != 0 => self.class_name(gadget.address),
                _ => None,
            };

            let texts = [self.string(label, MAX_LABEL_BYTES), self.string(contents_or_class, MAX_CONTENT_BYTES)];
            self.add(PartKind::Gadget { is_hidden: more_flags & GMORE_HIDDEN != 0 }, gadget, texts)?;
        }
        Some(())
    }

    /// The address of the name of a BOOPSI object's class. A private class has no name, so an ancestor's is taken.
    fn class_name(&self, object: Address) -> Option<Address> {
        // The word before an object points to its class.
        let class = self.peek.field(&OsField::<Address>::at(0), object.wrapping_sub(4))?;
        let classes = chain(self.peek, class, IClass::cl_Super, IClass::cl_ID.0).take(MAX_SUPERCLASSES);
        classes.map(|class| IClass::cl_ID.of(&class.head)).find(|name| *name != 0)
    }

    /// Copies a list of menus (level 0), items (1) or sub-items (2), each followed by the entries below it.
    fn menus(&mut self, first: Address, level: u8) -> Option<()> {
        let peek = self.peek;
        let mut address = first;
        // Menus and items have their link and their flags at the same offsets. In a BOOPSI menu, all that follows is
        // private.
        while let Some(flags) = peek.field(&Menu::Flags, address) {
            if flags & BOOPSIMENU != 0 {
                return self.add(
                    PartKind::OpaqueMenus,
                    RawStruct { address, head: [0; HEAD_BYTES] },
                    Default::default(),
                );
            }
            let last = if level == 0 { Menu::FirstItem.0 } else { MenuItem::SubItem.0 };
            let Some(entry @ RawStruct { head, .. }) = chain(peek, address, Menu::NextMenu, last).next() else { break };
            let (label, below) = match level {
                0 => (Some(Menu::MenuName.of(&head)), Menu::FirstItem.of(&head)),
                _ => {
                    let text = (flags & ITEMTEXT != 0).then(|| MenuItem::ItemFill.of(&head));
                    (text.and_then(|text| peek.field(&IntuiText::IText, text)), MenuItem::SubItem.of(&head))
                }
            };
            let label = self.string(label, MAX_LABEL_BYTES);
            self.add(PartKind::MenuEntry(level), entry, [label, 0..0])?;
            if level < 2 {
                self.menus(below, level + 1)?;
            }
            address = if level == 0 { Menu::NextMenu.of(&head) } else { MenuItem::NextItem.of(&head) };
        }
        Some(())
    }
}
