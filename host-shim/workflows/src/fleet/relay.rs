//! The tool `fleet_relay`, which copies a file from one Amiga to another.
//!
//! The source pushes it directly if it can. Otherwise it is downloaded and uploaded, each of which resumes by itself.

use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_client::link::{DaemonLink, Watcher};
use fleet_client::local_files::local_error;
use fleet_client::tool::{HostTool, Scope, ToolContext};
use protocol::amiga::path::ends_with_separator;
use protocol::messages::fs::{Kind, Protect, SetComment, SetDate, Stat, Status};
use protocol::messages::peer::{GetTicket, Push};
use protocol::methods::Traits;
use protocol::wire::Millis;
use protocol::{Error, ErrorCode, Result, named, record};

use crate::transfer::CHUNK_SIZE;
use crate::transfer::download::{DownloadFile, download};
use crate::transfer::upload::{UploadFile, upload};

/// How long the ticket that lets the source push the file stays valid.
const TICKET_LIFETIME: Millis = Millis(60_000);
/// The errors after which the file goes through this computer. Any other would occur on that route too.
const FALLBACK_ERRORS: [ErrorCode; 6] = [
    ErrorCode::UNREACHABLE,
    ErrorCode::INTERRUPTED,
    ErrorCode::DENIED,
    ErrorCode::BUSY,
    ErrorCode::UNKNOWN_METHOD,
    ErrorCode::NOT_CAPABLE,
];

named! {
    /// The way that the file took.
    pub enum RelayRoute {
        /// Through this computer.
        HOST = 0 "host",
        /// From one Amiga straight to the other.
        DIRECT = 1 "direct",
    }
}

record! {
    /// The tool `fleet_relay`.
    pub struct RelayFile {
        /// The machine that has the file.
        src_target: String,
        /// The file.
        src_path: String,
        /// The machine that gets it.
        dst_target: String,
        /// Where it goes. After a final colon or slash, the file's own name is added.
        dst_path: String,
    }

    /// The result of `fleet_relay`.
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
        /// Why the copy, though complete, lacks the date, comment or protection bits.
        warning: Option<String>,
        /// direct, or host if it went through this computer.
        route: RelayRoute,
        /// Why it did not go directly.
        route_reason: Option<String>,
    }
}

impl HostTool for RelayFile {
    type Reply = Relayed;
    const TITLE: &str = "fleet.relay";
    const DESCRIPTION: &str = "\
        Copies a file of any size from one Amiga to another, with its date, comment and protection bits: directly if \
        the first can reach the second, and otherwise through this computer. An old file of that name stays until the new one is complete.";
    const TRAITS: Traits = Traits::DESTRUCTIVE;
    const SCOPE: Scope = Scope::Fleet;

    async fn run(self, ToolContext { fleet, watcher, .. }: ToolContext<'_>) -> Result<Relayed> {
        let Self { src_target, src_path, dst_target, mut dst_path } = self;
        let source = named_target(fleet, "src_target", &src_target)?;
        let destination = named_target(fleet, "dst_target", &dst_target)?;
        let stat = Stat { path: src_path.clone() };
        let original = source.link().await?.call(&stat, watcher).await.map_err(on_machine(source))?;
        if original.entry.0.r#type != Kind::FILE {
            return Err(Error::invalid("src_path", format!("{src_path} is a drawer")).hint("Relay each of its files"));
        }
        if ends_with_separator(&dst_path) {
            dst_path += &original.entry.0.name;
        }

        let relayed = Relayed {
            src_target,
            src_path: src_path.clone(),
            dst_target,
            dst_path: dst_path.clone(),
            ..Relayed::default()
        };
        let route_reason = match push(source, &src_path, destination, &dst_path, watcher).await {
            Ok(bytes) => return Ok(Relayed { bytes, route: RelayRoute::DIRECT, ..relayed }),
            Err(error) if FALLBACK_ERRORS.contains(&error.code) => Some(error.message),
            Err(error) => return Err(error),
        };

        let folder = fleet_client::private_folders::temporary()
            .map_err(|error| local_error("write", &std::env::temp_dir(), &error))?;
        let local_path = folder.path().join("relayed").display().to_string();
        let fetch =
            DownloadFile { remote_path: src_path.clone(), local_path: local_path.clone(), ..DownloadFile::default() };
        let bytes = download(source, fetch, watcher).await.map_err(on_machine(source))?.summary.0.bytes_total;
        let send =
            UploadFile { local_path, remote_path: dst_path.clone(), chunk_size: CHUNK_SIZE, ..UploadFile::default() };
        upload(destination, send, watcher).await.map_err(on_machine(destination))?;
        let kept = copy_attributes(destination.link().await?, &dst_path, original, watcher).await;
        Ok(Relayed {
            bytes,
            warning: kept.err().map(|error| error.to_string()),
            route: RelayRoute::HOST,
            route_reason,
            ..relayed
        })
    }
}

/// Gets a ticket from the destination, and has the source push the file with it. Returns the file's length.
async fn push(
    source: &FleetTarget,
    path: &str,
    destination: &FleetTarget,
    dest: &str,
    watcher: &Watcher,
) -> Result<u64> {
    if source.link().await?.channel().key.is_none() {
        return Err(Error::new(ErrorCode::NOT_CAPABLE, format!("{} has no key", source.config.name)));
    }
    let link = destination.link().await.map_err(on_machine(destination))?;
    let request = GetTicket { path: dest.into(), valid_s: TICKET_LIFETIME };
    let ticket = link.call(&request, watcher).await.map_err(on_machine(destination))?.ticket;
    let endpoint = match link.channel() {
        channel if channel.via.is_some() => None,
        channel => fleet_client::discovery::resolve(channel.endpoint.clone()).await.map(|address| address.to_string()),
    };
    let name = destination.config.name.clone();
    let push = Push { source: path.into(), dest: dest.into(), ticket, name, endpoint };
    let pushed = source.link().await?.call(&push, watcher).await;
    match pushed {
        Ok(pushed) => Ok(pushed.bytes),
        // The message names a machine already.
        Err(error) if error.message.starts_with("On ") => Err(error),
        Err(error) => Err(on_machine(source)(error)),
    }
}

/// Looks up the target that a parameter names. A blank name is an error, and does not mean the default machine.
fn named_target<'a>(fleet: &'a Fleet, parameter: &str, name: &str) -> Result<&'a FleetTarget> {
    match name.trim() {
        "" => {
            Err(Error::invalid(parameter, format!("`{parameter}` is empty")).hint("fleet_list_targets gives the names"))
        }
        name => fleet.target(Some(name)),
    }
}

/// Returns a function that puts the target's name before an error's message.
fn on_machine(target: &FleetTarget) -> impl Fn(Error) -> Error {
    |error| Error { message: format!("On {}: {}", target.config.name, error.message), ..error }
}

/// Gives the copy the original's comment, date and protection bits. All are tried, since a file system may lack only
/// one.
async fn copy_attributes(link: &DaemonLink, path: &str, original: Status, watcher: &Watcher) -> Result<()> {
    let entry = original.entry.0;
    let comment = link.call(&SetComment { path: path.into(), comment: entry.comment }, watcher).await.map(drop);
    let date = link.call(&SetDate { path: path.into(), date: entry.modified_iso }, watcher).await.map(drop);
    if entry.protection.is_empty() {
        return Err(Error::new(
            ErrorCode::NOT_CAPABLE,
            "The source's daemon reports no protection bits and no comment",
        ));
    }
    link.call(&Protect { path: path.into(), bits: original.bits }, watcher).await.and(date).and(comment)
}
