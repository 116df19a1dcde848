//! A cache of one machine's latest screenshots, so that the daemon has to send only the tiles that have changed.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fleet_client::link::{CompressionMode, DaemonLink, StreamData, TransferState, Watcher};
use fleet_client::pixels::Pixels;
use mcpd_core::pictures::{TOO_LARGE, file_suits_clients};
use protocol::messages::wb::{Changes, GetChanges, Picture};
use protocol::{Error, Result};

/// The most screenshots in the cache. Each is of a different screen, window, region or scale.
const MAX_CACHED: usize = 4;

struct CachedShot {
    request: GetChanges,
    /// The daemon's name for this picture, which is passed back as `since`.
    token: u64,
    png: Vec<u8>,
}

/// One machine's cached screenshots, oldest first.
#[derive(Default)]
pub struct ScreenshotCache(Mutex<VecDeque<Arc<CachedShot>>>);

/// Draws the changed tiles over a cached screenshot. `stack` is a PNG of those tiles in one column, and `numbers` says
/// where each belongs.
fn apply_tiles(earlier: &CachedShot, numbers: &[u32], stack: &[u8]) -> Result<Vec<u8>> {
    if numbers.is_empty() {
        return Ok(earlier.png.clone());
    }
    let mut pixels = Pixels::decode(&earlier.png)?;
    pixels.place_tiles(numbers, &Pixels::decode(stack)?).and_then(|()| pixels.encode())
}

impl ScreenshotCache {
    fn shots(&self) -> MutexGuard<'_, VecDeque<Arc<CachedShot>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes a screenshot and returns it as a whole PNG, even if only some tiles were transferred.
    pub async fn take(&self, link: &DaemonLink, request: GetChanges, watcher: &Watcher) -> Result<(Picture, Vec<u8>)> {
        let mut earlier = self.shots().iter().find(|shot| shot.request == request).cloned();
        loop {
            let asked = GetChanges { since: earlier.as_ref().map(|shot| shot.token), ..request.clone() };
            let mut png = Vec::new();
            let transfer = &mut TransferState { compression: CompressionMode::NONE, ..TransferState::default() };
            let Changes { picture, token, tiles } =
                link.transfer(&asked, StreamData::Into(&mut png), transfer, watcher).await?;
            if let Some((numbers, earlier)) = tiles.zip(earlier.take()) {
                let drawing = tokio::task::spawn_blocking(move || apply_tiles(&earlier, &numbers, &png));
                png = drawing.await.map_err(|_| Error::cancelled())??;
                // The PNG has grown too large at this scale. `earlier` is now `None`, so the next round asks for a
                // whole new one, which the daemon shrinks to fit.
                if request.fit && !file_suits_clients(png.len()) {
                    continue;
                }
            }

            let note = picture.0.note.clone().or((!file_suits_clients(png.len())).then(|| TOO_LARGE.into()));
            let mut shots = self.shots();
            shots.retain(|shot| shot.request != request);
            if shots.len() == MAX_CACHED {
                shots.pop_front();
            }
            shots.push_back(Arc::new(CachedShot { request, token, png: png.clone() }));
            return Ok((Picture { size: png.len() as u32, note, ..picture.0 }, png));
        }
    }
}
