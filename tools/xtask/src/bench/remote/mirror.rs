//! Many small files, mirrored and sent one by one. The baseline of a mirror to the Amiga is `rsync -rc`.

use std::path::Path;
use std::time::Instant;

use amiga_shaper::Shape;
use anyhow::{Result, ensure};
use serde_json::json;

use super::rsync::Rsync;
use super::{Figure, Route, Site, noise, put};

const FILES: usize = 1000;
const FILE_BYTES: usize = 1000;

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    let shape = Shape::new(100_000, 20);
    let rsync = Rsync::start(&folder.join("rsync"), shape)?;
    let Site { mut client, line: _line, machine: _machine, .. } = Site::start(host, folder, Route::Direct, shape)?;
    let (tree, content) = (folder.join("tree"), noise(2 * FILES * FILE_BYTES));
    let (first, second) = content.split_at(FILES * FILE_BYTES);
    let fill = |content: &[u8]| {
        content.chunks(FILE_BYTES).enumerate().try_for_each(|(name, bytes)| put(&tree.join(name.to_string()), bytes))
    };
    fill(first)?;
    client.call("fs_makedir", json!({"path": "Work:single"}))?;
    let began = Instant::now();
    for name in 0..FILES {
        let (from, to) = (tree.join(name.to_string()), format!("Work:single/{name}"));
        client.call("fs_upload", json!({"local_path": from, "remote_path": to}))?;
    }
    let one_by_one = began.elapsed().as_secs_f64();
    let mut mirror = |name: &str, local: &Path, direction: &str| {
        let order = json!({"local_path": local, "remote_path": "Work:tree", "direction": direction});
        let pending = client.begin("fs_mirror", order)?;
        let (result, time) = client.end(pending)?;
        ensure!(result["failed_count"] == 0, "{result}");
        Ok(Figure::new(format!("1,000 files, {name}, s"), time.as_secs_f64()))
    };
    let by_rsync = || rsync.send(&tree).map(|time| time.as_secs_f64());

    let mut figures = vec![
        Figure::new("1,000 files, one fs_upload for each, s", one_by_one),
        mirror("all new", &tree, "to_amiga")?.against(by_rsync()?).at_most(one_by_one / 10.0),
        mirror("none changed", &tree, "to_amiga")?.against(by_rsync()?),
    ];
    fill(second)?;
    let baseline = by_rsync()?;
    figures.push(
        mirror("all changed", &tree, "to_amiga")?.against(baseline).at_most(one_by_one / 5.0).short_of(1.5 * baseline),
    );
    figures.push(mirror("from the Amiga", &folder.join("back"), "from_amiga")?);
    Ok(figures)
}
