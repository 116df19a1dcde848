//! Shrinking an image by a whole factor.

use alloc::borrow::Cow;

use amiga_bulk::shrink::shrink_band;
use protocol::Result;

use super::pixels::Image;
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
    let as_word = |[red, green, blue]: [u8; 3]| u32::from_be_bytes([0, red, green, blue]);
    let palette = image.format.palette.as_ref().map(|_| image.palette().map(as_word));
    let mut bytes = files::buffer(3 * (width * height) as usize)?;
    let bands = image.bytes.chunks(image.row_bytes() * scale as usize);
    for (band, row) in bands.zip(bytes.chunks_mut(3 * width as usize)) {
        context.check_abort()?;
        shrink_band(band, image.row_bytes(), palette.as_ref(), scale as usize, row.as_chunks_mut().0);
    }
    let area = Area { width: width as i32, height: height as i32, ..image.area };
    Ok(Cow::Owned(Image { area, bytes, format: PixelFormat { palette: None, ..image.format }, ..*image }))
}
