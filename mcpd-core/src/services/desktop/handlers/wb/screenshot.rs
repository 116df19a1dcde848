//! Screenshots as PNG: sent to the caller, saved on the Amiga, or reduced to the tiles that have changed.

use alloc::borrow::Cow;
use alloc::vec::Vec;

use protocol::messages::fs::ChangeKind;
use protocol::messages::wb::{Changes, GetChanges, Picture, Region, Screenshot};
use protocol::wire::Inline;
use protocol::{Error, ErrorCode, Result};

use crate::base::errors::check_range;
use crate::base::path::Path;
use crate::runtime::files::replace;
use crate::runtime::tables::screenshots::Tiles;
use crate::runtime::worker::Context;
use crate::services::desktop::gui::pixels::{self, Image};
use crate::services::desktop::gui::scaling::{shrunk, size_at};
use crate::services::desktop::gui::{png, tiles};
use crate::services::desktop::pictures::{MAX_SCALE, TOO_LARGE, file_suits_clients, suits_clients};
use crate::services::fs::access::{self, Guard};
use crate::services::fs::history;

/// Checks that the caller may save a screenshot at this path, claims the file, and returns its real path.
fn file_to_write(context: &mut Context<'_>, spelling: &str) -> Result<Path> {
    if context.is_read_only() {
        let message = "Saving a screenshot on the Amiga changes the machine, and this key is read-only";
        return Err(Error::new(ErrorCode::DENIED, message).hint("Leave out remote_path and keep_remote"));
    }
    let os = context.os;
    let path = Guard::new(os)?.admit_file(os, &access::on_disk(os, "remote_path", spelling)?, spelling)?;
    context.claim(&path)?;
    Ok(path)
}

/// Reads the region's pixels, and then leaves the queue so that other desktop calls can run during encoding.
fn take(context: &mut Context<'_>, region: &Region, scale: u32) -> Result<Image> {
    check_range("scale", scale, 1..=MAX_SCALE)?;
    pixels::permit(context, region)?;
    let image = pixels::take(context, region)?;
    context.leave_queue();
    Ok(image)
}

fn encode(context: &mut Context<'_>, image: &Image) -> Result<Vec<u8>> {
    png::encode(image, |row, rows| context.checkpoint(row.into(), Some(rows.into())))
}

/// Encodes the whole image. With `fit`, the scale is raised until the result suits AI clients. Returns the final scale,
/// the image at that scale, and its PNG.
fn encode_whole<'i>(
    context: &mut Context<'_>,
    image: &'i Image,
    mut scale: u32,
    fit: bool,
) -> Result<(u32, Cow<'i, Image>, Vec<u8>)> {
    let may_shrink = |scale| fit && scale < MAX_SCALE;
    while may_shrink(scale) && !suits_clients(size_at(image, scale)) {
        scale += 1;
    }
    loop {
        let small = shrunk(context, image, scale)?;
        let png = encode(context, &small)?;
        if file_suits_clients(png.len()) || !may_shrink(scale) {
            return Ok((scale, small, png));
        }
        scale += 1;
    }
}

fn describe(image: &Image, scale: u32, digest: u32, png: &[u8]) -> Picture {
    let (width, height) = size_at(image, scale);
    Picture {
        screen_index: image.screen_index,
        width,
        height,
        scale,
        left: image.area.x,
        top: image.area.y,
        depth: image.format.depth,
        size: png.len() as u32,
        format: "png".into(),
        digest,
        note: (!suits_clients((width, height)) || !file_suits_clients(png.len())).then(|| TOO_LARGE.into()),
        ..Picture::default()
    }
}

pub fn screenshot(context: &mut Context<'_>, request: Screenshot) -> Result<Picture> {
    let file = request.remote_path.as_deref().map(|path| file_to_write(context, path)).transpose()?;
    let image = take(context, &request.region.0, request.scale)?;
    let (scale, png) = encode_whole(context, &image, request.scale, request.fit).map(|(scale, _, png)| (scale, png))?;
    let picture = Picture {
        remote_path: request.remote_path.unwrap_or_default(),
        ..describe(&image, scale, image.digest(), &png)
    };
    drop(image);

    if let Some(path) = &file {
        let recorded = history::before_write(context, path, ChangeKind::REPLACED);
        context.begin_swap();
        let outcome = replace::with_bytes(context.os, path, &png);
        recorded.unless_failed(context, outcome)?;
        context.release_claims();
    }
    context.send_all(if request.send { &png } else { &[] })?;
    Ok(picture)
}

/// The difference between an image and an earlier one.
struct ChangedTiles {
    /// The hashes of the new image.
    now: Tiles,
    /// The numbers of the tiles that differ.
    changed: Vec<u32>,
    /// Those tiles, one below the other. Empty if there are none.
    png: Vec<u8>,
}

/// Encodes the tiles that differ from `earlier`. Returns `None` if the whole image should be sent instead.
fn encode_changes(
    context: &mut Context<'_>,
    image: &Image,
    digest: u32,
    earlier: &Tiles,
) -> Result<Option<ChangedTiles>> {
    if digest == earlier.digest {
        return Ok(Some(ChangedTiles { now: earlier.clone(), changed: Vec::new(), png: Vec::new() }));
    }
    let small = shrunk(context, image, earlier.scale)?;
    let now = Tiles::of(&small, earlier.scale, digest);
    let Some(changed) = now.changed_since(earlier) else { return Ok(None) };
    let png = if changed.is_empty() { Vec::new() } else { encode(context, &tiles::stack(&small, &changed)?)? };
    Ok(Some(ChangedTiles { now, changed, png }))
}

pub fn changes(context: &mut Context<'_>, GetChanges { region, scale, fit, since }: GetChanges) -> Result<Changes> {
    let image = take(context, &region.0, scale)?;
    let digest = image.digest();
    let earlier = since.and_then(|token| context.tables(move |tables| tables.shown.find(token)));
    let earlier = earlier.filter(|earlier| earlier.scale == scale || (fit && earlier.scale > scale));
    let difference = match earlier {
        Some(earlier) => encode_changes(context, &image, digest, &earlier)?,
        None => None,
    };
    let (now, tiles, png) = match difference {
        Some(ChangedTiles { now, changed, png }) => (now, Some(changed), png),
        None => {
            let (scale, small, png) = encode_whole(context, &image, scale, fit)?;
            (Tiles::of(&small, scale, digest), None, png)
        }
    };

    let changes = Changes { picture: Inline(describe(&image, now.scale, digest, &png)), token: now.token, tiles };
    drop(image);
    context.tables(move |tables| tables.shown.add(now));
    context.send_all(&png)?;
    Ok(changes)
}
