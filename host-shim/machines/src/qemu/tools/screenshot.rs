//! `qemu_screenshot`: the emulated display, whatever state the guest is in.

use std::fs;

use data_encoding::BASE64;
use fleet_client::caller::ToolClient;
use fleet_client::local_files::{destination, local_error};
use fleet_client::objects::{check_inline_size, internal};
use fleet_client::pixels::Pixels;
use fleet_client::tool::{HostTool, ToolContext};
use mcpd_core::pictures::{MAX_SCALE, file_suits_clients, suits_clients};
use protocol::methods::Traits;
use protocol::{ErrorCode, Result, record};
use qapi::qmp;

use super::common::open_monitor;
use crate::qemu::absolute;

record! {
    pub struct TakeGuestScreenshot {
        /// Save it in this file or folder on this computer.
        save_path: Option<String> = None,
        /// Return the image.
        inline: bool = true,
        /// Shrink the returned image as needed, to a size that AI clients take unchanged. Over MCP that is the default.
        fit: Option<bool> = None,
    }

    pub struct GuestScreenshot {
        /// The width in pixels.
        width: u32,
        /// The height in pixels.
        height: u32,
        /// The PNG's size in bytes.
        size: u64,
        /// The file on this computer.
        saved_to: Option<String>,
        /// The PNG in base64, from the command line. Over MCP it is null, and the PNG is an image block.
        image_b64: Option<String>,
        /// The factor by which the returned image is smaller.
        scale: u32,
    }
}

/// Parses a PPM as QEMU writes it. Returns its width, its height and its RGB bytes.
pub fn read_ppm(file: &[u8]) -> Option<(u32, u32, &[u8])> {
    let mut parts = file.strip_prefix(b"P6\n")?.splitn(4, u8::is_ascii_whitespace);
    let mut number = || str::from_utf8(parts.next()?).ok()?.parse::<u32>().ok();
    let (width, height, 255) = (number()?, number()?, number()?) else { return None };
    Some((width, height, parts.next()?))
}

/// Shrinks the picture by the smallest whole factor at which AI clients take it unchanged. Returns the PNG and the
/// factor.
fn fitted(pixels: &Pixels, mut png: Vec<u8>) -> Result<(Vec<u8>, u32)> {
    let mut scale = 1;
    while scale < MAX_SCALE {
        if file_suits_clients(png.len()) && suits_clients((pixels.width.div_ceil(scale), pixels.height.div_ceil(scale)))
        {
            break;
        }
        scale += 1;
        png = pixels.shrunk(scale).encode()?;
    }
    Ok((png, scale))
}

impl HostTool for TakeGuestScreenshot {
    type Reply = GuestScreenshot;
    const TITLE: &str = "qemu.screenshot";
    const DESCRIPTION: &str =
        "A PNG of a QEMU guest's display. It needs no daemon, so it shows a boot or a freeze too.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.despite_lease().naming_target();
    const RETURNS_IMAGE: bool = true;
    const WRITING_PARAMETERS: &[&str] = &["save_path"];

    async fn run(self, call: ToolContext<'_>) -> Result<GuestScreenshot> {
        let local = self.save_path.map(|path| destination(&path, "screenshot.png")).transpose()?;

        let scratch = fleet_client::private_folders::temporary()
            .map_err(|error| local_error("write in", &std::env::temp_dir(), &error))?;
        let dump = scratch.path().join("screen.ppm");
        // Ask for the default format, PPM, since not every build of QEMU writes PNG.
        let command = qmp::screendump { filename: absolute(&dump), device: None, head: None, format: None };
        let dumped = open_monitor(call).await?.run(command).await;
        dumped.map_err(|error| match error.code {
            ErrorCode::FAILED => error.hint("The guest needs a graphics card, and QEMU must run here as this user"),
            _ => error,
        })?;

        let ppm = fs::read(&dump).map_err(|error| local_error("read", &dump, &error))?;
        let (width, height, rgb) = read_ppm(&ppm).ok_or_else(|| internal("QEMU's screen dump is not a PPM file"))?;
        let pixels = Pixels { width, height, rgb: rgb.into() };
        let png = pixels.encode()?;
        if let Some(path) = &local {
            fleet_client::local_files::save(path, &png).map_err(|error| local_error("write", path, &error))?;
        }

        let size = png.len() as u64;
        let fits = self.inline && self.fit.unwrap_or(ToolClient::current().is_mcp);
        let (png, scale) = if fits { fitted(&pixels, png)? } else { (png, 1) };
        if self.inline {
            check_inline_size(png.len()).map_err(|error| error.hint("Pass save_path with inline: false"))?;
        }
        let saved_to = local.map(|path| path.display().to_string());
        Ok(GuestScreenshot {
            width,
            height,
            size,
            saved_to,
            image_b64: self.inline.then(|| BASE64.encode(&png)),
            scale,
        })
    }
}
