//! Comparing a file on this computer with one on the Amiga by their hashes.
//!
//! SHA-256 costs an Amiga over ten times as much as xxHash64, which finds damage just as well. So the Amiga computes
//! that where it can, and the SHA-256 in a result comes from this computer's file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use data_encoding::HEXLOWER;
use fleet_client::link::{DaemonLink, Watcher};
use fleet_client::local_files::local_error;
use protocol::messages::fs::{ContentHasher, Hash};
use protocol::{Error, ErrorCode, Result};
use sha2::{Digest, Sha256};

/// The hashes of the same bytes, in hexadecimal.
pub struct FileHashes {
    pub sha256: String,
    pub xxh64: String,
}

/// The hashes of at most `length` bytes from the start of a file on this computer.
pub async fn local_hashes(path: &Path, length: u64) -> Result<FileHashes> {
    let owned = path.to_owned();
    let hashing = tokio::task::spawn_blocking(move || {
        let mut file = File::open(owned)?.take(length);
        let (mut sha256, mut xxh64) = (Sha256::new(), ContentHasher::new(0));
        let mut block = vec![0; 1 << 20];
        while let count @ 1.. = file.read(&mut block)? {
            sha256.update(&block[..count]);
            xxh64.update(&block[..count]);
        }
        Ok(FileHashes { sha256: HEXLOWER.encode(&sha256.finalize()), xxh64: format!("{:016x}", xxh64.digest()) })
    });
    hashing.await.unwrap_or_else(|error| Err(error.into())).map_err(|error| local_error("read", path, &error))
}

/// The SHA-256 that both files have over their first `length` bytes, or over all; `None` if they differ.
pub async fn common_sha256(
    link: &DaemonLink,
    local: &Path,
    remote: &str,
    length: Option<u64>,
    watcher: &Watcher,
) -> Result<Option<String>> {
    let quiet = watcher.quiet();
    let limit = length.unwrap_or(u64::MAX);
    let by_xxh64 = link.checks_xxh64(watcher).await?;
    let request = if by_xxh64 {
        // Given a length, the daemon spares itself a second hash to notice a change, which the comparison shows anyway.
        Hash { path: remote.into(), algo: "xxh64".into(), length: Some(limit) }
    } else {
        Hash { path: remote.into(), length, ..Hash::default() }
    };
    let (ours, theirs) = tokio::join!(local_hashes(local, limit), link.call(&request, &quiet));
    let (ours, theirs) = (ours?, theirs?);
    let is_same = theirs.hash == *if by_xxh64 { &ours.xxh64 } else { &ours.sha256 };
    Ok(is_same.then_some(ours.sha256))
}

/// Compares the hashes of both files, whole or up to `length`, and returns the SHA-256. Any error but `mismatch` means that
/// they could not be compared.
pub async fn verify(
    link: &DaemonLink,
    local: &Path,
    remote: &str,
    length: Option<u64>,
    watcher: &Watcher,
) -> Result<String> {
    let compared = common_sha256(link, local, remote, length, watcher).await.map_err(|mut error| {
        error.message = format!("The data was sent, but could not be verified. {}", error.message);
        error
    })?;
    compared.ok_or_else(|| {
        Error::new(ErrorCode::MISMATCH, format!("After the transfer, {remote} differs from the file on this computer"))
            .about(remote)
            .hint("One of the two changed meanwhile, or a disk is failing; repeat the transfer")
    })
}
