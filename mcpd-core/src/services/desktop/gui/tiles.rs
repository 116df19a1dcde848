//! Finding the tiles of an image that differ from an image that a client already has. Only a hash of each tile is kept.

use alloc::vec::Vec;

use protocol::Result;
use protocol::messages::wb::TILE;
use xxhash_rust::xxh32::xxh32;
use xxhash_rust::xxh64::Xxh64;

use super::pixels::Image;
use crate::platform::Area;
use crate::runtime::files;
use crate::runtime::tables::screenshots::Tiles;

const SIDE: usize = TILE as usize;

impl Tiles {
    /// Hashes each tile of `image`, which has already been shrunk by `scale` from pixels with this digest.
    pub fn of(image: &Image, scale: u32, digest: u32) -> Self {
        let tiles_across = (image.area.width as usize).div_ceil(SIDE);
        let mut hashes = alloc::vec![0; tiles_across * (image.area.height as usize).div_ceil(SIDE)];
        for (band, hashes) in image.bytes.chunks(SIDE * image.row_bytes()).zip(hashes.chunks_mut(tiles_across)) {
            for row in band.chunks(image.row_bytes()) {
                for (part, hash) in row.chunks(SIDE * image.pixel_bytes()).zip(&mut *hashes) {
                    *hash = xxh32(part, *hash);
                }
            }
        }

        let mut all = Xxh64::new(scale.into());
        all.update(&image.area.width.to_be_bytes());
        all.update(&image.area.height.to_be_bytes());
        all.update(image.format.palette.as_deref().unwrap_or_default().as_flattened());
        let form = all.digest();
        for hash in &hashes {
            all.update(&hash.to_be_bytes());
        }
        Self { token: all.digest(), scale, digest, form, hashes }
    }

    /// The numbers of the tiles that differ. `None` if the whole image should be sent instead, because its size, scale
    /// or palette has changed, or more than half of its tiles have.
    pub fn changed_since(&self, earlier: &Self) -> Option<Vec<u32>> {
        let pairs = self.hashes.iter().zip(&earlier.hashes).zip(0..);
        let changed: Vec<u32> = pairs.filter(|((now, then), _)| now != then).map(|(_, number)| number).collect();
        (self.form == earlier.form && changed.len() <= self.hashes.len() / 2).then_some(changed)
    }
}

/// An image of the numbered tiles, one below the other. Tiles at the edges of `image` are padded with zeros.
pub fn stack(image: &Image, numbers: &[u32]) -> Result<Image> {
    let tiles_across = (image.area.width as usize).div_ceil(SIDE);
    let tile_row_bytes = SIDE * image.pixel_bytes();
    let mut bytes = files::buffer(numbers.len() * SIDE * tile_row_bytes)?;
    for (tile, number) in bytes.chunks_mut(SIDE * tile_row_bytes).zip(numbers.iter().map(|number| *number as usize)) {
        let rows = image.bytes.chunks(image.row_bytes()).skip(number / tiles_across * SIDE);
        for (out, row) in tile.chunks_mut(tile_row_bytes).zip(rows) {
            let part = row.chunks(tile_row_bytes).nth(number % tiles_across).unwrap_or_default();
            out[..part.len()].copy_from_slice(part);
        }
    }
    let area = Area { x: 0, y: 0, width: SIDE as i32, height: (numbers.len() * SIDE) as i32 };
    Ok(Image { area, bytes, format: image.format.clone(), ..*image })
}
