//! Encoding a PNG a row at a time. AmigaOS has no encoder, and the crates that have one need `std`.

use alloc::vec::Vec;

use amiga_bulk::rows::RowCompressor;
use protocol::Result;

use super::pixels::Image;
use crate::base::errors::short_of_memory;

const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
/// The bytes that a chunk has besides its data: length, type and CRC.
const CHUNK_OVERHEAD: usize = 12;
const BIT_DEPTH: u8 = 8;
const TRUE_COLOUR: u8 = 2;
const INDEXED: u8 = 3;
const FILTER_NONE: u8 = 0;
/// The size of the largest image that is quick enough to compress a second time.
const MAX_RECOMPRESSED_BYTES: usize = 256 << 10;
const DEFLATE_LEVEL: u8 = 3;

/// Encodes an image. `progress` is called with each row's number and the row count, and can stop the work by failing.
pub fn encode(image: &Image, mut progress: impl FnMut(u32, u32) -> Result<()>) -> Result<Vec<u8>> {
    let (width, height) = (image.area.width as u32, image.area.height as u32);
    let is_indexed = image.format.palette.is_some();

    let mut png = Vec::from(SIGNATURE);
    let colour_type = if is_indexed { INDEXED } else { TRUE_COLOUR };
    // The zeros select the standard compression and filter methods, and no interlacing.
    let header = [&width.to_be_bytes()[..], &height.to_be_bytes(), &[BIT_DEPTH, colour_type, 0, 0, 0]].concat();
    put_chunk(&mut png, b"IHDR", &header)?;
    if is_indexed {
        put_chunk(&mut png, b"PLTE", image.palette().as_flattened())?;
    }

    let mut packer =
        RowCompressor::new(&image.bytes, image.pixel_bytes(), image.row_bytes()).map_err(|_| short_of_memory())?;
    for y in 0..height {
        progress(y, height)?;
        packer.compress_row().map_err(|_| short_of_memory())?;
    }
    put_chunk(&mut png, b"IDAT", &recompress_if_smaller(packer.finish().map_err(|_| short_of_memory())?, image))?;
    put_chunk(&mut png, b"IEND", &[])?;
    Ok(png)
}

/// Compresses a small image again with a general deflate if `stream` came out large, and returns the smaller result.
/// Scaling down can turn a pattern into one that only a general deflate finds.
fn recompress_if_smaller(stream: Vec<u8>, image: &Image) -> Vec<u8> {
    if image.bytes.len() > MAX_RECOMPRESSED_BYTES || stream.len() < image.bytes.len() / 8 {
        return stream;
    }
    let rows: Vec<&[u8]> = image.bytes.chunks(image.row_bytes()).flat_map(|row| [&[FILTER_NONE], row]).collect();
    let general = miniz_oxide::deflate::compress_to_vec_zlib(&rows.concat(), DEFLATE_LEVEL);
    if general.len() < stream.len() { general } else { stream }
}

fn put_chunk(png: &mut Vec<u8>, kind: &[u8; 4], data: &[u8]) -> Result<()> {
    // Reserve room for the final IEND chunk too, so that adding it does not double the buffer.
    png.try_reserve_exact(data.len() + 2 * CHUNK_OVERHEAD).map_err(|_| short_of_memory())?;
    png.extend((data.len() as u32).to_be_bytes());
    let start = png.len();
    png.extend(kind);
    png.extend_from_slice(data);
    png.extend(crc32fast::hash(&png[start..]).to_be_bytes());
    Ok(())
}
