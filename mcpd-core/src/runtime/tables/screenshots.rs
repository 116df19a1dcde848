//! The hashes of the screenshots that clients have, so that only changes need be sent.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::base::limits;

/// The hashes of the tiles of one image that was sent.
#[derive(Clone)]
pub struct Tiles {
    /// A hash of the whole content, so a client that names this token has exactly this image.
    pub token: u64,
    pub scale: u32,
    /// The digest of the pixels before they were shrunk.
    pub digest: u32,
    /// A hash of the image's size, scale and palette.
    pub form: u64,
    /// One hash for each tile.
    pub hashes: Vec<u32>,
}

/// The latest images of all clients, the newest last.
#[derive(Default)]
pub struct SentScreenshots(VecDeque<Arc<Tiles>>);

impl SentScreenshots {
    pub fn find(&self, token: u64) -> Option<Arc<Tiles>> {
        self.0.iter().find(|tiles| tiles.token == token).cloned()
    }

    /// Stores an image as the newest, dropping the oldest if the table is full.
    pub fn add(&mut self, tiles: Tiles) {
        self.0.retain(|other| other.token != tiles.token);
        self.0.drain(..self.0.len().saturating_sub(limits::SHOWN_IMAGES - 1));
        self.0.push_back(Arc::new(tiles));
    }
}
