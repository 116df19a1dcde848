//! The tool `wb_screenshot`, which returns the daemon's PNG to the client, saves it to a file, or both.

mod screens;

use data_encoding::BASE64;
use fleet_client::caller::ToolClient;
use fleet_client::fleet::FleetTarget;
use fleet_client::link::{CompressionMode, StreamData, TransferState, Watcher};
use fleet_client::local_files::{destination, local_error, save};
use fleet_client::objects::check_inline_size;
use fleet_client::tool::{HostTool, ToolContext};
use mcpd_core::pictures::{file_suits_clients, suits_clients};
use protocol::messages::wb::{self, Picture};
use protocol::methods::Traits;
use protocol::wire::Inline;
use protocol::{Method, Result, record};

use self::screens::ScreenshotCache;

const DEFAULT_REMOTE_PATH: &str = "T:mcpd-shot.png";

record! {
    /// The tool `wb_screenshot`.
    pub struct TakeScreenshot {
        /// What to capture.
        region: Inline<wb::Region>,
        /// Shrink by this whole factor, up to 16.
        scale: u32 = 1,
        /// Shrink further as needed, to a size that AI clients do not rescale. Over MCP that is the default for the
        /// returned image, unless scale is above 1.
        fit: Option<bool> = None,
        /// Return the image.
        inline: bool = true,
        /// Save it in this file or folder on this computer.
        save_path: Option<String> = None,
        /// Save it in this file on the Amiga.
        remote_path: Option<String> = None,
        /// Save it on the Amiga as T:mcpd-shot.png, unless remote_path names another file.
        keep_remote: bool = false,
    }

    /// The result of `wb_screenshot`.
    pub struct ScreenshotReply {
        /// The machine.
        target: String,
        /// What was captured.
        picture: Inline<Picture>,
        /// The file on this computer.
        saved_to: Option<String>,
        /// The PNG in base64, from the command line. Over MCP it is null, and the PNG is an image block.
        image_b64: Option<String>,
    }
}

impl HostTool for TakeScreenshot {
    type Reply = ScreenshotReply;
    const TITLE: &str = "wb.screenshot";
    const DESCRIPTION: &str = "\
        A PNG of a screen, a window or a region. Pass the returned left, top and scale to input_click with a point \
        in the image.";
    const TRAITS: Traits = Traits::DESTRUCTIVE;
    const RETURNS_IMAGE: bool = true;
    const WRITING_PARAMETERS: &[&str] = &["save_path", "remote_path", "keep_remote"];

    async fn run(self, call: ToolContext<'_>) -> Result<ScreenshotReply> {
        let target = call.target()?;
        if self.fit.is_some() || self.scale > 1 || !self.inline || !ToolClient::current().is_mcp {
            return take(target, self, call.watcher).await;
        }

        // An MCP client that has not chosen a size gets an image that is shrunk to fit.
        let fitted = Self { region: self.region.clone(), fit: Some(true), ..Self::default() };
        if self.save_path.is_none() && self.remote_path.is_none() && !self.keep_remote {
            return take(target, Self { scale: self.scale, ..fitted }, call.watcher).await;
        }
        // A saved file keeps its full size. If that is too large to return, a second, shrunk screenshot is taken.
        let saved = take(target, self, call.watcher).await?;
        let Picture { width, height, size, .. } = saved.picture.0;
        if suits_clients((width, height)) && file_suits_clients(size as usize) {
            return Ok(saved);
        }
        let mut shot = take(target, fitted, call.watcher).await?;
        shot.saved_to = saved.saved_to;
        shot.picture.0.remote_path = saved.picture.0.remote_path;
        Ok(shot)
    }
}

/// Takes one screenshot, exactly as the request describes it.
async fn take(target: &FleetTarget, request: TakeScreenshot, watcher: &Watcher) -> Result<ScreenshotReply> {
    let TakeScreenshot { region, scale, fit, inline, save_path, remote_path, keep_remote } = request;
    let fit = fit.unwrap_or(false);
    let local = save_path.map(|path| destination(&path, "screenshot.png")).transpose()?;
    let remote_path = remote_path.or_else(|| keep_remote.then(|| DEFAULT_REMOTE_PATH.into()));

    let link = target.link().await?;
    let send = inline || local.is_some();
    let (picture, png) = if send && remote_path.is_none() && link.has(wb::GetChanges::INFO, watcher).await? {
        let request = wb::GetChanges { region, scale, fit, since: None };
        target.state::<ScreenshotCache>().take(link, request, watcher).await?
    } else {
        let shot = wb::Screenshot { region, scale, fit, remote_path, send };
        let mut png = Vec::new();
        let mut transfer = TransferState { compression: CompressionMode::NONE, ..TransferState::default() };
        (link.transfer(&shot, StreamData::Into(&mut png), &mut transfer, watcher).await?, png)
    };

    if let Some(path) = &local {
        save(path, &png).map_err(|error| local_error("write", path, &error))?;
    }
    if inline {
        check_inline_size(png.len()).map_err(|error| error.hint("Pass fit: true, or save_path with inline: false"))?;
    }
    Ok(ScreenshotReply {
        target: target.config.name.clone(),
        picture: Inline(picture),
        saved_to: local.map(|path| path.display().to_string()),
        image_b64: inline.then(|| BASE64.encode(&png)),
    })
}
