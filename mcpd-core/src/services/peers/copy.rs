//! A copy to or from a peer as a job, and a push on a ticket.

use alloc::format;
use alloc::string::ToString;

use protocol::amiga::charset::Charset;
use protocol::amiga::path::ends_with_separator;
use protocol::messages::fs::{MakeDir, Put, TreeKind, TreeTop};
use protocol::messages::peer::{Copied, Copy};
use protocol::retries::Retries;
use protocol::{Error, ErrorCode, Result, tree};

use super::Callee;
use super::client::PeerClient;
use super::ends::{CopyEnds, malformed_reply};
use super::file::{self, Traffic};
use super::transport::{PeerTransport, is_held_by_a_call};
use crate::base::limits;
use crate::runtime::jobs::own_job::{OwnJob, Reporter};
use crate::runtime::worker::Context;
use crate::services::fs::copy::{CopyOptions, CopyOutcome, End, TreeCopy};

/// The pause before a retry starts at this, and doubles while there is no progress.
const FIRST_PAUSE_MS: u64 = 500;
const LONGEST_PAUSE_MS: u64 = 8000;

/// What a copy keeps from one attempt to the next.
#[derive(Default)]
struct CopyState {
    /// Whether an earlier attempt was interrupted.
    is_retry: bool,
    /// Whether this copy has created the destination drawer.
    has_made_top: bool,
    traffic: Traffic,
    /// How many files all attempts together have written.
    written: u64,
}

/// Copies a file or a tree. When the link breaks, it reconnects and resumes.
pub fn run(job: &mut OwnJob<'_, '_>, callee: &Callee, request: &Copy) -> Result<Copied> {
    let here = if request.to_peer.is_some() { End::Source } else { End::Destination };
    let mut state = CopyState::default();
    let mut retries = Retries::new(limits::COPY_RETRIES);
    let mut furthest = (0, 0);
    let (result, outcome) = loop {
        let mut client = PeerClient::dial(job.context, callee)?;
        client.meter.job = Some(Reporter::new(job.id));
        let mut ends = CopyEnds::new(job.context, client, here);
        let mut outcome = CopyOutcome::default();
        let result = attempt(&mut ends, request, &mut state, &mut outcome);
        ends.hang_up();
        let was_paired = ends.client().was_paired;
        drop(ends);
        state.written += outcome.written;
        // How far it got: the finished files, and then the offset in the next.
        let reached = (outcome.files(), core::mem::take(&mut state.traffic.resumed_at));
        retries.count_attempt(reached > furthest);
        furthest = furthest.max(reached);
        let is_transient = |error: &Error| match error.code {
            ErrorCode::UNREACHABLE => was_paired || state.is_retry,
            ErrorCode::INTERRUPTED => true,
            _ => state.is_retry && is_held_by_a_call(error),
        };
        match result {
            Err(error) if is_transient(&error) && retries.may_retry() => {
                job.print(&format!("{}. Trying again.", error.message));
                pause(job, LONGEST_PAUSE_MS.min(FIRST_PAUSE_MS << retries.used()))?;
                state.is_retry = true;
            }
            result => break (result, outcome),
        }
    };
    let copied = Copied {
        files: state.written,
        unchanged: outcome.files().saturating_sub(state.written),
        bytes_sent: state.traffic.bytes_sent,
        left_out: outcome.left_out,
    };
    for failure in &outcome.failures {
        job.print(&failure.to_string());
    }
    let Copied { files, unchanged, bytes_sent, left_out } = copied;
    job.print(&format!(
        "Files copied: {files}, unchanged: {unchanged}, left out: {left_out}. Bytes sent: {bytes_sent}."
    ));
    result?;
    outcome.check()?;
    Ok(copied)
}

fn pause(job: &mut OwnJob<'_, '_>, ms: u64) -> Result<()> {
    let until_ms = job.context.os.uptime_ms() + ms;
    while job.context.os.uptime_ms() < until_ms {
        job.progress("waiting to connect again", 0, 0)?;
        job.context.os.pause();
    }
    Ok(())
}

