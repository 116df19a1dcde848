//! Encoding a PNG a row at a time. AmigaOS has no encoder, and the crates that have one need `std`.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;

use miniz_oxide::DataFormat;
use miniz_oxide::deflate::core::{CompressorOxide, TDEFLFlush, TDEFLStatus, compress_to_output};
use protocol::Result;

use super::pixels::Image;
use crate::hub::short_of_memory;

const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
const TRUE_COLOUR: u8 = 2;
const INDEXED: u8 = 3;
const FILTER_NONE: u8 = 0;
const FILTER_SUB: u8 = 1;
const FILTER_UP: u8 = 2;
const FASTEST: u8 = 1;
const PENS: usize = 256;

/// The width and the height at a scale. A partial block at the edge still makes a pixel.
pub fn size_at(image: &Image, scale: u32) -> (u32, u32) {
    ((image.area.width as u32).div_ceil(scale), (image.area.height as u32).div_ceil(scale))
}

/// `progress` is told each row, and can stop the work.
pub fn encode(image: &Image, scale: u32, mut progress: impl FnMut(u32, u32) -> Result<()>) -> Result<Vec<u8>> {
    let (width, height) = size_at(image, scale);
    let mut palette = [[0; 3]; PENS];
    palette.iter_mut().zip(image.format.palette.iter().flatten()).for_each(|(place, colour)| *place = *colour);
    let is_indexed = image.format.palette.is_some() && scale == 1;

    let mut png = Vec::from(SIGNATURE);
    let kind = if is_indexed { INDEXED } else { TRUE_COLOUR };
    put_chunk(&mut png, b"IHDR", &[&width.to_be_bytes()[..], &height.to_be_bytes(), &[8, kind, 0, 0, 0]].concat())?;
    if is_indexed {
        put_chunk(&mut png, b"PLTE", palette.as_flattened())?;
    }
    let mut packer = Box::<CompressorOxide>::default();
    packer.set_format_and_level(DataFormat::Zlib, FASTEST);
    let mut pack = |png: &mut Vec<u8>, bytes: &[u8], flush| {
        let (status, _) =
            compress_to_output(&mut packer, bytes, flush, |packed| put_chunk(png, b"IDAT", packed).is_ok());
        if matches!(status, TDEFLStatus::Okay | TDEFLStatus::Done) { Ok(()) } else { Err(short_of_memory()) }
    };

    let row_bytes = width as usize * if is_indexed { 1 } else { 3 };
    let (mut row, mut above, mut filtered) = (vec![0; row_bytes], vec![0; row_bytes], vec![0; 1 + row_bytes]);
    let mut sums = vec![[0; 3]; width as usize];
    let source_row_bytes = image.bytes.len() / image.area.height as usize;
    for (band, y) in image.bytes.chunks(source_row_bytes * scale as usize).zip(0..) {
        progress(y, height)?;
        match scale {
            1 => row.copy_from_slice(band),
            _ => shrink(
                band,
                source_row_bytes,
                image.format.palette.as_ref().map(|_| &palette),
                scale as usize,
                &mut sums,
                &mut row,
            ),
        }
        filter(&row, &above, is_indexed, &mut filtered);
        pack(&mut png, &filtered, TDEFLFlush::None)?;
        core::mem::swap(&mut row, &mut above);
    }
    pack(&mut png, &[], TDEFLFlush::Finish)?;
    put_chunk(&mut png, b"IEND", &[])?;
    Ok(png)
}

/// Each pixel is the mean of a block, so that thin lines and text fade and do not vanish.
fn shrink(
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

/// Desktops are flat areas and repeated rows, which these filters turn into zeros.
fn filter(row: &[u8], above: &[u8], is_indexed: bool, out: &mut [u8]) {
    let (kind, out) = out.split_at_mut(1);
    if row == above {
        kind[0] = FILTER_UP;
        out.fill(0);
    } else if is_indexed {
        kind[0] = FILTER_NONE;
        out.copy_from_slice(row);
    } else {
        kind[0] = FILTER_SUB;
        out[..3].copy_from_slice(&row[..3]);
        out[3..]
            .iter_mut()
            .zip(row[3..].iter().zip(row))
            .for_each(|(out, (byte, left))| *out = byte.wrapping_sub(*left));
    }
}

fn put_chunk(png: &mut Vec<u8>, kind: &[u8; 4], data: &[u8]) -> Result<()> {
    png.try_reserve(data.len() + 12).map_err(|_| short_of_memory())?;
    png.extend((data.len() as u32).to_be_bytes());
    let start = png.len();
    png.extend(kind);
    png.extend_from_slice(data);
    png.extend(crc32fast::hash(&png[start..]).to_be_bytes());
    Ok(())
}
