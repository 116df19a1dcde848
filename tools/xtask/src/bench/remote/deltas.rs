//! The bytes that a changed executable costs.

use std::fs;
use std::path::Path;

use amiga_shaper::Shape;
use anyhow::{Context, Result};

use super::{Figure, Route, Site, TRANSFERS, put, side_by_side};
use crate::prerequisites;
use crate::shell::{command, output_dir, output_of};

const SIZE: usize = 8 << 20;
const PLACES: usize = 20;
const EACH: usize = SIZE / 100 / PLACES;

/// Real machine code, and the same with PowerPC code written over it or put into it, by turns.
fn versions(host: &Path) -> Result<(Vec<u8>, Vec<u8>)> {
    let old = [fs::read(output_dir().join("os4run"))?, fs::read(host)?].concat();
    let (old, code) = (old.get(..SIZE).context("os4run is too small")?, fs::read(output_dir().join("MCPd"))?);
    let (mut new, mut luck) = (old.to_vec(), fastrand::Rng::with_seed(1));
    for place in 0..PLACES {
        let at = place * (SIZE / PLACES) + luck.usize(..SIZE / PLACES / 2);
        let fresh = &code[luck.usize(..code.len() / 2)..][..EACH];
        new.splice(at..at + EACH * (place % 2), fresh.iter().copied());
    }
    Ok((old.into(), new))
}

/// What rsync counts itself, both ways. Unlike our figures, that leaves out the packets' headers.
fn by_rsync(folder: &Path, old: &[u8], new: &[u8]) -> Result<f64> {
    prerequisites::programs(&["rsync"])?;
    put(&folder.join("old"), old).and(put(&folder.join("new"), new))?;
    let mut rsync = command("rsync", &["-z", "--no-whole-file", "--ignore-times", "--stats", "--no-h", "new", "old"]);
    rsync.current_dir(folder).env("LC_ALL", "C");
    let said = output_of(rsync).context("rsync failed")?;
    let count = |what: &str| said.lines().find_map(|line| line.strip_prefix(what)?.trim().parse::<f64>().ok());
    let both = count("Total bytes sent:").zip(count("Total bytes received:"));
    both.map(|(sent, received)| sent + received).context("rsync gave no counts")
}

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    let (old, new) = versions(host)?;
    let rsync = by_rsync(folder, &old, &new)?;
    let mut figures = side_by_side(folder, Route::ALL, |folder, route| {
        let mut site = Site::start(host, folder, route, Shape::new(8000, 60))?;
        let each = TRANSFERS.map(|(tool, way)| {
            let (arguments, before) = (site.prepare(way, &new, &old)?, site.carried());
            site.client.call(tool, arguments)?;
            site.check(way, &new)?;
            let figure = Figure::new(format!("{route}, {tool}, bytes on the line"), site.carried() - before);
            Ok(figure.at_most(route.limit(rsync.min((SIZE * 3 / 100) as f64))))
        });
        each.into_iter().collect()
    })?;
    figures.push(Figure::new("rsync -z, bytes", rsync));
    Ok(figures)
}
