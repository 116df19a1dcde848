//! The original leaves a PNG of a whole screen in a file. Cutting and shrinking it happen here.

use std::io::Cursor;

use data_encoding::HEXLOWER;
use mcpd_core::pictures::{CLIENT_BYTES, LARGEST_SCALE, TOO_LARGE, suits_clients};
use protocol::messages::fs::{Read, Write};
use protocol::messages::wb::{Picture, Region, Screenshot};
use protocol::{Error, ErrorCode, Result};
use serde_json::json;

use super::files::{changeable, checked};
use super::{Exchange, Flow, Route, replies};
use crate::link::{Data, Transfer};

const DEEPEST_PALETTE: u32 = 8;

struct Pixels {
    width: u32,
    height: u32,
    rgb: Vec<u8>,
}

fn unreadable(problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::FAILED, format!("The daemon's PNG cannot be read: {problem}")).hint("Take it again")
}

impl Pixels {
    fn decode(file: &[u8]) -> Result<Self> {
        let mut decoder = png::Decoder::new(Cursor::new(file));
        decoder.set_transformations(png::Transformations::normalize_to_color8());
        let mut reader = decoder.read_info().map_err(unreadable)?;
        let size = reader.output_buffer_size().filter(|size| *size as u64 <= mcpd_core::limits::PIXEL_BYTES);
        let mut rgb = vec![0; size.ok_or_else(|| unreadable("it is too large"))?];
        let frame = reader.next_frame(&mut rgb).map_err(unreadable)?;
        let is_rgb = frame.color_type == png::ColorType::Rgb;
        is_rgb
            .then_some(Self { width: frame.width, height: frame.height, rgb })
            .ok_or_else(|| unreadable("it is not RGB"))
    }

    fn cut(&self, region: &Region) -> Result<Self> {
        let side = |all: u32, start, wanted: Option<u32>| all.saturating_sub(start).min(wanted.unwrap_or(u32::MAX));
        let (width, height) = (side(self.width, region.x, region.width), side(self.height, region.y, region.height));
        if width == 0 || height == 0 {
            return Err(Error::invalid(
                "x",
                format!("The region is outside the screen of {} by {}", self.width, self.height),
            ));
        }
        let rows = self.rgb.chunks(3 * self.width as usize).skip(region.y as usize).take(height as usize);
        let rgb = rows.flat_map(|row| &row[3 * region.x as usize..][..3 * width as usize]).copied().collect();
        Ok(Self { width, height, rgb })
    }

    /// Each pixel is the mean of its block.
    fn shrunk(&self, scale: u32) -> Self {
        let (width, height) = (self.width.div_ceil(scale), self.height.div_ceil(scale));
        let mut sums = vec![[0; 4]; (width * height) as usize];
        for (pixel, index) in self.rgb.chunks(3).zip(0..) {
            let sum = &mut sums[(index / self.width / scale * width + index % self.width / scale) as usize];
            sum.iter_mut().zip(pixel.iter().chain([&1])).for_each(|(sum, part)| *sum += u32::from(*part));
        }
        let rgb =
            sums.into_iter().flat_map(|[red, green, blue, count]| [red, green, blue].map(|it| (it / count) as u8));
        Self { width, height, rgb: rgb.collect() }
    }

    fn encode(&self) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.width, self.height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header().and_then(|mut writer| writer.write_image_data(&self.rgb)).map_err(unreadable)?;
        Ok(file)
    }
}

fn suits(picture: &Picture, file: &[u8]) -> bool {
    suits_clients((picture.width, picture.height)) && file.len() <= CLIENT_BYTES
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
