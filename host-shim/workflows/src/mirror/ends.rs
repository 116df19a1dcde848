//! Resolves a mirror's `local_path` and `remote_path` to a folder on this computer and a drawer on the Amiga.

use std::fs;
use std::path::{Path, PathBuf};

use fleet_client::local_files::local_error;
use protocol::amiga::charset::Charset;
use protocol::amiga::path::ends_with_separator;
use protocol::messages::fs::{TreeKind, TreeTop};
use protocol::{Error, ErrorCode, Result, tree};

use super::side::SingleFile;
use super::sidecar::Sidecar;

/// The folder and the drawer that are mirrored. For a single file, they are the ones that contain it.
pub struct MirrorEnds {
    pub folder: PathBuf,
    pub drawer: String,
    /// The file, if only one is mirrored.
    pub single: Option<SingleFile>,
}

/// Returns the folder whose contents go to the Amiga. If `local_path` names a file, that is its folder, and the file is
/// returned too.
pub fn local_source(local_path: &Path, charset: Charset) -> Result<(PathBuf, Option<SingleFile>)> {
    let failed = |error| local_error("read", local_path, &error);
    let found = fs::metadata(local_path).map_err(failed)?;
    let host = std::path::absolute(local_path).map_err(failed)?;
    if found.is_dir() {
        return Ok((local_path.into(), None));
    }
    if !found.is_file() {
        return Err(Error::invalid("local_path", format!("{} is not a file or folder", local_path.display())));
    }
    let folder = host.parent().unwrap_or(&host).to_owned();
    Ok((folder, Some(SingleFile { amiga_name: amiga_name(&host, charset), host })))
}

/// The name that this file or folder has on an Amiga with this character set.
pub fn amiga_name(host: &Path, charset: Charset) -> String {
    sidecar_or_empty(host.parent().unwrap_or(host), charset).amiga_name(host)
}

/// The path in `folder` for a file or drawer that has this name on the Amiga. The reverse of [`amiga_name`].
pub fn host_path(folder: &Path, amiga_name: &str, charset: Charset) -> PathBuf {
    folder.join(sidecar_or_empty(folder, charset).host_name(amiga_name))
}

/// The folder's sidecar, or an empty one if it cannot be loaded. The scan of the folder reports that error.
fn sidecar_or_empty(folder: &Path, charset: Charset) -> Sidecar {
    Sidecar::load(folder, charset).unwrap_or_else(|_| Sidecar::empty(folder, charset))
}

/// Splits an Amiga path into its drawer and its last name. The daemon must have accepted the path already.
fn split(remote_path: &str) -> (String, String) {
    let at = remote_path.rfind([':', '/']).map_or(0, |at| at + 1);
    (remote_path[..at].trim_end_matches('/').into(), remote_path[at..].into())
}

impl MirrorEnds {
    /// Resolves the paths of a mirror to the Amiga. `top` describes `remote_path`.
    pub fn to_amiga(local_path: &str, remote_path: &str, top: &TreeTop) -> Result<Self> {
        let (folder, mut single) = local_source(local_path.as_ref(), top.charset())?;
        let mut drawer = remote_path.to_owned();
        let kind = top.entry.as_ref().map(|entry| entry.kind);
        let is_file = kind == Some(TreeKind::FILE);
        match &mut single {
            // `remote_path` names the copy itself, not the drawer to put it in.
            Some(single) if (is_file || kind.is_none()) && !ends_with_separator(&drawer) => {
                (drawer, single.amiga_name) = split(top.elsewhere.as_ref().unwrap_or(&drawer));
            }
            _ if is_file => {
                return Err(Error::invalid("remote_path", format!("{drawer} is a file, where a drawer is needed"))
                    .hint("Name a drawer, or delete the file first"));
            }
            _ => {}
        }
        Ok(Self { folder, drawer, single })
    }

    /// Resolves the paths of a mirror from the Amiga. `top` describes `remote_path`.
    pub fn from_amiga(local_path: &str, remote_path: &str, top: &TreeTop) -> Result<Self> {
        let local = std::path::absolute(local_path).map_err(|error| local_error("use", local_path.as_ref(), &error))?;
        let charset = top.charset();
        let entry = top.entry.clone().ok_or_else(|| missing(remote_path))?;
        if entry.kind != TreeKind::FILE {
            if local.exists() && !local.is_dir() {
                return Err(Error::invalid("local_path", format!("{local_path} is a file, where a folder is needed"))
                    .hint("Name a folder, or delete the file first"));
            }
            return Ok(Self { folder: local, drawer: remote_path.into(), single: None });
        }
        let (drawer, mut amiga_name) = split(remote_path.trim_end_matches('/'));
        // Prefer the letter case on disk to the caller's.
        if charset.key(&amiga_name) == charset.key(&entry.path) {
            amiga_name = entry.path;
        }
        let is_folder = local.is_dir() || local_path.ends_with(std::path::is_separator);
        let host = if is_folder { host_path(&local, &amiga_name, charset) } else { local };
        // A link or a multi-assign may lead to another drawer. The file is read from there.
        let (drawer, amiga_name) = match &top.elsewhere {
            Some(real_path) => split(real_path),
            None => (drawer, amiga_name),
        };
        Ok(Self {
            folder: host.parent().unwrap_or(&host).into(),
            drawer,
            single: Some(SingleFile { host, amiga_name }),
        })
    }

    /// The local and the remote path as text: of the folder and the drawer, or of the single file on each side.
    pub fn display_paths(&self) -> (String, String) {
        let Some(SingleFile { host, amiga_name }) = &self.single else {
            return (self.folder.display().to_string(), self.drawer.clone());
        };
        (host.display().to_string(), tree::join(&self.drawer, amiga_name))
    }
}

/// The error for a source that does not exist on the Amiga.
pub fn missing(remote_path: &str) -> Error {
    Error::new(ErrorCode::NOT_FOUND, format!("{remote_path} does not exist"))
        .about(remote_path)
        .hint("Check the path with fs_list")
}
