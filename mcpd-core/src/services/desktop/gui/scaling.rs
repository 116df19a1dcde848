//! Shrinking an image by a whole factor.

use alloc::borrow::Cow;
use alloc::vec;

use protocol::Result;

use super::pixels::{Image, PENS};
use crate::platform::{Area, PixelFormat};
use crate::runtime::files;
use crate::runtime::worker::Context;

/// The width and the height at a scale. A partial block at the edge still makes a pixel.
pub fn size_at(image: &Image, scale: u32) -> (u32, u32) {
    ((image.area.width as u32).div_ceil(scale), (image.area.height as u32).div_ceil(scale))
}

/// The image at 1/`scale` of its size, in RGB. At scale 1 it is the image itself.
pub fn shrunk<'i>(context: &mut Context<'_>, image: &'i Image, scale: u32) -> Result<Cow<'i, Image>> {
    if scale == 1 {
        return Ok(Cow::Borrowed(image));
    }
    let (width, height) = size_at(image, scale);
    let palette = image.format.palette.as_ref().map(|_| image.palette());
    let mut bytes = files::buffer(3 * (width * height) as usize)?;
    let mut sums = vec![[0; 3]; width as usize];
    let bands = image.bytes.chunks(image.row_bytes() * scale as usize);
    for (band, row) in bands.zip(bytes.chunks_mut(3 * width as usize)) {
        context.check_abort()?;
        shrink_band(band, image.row_bytes(), palette.as_ref(), scale as usize, &mut sums, row);
    }
    let area = Area { width: width as i32, height: height as i32, ..image.area };
    Ok(Cow::Owned(Image { area, bytes, format: PixelFormat { palette: None, ..image.format }, ..*image }))
}

/// Shrinks a band of up to `scale` rows into the single row `out`. `sums` is scratch space, one entry per output pixel.
///
/// Each pixel is the mean of a block, so that thin lines and text fade and do not vanish.
fn shrink_band(
    band: &[u8],
    row_bytes: usize,
    palette: Option<&[[u8; 3]; PENS]>,
    scale: usize,
    sums: &mut [[u32; 3]],
    out: &mut [u8],
) {
    let pixel_bytes = if palette.is_some() { 1 } else { 3 };
    sums.fill([0; 3]);
    for row in band.chunks(row_bytes) {
        for (block, sum) in row.chunks(scale * pixel_bytes).zip(&mut *sums) {
            for pixel in block.chunks_exact(pixel_bytes) {
                let colour = palette.map_or(pixel, |palette| &palette[usize::from(pixel[0])]);
                *sum = [0, 1, 2].map(|channel| sum[channel] + u32::from(colour[channel]));
            }
        }
    }

    let (rows, columns) = (band.len() / row_bytes, row_bytes / pixel_bytes);
    for ((pixel, sum), x) in out.chunks_exact_mut(3).zip(sums).zip((0..).step_by(scale)) {
        let count = (rows * scale.min(columns - x)) as u32;
        pixel.copy_from_slice(&sum.map(|channel| ((channel + count / 2) / count) as u8));
    }
}
