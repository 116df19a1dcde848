//! One running call, and the flow control of its stream.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::time::Instant;

use protocol::Result;
use protocol::link::caller::CallEvent;
use protocol::link::choice::CodecChooser;
use protocol::link::chunk::Chunk;
use protocol::link::codec::Codec;
use protocol::link::control::{Call, Credit, FrameTimes};
use protocol::link::stream::{Activity, ChunkReceiver, ChunkSender};
use protocol::methods::Stream;
use protocol::wire::Blob;
use tokio::sync::mpsc;

use super::busy_retry::Replay;
use super::compression::{self, CompressionMode, HOST_CODECS};
use super::errors::local_error;
use super::pace::{RateMark, StreamShare, TransferDirection};
use super::request::{EncodedRequest, StreamData, TransferState};
use super::session::{PROBE_AFTER_SILENCE, SessionState, SharedSession};
use crate::caller::ToolClient;

/// A call that has been handed to the session.
pub struct ActiveCall<'a> {
    shared: &'a SharedSession,
    pub sequence: u32,
    pub events: mpsc::UnboundedReceiver<CallEvent>,
    /// The direction of its stream, if it has one.
    way: Option<TransferDirection>,
    upload: UploadState,
    download: DownloadState,
}

#[derive(Default)]
struct UploadState {
    /// It is made for the first frame, when the daemon's capabilities are known.
    sender: Option<ChunkSender>,
    /// The credit cost and the time of sending of each frame that the daemon has not yet taken.
    in_flight: VecDeque<(u32, RateMark)>,
    /// The number of frames that the daemon has taken.
    frames_taken: u32,
}

#[derive(Default)]
struct DownloadState {
    receiver: ChunkReceiver,
    /// The total credit given to the daemon, in bytes.
    granted: u64,
    /// The total credit cost of the frames received.
    received: u64,
    /// Each grant that the daemon has not yet used up: the value of `granted` after it, and when it was made.
    grants: VecDeque<(u64, RateMark)>,
    /// The format that the daemon was last asked for.
    requested: FrameFormat,
}

/// How the daemon is asked to send a download's frames.
#[derive(Clone, Copy, Default, PartialEq)]
struct FrameFormat {
    /// The maximum bytes of data in a frame.
    piece: u32,
    codec: Codec,
}

/// The credit that fills a window.
/// It is half a frame less, since the daemon may begin a frame with its last byte of credit.
fn credit_for(StreamShare { window, piece }: StreamShare) -> u32 {
    window - piece / 2
}

/// The clock by which streams are timed.
fn clock() -> u32 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_micros() as u32
}

/// The sending end of an upload. For `auto` it chooses the codecs, if the daemon gives receipts.
fn new_sender(state: &SessionState, transfer: &TransferState) -> ChunkSender {
    let chooses = transfer.compression == CompressionMode::AUTO
        && state.welcome.as_ref().is_some_and(|welcome| welcome.gives_receipts);
    let chooser = chooses.then(|| CodecChooser::new(HOST_CODECS, transfer.clear, state.pace.round_trip_us()));
    ChunkSender::new(compression::encode, Codec::NONE, chooser)
}

/// The codec for an upload whose sender does not choose.
fn fixed_upload_codec(state: &SessionState, mode: CompressionMode) -> Codec {
    let way = TransferDirection::ToAmiga;
    let codec = compression::for_stream(mode, way, state.pace.rate(way));
    if state.welcome.as_ref().is_some_and(|welcome| welcome.codecs.contains(&codec)) { codec } else { Codec::NONE }
}

