//! Shrinking a picture by a whole factor. Each pixel is the mean of a block, so that thin lines and text fade and do
//! not vanish.

/// The largest factor. The sums of a larger block would overflow.
pub const MAX_SCALE: usize = 16;

/// The colour of each pen, as `0xRRGGBB`.
pub type Palette = [u32; 256];

/// The sum of the colours in a block, which takes two additions a pixel.
#[derive(Clone, Copy, Default)]
struct ColourSum {
    /// The sums of red and of blue, in 16 bits each.
    red_and_blue: u32,
    /// The sum of the whole words. Without red and blue, that leaves green in the middle 16 bits.
    all: u32,
}

impl ColourSum {
    /// Adds `0xRRGGBB`. The top byte is ignored.
    #[inline(always)]
    fn add(&mut self, colour: u32) {
        self.red_and_blue += colour & 0x00ff_00ff;
        self.all = self.all.wrapping_add(colour);
    }

    /// Adds the pixels of one row of a block: pens if there is a palette, and otherwise RGB.
    #[inline(always)]
    fn add_pixels(&mut self, pixels: &[u8], palette: Option<&Palette>) {
        match (palette, pixels) {
            (Some(palette), pens) => {
                for pen in pens {
                    self.add(palette[usize::from(*pen)]);
                }
            }
            (None, [red, green, blue]) => self.add(u32::from_be_bytes([0, *red, *green, *blue])),
            // Each pixel is read as one word: the first with the byte after it, and the others with the byte before.
            (None, _) => {
                let word_at = |at: usize| pixels[at..].first_chunk().map_or(0, |word| u32::from_be_bytes(*word));
                self.add(word_at(0) >> 8);
                for pixel in 1..pixels.len() / 3 {
                    self.add(word_at(3 * pixel - 1));
                }
            }
        }
    }

    /// The rounded mean of `count` pixels.
    #[inline(always)]
    fn mean(self, count: usize) -> [u8; 3] {
        let half = count as u32 / 2;
        let green = self.all.wrapping_sub(self.red_and_blue).wrapping_add(half << 8) >> 8;
        let red_and_blue = self.red_and_blue + (half << 16 | half);
        [red_and_blue >> 16, green & 0xffff, red_and_blue & 0xffff].map(|sum| (sum / count as u32) as u8)
    }
}

/// Shrinks a band of up to `scale` rows into the single row `out`. A partial block at the edge still makes a pixel.
#[inline(never)]
pub fn shrink_band(band: &[u8], row_bytes: usize, palette: Option<&Palette>, scale: usize, out: &mut [[u8; 3]]) {
    let (rows, pixel_bytes) = (band.len() / row_bytes, if palette.is_some() { 1 } else { 3 });
    // The usual scales have loops of their own, which the compiler unrolls.
    let done = match (scale, palette) {
        _ if rows < scale => 0,
        (2, None) => shrink_whole_blocks::<2, 6>(band, None, out),
        (3, None) => shrink_whole_blocks::<3, 9>(band, None, out),
        (4, None) => shrink_whole_blocks::<4, 12>(band, None, out),
        (2, Some(palette)) => shrink_whole_blocks::<2, 2>(band, Some(palette), out),
        _ => 0,
    };
    for (x, pixel) in out.iter_mut().enumerate().skip(done) {
        let columns = x * scale * pixel_bytes..row_bytes.min((x + 1) * scale * pixel_bytes);
        let mut sum = ColourSum::default();
        for row in band.chunks_exact(row_bytes) {
            sum.add_pixels(&row[columns.clone()], palette);
        }
        *pixel = sum.mean(rows * columns.len() / pixel_bytes);
    }
}

/// Shrinks the blocks that have `SCALE` rows of `BYTES` bytes, in whole groups, and returns their number.
#[inline(always)]
fn shrink_whole_blocks<const SCALE: usize, const BYTES: usize>(
    band: &[u8],
    palette: Option<&Palette>,
    out: &mut [[u8; 3]],
) -> usize {
    /// How many blocks share the overhead of the loop.
    const GROUP: usize = 4;
    let row_bytes = band.len() / SCALE;
    let groups = row_bytes / BYTES / GROUP;
    let rows: [&[[[u8; BYTES]; GROUP]]; SCALE] =
        core::array::from_fn(|y| &band[y * row_bytes..].as_chunks().0.as_chunks().0[..groups]);
    for (group, pixels) in out.as_chunks_mut::<GROUP>().0[..groups].iter_mut().enumerate() {
        for (x, pixel) in pixels.iter_mut().enumerate() {
            let mut sum = ColourSum::default();
            for row in rows {
                sum.add_pixels(&row[group][x], palette);
            }
            *pixel = sum.mean(SCALE * SCALE);
        }
    }
    groups * GROUP
}

#[cfg(test)]
mod tests {
    use alloc::vec;
    use alloc::vec::Vec;

    use super::*;

    #[test]
    fn each_pixel_is_the_rounded_mean_of_its_block() {
        for seed in 0..3000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (scale, width) = (random.usize(1..=MAX_SCALE), random.usize(1..70));
            let rows = if random.bool() { scale } else { random.usize(1..=scale) };
            // A white picture has the largest sums.
            let darkest = if seed % 10 == 0 { 255 } else { 0 };
            let colours = [(); 256].map(|()| [(); 3].map(|()| random.u8(darkest..)));
            let pens: Vec<u8> = (0..rows * width).map(|_| random.u8(..)).collect();
            let rgb: Vec<[u8; 3]> = pens.iter().map(|pen| colours[usize::from(*pen)]).collect();

            let mean = |x: usize, channel: usize| {
                let block = rgb.chunks(width).flat_map(|row| row.chunks(scale).nth(x).unwrap());
                let (count, sum) =
                    (block.clone().count(), block.map(|pixel| usize::from(pixel[channel])).sum::<usize>());
                ((sum + count / 2) / count) as u8
            };
            let expected: Vec<_> = (0..width.div_ceil(scale)).map(|x| [0, 1, 2].map(|it| mean(x, it))).collect();
            let palette = colours.map(|[red, green, blue]| u32::from_be_bytes([0, red, green, blue]));
            for (band, palette) in [(rgb.as_flattened(), None), (&pens, Some(&palette))] {
                let mut out = vec![[0; 3]; expected.len()];
                shrink_band(band, band.len() / rows, palette, scale, &mut out);
                assert_eq!(out, expected, "seed {seed}");
            }
        }
    }
}
