//! The pixels of one screen, and the ways to read and draw them.

use super::font;
use crate::{Point, Rect, Rgb, Screen, Window};

/// The pixels of one screen.
pub struct FrameBuffer {
    area: Rect,
    depth: u8,
    palette: Vec<Rgb>,
    /// The pixels, row by row: one pen number each at a depth of 8 or less, and otherwise three bytes each.
    pixels: Vec<u8>,
    /// Drawing is limited to this box.
    pub(super) clip: Rect,
}

impl FrameBuffer {
    /// Three bytes for each pixel of `rect`, row by row, at any depth. `None` unless all of it is on the screen.
    pub fn rgb(&self, rect: Rect) -> Option<Vec<u8>> {
        let stored_bytes = self.stored_bytes(rect)?;
        if self.depth > 8 {
            return Some(stored_bytes);
        }
        Some(stored_bytes.iter().map(|&pen| self.palette[usize::from(pen)]).collect::<Vec<_>>().into_flattened())
    }

    /// One pen for each pixel of `rect`. `None` on a screen deeper than 8 bits, or unless all of it is on the screen.
    pub fn pens(&self, rect: Rect) -> Option<Vec<u8>> {
        if self.depth > 8 { None } else { self.stored_bytes(rect) }
    }

    /// The colour of each pen.
    pub fn palette(&self) -> &[Rgb] {
        &self.palette
    }

    /// A frame that holds only the backdrop: the screen's picture, or a pattern that uses every colour channel or every
    /// free pen.
    pub(super) fn backdrop(screen: &Screen) -> Self {
        let area = screen.area();
        let mut frame =
            Self { area, depth: screen.depth, palette: screen.palette.clone(), pixels: Vec::new(), clip: area };
        if let Some(picture) = &screen.backdrop {
            frame.pixels = picture.iter().flat_map(|colour| frame.pixel_value(*colour)).collect();
            return frame;
        }
        let pens: Vec<u8> = backdrop_pens(screen).collect();
        // Each row is computed once and used four times.
        for top in (0..area.height).step_by(4) {
            let mut row = Vec::new();
            for x in 0..area.width {
                if screen.has_pens() {
                    row.push(pens[(x / 16 + top / 16 * 7) as usize % pens.len()]);
                } else {
                    let blue = if (x / 32 + top / 32) % 2 == 0 { 170 } else { 190 };
                    let red = 20 + x * 120 / area.width;
                    let green = 50 + top * 130 / area.height;
                    row.extend(frame.pixel_value([red as u8, green as u8, blue]));
                }
            }
            for _ in top..area.height.min(top + 4) {
                frame.pixels.extend_from_slice(&row);
            }
        }
        frame
    }

    pub(super) fn fill(&mut self, rect: Rect, colour: Rgb) {
        self.fill_with(rect, self.pixel_value(colour));
    }

    /// Draws a line around the inside of `rect`: `light` at the top and left, `dark` at the bottom and right.
    pub(super) fn bevel(&mut self, rect: Rect, light: Rgb, dark: Rgb) {
        self.fill(Rect { height: 1, ..rect }, light);
        self.fill(Rect { width: 1, ..rect }, light);
        self.fill(Rect { top: rect.bottom() - 1, height: 1, ..rect }, dark);
        self.fill(Rect { left: rect.right() - 1, width: 1, ..rect }, dark);
    }

    /// Draws text, which may have several lines, with its top left at `corner`.
    pub(super) fn text(&mut self, corner: Point, text: &[u8], colour: Rgb) {
        let pixel_value = self.pixel_value(colour);
        for (line, top) in text.split(|&byte| byte == b'\n').zip((corner.y..).step_by(font::HEIGHT as usize + 2)) {
            for (&character, left) in line.iter().zip((corner.x..self.clip.right()).step_by(font::WIDTH as usize)) {
                for (bits, y) in font::glyph(character).into_iter().zip(top..) {
                    for column in (0..5).filter(|column| bits & (16 >> column) != 0) {
                        self.fill_with(Rect::new(left + column, y, 1, 1), pixel_value);
                    }
                }
            }
        }
    }

    fn pixel_size(&self) -> usize {
        if self.depth > 8 { 3 } else { 1 }
    }

    /// The nearest value to `colour` that the screen can store. On a screen with pens, the first byte is the pen.
    fn pixel_value(&self, colour: Rgb) -> Rgb {
        // Keeps the top `bits` bits, and repeats them in the bits below.
        let quantize = |value: u8, bits: u8| value & !(0xFF >> bits) | value >> bits;
        let distance =
            |other: Rgb| (0..3).map(|channel| u32::from(colour[channel].abs_diff(other[channel])).pow(2)).sum::<u32>();
        match self.depth {
            ..=8 => {
                let pen = (0..self.palette.len()).min_by_key(|&pen| distance(self.palette[pen])).unwrap_or(0);
                [pen as u8; 3]
            }
            16 => [quantize(colour[0], 5), quantize(colour[1], 6), quantize(colour[2], 5)],
            _ => colour,
        }
    }

    fn fill_with(&mut self, rect: Rect, pixel_value: Rgb) {
        let rect = rect.intersection(self.clip).intersection(self.area);
        if rect.width > 0 {
            let row = pixel_value[..self.pixel_size()].repeat(rect.width as usize);
            for y in rect.top..rect.bottom() {
                let byte_range = self.byte_range(rect, y);
                self.pixels[byte_range].copy_from_slice(&row);
            }
        }
    }

    /// The bytes of `rect` as they are stored. `None` unless all of it is on the screen.
    fn stored_bytes(&self, rect: Rect) -> Option<Vec<u8>> {
        let rows = (rect.top..rect.bottom()).map(|y| &self.pixels[self.byte_range(rect, y)]);
        let last = Point::new(rect.right().saturating_sub(1), rect.bottom().saturating_sub(1));
        let inside = rect.width > 0 && rect.height > 0 && self.area.contains(rect.origin()) && self.area.contains(last);
        inside.then(|| rows.collect::<Vec<_>>().concat())
    }

    /// Where row `y` of `rect` is in `pixels`.
    fn byte_range(&self, rect: Rect, y: i32) -> std::ops::Range<usize> {
        let start = (y * self.area.width + rect.left) as usize * self.pixel_size();
        start..start + rect.width as usize * self.pixel_size()
    }
}

/// The pens that the backdrop may use: all but those of a gadget's own colour, which must stay unique. Never empty.
fn backdrop_pens(screen: &Screen) -> impl Iterator<Item = u8> {
    let gadgets = screen.all_windows().flat_map(Window::all_gadgets);
    let reserved: Vec<Rgb> = gadgets.filter_map(|gadget| gadget.colour).collect();
    let pens = screen.palette.iter().zip(0..=u8::MAX);
    pens.filter(move |(colour, pen)| *pen == 0 || !reserved.contains(colour)).map(|(_, pen)| pen)
}

/// Draws one line of text, `indent` pixels from the left of `rect` and centred vertically.
pub(super) fn label(frame: &mut FrameBuffer, rect: Rect, indent: i32, text: &[u8], colour: Rgb) {
    frame.text(rect.origin() + Point::new(indent, (rect.height - font::HEIGHT) / 2), text, colour);
}
