//! One call while it runs, and the pace of its stream.

use std::collections::VecDeque;
use std::time::Instant;

use protocol::Result;
use protocol::link::caller::Event;
use protocol::link::chunk::{Chunk, Joiner, Parts};
use protocol::link::codec::{self, Codec};
use protocol::link::control::{Call, Credit};
use protocol::methods::Stream;
use protocol::wire::Blob;
use tokio::sync::mpsc;

use super::errors::local_error;
use super::pace::{Mark, Share, Way};
use super::packing::{self, HostPacker, Packing};
use super::request::{Data, Request, Transfer};
use super::session::{Shared, State, TRUSTED_SILENCE};
use super::turns::Replay;
use crate::caller::Client;

pub struct ActiveCall<'a> {
    shared: &'a Shared,
    pub sequence: u32,
    pub events: mpsc::UnboundedReceiver<Event>,
    way: Option<Way>,
    upload: Upload,
    download: Download,
}

#[derive(Default)]
struct Upload {
    packer: HostPacker,
    /// What is left of the chunk that is being sent.
    parts: Parts,
    /// The cost of each frame that the daemon has yet to take.
    in_flight: VecDeque<(u32, Mark)>,
    taken: u32,
}

#[derive(Default)]
struct Download {
    joiner: Joiner,
    granted: u64,
    received: u64,
    /// With `granted` as it was after each.
    grants: VecDeque<(u64, Mark)>,
    /// The piece and codec that the daemon was last told.
    told: (u32, Codec),
}

/// The daemon may begin a frame with its last byte of credit.
fn credit_for(Share { window, piece }: Share) -> u32 {
    window - piece / 2
}

impl<'a> ActiveCall<'a> {
    pub fn start(shared: &'a Shared, request: &Request, clear_bulk: bool, packing: Packing) -> Result<Self> {
        let ((sender, events), mut download) = (mpsc::unbounded_channel(), Download::default());
        let way = match request.method.traits.stream {
            Stream::None => None,
            Stream::ToDaemon(_) => Some(Way::ToAmiga),
            Stream::FromDaemon(_) => Some(Way::FromAmiga),
        };
        let client = Client::current();
        let sequence = shared.act(|state| {
            if !state.caller.is_busy() {
                if state.last_heard.elapsed() > TRUSTED_SILENCE {
                    state.caller.probe();
                }
                state.last_heard = Instant::now();
            }
            let share = state.pace.share(Way::FromAmiga, Instant::now());
            let codec = packing::from_amiga(packing, way.is_some(), state.pace.rate(Way::FromAmiga));
            (download.granted, download.told) = (credit_for(share).into(), (share.piece, codec));
            let call = Call {
                method: request.method.number,
                request: Blob(request.bytes.clone()),
                credit: credit_for(share),
                clear: way.is_some() && clear_bulk,
                packing: codec,
                confirmed: request.confirmed,
                read_only: shared.options.read_only || client.only_reads,
                client: client.name.to_string(),
                target: shared.target.clone(),
                piece: if way == Some(Way::FromAmiga) { share.piece } else { 0 },
                ..Call::default()
            };
            let sequence = state.caller.call(call, request.method.traits.stream)?;
            state.listeners.insert(sequence, sender);
            way.into_iter().for_each(|way| state.pace.begin_stream(way));
            Result::Ok(sequence)
        })?;
        Ok(Self { shared, sequence, events, way, upload: Upload::default(), download })
    }

    /// Notes what the daemon has taken meanwhile.
    pub fn may_send(&mut self) -> bool {
        let (State { caller, pace, .. }, upload, now) = (&mut *self.shared.state(), &mut self.upload, Instant::now());
        while upload.taken < caller.frames_taken(self.sequence) {
            let Some((cost, mark)) = upload.in_flight.pop_front() else { break };
            upload.taken += 1;
            pace.count(Way::ToAmiga, cost);
            pace.measure(Way::ToAmiga, mark, now);
        }
        caller.can_send_chunk(self.sequence) && upload.bytes_in_flight() <= credit_for(pace.share(Way::ToAmiga, now))
    }

