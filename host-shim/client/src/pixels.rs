//! A decoded screenshot, for cropping, scaling and assembling it on the host.

use std::io::Cursor;

use protocol::messages::wb::{Region, TILE};
use protocol::{Error, ErrorCode, Result};

/// A picture in memory.
pub struct Pixels {
    /// The width in pixels.
    pub width: u32,
    /// The height in pixels.
    pub height: u32,
    /// Three bytes a pixel, row by row.
    pub rgb: Vec<u8>,
}

fn unreadable(problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::FAILED, format!("The daemon's PNG cannot be read: {problem}")).hint("Take it again")
}

impl Pixels {
    /// Reads a PNG file.
    pub fn decode(file: &[u8]) -> Result<Self> {
        let mut decoder = png::Decoder::new(Cursor::new(file));
        decoder.set_transformations(png::Transformations::normalize_to_color8());
        let mut reader = decoder.read_info().map_err(unreadable)?;
        let size = reader.output_buffer_size().filter(|size| *size as u64 <= mcpd_core::limits::PIXEL_BYTES);
        let mut rgb = vec![0; size.ok_or_else(|| unreadable("it is too large"))?];
        let frame = reader.next_frame(&mut rgb).map_err(unreadable)?;
        if frame.color_type != png::ColorType::Rgb {
            return Err(unreadable("it is not RGB"));
        }
        Ok(Self { width: frame.width, height: frame.height, rgb })
    }

    /// The part that lies in a region.
    pub fn cut(&self, region: &Region) -> Result<Self> {
        let side = |all: u32, start, wanted: Option<u32>| all.saturating_sub(start).min(wanted.unwrap_or(u32::MAX));
        let (width, height) = (side(self.width, region.x, region.width), side(self.height, region.y, region.height));
        if width == 0 || height == 0 {
            return Err(Error::invalid(
                "x",
                format!("The region is outside the screen of {} by {}", self.width, self.height),
            ));
        }
        let rows = self.rgb.chunks(3 * self.width as usize).skip(region.y as usize).take(height as usize);
        let rgb = rows.flat_map(|row| &row[3 * region.x as usize..][..3 * width as usize]).copied().collect();
        Ok(Self { width, height, rgb })
    }

    /// The picture scaled down by this factor. Each new pixel is the mean of a block of the old ones.
    pub fn shrunk(&self, scale: u32) -> Self {
        let (width, height) = (self.width.div_ceil(scale), self.height.div_ceil(scale));
        // For each block: the sums of red, green and blue, and the number of pixels.
        let mut sums = vec![[0u32; 4]; (width * height) as usize];
        for (pixel, index) in self.rgb.chunks(3).zip(0..) {
            let block_x = index % self.width / scale;
            let block_y = index / self.width / scale;
            let [colours @ .., count] = &mut sums[(block_y * width + block_x) as usize];
            for (sum, value) in colours.iter_mut().zip(pixel) {
                *sum += u32::from(*value);
            }
            *count += 1;
        }
        let rgb =
            sums.into_iter().flat_map(|[red, green, blue, count]| [red, green, blue].map(|sum| (sum / count) as u8));
        Self { width, height, rgb: rgb.collect() }
    }

    /// Copies tiles into the picture. `stack` holds them one below the other, and `numbers` gives each one's place,
    /// counted row by row.
    pub fn place_tiles(&mut self, numbers: &[u32], stack: &Self) -> Result<()> {
        let tiles_per_row = self.width.div_ceil(TILE);
        let side = TILE as usize;
        if (stack.width, stack.height as usize) != (TILE, numbers.len() * side) {
            return Err(unreadable("it does not hold its tiles"));
        }
        for (number, tile) in numbers.iter().zip(stack.rgb.chunks(3 * side * side)) {
            let tile_row = (number / tiles_per_row) as usize;
            let tile_column = (number % tiles_per_row) as usize;
            let rows = self.rgb.chunks_mut(3 * self.width as usize).skip(tile_row * side);
            let parts = rows.filter_map(|row| row.chunks_mut(3 * side).nth(tile_column));
            for (part, new) in parts.zip(tile.chunks(3 * side)) {
                // A tile at the right edge is only partly inside the picture.
                part.copy_from_slice(&new[..part.len()]);
            }
        }
        Ok(())
    }

    /// Writes it as a PNG file.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.width, self.height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header().and_then(|mut writer| writer.write_image_data(&self.rgb)).map_err(unreadable)?;
        Ok(file)
    }
}
