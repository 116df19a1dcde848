//! The original leaves a PNG of a whole screen in a file. Cutting and shrinking it happen here.

use data_encoding::HEXLOWER;
use mcpd_core::pictures::{LARGEST_SCALE, TOO_LARGE, file_suits_clients, suits_clients};
use protocol::messages::fs::{Read, Write};
use protocol::messages::wb::{Picture, Screenshot};
use protocol::{Error, Result};
use serde_json::json;

use super::exchange::{Exchange, Flow, Route};
use super::files::{changeable, checked};
use super::replies;
use crate::link::request::{Data, Transfer};
use crate::pixels::Pixels;

const DEEPEST_PALETTE: u32 = 8;

fn suits(picture: &Picture, file: &[u8]) -> bool {
    suits_clients((picture.width, picture.height)) && file_suits_clients(file.len())
}

fn reshape(request: &Screenshot, picture: &mut Picture, file: &[u8]) -> Result<Vec<u8>> {
    let pixels = Pixels::decode(file)?.cut(&request.region.0)?;
    (picture.left, picture.top) = (request.region.0.x as i32, request.region.0.y as i32);
    loop {
        let shrunk = pixels.shrunk(picture.scale);
        (picture.width, picture.height) = (shrunk.width, shrunk.height);
        let file = shrunk.encode()?;
        if !request.fit || suits(picture, &file) || picture.scale == LARGEST_SCALE {
            return Ok(file);
        }
        picture.scale += 1;
    }
}

impl Exchange<'_> {
    pub async fn screenshot(&self, request: Screenshot, mut flow: Flow<'_, '_>) -> Result<Picture> {
        if !(1..=LARGEST_SCALE).contains(&request.scale) {
            return Err(Error::invalid("scale", format!("`scale` must be from 1 to {LARGEST_SCALE}")));
        }
        request.remote_path.iter().try_for_each(|path| changeable("remote_path", path).map(drop))?;
        let region = &request.region.0;
        let (picture, mut file) = self.capture(region.screen_index).await?;
        let mut picture = Picture { scale: request.scale, ..picture };
        let is_part = region.x > 0 || region.y > 0 || region.width.is_some() || region.height.is_some();
        if is_part || request.scale > 1 || (request.fit && !suits(&picture, &file)) {
            file = reshape(&request, &mut picture, &file)?;
        }
        if let Some(path) = request.remote_path.clone() {
            let (transfer, route) = (&mut Transfer::default(), &mut Route::default());
            self.write(Write { path, ..Write::default() }, Flow { data: Data::From(&mut &file[..]), transfer, route })
                .await?;
        }
        if request.send {
            flow.store(self, &file)?;
        }
        let note = (!suits(&picture, &file)).then(|| TOO_LARGE.into());
        Ok(Picture { size: file.len() as u32, remote_path: request.remote_path.unwrap_or_default(), note, ..picture })
    }

    async fn capture(&self, screen_index: u32) -> Result<(Picture, Vec<u8>)> {
        let scratch = checked("path", &format!("T:fleet-shot-{}.png", HEXLOWER.encode(&crate::random::<4>()?)))?;
        let request = json!({"screen_index": screen_index, "path": scratch.to_string()});
        let fetched = async {
            let picture: Picture = replies::typed(&self.ask_patiently("wb.screenshot", request).await?);
            if picture.depth <= DEEPEST_PALETTE && self.daemon.is_before(2, 4) {
                return Err(self.daemon.lacks("gives only garbage for a screen of 256 colours or fewer"));
            }
            let (mut file, transfer, route) = (Vec::new(), &mut Transfer::default(), &mut Route::default());
            let read =
                Read { path: scratch.to_string(), max_bytes: Some(mcpd_core::limits::PIXEL_BYTES), ..Read::default() };
            self.read(read, Flow { data: Data::Into(&mut file), transfer, route }).await?;
            Ok((picture, file))
        };
        let outcome = fetched.await;
        let _ = self.remove(&scratch).await;
        outcome
    }
}
