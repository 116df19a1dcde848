//! Reads a part of the front screen.

use guests::*;

use crate::Libraries;
use crate::abi::*;

const CORNER: [u32; 2] = [50, 60];
const WIDTH: usize = 64;
const HEIGHT: usize = 48;

/// Prints a checksum of its colours.
pub unsafe fn capture(libraries: Libraries) {
    let (front, public) = (libraries.front_screen(), libraries.lock_default_screen());
    let sum =
        if front == public { checksum(libraries, front) } else { libraries.locked(|| checksum(libraries, front)) };
    call(libraries.intuition, UnlockPubScreen, [0, public]);
    say!("{sum}");
}

/// `to` is the buffer, the column and row in it, and the bytes of each row.
pub unsafe fn read(libraries: Libraries, screen: u32, format: u32, [width, height]: [u32; 2], to: [u32; 4]) {
    let arguments = [screen + Screen_RastPort, CORNER[0], CORNER[1], to[0], to[1], to[2], to[3]];
    call_varargs(libraries.graphics, ReadPixelArray, arguments, [format, width, height, 0]);
}

unsafe fn checksum(libraries: Libraries, screen: u32) -> u32 {
    const UNTOUCHED: [u8; 3] = [0x55; 3];
    let size = [WIDTH as u32, HEIGHT as u32];
    let depth = call(libraries.graphics, GetBitMapAttr, [peek(screen + Screen_RastPort + RastPort_BitMap), BMA_DEPTH]);
    let mut rows = [[UNTOUCHED; WIDTH + 2]; HEIGHT + 1];
    read(libraries, screen, PIXF_R8G8B8, size, [at_mut(&mut rows), 2, 1, size_of_val(&rows[0]) as u32]);
    if depth <= 8 {
        assert!(rows.as_flattened().iter().all(|pixel| *pixel == UNTOUCHED));
        let (mut pens, mut palette) = ([[0u8; WIDTH]; HEIGHT], [[0u32; 3]; 256]);
        read(libraries, screen, PIXF_CLUT, size, [at_mut(&mut pens), 0, 0, WIDTH as u32]);
        let map = peek(screen + Screen_ViewPort + ViewPort_ColorMap);
        call(libraries.graphics, GetRGB32, [map, 0, 1 << depth, at_mut(&mut palette)]);
        for (pixel, &pen) in rows[1..].iter_mut().flat_map(|row| &mut row[2..]).zip(pens.as_flattened()) {
            *pixel = palette[usize::from(pen)].map(|level| (level >> 24) as u8);
        }
    }
    let bytes = rows[1..].iter().flat_map(|row| row[2..].as_flattened());
    bytes.fold(0, |sum: u32, &byte| sum.wrapping_mul(31).wrapping_add(byte.into()))
}
