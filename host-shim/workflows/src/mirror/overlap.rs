//! Refuses a mirror whose source and destination overlap.
//!
//! That can happen where an Amiga volume is a folder of this computer: any volume of a simulator, or a guest's shared
//! one.

use std::fs;
use std::path::{Path, PathBuf};

use fleet_client::config::DaemonLocation;
use fleet_client::fleet::FleetTarget;
use protocol::{Result, tree};

use super::ends::MirrorEnds;
use super::exclude::Excludes;
use super::messages::{MirrorDirection, MirrorRequest};
use super::remote::Remote;

/// The names of a target's volumes that are folders of this computer, with those folders.
fn local_volumes(target: &FleetTarget) -> Vec<(String, PathBuf)> {
    if let DaemonLocation::Simulated(Some(root)) = &target.config.daemon {
        let folders = fs::read_dir(root).into_iter().flatten().flatten();
        return folders.map(|folder| (folder.file_name().to_string_lossy().into(), folder.path())).collect();
    }
    let Some(guest) = &target.config.qemu.plain else { return Vec::new() };
    guest.share.iter().map(|folder| (guest.share_tag.clone(), folder.clone())).collect()
}

/// Fails if the mirror would change its own source.
pub async fn refuse(
    target: &FleetTarget,
    ends: &MirrorEnds,
    remote: &Remote<'_>,
    request: &MirrorRequest,
    excludes: &Excludes,
) -> Result<()> {
    let local = real_path(ends.single.as_ref().map_or(&ends.folder, |single| &single.host));

    let real_paths = async |root: String| Remote { root, ..*remote }.top().await.map(|top| top.real_paths);
    // The places on this computer that the Amiga's end of the mirror really refers to.
    let mut remote_locations = Vec::new();
    for (name, folder) in local_volumes(target) {
        let folder = real_path(&folder);
        if !local.starts_with(&folder) && !folder.starts_with(&local) {
            continue;
        }
        let on_amiga = real_paths(ends.display_paths().1).await?;
        // A folder that is not mounted has no path on the Amiga.
        for device in real_paths(format!("{name}:")).await.unwrap_or_default() {
            let below = on_amiga.iter().filter_map(|path| path.strip_prefix(&device));
            remote_locations.extend(below.map(|below| tree::join(&as_text(&folder), below)));
        }
    }

    let local = as_text(&local);
    // One end may lie inside the other if `exclude` covers it.
    let is_excluded = |outer: &str, inner: &str| {
        tree::overlap(outer, inner)
            .is_some_and(|path| tree::self_and_ancestors(&path).any(|path| excludes.covers(path, true)))
    };
    remote_locations.retain(|location| !is_excluded(&local, location) && !is_excluded(location, &local));

    let (sources, destinations) = match request.direction {
        MirrorDirection::TO_AMIGA => (vec![local], remote_locations),
        _ => (remote_locations, vec![local]),
    };
    // The callback says whether the mirror would touch a path: it deletes, or the source has that path too.
    tree::refuse_overlap(&sources, &destinations, &mut |path| {
        Ok(request.delete || sources.iter().any(|source| Path::new(source).join(path).exists()))
    })
}

/// Resolves the links in a path. Its last components need not exist.
fn real_path(path: &Path) -> PathBuf {
    let real = |existing: &Path| Some(fs::canonicalize(existing).ok()?.join(path.strip_prefix(existing).ok()?));
    path.ancestors().find_map(real).unwrap_or_else(|| path.into()).components().collect()
}

/// The path as text, with forward slashes.
fn as_text(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