impl<'a> ActiveCall<'a> {
    /// Queues the request in the session. A connection that has been silent for a while is probed first.
    pub fn start(
        shared: &'a SharedSession,
        request: &EncodedRequest,
        clear_bulk: bool,
        mode: CompressionMode,
    ) -> Result<Self> {
        let (sender, events) = mpsc::unbounded_channel();
        let mut download = DownloadState::default();
        let way = match request.method.traits.stream {
            Stream::None => None,
            Stream::ToDaemon(_) => Some(TransferDirection::ToAmiga),
            Stream::FromDaemon(_) => Some(TransferDirection::FromAmiga),
        };
        let client = ToolClient::current();
        let sequence = shared.update(|state| {
            if !state.caller.is_busy() {
                if state.last_heard.elapsed() > PROBE_AFTER_SILENCE {
                    state.caller.probe();
                }
                state.last_heard = Instant::now();
            }

            let share = state.pace.share(TransferDirection::FromAmiga, Instant::now());
            let rate = state.pace.rate(TransferDirection::FromAmiga);
            let is_download = way == Some(TransferDirection::FromAmiga);
            let codec = if is_download {
                compression::for_stream(mode, TransferDirection::FromAmiga, rate)
            } else {
                compression::for_reply(mode, rate)
            };
            download.granted = credit_for(share).into();
            download.requested = FrameFormat { piece: share.piece, codec };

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
                piece: if is_download { share.piece } else { 0 },
                round_trip_us: (is_download && mode == CompressionMode::AUTO).then(|| state.pace.round_trip_us()),
                ..Call::default()
            };
            let sequence = state.caller.call(call, request.method.traits.stream)?;
            state.listeners.insert(sequence, sender);
            if let Some(way) = way {
                state.pace.begin_stream(way);
            }
            Result::Ok(sequence)
        })?;
        Ok(Self { shared, sequence, events, way, upload: UploadState::default(), download })
    }

    /// Whether the upload may send another frame. First updates the rate from the frames that the daemon has taken.
    pub fn may_send(&mut self) -> bool {
        let SessionState { caller, pace, .. } = &mut *self.shared.state();
        let upload = &mut self.upload;
        let now = Instant::now();
        while upload.frames_taken < caller.frames_taken(self.sequence) {
            let Some((cost, mark)) = upload.in_flight.pop_front() else { break };
            upload.frames_taken += 1;
            pace.count(TransferDirection::ToAmiga, cost);
            pace.measure(TransferDirection::ToAmiga, mark, now);
        }
        caller.can_send_chunk(self.sequence)
            && upload.sender.as_ref().is_none_or(ChunkSender::may_send)
            && upload.bytes_in_flight() <= credit_for(pace.share(TransferDirection::ToAmiga, now))
    }

    /// Takes the daemon's times for a frame of the upload.
    pub fn take_receipt(&mut self, receipt: &FrameTimes) {
        if let Some(sender) = &mut self.upload.sender {
            sender.received(receipt);
        }
    }

    /// Sends the next frame, and says whether it was the last.
    pub fn send(
        &mut self,
        data: &mut StreamData<'_>,
        replay: &mut Replay,
        transfer: &mut TransferState,
    ) -> Result<bool> {
        let StreamData::From(source) = data else { return Ok(true) };
        let state = self.shared.state();
        let share = state.pace.share(TransferDirection::ToAmiga, Instant::now());
        let sender = self.upload.sender.get_or_insert_with(|| new_sender(&state, transfer));
        sender.fixed_codec = fixed_upload_codec(&state, transfer.compression);
        drop(state);

        let cannot_compress = |error| local_error("compress the data", error);
        if sender.is_empty() {
            sender.finish(Activity::Waiting, &clock);
            let size = transfer.chunk_size;
            if self.upload.frames_taken > 0 {
                replay.admit();
            }
            let plain = replay.read(source, size).map_err(|error| local_error("read the file", error))?;
            sender.load(Chunk::copy_of(&plain, plain.len() < size).map_err(cannot_compress)?, &clock);
            transfer.chunks += 1;
            transfer.position += plain.len() as u64;
        }

        let part = sender.next_part(share.piece, &clock).map_err(cannot_compress)?;
        transfer.count(&part);
        let last = part.last;
        self.shared.update(|state| {
            // If the connection has just gone, the call is about to end as interrupted.
            if let Ok(cost) = state.caller.send_chunk(self.sequence, part) {
                let was_full = self.upload.bytes_in_flight() + cost >= share.window / 2;
                self.upload
                    .in_flight
                    .push_back((cost, state.pace.mark(TransferDirection::ToAmiga, was_full, Instant::now())));
            }
        });
        if let Some(sender) = &mut self.upload.sender {
            sender.sent(&clock);
        }
        Ok(last)
    }

    /// Takes a frame of a download, writes its chunk once that is complete, and grants new credit.
    pub fn store(
        &mut self,
        part: Chunk,
        cost: u32,
        data: &mut StreamData<'_>,
        transfer: &mut TransferState,
    ) -> Result<()> {
        let StreamData::Into(sink) = data else { return Ok(()) };
        let cannot_decompress = |error| local_error("decompress the data", error);
        let receiver = &mut self.download.receiver;
        receiver.finish(Activity::Waiting, &clock);
        transfer.count(&part);
        if let Some(chunk) = receiver.accept(part, &clock).map_err(cannot_decompress)? {
            sink.write_all(chunk.data()).map_err(|error| local_error("store the data", error))?;
            receiver.finish(Activity::File, &clock);
            transfer.chunks += 1;
            transfer.position += chunk.data().len() as u64;
        }
        self.shared.update(|state| self.download.grant(state, self.sequence, cost, transfer.compression));
        Ok(())
    }
}

