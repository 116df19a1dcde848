//! `fleet_relay`: a download and an upload, so that each half resumes by itself.

use protocol::messages::fs::{Kind, Protect, SetComment, SetDate, Stat, Status};
use protocol::methods::Traits;
use protocol::{Error, Result, record};

use crate::fleet::{Fleet, Target};
use crate::link::{Link, Watcher};
use crate::tools::download::{Download, download};
use crate::tools::host::{Call, HostTool, Scope};
use crate::tools::transfer::{CHUNK_SIZE, local_error};
use crate::tools::upload::{Upload, upload};

record! {
    pub struct Relay {
        /// The machine that has the file.
        src_target: String,
        /// The file.
        src_path: String,
        /// The machine that gets it.
        dst_target: String,
        /// Where it goes. After a final colon or slash, the file's own name is added.
        dst_path: String,
    }

    pub struct Relayed {
        /// The machine that has the file.
        src_target: String,
        /// The file.
        src_path: String,
        /// The machine that got it.
        dst_target: String,
        /// The copy.
        dst_path: String,
        /// The file's length.
        bytes: u64,
        /// Why the copy, though whole, lacks the date, comment or protection bits.
        warning: Option<String>,
    }
}

impl HostTool for Relay {
    type Reply = Relayed;
    const TITLE: &str = "fleet.relay";
    const DESCRIPTION: &str = "\
        Copies a file of any size from one Amiga to another through this computer, with its date, comment and \
        protection bits. An old file of that name stays until the new one is complete.";
    const TRAITS: Traits = Traits::DESTRUCTIVE;
    const SCOPE: Scope = Scope::Fleet;

    async fn run(self, Call { fleet, watcher, .. }: Call<'_>) -> Result<Relayed> {
        let Self { src_target, src_path, dst_target, mut dst_path } = self;
        let (source, destination) =
            (named(fleet, "src_target", &src_target)?, named(fleet, "dst_target", &dst_target)?);
        let stat = Stat { path: src_path.clone() };
        let original = source.link().await?.call(&stat, watcher).await.map_err(on(source))?;
        if original.entry.0.r#type != Kind::FILE {
            return Err(Error::invalid("src_path", format!("{src_path} is a drawer")).hint("Relay each of its files"));
        }
        if dst_path.ends_with([':', '/']) {
            dst_path += &original.entry.0.name;
        }
        let folder = tempfile::tempdir().map_err(|error| local_error("write", &std::env::temp_dir(), &error))?;
        let local_path = folder.path().join("relayed").display().to_string();
        let fetch = Download { remote_path: src_path.clone(), local_path: local_path.clone(), ..Download::default() };
        let bytes = download(source, fetch, watcher).await.map_err(on(source))?.summary.0.bytes_total;
        let send = Upload { local_path, remote_path: dst_path.clone(), chunk_size: CHUNK_SIZE, ..Upload::default() };
        upload(destination, send, watcher).await.map_err(on(destination))?;
        let kept = copy_attributes(destination.link().await?, &dst_path, original, watcher).await;
        Ok(Relayed { src_target, src_path, dst_target, dst_path, bytes, warning: kept.err().map(|it| it.to_string()) })
    }
}

/// A blank name must not fall back to the default machine.
fn named<'a>(fleet: &'a Fleet, parameter: &str, name: &str) -> Result<&'a Target> {
    match name.trim() {
        "" => {
            Err(Error::invalid(parameter, format!("`{parameter}` is empty")).hint("fleet_list_targets gives the names"))
        }
        name => fleet.target(Some(name)),
    }
}

fn on(target: &Target) -> impl Fn(Error) -> Error {
    |error| Error { message: format!("On {}: {}", target.config.name, error.message), ..error }
}

/// Each is tried, since a file system may lack only one of them.
async fn copy_attributes(link: &Link, path: &str, original: Status, watcher: &Watcher) -> Result<()> {
    let entry = original.entry.0;
    let comment = link.call(&SetComment { path: path.into(), comment: entry.comment }, watcher).await.map(drop);
    let date = link.call(&SetDate { path: path.into(), date: entry.modified_iso }, watcher).await.map(drop);
    link.call(&Protect { path: path.into(), bits: original.bits }, watcher).await.and(date).and(comment)
}
