//! The pixels of one screen, and the ways to read and draw them.

use super::font;
use crate::{Point, Rect, Rgb, Screen, Window};

/// The pixels of one screen.
pub struct Frame {
    area: Rect,
    depth: u8,
    palette: Vec<Rgb>,
    /// A pen for each pixel at a depth of 8 or less, or else three bytes.
    pixels: Vec<u8>,
    pub(super) clip: Rect,
}

impl Frame {
    /// Three bytes for each pixel of `rect`, row by row, at any depth. `None` unless all of it is on the screen.
    pub fn rgb(&self, rect: Rect) -> Option<Vec<u8>> {
        let stored = self.stored(rect)?;
        if self.depth > 8 {
            return Some(stored);
        }
        Some(stored.iter().map(|&pen| self.palette[usize::from(pen)]).collect::<Vec<_>>().into_flattened())
    }

    /// One pen for each pixel of `rect`. `None` on a screen deeper than 8 bits, or unless all of it is on the screen.
    pub fn pens(&self, rect: Rect) -> Option<Vec<u8>> {
        if self.depth > 8 { None } else { self.stored(rect) }
    }

    /// The colour of each pen.
    pub fn palette(&self) -> &[Rgb] {
        &self.palette
    }

    /// A frame with nothing but a backdrop, in which every channel or every pen plays a part.
    pub(super) fn backdrop(screen: &Screen) -> Self {
        let area = screen.area();
        let mut frame =
            Self { area, depth: screen.depth, palette: screen.palette.clone(), pixels: Vec::new(), clip: area };
        let pens: Vec<u8> = backdrop_pens(screen).collect();
        for top in (0..area.height).step_by(4) {
            let mut row = Vec::new();
            for x in 0..area.width {
                if screen.has_pens() {
                    row.push(pens[(x / 16 + top / 16 * 7) as usize % pens.len()]);
                } else {
                    let blue = if (x / 32 + top / 32) % 2 == 0 { 170 } else { 190 };
                    row.extend(
                        frame.ink([20 + x * 120 / area.width, 50 + top * 130 / area.height, blue].map(|it| it as u8)),
                    );
                }
            }
            for _ in top..area.height.min(top + 4) {
                frame.pixels.extend_from_slice(&row);
            }
        }
        frame
    }

    pub(super) fn fill(&mut self, rect: Rect, colour: Rgb) {
        self.fill_with(rect, self.ink(colour));
    }

    /// A line around the inside of `rect`: `light` at the top and left, `dark` at the bottom and right.
    pub(super) fn bevel(&mut self, rect: Rect, light: Rgb, dark: Rgb) {
        self.fill(Rect { height: 1, ..rect }, light);
        self.fill(Rect { width: 1, ..rect }, light);
        self.fill(Rect { top: rect.bottom() - 1, height: 1, ..rect }, dark);
        self.fill(Rect { left: rect.right() - 1, width: 1, ..rect }, dark);
    }

    pub(super) fn text(&mut self, corner: Point, text: &[u8], colour: Rgb) {
        let ink = self.ink(colour);
        for (line, top) in text.split(|&byte| byte == b'\n').zip((corner.y..).step_by(font::HEIGHT as usize + 2)) {
            for (&character, left) in line.iter().zip((corner.x..self.clip.right()).step_by(font::WIDTH as usize)) {
                for (bits, y) in font::glyph(character).into_iter().zip(top..) {
                    for column in (0..5).filter(|column| bits & (16 >> column) != 0) {
                        self.fill_with(Rect::new(left + column, y, 1, 1), ink);
                    }
                }
            }
        }
    }

    fn pixel_size(&self) -> usize {
        if self.depth > 8 { 3 } else { 1 }
    }

    /// The nearest that the screen can store. A pen is in the first byte.
    fn ink(&self, colour: Rgb) -> Rgb {
        let widened = |value: u8, bits: u8| value & !(0xFF >> bits) | value >> bits;
        let distance = |other: Rgb| (0..3).map(|it| u32::from(colour[it].abs_diff(other[it])).pow(2)).sum::<u32>();
        match self.depth {
            ..=8 => [(0..self.palette.len()).min_by_key(|&pen| distance(self.palette[pen])).unwrap_or(0) as u8; 3],
            16 => [widened(colour[0], 5), widened(colour[1], 6), widened(colour[2], 5)],
            _ => colour,
        }
    }

    fn fill_with(&mut self, rect: Rect, ink: Rgb) {
        let rect = rect.intersection(self.clip).intersection(self.area);
        if rect.width > 0 {
            let row = ink[..self.pixel_size()].repeat(rect.width as usize);
            for y in rect.top..rect.bottom() {
                let span = self.span(rect, y);
                self.pixels[span].copy_from_slice(&row);
            }
        }
    }

    fn stored(&self, rect: Rect) -> Option<Vec<u8>> {
        let rows = (rect.top..rect.bottom()).map(|y| &self.pixels[self.span(rect, y)]);
        let last = Point::new(rect.right().saturating_sub(1), rect.bottom().saturating_sub(1));
        let inside = rect.width > 0 && rect.height > 0 && self.area.contains(rect.origin()) && self.area.contains(last);
        inside.then(|| rows.collect::<Vec<_>>().concat())
    }

    fn span(&self, rect: Rect, y: i32) -> std::ops::Range<usize> {
        let start = (y * self.area.width + rect.left) as usize * self.pixel_size();
        start..start + rect.width as usize * self.pixel_size()
    }
}

/// All but those of a gadget's own colour, which must stay unique. Never empty.
fn backdrop_pens(screen: &Screen) -> impl Iterator<Item = u8> {
    let gadgets = screen.all_windows().flat_map(Window::all_gadgets);
    let reserved: Vec<Rgb> = gadgets.filter_map(|gadget| gadget.colour).collect();
    screen.palette.iter().zip(0..=u8::MAX).filter(move |(it, pen)| *pen == 0 || !reserved.contains(it)).map(|it| it.1)
}

/// One line of text, `indent` from the left of `rect` and halfway down it.
pub(super) fn label(frame: &mut Frame, rect: Rect, indent: i32, text: &[u8], colour: Rgb) {
    frame.text(rect.origin() + Point::new(indent, (rect.height - font::HEIGHT) / 2), text, colour);
}
