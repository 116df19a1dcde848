//! Telling changed files from unchanged ones by their content, since no clock can be trusted with that.

use std::collections::HashMap;

use fleet_client::local_files::local_error;
use protocol::tree::{Plan, Rules};
use protocol::{Error, Result};

use super::content::{self, Digest, Zone, blocking};
use super::remote::Remote;
use super::report::Report;
use super::side::{Side, Sides};

/// Sorts the files that the plan has to compare into those to copy and the same. Returns what it learnt of this
/// computer's files, which is nothing for those that `quick` passed.
pub async fn compare(
    plan: &mut Plan,
    sides: &Sides,
    rules: &Rules,
    remote: &Remote<'_>,
    quick: bool,
    report: &mut Report,
) -> Result<HashMap<String, Digest>> {
    let Sides { here, there, zone, is_to_amiga } = sides;
    (plan.same, plan.compare) =
        plan.compare.drain(..).partition(|key| quick && looks_untouched(key, here, there, *zone));

    // A file that is sent is looked at for its bits: whether it is a program, and still what the sidecar describes.
    let sent = plan.copy.iter().filter(|_| *is_to_amiga).map(|key| (key, here.nodes[key].recorded_hash.is_some()));
    let wanted = plan.compare.iter().map(|key| (key, true)).chain(sent);
    let wanted: Vec<_> = wanted.map(|(key, hash)| (key.clone(), here.nodes[key].host.clone(), hash)).collect();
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
    let paths: Vec<String> = plan.compare.iter().map(|key| there.nodes[key].entry.path.clone()).collect();
    let (ours, theirs) = tokio::try_join!(ours, remote.hashes(&paths))?;

    let mut digests = HashMap::new();
    for (key, digest) in ours {
        match digest {
            Ok(digest) => _ = digests.insert(key, digest),
            Err(error) if *is_to_amiga => report.fail(&here.nodes[&key].entry.path, &error.message),
            Err(_) => {}
        }
    }
    let is_same = |(key, theirs): (&String, Option<u64>)| digests.get(key).is_some_and(|ours| ours.hash == theirs);
    let is_equal: Vec<bool> = plan.compare.iter().zip(theirs).map(is_same).collect();
    plan.sort_compared(is_equal, sides.destination(), rules);
    plan.copy.retain(|key| !is_to_amiga || digests.contains_key(key));
    Ok(digests)
}

/// Whether both files still have the dates that a backup left them with.
fn looks_untouched(key: &str, here: &Side, there: &Side, zone: Zone) -> bool {
    let (ours, date) = (&here.nodes[key], &there.nodes[key].entry.date);
    ours.recorded_hash.is_some() && ours.entry.date == *date && ours.modified == zone.time(date.as_ref())
}