/// One attempt at the copy, on one connection.
fn attempt(
    ends: &mut CopyEnds<'_, '_>,
    request: &Copy,
    state: &mut CopyState,
    outcome: &mut CopyOutcome,
) -> Result<()> {
    let source = request.source.as_str();
    let from = file::describe_path(ends, End::Source, source)?;
    let mut new = from.entry.clone().ok_or_else(|| file::missing(source))?;
    let is_file = new.kind == TreeKind::FILE;
    let mut destination = request.dest.clone();
    if is_file && ends_with_separator(&destination) {
        if new.path.contains([':', '/']) {
            return Err(malformed_reply());
        }
        let drawer = file::describe_path(ends, End::Destination, &destination)?;
        destination += &from.charset().as_read_by(&drawer.charset(), &new.path);
    }
    let to = file::describe_path(ends, End::Destination, &destination)?;
    refuse_copy_into_itself(ends, source, &from, &to)?;
    let charset = to.charset();
    tree::convert_charset(&mut new, &from.charset(), &charset);
    match &to.entry {
        _ if is_file => {}
        Some(old) if old.kind == TreeKind::FILE => {
            let message = format!("{source} is a drawer, and {destination} is a file");
            return Err(Error::new(ErrorCode::EXISTS, message).about(destination).hint("Name a drawer as dest"));
        }
        Some(_) => {}
        None => {
            ends.call(End::Destination, &MakeDir { path: destination.clone(), parents: true })?;
            state.has_made_top = true;
        }
    }
    let mut transport = PeerTransport {
        ends,
        source,
        destination: &destination,
        source_charset: from.charset(),
        destination_charset: charset,
        force: request.force,
        is_retry: state.is_retry,
        traffic: &mut state.traffic,
    };
    let options = CopyOptions { force: request.force, ..CopyOptions::default() };
    let mut copy =
        TreeCopy { transport: &mut transport, source, destination: &destination, charset, options: &options, outcome };
    if is_file {
        return copy.file(new, to.entry);
    }
    // A drawer that was there already keeps its own attributes, and a volume's root has none to copy.
    copy.tree((state.has_made_top && !from.is_volume).then_some(new))
}

/// Refuses a copy whose source and destination overlap, which is possible since a peer can be this same Amiga.
fn refuse_copy_into_itself(ends: &mut CopyEnds<'_, '_>, source: &str, from: &TreeTop, to: &TreeTop) -> Result<()> {
    if from.daemon_id != to.daemon_id {
        return Ok(());
    }
    tree::refuse_overlap(&from.real_paths, &to.real_paths, &mut |path| {
        Ok(file::describe_path(ends, End::Source, &tree::join(source, path))?.entry.is_some())
    })
}

/// Sends one file on a ticket, and returns its length. An error comes with whether the ticket has been used up.
pub fn push(context: &mut Context<'_>, callee: &Callee, source: &str, dest: &str) -> Result<u64, (Error, bool)> {
    let client = PeerClient::dial(context, callee).map_err(|error| (error, false))?;
    let mut ends = CopyEnds::new(context, client, End::Source);
    let pushed = file::describe_path(&mut ends, End::Source, source).and_then(|top| {
        let charset = top.charset();
        let mut entry = top.entry.ok_or_else(|| file::missing(source))?;
        if entry.kind != TreeKind::FILE {
            return Err(Error::invalid("source", format!("{source} is a drawer")).hint("Use peer_copy"));
        }
        // A ticket cannot ask for the peer's character set, so the comment's bytes travel as Latin-1.
        entry.comment = charset.as_read_by(&Charset::LATIN_1, &entry.comment);
        let put = Put { path: dest.into(), ..Put::default() };
        file::copy(&mut ends, source, &entry, put, &mut Traffic::default()).map(|()| entry.size)
    });
    ends.hang_up();
    let was_paired = ends.client().was_paired;
    pushed.map_err(|error| (error, was_paired))
}
