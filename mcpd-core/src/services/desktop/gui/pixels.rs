//! Reading the pixels of a screen, a window or a part of either.

use alloc::format;
use alloc::vec::Vec;

use protocol::messages::wb::Region;
use protocol::{Error, ErrorCode, Result};
use xxhash_rust::xxh32::Xxh32;

use crate::base::limits;
use crate::platform::{Area, Detail, PixelError, PixelFormat};
use crate::runtime::files;
use crate::runtime::worker::Context;

/// The number of colours in a palette.
pub const PENS: usize = 256;

/// Pixels read from a screen: one palette index each if the format has a palette, and otherwise three bytes of RGB.
#[derive(Clone)]
pub struct Image {
    pub screen_index: u32,
    /// The image's position on its screen, and its size.
    pub area: Area,
    pub format: PixelFormat,
    /// The pixels, in rows without padding.
    pub bytes: Vec<u8>,
}

impl Image {
    pub fn pixel_bytes(&self) -> usize {
        if self.format.palette.is_some() { 1 } else { 3 }
    }

    pub fn row_bytes(&self) -> usize {
        self.area.width as usize * self.pixel_bytes()
    }

    /// The full palette. Pens that the screen lacks are black.
    pub fn palette(&self) -> [[u8; 3]; PENS] {
        let mut palette = [[0; 3]; PENS];
        for (pen, colour) in palette.iter_mut().zip(self.format.palette.iter().flatten()) {
            *pen = *colour;
        }
        palette
    }

    /// A hash of the width, the pixels and the palette, for detecting changes.
    pub fn digest(&self) -> u32 {
        let mut hash = Xxh32::new(self.area.width as u32);
        hash.update(&self.bytes);
        hash.update(self.format.palette.as_deref().unwrap_or_default().as_flattened());
        hash.digest()
    }
}

/// Refuses a read-only key that asks to read a private screen, which risks a deadlock.
pub fn permit(context: &Context<'_>, region: &Region) -> Result<()> {
    if region.private && context.is_read_only() {
        return Err(
            Error::new(ErrorCode::DENIED, "A read-only key may not read a private screen").hint("Leave out `private`")
        );
    }
    Ok(())
}

/// Reads the pixels of a region.
pub fn take(context: &Context<'_>, region: &Region) -> Result<Image> {
    let os = context.os;
    let scene = super::scene(os, Detail::Outline)?;
    // `frame` is the window or the whole screen, which the region is relative to.
    let (screen_index, screen, frame) = match &region.window {
        Some(name) => {
            let placed = super::window_named(&scene, name, super::TitleMatch::OrPart)?;
            (placed.screen_index, placed.screen, placed.window.area)
        }
        None => {
            let screen = super::screen_at(&scene, region.screen_index)?;
            (region.screen_index, screen, Area { x: 0, y: 0, ..screen.area })
        }
    };
    let area = clip(region, frame, screen.area)?;

    let size = buffer_size(area)?;
    let name = super::public_name(os, screen.id);
    if name.is_none() && !region.private {
        let mut message = format!("Screen {screen_index} is private, and cannot be locked");
        if screen_index == 0 && super::may_be_blanked(os, &scene) {
            message += ". It may be a screen blanker's, and screen_index: 1 is the screen behind it";
        }
        let hint = "Pass private: true to read it with all input stopped, which risks a deadlock";
        return Err(Error::new(ErrorCode::NOT_CAPABLE, message).hint(hint));
    }

    context.need_memory(size + limits::TRANSFER_BUDGET)?;
    let mut bytes = files::buffer(size as usize)?;
    let format = os.read_pixels(screen.id, name.as_deref(), area, &mut bytes).map_err(|error| match error {
        PixelError::Unsupported => Error::new(ErrorCode::NOT_CAPABLE, "Reading pixels needs graphics.library 54")
            .hint("Update to AmigaOS 4.1 Final Edition"),
        PixelError::Changed => Error::new(ErrorCode::BUSY, "The screen closed or changed meanwhile").hint("Try again"),
    })?;
    if format.palette.is_some() {
        bytes.truncate(area.pixels() as usize);
    }
    Ok(Image { screen_index, area, format, bytes })
}

/// The part of the region that lies within both `frame` and the screen, in screen coordinates.
fn clip(region: &Region, frame: Area, screen: Area) -> Result<Area> {
    let bounded = |number: u32| number.min(i16::MAX as u32) as i32;
    let wanted = Area {
        x: bounded(region.x),
        y: bounded(region.y),
        width: bounded(region.width.unwrap_or(u32::MAX)),
        height: bounded(region.height.unwrap_or(u32::MAX)),
    };
    let in_frame = wanted.moved(frame.corner()).overlap(frame);
    in_frame.and_then(|area| area.overlap(Area { x: 0, y: 0, ..screen })).ok_or_else(|| {
        let message = format!("The region has no pixel on the screen, within {}x{}", frame.width, frame.height);
        Error::invalid("x", message)
    })
}

/// The bytes that an area's pixels take, if that is within the limit.
fn buffer_size(area: Area) -> Result<u64> {
    let size = area.pixels() * 3;
    if size > limits::PIXEL_BYTES {
        let message = format!("The region has {size} bytes of pixels, and the limit is {}", limits::PIXEL_BYTES);
        return Err(Error::invalid("width", message).hint("Capture it as several smaller regions"));
    }
    Ok(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_screenshot_has_up_to_64_mib_of_pixels() {
        let row = |width| buffer_size(Area { width, height: 1, ..Area::default() });
        assert_eq!(row((64 << 20) / 3).unwrap(), (64 << 20) - 1);
        assert_eq!(row((64 << 20) / 3 + 1).unwrap_err().code, ErrorCode::INVALID_PARAMS);
    }
}
