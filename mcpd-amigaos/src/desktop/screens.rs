//! Listing the public screens, and reading any screen's pixels.

use alloc::vec::Vec;
use core::ffi::CStr;

use mcpd_core::platform::{Area, PixelError, PixelFormat, PublicScreenEntry};

use super::IntuitionLibrary;
use crate::abi::*;
use crate::debug::exec_lists::nodes_of;
use crate::debug::peek::Peek;
use crate::runtime::resource::OpenLibrary;

const MAX_SCREENS: usize = 64;
/// The buffer size for a public screen's name, which is more than any name may have.
const NAME_BYTES: usize = 160;
const PENS: usize = 256;
/// How many rows one `ReadPixelArray` call reads. Each call blocks the graphics card's other users.
const ROWS_PER_CALL: usize = 64;
/// Screens up to this depth have a palette.
const MAX_PALETTE_DEPTH: u32 = 8;

/// A copy of a `PubScreenNode`.
#[derive(Clone, Copy)]
struct PubScreenCopy {
    name: [u8; NAME_BYTES],
    name_length: usize,
    priority: i8,
    screen: Address,
    flags: u16,
}

pub fn public(intuition: &IntuitionLibrary) -> Vec<PublicScreenEntry> {
    // SAFETY: it reads only the names of nodes, under their list's lock.
    let peek = unsafe { Peek::for_live_nodes() };
    let mut copies = Vec::with_capacity(MAX_SCREENS);
    // SAFETY: the list is walked under its lock, where nothing allocates or panics.
    unsafe {
        for node in nodes_of(intuition.calls().LockPubScreenList()).take(MAX_SCREENS) {
            let mut name = [0; NAME_BYTES];
            let name_length = peek.copy_string(Node::ln_Name.read(node), &mut name);
            copies.push(PubScreenCopy {
                name,
                name_length,
                priority: Node::ln_Pri.read(node),
                screen: PubScreenNode::psn_Screen.read(node),
                flags: PubScreenNode::psn_Flags.read(node),
            });
        }
        intuition.calls().UnlockPubScreenList();
    }

    let entry = |copy: &PubScreenCopy| PublicScreenEntry {
        name: copy.name[..copy.name_length].to_vec(),
        priority: copy.priority,
        screen: copy.screen,
        takes_visitors: copy.flags & PSNF_PRIVATE == 0,
    };
    copies.iter().map(entry).collect()
}

pub fn read_pixels(
    screen: Address,
    public_name: Option<&CStr>,
    area: Area,
    buffer: &mut [u8],
) -> Result<PixelFormat, PixelError> {
    let intuition = IntuitionLibrary::open().ok_or(PixelError::Unsupported)?;
    let library = OpenLibrary::new(c"graphics.library", 54).ok_or(PixelError::Unsupported)?;
    let graphics = Graphics(library.interface.address());
    let mut colours = [[0; 3]; PENS];

    // SAFETY: both callers below keep the screen open meanwhile.
    let mut read = || unsafe { read_open_screen(graphics, screen, area, buffer, &mut colours) };
    let depth = match public_name {
        Some(name) => match intuition.lock_screen(name) {
            Some(lock) if lock.address() == screen => read(),
            _ => None,
        },
        // The SDK forbids graphics calls under this lock, but a private screen has no other.
        None => intuition.while_locked(|base| {
            // SAFETY: Intuition is locked.
            if unsafe { is_open(base, screen) } { read() } else { None }
        }),
    };
    let depth = depth.ok_or(PixelError::Changed)?;
    // `GetRGB32` gives 32 bits for each channel, of which the top 8 are kept.
    let palette = (depth <= MAX_PALETTE_DEPTH)
        .then(|| colours.iter().map(|colour| colour.map(|channel| (channel >> 24) as u8)).collect());
    Ok(PixelFormat { depth, palette })
}

/// Whether `screen` is on Intuition's list of screens.
///
/// # Safety
///
/// `base` must be `IntuitionBase`, and its lock must be held.
unsafe fn is_open(base: Address, screen: Address) -> bool {
    // SAFETY: the caller's promise. The lock keeps the list of screens from changing.
    unsafe {
        let next = |screen: &Address| (*screen != 0).then(|| Screen::NextScreen.read(*screen));
        let screens = core::iter::successors(Some(IntuitionBase::FirstScreen.read(base)), next);
        screens.take(MAX_SCREENS).any(|open| open == screen && open != 0)
    }
}

/// Reads an area into `buffer`, and the screen's palette, if it has one, into `colours`. It neither allocates nor
/// panics.
///
/// Returns the screen's depth, or `None` if the area does not fit the screen or the buffer.
///
/// # Safety
///
/// The screen must stay open meanwhile, and the library too.
unsafe fn read_open_screen(
    graphics: Graphics,
    screen: Address,
    area: Area,
    buffer: &mut [u8],
    colours: &mut [[u32; 3]; PENS],
) -> Option<u32> {
    // SAFETY: the caller's promise. `ReadPixelArray` checks nothing, so each band is checked here.
    unsafe {
        let whole =
            Area { x: 0, y: 0, width: Screen::Width.read(screen).into(), height: Screen::Height.read(screen).into() };
        if area.overlap(whole) != Some(area) {
            return None;
        }

        let port = screen + Screen::RastPort.0;
        let depth = graphics.GetBitMapAttr(RastPort::BitMap.read(port), BMA_DEPTH);
        // Reading RGB values from a screen with a palette gives nothing, so its pen numbers are read instead.
        let (format, pixel_bytes) = if depth <= MAX_PALETTE_DEPTH { (PIXF_CLUT, 1) } else { (PIXF_R8G8B8, 3) };
        let width = area.width as u32;
        let row_bytes = area.width as usize * pixel_bytes;
        let total_bytes = row_bytes.checked_mul(area.height as usize)?;
        let bands = buffer.get_mut(..total_bytes)?.chunks_mut(row_bytes * ROWS_PER_CALL);
        for (band, y) in bands.zip((area.y as u32..).step_by(ROWS_PER_CALL)) {
            let rows = (band.len() / row_bytes) as u32;
            graphics.ReadPixelArray(
                port,
                area.x as u32,
                y,
                band.as_mut_ptr(),
                0,
                0,
                row_bytes as u32,
                format,
                width,
                rows,
            );
        }
        if depth <= MAX_PALETTE_DEPTH {
            let map = ViewPort::ColorMap.read(screen + Screen::ViewPort.0);
            graphics.GetRGB32(map, 0, 1 << depth, colours.as_mut_ptr().cast());
        }
        Some(depth)
    }
}
