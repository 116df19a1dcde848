//! Finds out which files have changed by comparing their content, since neither side's clock can be trusted.

use std::collections::HashMap;

use fleet_client::local_files::local_error;
use protocol::tree::{Rules, TreePlan};
use protocol::{Error, Result};

use super::content::{self, ClockOffset, Digest, blocking};
use super::remote::Remote;
use super::report::MirrorReport;
use super::side::{SideListing, Sides};
use crate::transfer::{common_sha256, delta};

/// What the Amiga has found out about one of its files.
enum RemoteContent {
    /// Its xxHash64, or `None` if it cannot be read.
    Hash(Option<u64>),
    /// Whether it equals this computer's file.
    IsEqual(bool),
}

/// Moves each file in `plan.compare` to `plan.copy` or `plan.same`.
///
/// Returns the digests of this computer's files by their keys. A file that `quick` accepted without reading it has
/// none.
pub async fn compare(
    plan: &mut TreePlan,
    sides: &Sides,
    rules: &Rules,
    remote: &Remote<'_>,
    quick: bool,
    report: &mut MirrorReport,
) -> Result<HashMap<String, Digest>> {
    let Sides { here, there, clock_offset, is_to_amiga } = sides;
    (plan.same, plan.compare) =
        plan.compare.drain(..).partition(|key| quick && looks_untouched(key, here, there, *clock_offset));

    let local_file = |key: &String, wants_hash| (key.clone(), here.nodes[key].host.clone(), wants_hash);
    let mut wanted: Vec<_> = plan.compare.iter().map(|key| local_file(key, true)).collect();
    if *is_to_amiga {
        // The protection bits of a file that is sent depend on whether it is a program, and on whether it still has
        // the content that the sidecar describes.
        wanted.extend(plan.copy.iter().map(|key| local_file(key, here.nodes[key].recorded_hash.is_some())));
    }

    // Both sides hash their files at the same time.
    let cancel = remote.watcher.cancel.child_token();
    let _stop_when_dropped = cancel.clone().drop_guard();
    let ours = blocking(move || {
        let mut digests = Vec::new();
        for (key, path, wants_hash) in wanted {
            let digest = content::digest(&path, wants_hash, &cancel);
            if cancel.is_cancelled() {
                return Err(Error::cancelled());
            }
            digests.push((key, digest.map_err(|error| local_error("read", &path, &error))));
        }
        Ok(digests)
    });
    let (ours, theirs) = tokio::try_join!(ours, examine_remote(&plan.compare, sides, remote))?;

    let mut digests = HashMap::new();
    for (key, digest) in ours {
        match digest {
            Ok(digest) => {
                digests.insert(key, digest);
            }
            Err(error) if *is_to_amiga => report.fail(&here.nodes[&key].entry.path, &error.message),
            Err(_) => {}
        }
    }
    let is_same = |(key, theirs): (&String, RemoteContent)| match (digests.get(key), theirs) {
        (None, _) => false,
        (Some(ours), RemoteContent::Hash(hash)) => ours.hash == hash,
        (Some(_), RemoteContent::IsEqual(is_equal)) => is_equal,
    };
    let is_equal: Vec<bool> = plan.compare.iter().zip(theirs).map(is_same).collect();
    plan.sort_compared(is_equal, sides.destination(), rules);
    // A file that could not be read has been reported as failed, and is not sent.
    plan.copy.retain(|key| !is_to_amiga || digests.contains_key(key));
    Ok(digests)
}

/// Has the Amiga hash these files. The legacy wire has only SHA-256, of one file a call.
async fn examine_remote(keys: &[String], sides: &Sides, remote: &Remote<'_>) -> Result<Vec<RemoteContent>> {
    let paths: Vec<String> = keys.iter().map(|key| sides.there.nodes[key].entry.path.clone()).collect();
    if !remote.link.speaks_legacy_wire() {
        return Ok(remote.hashes(&paths).await?.into_iter().map(RemoteContent::Hash).collect());
    }
    let mut found = Vec::new();
    for (key, path) in keys.iter().zip(&paths) {
        let (local, path) = (&sides.here.nodes[key].host, remote.path_of(path));
        let is_equal = match common_sha256(remote.link, local, &path, None, remote.watcher).await {
            Err(error) if delta::is_final(&error) => return Err(error),
            outcome => outcome.is_ok_and(|hash| hash.is_some()),
        };
        found.push(RemoteContent::IsEqual(is_equal));
    }
    Ok(found)
}

/// Whether both copies of a file still have the dates that the last backup recorded.
fn looks_untouched(key: &str, here: &SideListing, there: &SideListing, clock_offset: ClockOffset) -> bool {
    let (ours, date) = (&here.nodes[key], &there.nodes[key].entry.date);
    ours.recorded_hash.is_some() && ours.entry.date == *date && ours.modified == clock_offset.time(date.as_ref())
}
