//! graphics.library: reading a screen.

use amiga_desktop::{self as model, Rect};

use super::abi::*;
use super::{intuition, mirror};
use crate::calls::{Call, Flow, Library, Result, methods, violation};
use crate::exec::libraries::interface;
use crate::os::Os;

const FIRST_WITH_READ_PIXEL_ARRAY: u16 = 54;
/// A bitmap is wider than its screen unless that is a multiple of this.
const ROW_ALIGNMENT: u32 = 64;

pub static LIBRARY: Library = Library {
    key: "graphics",
    name: "graphics.library",
    interface_name: "main",
    version: 1,
    kind: "the graphics interface",
    tables: &[interface::METHODS, METHODS],
};

methods! {
    672 GetRGB32 [WAITS] get_rgb32;
    716 GetBitMapAttr [WAITS] get_bitmap_attr;
    860 ReadPixelArray [WAITS] read_pixel_array;
}

/// The screen that has a block of this kind at `start`, if the caller may read it now.
fn screen_with<'a>(os: &'a Os, kind: &str, start: u32, wanted: &str, given: u32) -> Result<&'a model::Screen> {
    let Some(screen) = os.desktop.mirror.screen_with(kind, start).and_then(|id| os.desktop.model.screen(id)) else {
        return violation!("expected {wanted}, but got {}", os.memory.describe(given));
    };
    intuition::require_steady(os, screen)?;
    Ok(screen)
}

fn get_bitmap_attr(os: &mut Os, call: &Call) -> Result<Flow> {
    let [bitmap, attribute, ..] = call.args;
    let screen = screen_with(os, mirror::BITMAP, bitmap, "what a screen's RastPort.BitMap points to", bitmap)?;
    let (width, depth) = (screen.rect.width as u32, u32::from(screen.depth));
    Ok(Flow::Return(match attribute {
        BMA_DEPTH => depth,
        BMA_WIDTH => width.next_multiple_of(ROW_ALIGNMENT),
        BMA_ACTUALWIDTH => width,
        BMA_HEIGHT => screen.rect.height as u32,
        BMA_ISRTG => 1,
        BMA_BYTESPERPIXEL => depth.div_ceil(8),
        BMA_BITSPERPIXEL => depth.next_multiple_of(8),
        _ => return violation!("attribute {attribute} is not one that os4run implements"),
    }))
}

fn get_rgb32(os: &mut Os, call: &Call) -> Result<Flow> {
    let [map, first, count, table, ..] = call.args;
    let palette = &screen_with(os, mirror::COLOUR_MAP, map, "a screen's ColorMap", map)?.palette;
    let (first, count) = (usize::from(first as u16), usize::from(count as u16));
    let Some(colours) = palette.get(first..first + count) else {
        return violation!("{count} colours from pen {first} were asked for, but the screen has {}", palette.len());
    };
    let words: Vec<u8> = colours.as_flattened().iter().flat_map(|&level| [level; 4]).collect();
    os.memory.write(table, &words)?;
    Ok(Flow::ReturnNothing)
}

fn read_pixel_array(os: &mut Os, call: &Call) -> Result<Flow> {
    let version = os.desktop.model.graphics_version();
    if version.version < FIRST_WITH_READ_PIXEL_ARRAY {
        return violation!("a call past the end of the interface: graphics.library {version} has no ReadPixelArray");
    }
    let [port, left, top, buffer, buffer_x, buffer_y, stride] = call.args;
    let on_stack = |index: u32| os.memory.word(call.stack_pointer + 8 + 4 * index);
    let (format, width, height) = (on_stack(0)?, on_stack(1)?, on_stack(2)?);
    let start = port.wrapping_sub(Screen::RastPort.offset);
    let screen = screen_with(os, mirror::SCREEN, start, "the RastPort inside a Screen", port)?;
    let (id, has_pens, area) = (screen.id, screen.has_pens(), screen.area());
    let pixel_size: u32 = match format {
        PIXF_R8G8B8 => 3,
        PIXF_CLUT if has_pens => 1,
        PIXF_CLUT => return violation!("a screen of {} bits has no pens to read", screen.depth),
        _ => return violation!("pixel format {format} is not one that os4run implements"),
    };

    let rect = Rect::new(left as i32, top as i32, width as i32, height as i32);
    let frame = super::model_now(os).frame(id);
    let Some(pixels) = frame.and_then(|frame| if format == PIXF_CLUT { frame.pens(rect) } else { frame.rgb(rect) })
    else {
        let Rect { width: most_x, height: most_y, .. } = area;
        return violation!("{width} by {height} pixels at {left}, {top} are not on a screen of {most_x} by {most_y}");
    };
    let (indent, row_size) = (u128::from(buffer_x) * u128::from(pixel_size), width * pixel_size);
    if indent + u128::from(row_size) > stride.into() {
        return violation!("rows of {stride} bytes are too short for {width} pixels from column {buffer_x}");
    }
    let row_start = |row: u32| (u128::from(buffer_y) + u128::from(row)) * u128::from(stride) + indent;
    os.memory.check(buffer, u32::try_from(row_start(height - 1) + u128::from(row_size)).unwrap_or(u32::MAX), true)?;
    // As on the OS, asking a screen of pens for colours silently does nothing.
    if has_pens == (format == PIXF_CLUT) {
        for (pixels, row) in pixels.chunks(row_size as usize).zip(0..) {
            os.memory.write(buffer + row_start(row) as u32, pixels)?;
        }
    }
    Ok(Flow::ReturnNothing)
}
