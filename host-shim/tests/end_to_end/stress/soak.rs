//! Many clients make many calls over links that keep being cut.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fleet_client::config::DaemonChannel;
use fleet_client::link::{DaemonLink, EncodedRequest, StreamData, TransferState, Watcher};
use protocol::json::{Object, from_message, to_message};
use protocol::methods::{METHODS, Stream};
use protocol::{ErrorCode, Result};
use serde_json::{Value, json};

use crate::rig::{Amiga, Backend, KEY, TIMEOUT, Way, Wire, noise};

run_on!(powerpc sweep: nothing_is_lost_or_doubled_and_memory_stays_flat);

const CLIENTS: usize = 16;
/// One call in this many has its link cut.
const CUT_ODDS: u32 = 40;
const REPEATS: usize = 20;
/// The daemon's heap grows in steps of 384 KiB, to what the busiest moment has needed.
const SLACK: u64 = 2 * (384 << 10);

struct Caller<'a> {
    link: DaemonLink,
    wire: Wire,
    luck: fastrand::Rng,
    drawer: String,
    /// Its one file's name is this number, which each rename raises.
    renames: usize,
    content: Vec<u8>,
    commands: usize,
    cuts: &'a AtomicUsize,
}

impl Caller<'_> {
    async fn once(&self, name: &str, parameters: &Value) -> Result<(Object, Vec<u8>)> {
        let method = METHODS.iter().find(|method| method.name == name).unwrap();
        let (mut sink, mut source) = (Vec::new(), &self.content[..]);
        let data = match method.traits.stream {
            Stream::None => StreamData::None,
            Stream::ToDaemon(_) => StreamData::From(&mut source),
            Stream::FromDaemon(_) => StreamData::Into(&mut sink),
        };
        let bytes = to_message(method.request, parameters.as_object().unwrap()).unwrap();
        let request = EncodedRequest { method, bytes, confirmed: true };
        let reply = self.link.call_encoded(request, data, &mut TransferState::default(), &Watcher::default()).await?;
        Ok((from_message(method.reply, &reply).unwrap(), sink))
    }

    /// Repeats only what the error says has not happened.
    async fn call(&mut self, name: &str, parameters: Value) -> (Object, Vec<u8>) {
        if self.luck.u32(..CUT_ODDS) == 0 {
            self.cuts.fetch_add(1, Relaxed);
            self.wire.cut_after([Way::ToDaemon, Way::ToHost][self.luck.usize(..2)], self.luck.usize(..200));
        }
        for _ in 0..REPEATS {
            match self.once(name, &parameters).await {
                Err(error) if [ErrorCode::UNREACHABLE, ErrorCode::INTERRUPTED].contains(&error.code) => {}
                // The write that was cut has not quite ended.
                Err(error) if error.code == ErrorCode::IN_USE => tokio::time::sleep(TIMEOUT / 1000).await,
                outcome => return outcome.unwrap_or_else(|error| panic!("{name} {parameters}: {error}")),
            }
        }
        panic!("{name} never got through")
    }

    async fn step(&mut self) {
        let path = format!("{}/{}", self.drawer, self.renames);
        match self.luck.u8(..100) {
            0..2 => {
                let command = format!("Echo >>{}.count x", self.drawer);
                assert_eq!(self.call("exec.cmd", json!({"command": command})).await.0["exit_code"], 0);
                self.commands += 1;
            }
            2..8 => {
                self.content = noise(self.luck.u64(..), self.luck.usize(..3000));
                self.call("fs.write", json!({"path": path})).await;
            }
            8..23 => {
                self.renames += 1;
                self.call("fs.rename", json!({"src": path, "dst": format!("{}/{}", self.drawer, self.renames)})).await;
            }
            23..45 => assert!(self.call("fs.read", json!({"path": path})).await.1 == self.content),
            45..55 => {
                let listing = self.call("fs.list", json!({"path": self.drawer})).await.0;
                let is_it = |entry: &Value| entry["name"].as_str() == Some(&self.renames.to_string());
                assert!(listing["entries"].as_array().unwrap().iter().any(is_it));
            }
            _ => assert_eq!(self.call("fs.stat", json!({"path": path})).await.0["size"], self.content.len()),
        }
        [Way::ToDaemon, Way::ToHost].into_iter().for_each(|way| drop(self.wire.take_passed(way)));
    }
}

fn nothing_is_lost_or_doubled_and_memory_stays_flat(backend: Backend) {
    const ROUNDS: usize = 5;
    let (mut amiga, calls) = (Amiga::new(backend), if super::is_long() { 100_000 } else { 4000 });
    amiga.flags = vec!["--stats".into(), amiga.local("stats").display().to_string()];
    let (mut amiga, _) = amiga.connect();
    let (runtime, cuts) = (tokio::runtime::Runtime::new().unwrap(), AtomicUsize::new(0));
    let _inside = runtime.enter();
    let new_caller = |number: usize| {
        amiga.put(&format!("Work/{number}/0"), "");
        let (wire, drawer, luck) =
            (Wire::to(amiga.port), format!("Work:{number}"), fastrand::Rng::with_seed(number as u64));
        let endpoint = format!("127.0.0.1:{}", wire.port);
        let channel = DaemonChannel {
            endpoint,
            key: Some(KEY),
            clear_bulk: Some(number.is_multiple_of(2)),
            timeout: TIMEOUT,
            via: None,
        };
        Caller {
            link: DaemonLink::new(channel).unwrap(),
            wire,
            luck,
            drawer,
            renames: 0,
            content: Vec::new(),
            commands: 0,
            cuts: &cuts,
        }
    };
    let mut callers: Vec<_> = (0..CLIENTS).map(new_caller).collect();
    let heaps = [(); ROUNDS].map(|()| {
        runtime.block_on(futures_util::future::join_all(callers.iter_mut().map(async |caller| {
            for _ in 0..calls / ROUNDS / CLIENTS {
                caller.step().await;
            }
        })));
        amiga.counted()["heap"].as_u64().unwrap()
    });
    println!("{calls} calls, {cuts:?} cuts, and after each fifth a heap of {heaps:?}");
    assert!(heaps[ROUNDS - 1] <= heaps[0] + SLACK && cuts.load(Relaxed) > CLIENTS);
    for (number, caller) in callers.iter().enumerate() {
        let count = fs::read(amiga.disk(&format!("Work/{number}.count"))).unwrap_or_default();
        assert_eq!(count.len(), 2 * caller.commands);
        assert!(fs::read(amiga.disk(&format!("Work/{number}/{}", caller.renames))).unwrap() == caller.content);
    }
}
