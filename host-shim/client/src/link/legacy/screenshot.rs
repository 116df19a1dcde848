//! Screenshots over the legacy wire. The daemon of MCP-AmigaOS4 saves a whole screen as a PNG file, which this host
//! crops and scales.

use data_encoding::HEXLOWER;
use mcpd_core::pictures::{MAX_SCALE, TOO_LARGE, file_suits_clients, suits_clients};
use protocol::messages::fs::{Read, Write};
use protocol::messages::wb::{Picture, Screenshot};
use protocol::{Error, Result};
use serde_json::json;

use super::exchange::{CallStream, Exchange, LegacyRoute};
use super::files::{parse_path, parse_writable_path};
use super::replies;
use crate::link::request::{StreamData, TransferState};
use crate::pixels::Pixels;

/// A screen with at most this many bits for each pixel has a palette.
const MAX_PALETTE_DEPTH: u32 = 8;

/// Whether MCP clients accept an image of these dimensions and this file size.
fn is_small_enough(picture: &Picture, file: &[u8]) -> bool {
    suits_clients((picture.width, picture.height)) && file_suits_clients(file.len())
}

/// Crops and scales a PNG, and updates `picture` to match. With `fit`, the scale grows until the image is small enough.
fn crop_and_scale(request: &Screenshot, picture: &mut Picture, file: &[u8]) -> Result<Vec<u8>> {
    let pixels = Pixels::decode(file)?.cut(&request.region.0)?;
    picture.left = request.region.0.x as i32;
    picture.top = request.region.0.y as i32;
    loop {
        let shrunk = pixels.shrunk(picture.scale);
        picture.width = shrunk.width;
        picture.height = shrunk.height;
        let file = shrunk.encode()?;
        if !request.fit || is_small_enough(picture, &file) || picture.scale == MAX_SCALE {
            return Ok(file);
        }
        picture.scale += 1;
    }
}

impl Exchange<'_> {
    pub async fn screenshot(&self, request: Screenshot, mut stream: CallStream<'_, '_>) -> Result<Picture> {
        if !(1..=MAX_SCALE).contains(&request.scale) {
            return Err(Error::invalid("scale", format!("`scale` must be from 1 to {MAX_SCALE}")));
        }
        if let Some(path) = &request.remote_path {
            parse_writable_path("remote_path", path)?;
        }

        let region = &request.region.0;
        let (picture, mut file) = self.capture(region.screen_index).await?;
        let mut picture = Picture { scale: request.scale, ..picture };
        let is_part = region.x > 0 || region.y > 0 || region.width.is_some() || region.height.is_some();
        if is_part || request.scale > 1 || (request.fit && !is_small_enough(&picture, &file)) {
            file = crop_and_scale(&request, &mut picture, &file)?;
        }

        if let Some(path) = request.remote_path.clone() {
            let upload = CallStream {
                data: StreamData::From(&mut &file[..]),
                transfer: &mut TransferState::default(),
                route: &mut LegacyRoute::default(),
            };
            self.write(Write { path, ..Write::default() }, upload).await?;
        }
        if request.send {
            stream.store(self, &file)?;
        }
        let note = (!is_small_enough(&picture, &file)).then(|| TOO_LARGE.into());
        Ok(Picture { size: file.len() as u32, remote_path: request.remote_path.unwrap_or_default(), note, ..picture })
    }

    /// Has the daemon save a screen in a temporary file, and returns its description and the PNG.
    async fn capture(&self, screen_index: u32) -> Result<(Picture, Vec<u8>)> {
        let scratch = parse_path("path", &format!("T:fleet-shot-{}.png", HEXLOWER.encode(&crate::random::<4>()?)))?;
        let request = json!({"screen_index": screen_index, "path": scratch.to_string()});
        let fetched = async {
            let picture: Picture = replies::typed(&self.ask_without_timeout("wb.screenshot", request).await?);
            if picture.depth <= MAX_PALETTE_DEPTH && self.daemon.is_before(2, 4) {
                return Err(self.daemon.lacks("captures only garbage from a screen of 256 colours or fewer"));
            }
            let mut file = Vec::new();
            let download = CallStream {
                data: StreamData::Into(&mut file),
                transfer: &mut TransferState::default(),
                route: &mut LegacyRoute::default(),
            };
            let read =
                Read { path: scratch.to_string(), max_bytes: Some(mcpd_core::limits::PIXEL_BYTES), ..Read::default() };
            self.read(read, download).await?;
            Ok((picture, file))
        };
        let outcome = fetched.await;
        let _ = self.remove(&scratch).await;
        outcome
    }
}