impl UploadState {
    fn bytes_in_flight(&self) -> u32 {
        self.in_flight.iter().map(|(cost, _)| cost).sum()
    }
}

impl DownloadState {
    /// Counts a received frame of this `cost`, and tops up the daemon's credit to the current window. For `auto`,
    /// every frame gets a receipt.
    fn grant(&mut self, state: &mut SessionState, sequence: u32, cost: u32, mode: CompressionMode) {
        let SessionState { caller, pace, .. } = state;
        let now = Instant::now();
        self.received += u64::from(cost);
        pace.count(TransferDirection::FromAmiga, cost);
        while let Some((_, mark)) = self.grants.pop_front_if(|(granted, _)| *granted <= self.received) {
            pace.measure(TransferDirection::FromAmiga, mark, now);
        }

        let share = pace.share(TransferDirection::FromAmiga, now);
        let wanted = self.received + u64::from(credit_for(share));
        let receipt = (mode == CompressionMode::AUTO).then(|| self.receiver.receipt());
        let mut credit = Credit { sequence, receipt, ..Credit::default() };
        if wanted > self.granted {
            credit.bytes = (wanted - self.granted) as u32;
            self.granted = wanted;
            self.grants.push_back((wanted, pace.mark(TransferDirection::FromAmiga, true, now)));
        } else if credit.receipt.is_none() {
            return;
        }

        let codec =
            compression::for_stream(mode, TransferDirection::FromAmiga, pace.rate(TransferDirection::FromAmiga));
        let format = FrameFormat { piece: share.piece, codec };
        if format != self.requested {
            self.requested = format;
            credit.piece = format.piece;
            credit.packing = Some(format.codec);
        }
        caller.grant(credit);
    }
}

impl Drop for ActiveCall<'_> {
    /// Cancels a call with a stream, which nobody will feed or drain any more.
    /// Any other call may finish if it has been sent, and is withdrawn so that it cannot start late.
    fn drop(&mut self) {
        self.shared.update(|state| {
            if let Some(way) = self.way {
                state.pace.end_stream(way);
            }
            match state.listeners.remove(&self.sequence) {
                Some(_) if self.way.is_some() => state.caller.cancel(self.sequence),
                Some(_) => state.caller.withdraw(self.sequence),
                None => {}
            }
        });
    }
}