    /// Sends the next frame, and says whether it was the last.
    pub fn send(&mut self, data: &mut Data<'_>, replay: &mut Replay, transfer: &mut Transfer) -> Result<bool> {
        let Data::From(source) = data else { return Ok(true) };
        let (share, codec) = {
            let State { pace, welcome, .. } = &*self.shared.state();
            let codecs = welcome.as_ref().map_or(&[][..], |it| &it.codecs);
            let codec = packing::to_amiga(transfer.packing, pace.rate(Way::ToAmiga), codecs);
            (pace.share(Way::ToAmiga, Instant::now()), codec)
        };
        let cannot_pack = |error| local_error("pack the data", error);
        if self.upload.parts.is_empty() {
            let size = transfer.chunk_size;
            if self.upload.taken > 0 {
                replay.admit();
            }
            let plain = replay.read(source, size).map_err(|error| local_error("read the file", error))?;
            let chunk =
                Chunk::copy_of(&plain, plain.len() < size).and_then(|chunk| self.upload.packer.pack(chunk, codec));
            let chunk = chunk.map_err(cannot_pack)?;
            transfer.count(&chunk);
            transfer.position += plain.len() as u64;
            self.upload.parts = Parts::of(chunk);
        }
        let Some(part) = self.upload.parts.take(share.piece).map_err(cannot_pack)? else { return Ok(true) };
        let last = part.last;
        self.shared.act(|state| {
            // If the connection has just gone, the call is about to end as interrupted.
            if let Ok(cost) = state.caller.send_chunk(self.sequence, part) {
                let was_full = self.upload.bytes_in_flight() + cost >= share.window / 2;
                self.upload.in_flight.push_back((cost, state.pace.mark(Way::ToAmiga, was_full, Instant::now())));
            }
        });
        Ok(last)
    }

    pub fn store(&mut self, part: Chunk, cost: u32, data: &mut Data<'_>, transfer: &mut Transfer) -> Result<()> {
        let Data::Into(sink) = data else { return Ok(()) };
        let cannot_unpack = |error| local_error("unpack the data", error);
        if let Some(chunk) = self.download.joiner.push(part).map_err(cannot_unpack)? {
            transfer.count(&chunk);
            let chunk = codec::unpack(chunk).map_err(cannot_unpack)?;
            sink.write_all(chunk.data()).map_err(|error| local_error("store the data", error))?;
            transfer.position += chunk.data().len() as u64;
        }
        self.shared.act(|state| self.download.grant(state, self.sequence, cost, transfer.packing));
        Ok(())
    }
}

impl Upload {
    fn bytes_in_flight(&self) -> u32 {
        self.in_flight.iter().map(|(cost, _)| cost).sum()
    }
}

impl Download {
    fn grant(&mut self, State { caller, pace, .. }: &mut State, sequence: u32, cost: u32, packing: Packing) {
        let now = Instant::now();
        self.received += u64::from(cost);
        pace.count(Way::FromAmiga, cost);
        while let Some((_, mark)) = self.grants.pop_front_if(|(granted, _)| *granted <= self.received) {
            pace.measure(Way::FromAmiga, mark, now);
        }
        let share = pace.share(Way::FromAmiga, now);
        let wanted = self.received + u64::from(credit_for(share));
        let Some(bytes @ 1..) = wanted.checked_sub(self.granted) else { return };
        self.granted = wanted;
        self.grants.push_back((wanted, pace.mark(Way::FromAmiga, true, now)));
        let manner @ (piece, codec) = (share.piece, packing::from_amiga(packing, true, pace.rate(Way::FromAmiga)));
        let credit = Credit { sequence, bytes: bytes as u32, ..Credit::default() };
        let is_news = std::mem::replace(&mut self.told, manner) != manner;
        caller.grant_with(if is_news { Credit { piece, packing: Some(codec), ..credit } } else { credit });
    }
}

impl Drop for ActiveCall<'_> {
    /// Nobody will feed or drain a stream any more. Any other call is left to finish, but must not start late.
    fn drop(&mut self) {
        self.shared.act(|state| {
            self.way.into_iter().for_each(|way| state.pace.end_stream(way));
            match state.listeners.remove(&self.sequence) {
                Some(_) if self.way.is_some() => state.caller.cancel(self.sequence),
                Some(_) => state.caller.withdraw(self.sequence),
                None => {}
            }
        });
    }
}
