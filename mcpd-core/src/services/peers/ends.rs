//! Calls a method on either end of a peer copy: directly on this Amiga, or over the link on the peer.

use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::{RefCell, RefMut};

use protocol::link::control::decode_outcome;
use protocol::messages::fs::{Put, Read};
use protocol::methods::Stream;
use protocol::wire::Unknown;
use protocol::{Error, ErrorCode, Method, MethodInfo, Record, Result};

use super::client::PeerClient;
use crate::runtime::worker::local_stream::{self, LocalStream};
use crate::runtime::worker::{Context, Finish};
use crate::services::fs::copy::End;

/// The source and the destination of a peer copy. One is this Amiga, and the other is reached through `client`.
pub struct CopyEnds<'a, 'b> {
    pub context: &'a mut Context<'b>,
    client: Rc<RefCell<PeerClient>>,
    /// The end that is this Amiga.
    here: End,
}

/// The error for a reply that cannot be decoded, or does not fit the request.
pub fn malformed_reply() -> Error {
    Error::new(ErrorCode::FAILED, "The peer's answer is malformed").hint("Run the same MCPd on both Amigas")
}

impl<'a, 'b> CopyEnds<'a, 'b> {
    pub fn new(context: &'a mut Context<'b>, client: PeerClient, here: End) -> Self {
        Self { context, client: Rc::new(RefCell::new(client)), here }
    }

    pub fn client(&self) -> RefMut<'_, PeerClient> {
        self.client.borrow_mut()
    }

    /// Fails if the connection to the peer was given up, or the copy is to stop.
    pub fn check(&mut self) -> Result<()> {
        let mut client = self.client.borrow_mut();
        if let Some(error) = &client.broken {
            return Err(error.clone());
        }
        client.meter.check(self.context)
    }

    pub fn hang_up(&mut self) {
        self.client.borrow_mut().hang_up(self.context);
    }

    pub fn call<M: Method>(&mut self, end: End, request: &M) -> Result<M::Reply> {
        self.exchange(end, request, Vec::new()).map(|(reply, _)| reply)
    }

    /// Calls a method with its stream in memory. An upload sends `bytes`, and a download is returned with the reply.
    pub fn exchange<M: Method>(&mut self, end: End, request: &M, bytes: Vec<u8>) -> Result<(M::Reply, Vec<u8>)> {
        let (reply, bytes) = self.exchange_encoded(end, M::INFO, request.encode(), bytes)?;
        Ok((M::Reply::decode(&reply, Unknown::Skip).map_err(|_| malformed_reply())?, bytes))
    }

    /// The untyped part of [`Self::exchange`]. Returns the encoded reply and the stream's bytes.
    fn exchange_encoded(
        &mut self,
        end: End,
        method: &MethodInfo,
        request: Vec<u8>,
        mut bytes: Vec<u8>,
    ) -> Result<(Vec<u8>, Vec<u8>)> {
        if end == self.here {
            let reply = self.run_here(method, &request, LocalStream::Memory(bytes, 0));
            let Some(LocalStream::Memory(bytes, _)) = self.context.local_stream.take() else {
                return Err(malformed_reply());
            };
            return Ok((reply?, bytes));
        }
        self.client().start(method, request, false)?;
        let streamed = self.stream(method.traits.stream, &mut bytes);
        Ok((self.finish_peer_call(streamed)?, bytes))
    }

    /// Runs the stream of the current call to the peer: sends `bytes`, or appends to them what it receives.
    fn stream(&mut self, stream: Stream, bytes: &mut Vec<u8>) -> Result<()> {
        let mut client = self.client.borrow_mut();
        let mut taken = 0;
        let mut is_done = stream == Stream::None;
        while !is_done {
            if matches!(stream, Stream::ToDaemon(_)) {
                let chunk = local_stream::next_chunk(bytes, &mut taken)?;
                is_done = chunk.last;
                client.send(self.context, chunk)?;
            } else {
                let chunk = client.receive(self.context)?;
                is_done = chunk.last;
                local_stream::collect(bytes, &chunk)?;
            }
        }
        Ok(())
    }

    /// Streams a file from the source into the destination.
    pub fn pipe(&mut self, read: &Read, put: &Put) -> Result<()> {
        let read = (Read::INFO, read.encode());
        let put = (Put::INFO, put.encode());
        let (local, remote) = if self.here == End::Source { (read, put) } else { (put, read) };
        let (local_method, local_request) = local;
        let (remote_method, remote_request) = remote;
        self.client().start(remote_method, remote_request, false)?;
        let streamed = self.run_here(local_method, &local_request, LocalStream::Shared(self.client.clone()));
        self.context.local_stream = None;
        self.finish_peer_call(streamed.map(drop))?;
        Ok(())
    }

    /// Ends the current call to the peer: waits for its reply, or cancels it if streaming has failed.
    fn finish_peer_call(&mut self, streamed: Result<()>) -> Result<Vec<u8>> {
        let mut client = self.client.borrow_mut();
        let outcome = match streamed {
            Ok(()) => client.finish(self.context),
            Err(error) => {
                client.abandon(self.context);
                Err(error)
            }
        };
        // Report why the connection broke rather than whether the call ran, since every step of a copy can be repeated.
        outcome.map_err(|error| client.broken.clone().unwrap_or(error))
    }

    /// Runs a method in this worker, with `local_stream` as its stream, and returns the encoded reply.
    fn run_here(&mut self, method: &MethodInfo, request: &[u8], local_stream: LocalStream) -> Result<Vec<u8>> {
        self.context.local_stream = Some(local_stream);
        let finish = self.context.run_method(method.number, request);
        // The copy goes on in this worker, so the method's locks would not end by themselves.
        self.context.release_files();
        match finish {
            Finish::Outcome(outcome) => decode_outcome(&outcome).map_err(|_| malformed_reply())?,
            _ => Err(Error::new(ErrorCode::INTERNAL, "A file method wanted to wait")),
        }
    }
}
