//! A board whose controller has the hazards of an X5000's, with a simulated daemon that goes when the power does.
//!
//! The controller's wording and the rate of its stream are made up: no transcript of a real one was at hand.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, mem, thread};

use super::adapter::Adapter;
use super::{channel, config};
use crate::rig::{Amiga, Backend, Client, KEY, Wire, eventually};

const TICK: Duration = Duration::from_millis(5);
const TICKS_BETWEEN_READINGS: usize = 20;
/// Ten minutes.
const MOST_TICKS: usize = 120_000;

pub struct State {
    pub is_on: bool,
    pub is_wedged: bool,
    pub is_streaming: bool,
    pub resets: u32,
    /// Every line but the empty ones.
    pub commands: Vec<String>,
    pub cable: Adapter,
    network: Wire,
    line: Vec<u8>,
}

impl State {
    fn tick(&mut self, tick: usize) {
        for byte in self.cable.take_typed() {
            match byte {
                _ if self.cable.baud() != 38_400 => self.line.push(b'?'),
                b'\r' => {
                    let line = mem::take(&mut self.line);
                    self.obey(&String::from_utf8_lossy(&line));
                }
                _ => self.line.push(byte),
            }
        }
        if self.is_streaming && !self.is_wedged && tick.is_multiple_of(TICKS_BETWEEN_READINGS) {
            self.cable.offer(b"CPU 53 C\r\n");
        }
    }

    pub fn obey(&mut self, command: &str) {
        self.commands.extend((!command.is_empty()).then(|| command.into()));
        self.is_wedged |= !self.is_on && !["", "p", "s"].contains(&command);
        let reply = match command {
            _ if self.is_wedged => return,
            "" => "",
            "p" => {
                self.resets += u32::from(self.is_on);
                self.set_power(true);
                "Powering up..\r\nEnabled PS_ON"
            }
            "s" => {
                self.set_power(false);
                "Shutting down..\r\nATX supply turned off OK"
            }
            "q" => {
                self.is_streaming = !self.is_streaming;
                "Toggling printing.. OK"
            }
            "help" => "help id v q p s",
            "id" => "Cyrus Plus",
            "id date" => "Built on some day",
            "v" => "3.30 V",
            _ => "Unknown command",
        };
        self.cable.offer(format!("{reply}\r\n>>").as_bytes());
    }

    /// As the power button does. Either way the daemon is gone until the next boot has finished.
    pub fn set_power(&mut self, is_on: bool) {
        self.is_on = is_on;
        self.network.lead_to(0);
        self.network.cut_now();
    }
}

pub struct Board {
    state: Arc<Mutex<State>>,
    pub debug_port: Adapter,
    pub config: PathBuf,
    pub amiga: Amiga,
}

impl Board {
    pub fn switched_off() -> Self {
        let mut amiga = Amiga::new(Backend::Simulator);
        amiga.pair();
        amiga.start();
        let [cable, debug_port] = ["ttyUSB0", "ttyUSB1"].map(|name| Adapter::plug_in(&amiga.local(name)));
        let network = Wire::to(0);
        let daemon = format!("endpoint = '127.0.0.1:{}'\nkey = '{}'\n", network.port, KEY.reveal());
        let cables = channel("uboot", &debug_port.port) + &channel("mcu", &cable.port);
        let config = config(&amiga.local(""), "", &format!("[targets.amiga.channels.mcpd]\n{daemon}{cables}"));
        let state = Arc::new(Mutex::new(State {
            is_on: false,
            is_wedged: false,
            is_streaming: false,
            resets: 0,
            commands: Vec::new(),
            cable,
            network,
            line: Vec::new(),
        }));
        let weak = Arc::downgrade(&state);
        thread::spawn(move || {
            (0..MOST_TICKS).try_for_each(|tick| {
                thread::sleep(TICK);
                weak.upgrade()?.lock().ok().map(|mut state| state.tick(tick))
            })
        });
        Self { state, debug_port, config, amiga }
    }

    pub fn running() -> Self {
        let board = Self::switched_off();
        board.state().set_power(true);
        board.finish_boot();
        board
    }

    pub fn finish_boot(&self) {
        self.lead_to(self.amiga.port);
    }

    /// Puts this port where its daemon would be.
    pub fn lead_to(&self, port: u16) {
        self.state().network.lead_to(port);
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn client(&self) -> Client {
        Client::with_config(&self.config)
    }

    pub fn await_streaming(&self, is_streaming: bool) {
        eventually("the stream was switched", || self.state().is_streaming == is_streaming);
    }

    /// Asserts that the controller got just these commands, and that they did no harm.
    #[track_caller]
    pub fn assert_unharmed_by(&self, commands: &[&str]) {
        let state = self.state();
        assert_eq!(state.commands, commands);
        assert_eq!((state.is_wedged, state.resets, state.is_streaming), (false, 0, false));
        assert_eq!(state.line, b"");
    }

    pub fn rewrite_config(&self, change: impl FnOnce(String) -> String) {
        fs::write(&self.config, change(fs::read_to_string(&self.config).unwrap())).unwrap();
    }
}

#[test]
fn the_stand_in_has_the_hazards_of_the_real_controller() {
    let board = Board::switched_off();
    let name = board.state().cable.port.display().to_string();
    let mut port = serialport::new(name, 38_400).timeout(crate::rig::TIMEOUT).open().unwrap();
    let mut send = |bytes: &[u8], commands: usize| {
        port.write_all(bytes).unwrap();
        eventually("the controller got it", || board.state().commands.len() == commands);
        let state = board.state();
        (state.is_on, state.resets, state.is_wedged)
    };
    assert_eq!(send(b"\rp\r", 1), (true, 0, false));
    assert_eq!(send(b"p\r", 2), (true, 1, false));
    assert_eq!(send(b"s\n\r", 3), (true, 1, false), "only CR ends a command");
    assert_eq!(send(b"s\r", 4), (false, 1, false));
    assert_eq!(send(b"id\r", 5), (false, 1, true));
    assert_eq!(send(b"p\r", 6), (false, 1, true));
}
