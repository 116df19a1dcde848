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

/// `progress` is told each row, and can stop the work.
pub fn encode(image: &Image, mut progress: impl FnMut(u32, u32) -> Result<()>) -> Result<Vec<u8>> {
    let (width, height, is_indexed) =
        (image.area.width as u32, image.area.height as u32, image.format.palette.is_some());

    let mut png = Vec::from(SIGNATURE);
    let kind = if is_indexed { INDEXED } else { TRUE_COLOUR };
    put_chunk(&mut png, b"IHDR", &[&width.to_be_bytes()[..], &height.to_be_bytes(), &[8, kind, 0, 0, 0]].concat())?;
    if is_indexed {
        put_chunk(&mut png, b"PLTE", image.palette().as_flattened())?;
    }
    let mut packer = Box::<CompressorOxide>::default();
    packer.set_format_and_level(DataFormat::Zlib, FASTEST);
    let mut pack = |png: &mut Vec<u8>, bytes: &[u8], flush| {
        let (status, _) =
            compress_to_output(&mut packer, bytes, flush, |packed| put_chunk(png, b"IDAT", packed).is_ok());
        if matches!(status, TDEFLStatus::Okay | TDEFLStatus::Done) { Ok(()) } else { Err(short_of_memory()) }
    };

    let (blank, mut filtered) = (vec![0; image.row_bytes()], vec![0; 1 + image.row_bytes()]);
    let mut above = &blank[..];
    for (row, y) in image.bytes.chunks(image.row_bytes()).zip(0..) {
        progress(y, height)?;
        filter(row, core::mem::replace(&mut above, row), is_indexed, &mut filtered);
        pack(&mut png, &filtered, TDEFLFlush::None)?;
    }
    pack(&mut png, &[], TDEFLFlush::Finish)?;
    put_chunk(&mut png, b"IEND", &[])?;
    Ok(png)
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
