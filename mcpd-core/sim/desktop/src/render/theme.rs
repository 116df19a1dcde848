//! The colours of the desktop, and the palette of a screen.

use crate::Rgb;

pub(super) const FACE: Rgb = [207, 205, 200];
pub(super) const INK: Rgb = [12, 14, 22];
pub(super) const SHINE: Rgb = [250, 251, 246];
pub(super) const ACTIVE: Rgb = [126, 163, 219];
pub(super) const SHADOW: Rgb = [104, 102, 110];
pub(super) const INACTIVE: Rgb = [176, 178, 184];
const THEME: [Rgb; 6] = [FACE, INK, SHINE, ACTIVE, SHADOW, INACTIVE];

/// The colour of each pen: the theme, then the gadgets' own colours, then arbitrary colours, for as many pens as the
/// depth has.
pub(crate) fn palette(depth: u8, gadget_colours: impl Iterator<Item = Rgb>) -> Vec<Rgb> {
    let filler = (0..256_u32)
        .map(|pen| [30 + pen * 37 % 101, 60 + pen * 59 % 113, 130 + pen * 23 % 107].map(|channel| channel as u8));
    THEME.into_iter().chain(gadget_colours).chain(filler).take(1 << depth.min(8)).collect()
}
