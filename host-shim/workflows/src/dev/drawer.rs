//! The drawer that a build gets in `RAM:dev` when the call names none.
//!
//! Beside it lies a list of the files that were sent, so that a later run can remove those that the build no longer
//! has. What the program itself has made there is on no list, and stays.

use std::collections::{BTreeSet, HashSet};

use fleet_client::link::{DaemonLink, StreamData, TransferState, Watcher};
use protocol::messages::fs::{Delete, MakeDir, Read, Write};
use protocol::{Error, ErrorCode, Result};
use sha2::{Digest, Sha256};

use super::build::Build;

/// The first line of the list. Each further line is a path below the drawer, in UTF-8.
const HEADER: &str = "amiga-fleet sent files 1";
const LONGEST_LIST: u64 = 16 << 20;
const NAME_CHARACTERS: usize = 16;

pub struct OwnDrawer {
    pub path: String,
}

impl OwnDrawer {
    /// The build's drawer. Many projects have a folder named `build`, so the name ends in a hash of the build's whole path.
    pub fn of(build: &Build) -> Self {
        let is_plain = |character: char| character.is_ascii_alphanumeric() || " ._-".contains(character);
        let name = build.name.chars().take(NAME_CHARACTERS);
        let name: String = name.map(|character| if is_plain(character) { character } else { '_' }).collect();
        let hash = Sha256::digest(build.whole_path.as_os_str().as_encoded_bytes());
        Self { path: format!("RAM:dev/{name}-{}", data_encoding::HEXLOWER.encode(&hash[..4])) }
    }

    fn list_path(&self) -> String {
        format!("{}.sent", self.path)
    }

    /// Deletes the files in `sent_before` that `build` lacks, and returns them. It then records the build's files as
    /// sent, so call it before sending them.
    pub async fn remove_stale_files(
        &self,
        link: &DaemonLink,
        sent_before: Vec<String>,
        build: &Build,
        watcher: &Watcher,
    ) -> Result<Vec<String>> {
        // Names on the Amiga ignore case.
        let current: HashSet<String> = build.files.iter().map(|file| file.to_lowercase()).collect();
        let mut removed = Vec::new();
        for file in sent_before.into_iter().filter(|file| !current.contains(&file.to_lowercase())) {
            let request = Delete { path: format!("{}/{file}", self.path), ..Delete::default() };
            match link.call(&request, watcher).await {
                Ok(_) => removed.push(file),
                // It has gone already, or has a name that never reached the Amiga.
                Err(error) if [ErrorCode::NOT_FOUND, ErrorCode::INVALID_PARAMS].contains(&error.code) => {}
                Err(error) => {
                    let message = format!("Nothing was run, since the old {file} cannot be removed: {}", error.message);
                    return Err(Error { message, ..error });
                }
            }
        }
        self.remove_emptied_drawers(link, &removed, watcher).await;
        self.write_list(link, &build.files, watcher).await?;
        Ok(removed)
    }

    /// Deletes the drawers of removed files, which would be in the way of a file with their name. Deleting one that is
    /// not empty fails, and that is ignored.
    async fn remove_emptied_drawers(&self, link: &DaemonLink, removed: &[String], watcher: &Watcher) {
        let drawers: BTreeSet<&str> =
            removed.iter().flat_map(|file| file.match_indices('/').map(|(slash, _)| &file[..slash])).collect();
        for drawer in drawers.into_iter().rev() {
            let _ = link.call(&Delete { path: format!("{}/{drawer}", self.path), ..Delete::default() }, watcher).await;
        }
    }

    /// The files that earlier runs have sent.
    pub async fn read_list(&self, link: &DaemonLink, watcher: &Watcher) -> Result<Vec<String>> {
        let request = Read { path: self.list_path(), max_bytes: Some(LONGEST_LIST), ..Read::default() };
        let mut bytes = Vec::new();
        match link.transfer(&request, StreamData::Into(&mut bytes), &mut TransferState::default(), watcher).await {
            Ok(_) => Ok(listed_files(&String::from_utf8_lossy(&bytes))),
            Err(error) if error.code == ErrorCode::NOT_FOUND => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    async fn write_list(&self, link: &DaemonLink, files: &[String], watcher: &Watcher) -> Result<()> {
        link.call(&MakeDir { path: self.path.clone(), parents: true }, watcher).await?;
        let text = format!("{HEADER}\n{}\n", files.join("\n"));
        let request = Write { path: self.list_path(), ..Write::default() };
        let mut transfer = TransferState { total: Some(text.len() as u64), ..TransferState::default() };
        link.transfer(&request, StreamData::From(&mut text.as_bytes()), &mut transfer, watcher).await?;
        Ok(())
    }
}

/// The paths in a list, without any that lead out of the drawer. A list of another version counts as empty.
fn listed_files(list: &str) -> Vec<String> {
    let mut lines = list.lines();
    if lines.next() != Some(HEADER) {
        return Vec::new();
    }
    let stays_inside = |path: &&str| !path.contains(':') && !path.split('/').any(str::is_empty);
    lines.filter(stays_inside).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_names_nothing_outside_its_drawer() {
        let list = format!("{HEADER}\nprog\n/other/prog\nSYS:C/Dir\na//../b\n\ndata/a b\n");
        assert_eq!(listed_files(&list), ["prog", "data/a b"]);
        assert_eq!(listed_files("amiga-fleet sent files 2\nprog\n"), [""; 0]);
    }
}
