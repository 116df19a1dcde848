//! A PNG for the caller, for a file on the Amiga, or both.

use protocol::messages::wb::{Picture, Screenshot};
use protocol::{Error, ErrorCode, Result};

use crate::files::access::{self, Guard};
use crate::files::replace;
use crate::gui::{pixels, png};
use crate::handlers::within;
use crate::path::Path;
use crate::pictures::{CLIENT_BYTES, LARGEST_SCALE, TOO_LARGE, suits_clients};
use crate::worker::Context;

fn file_to_write(context: &mut Context<'_>, spelling: &str) -> Result<Path> {
    if context.is_read_only() {
        let message = "Saving a screenshot on the Amiga changes the machine, and this key is read-only";
        return Err(Error::new(ErrorCode::DENIED, message).hint("Leave out remote_path and keep_remote"));
    }
    let os = context.os;
    let path = Guard::new(os)?.admit_file(os, &access::on_disk(os, "remote_path", spelling)?, spelling)?;
    context.claim(&path).map(|()| path)
}

pub fn screenshot(context: &mut Context<'_>, request: Screenshot) -> Result<Picture> {
    let mut scale = within("scale", request.scale, 1..=LARGEST_SCALE)?;
    pixels::permit(context, &request.region.0)?;
    let file = request.remote_path.as_deref().map(|path| file_to_write(context, path)).transpose()?;
    let image = pixels::take(context, &request.region.0)?;
    context.leave_queue();

    let may_shrink = |scale| request.fit && scale < LARGEST_SCALE;
    while may_shrink(scale) && !suits_clients(png::size_at(&image, scale)) {
        scale += 1;
    }
    let png = loop {
        let png = png::encode(&image, scale, |row, rows| context.checkpoint(row.into(), Some(rows.into())))?;
        if png.len() <= CLIENT_BYTES || !may_shrink(scale) {
            break png;
        }
        scale += 1;
    };
    let (width, height) = png::size_at(&image, scale);
    let picture = Picture {
        screen_index: image.screen_index,
        width,
        height,
        scale,
        left: image.area.x,
        top: image.area.y,
        depth: image.format.depth,
        size: png.len() as u32,
        format: "png".into(),
        remote_path: request.remote_path.unwrap_or_default(),
        digest: image.digest(),
        note: (!suits_clients((width, height)) || png.len() > CLIENT_BYTES).then(|| TOO_LARGE.into()),
    };
    drop(image);
    file.iter().try_for_each(|path| replace::with_bytes(context.os, path, &png))?;
    context.send_all(if request.send { &png } else { &[] })?;
    Ok(picture)
}
