//! Whether the default settings of a transfer are about as fast as the best fixed ones, and what they cost.

use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;

use amiga_shaper::{Line, Shape, Way};
use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::super::client::Client;
use super::super::samples::{executable, noise, text};
use super::{Figure, Machine, TRANSFERS, put, side_by_side};

/// The most runs of one setting, of which the fastest counts. Runs end once the default is within the limit.
const MAX_RUNS: u32 = 6;
/// A fixed choice that takes this many times as long as the best is not run again.
const HOPELESS: f64 = 1.5;
const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const BULKS: [&str; 2] = ["clear", "encrypted"];

/// The shortest time of each value of a parameter, in seconds.
struct Times {
    auto: f64,
    fixed: Vec<f64>,
}

impl Times {
    fn best(&self) -> f64 {
        self.fixed.iter().copied().fold(f64::INFINITY, f64::min)
    }
}

/// A way to judge the default's time.
struct Score {
    name: &'static str,
    of: fn(&Times) -> f64,
    limit: f64,
}

const OVER_THE_BEST: Score = Score { name: "auto over the best", of: |times| times.auto / times.best(), limit: 1.2 };
/// A delta can be so quick that the few calls which decide on it count. So they are held against the stream, whose
/// time comes first.
const LOST_OF_A_STREAM: Score = Score {
    name: "time lost as a share of the stream's",
    of: |times| (times.auto - times.best()) / times.fixed[0],
    limit: 0.2,
};

/// A line, and the size of the files that are sent over it.
#[derive(Clone, Copy)]
struct Speed {
    name: &'static str,
    /// Kilobits a second, and the round trip in milliseconds.
    shape: Option<(u64, u64)>,
    size: usize,
    /// Zeros shrink to almost nothing, so it takes more of them to time a transfer.
    zeros: usize,
    min_runs: u32,
}

const SLOW: Speed = Speed { name: "64 kbit/s", shape: Some((64, 100)), size: 96 * KIB, zeros: 128 * KIB, min_runs: 1 };
const UNSHAPED: Speed = Speed { name: "unshaped", shape: None, size: 8 * MIB, zeros: 16 * MIB, min_runs: 2 };
const FAST: [Speed; 3] = [
    Speed { name: "10 Mbit/s", shape: Some((10_000, 2)), size: MIB, zeros: 4 * MIB, min_runs: 2 },
    Speed { name: "100 Mbit/s", shape: Some((100_000, 1)), size: 3 * MIB, zeros: 8 * MIB, min_runs: 2 },
    UNSHAPED,
];

impl Speed {
    fn samples(&self) -> Result<[(&'static str, Vec<u8>); 4]> {
        let Self { size, zeros, .. } = *self;
        Ok([("code", executable(size)?), ("text", text(size)?), ("zeros", vec![0; zeros]), ("random", noise(size))])
    }
}

/// One file that is moved one way.
struct Case<'a> {
    machine: &'a Machine,
    speed: Speed,
    bulk: &'static str,
    transfer: (&'static str, Way),
    name: &'a str,
    new: &'a [u8],
    /// The file that it replaces.
    old: Option<&'a [u8]>,
}

impl Case<'_> {
    fn title(&self) -> String {
        format!("{}, {}, {}, {}", self.speed.name, self.transfer.0, self.bulk, self.name)
    }

    /// Lays the files out and connects a new host, which has measured nothing. `run` then makes the transfer.
    fn on_fresh_link<T>(&self, run: impl FnOnce(&mut Client, Value) -> Result<T>) -> Result<T> {
        let Self { machine, bulk, .. } = self;
        let (local, remote) = (machine.folder.join("data"), machine.folder.join("root/Work/data"));
        let (from, to) = if self.transfer.1 == Way::There { (&local, &remote) } else { (&remote, &local) };
        put_old(from, self.new)?;
        match self.old {
            Some(old) => put_old(to, old)?,
            None if to.exists() => fs::remove_file(to)?,
            None => {}
        }

        let shape = self.speed.shape.map(|(kilobits, round_trip_ms)| Shape::new(kilobits, round_trip_ms));
        let line = shape.map(|shape| Line::for_streams(machine.port, shape)).transpose()?;
        let port = line.as_ref().map_or(machine.port, |line| line.port);
        let mut client =
            machine.client_with(&Machine::config(port, &format!("{}bulk = '{bulk}'", machine.key_line())))?;
        client.call("sys_version", json!({}))?;
        let outcome = run(&mut client, json!({"local_path": local, "remote_path": "Work:data"}))?;
        ensure!(fs::read(to)? == self.new, "the file has not arrived whole");
        Ok(outcome)
    }

    fn seconds(&self, parameter: &str, value: &str) -> Result<f64> {
        self.on_fresh_link(|client, mut arguments| {
            arguments[parameter] = value.into();
            let pending = client.begin(self.transfer.0, arguments)?;
            Ok(client.end(pending)?.1.as_secs_f64())
        })
    }

    /// Times `auto` and the `fixed` values of a parameter, until auto's `score` is within the limit.
    fn against_fixed(&self, parameter: &str, fixed: &[&str], score: &Score) -> Result<Figure> {
        let mut times = Times { auto: f64::INFINITY, fixed: vec![f64::INFINITY; fixed.len()] };
        for run in 1..=MAX_RUNS {
            for (index, value) in fixed.iter().enumerate() {
                if run == 1 || times.fixed[index] < HOPELESS * times.best() {
                    times.fixed[index] = times.fixed[index].min(self.seconds(parameter, value)?);
                }
            }
            times.auto = times.auto.min(self.seconds(parameter, "auto")?);
            if run >= self.speed.min_runs && (score.of)(&times) <= score.limit {
                break;
            }
        }
        let others: String =
            fixed.iter().zip(&times.fixed).map(|(value, time)| format!(", {value} {time:.3}")).collect();
        let name = format!("{} (seconds: auto {:.3}{others}), {}", self.title(), times.auto, score.name);
        Ok(Figure::new(name, (score.of)(&times)).at_most(score.limit))
    }

    fn compression(&self) -> Result<Figure> {
        // For a download, zstd means deflate.
        let fixed: &[&str] = if self.transfer.1 == Way::There { &["none", "zlib", "zstd"] } else { &["none", "zlib"] };
        self.against_fixed("compression", fixed, &OVER_THE_BEST)
    }

    /// The fewest instructions a byte in three transfers. What the default compresses depends on timing.
    fn instructions(&self, verify: bool) -> Result<f64> {
        let profile = format!("{}-{}-{}{}", self.bulk, self.transfer.0, self.name, if verify { "-verify" } else { "" });
        let mut fewest = f64::INFINITY;
        for _ in 0..3 {
            let cost = self.on_fresh_link(|client, mut arguments| {
                arguments["verify"] = verify.into();
                self.machine.cost(&profile, || client.call(self.transfer.0, arguments))
            })?;
            fewest = fewest.min(cost.of("/instructions") / self.new.len() as f64);
        }
        Ok(fewest)
    }
}

/// Writes a file with a date long past, since the daemon takes more care with one that may still be growing.
fn put_old(path: &Path, content: &[u8]) -> Result<()> {
    put(path, content)?;
    let day = std::time::Duration::from_secs(24 * 3600);
    Ok(File::options().write(true).open(path)?.set_modified(SystemTime::now() - day)?)
}

/// Both directions, clear and encrypted.
fn variants() -> impl Iterator<Item = (&'static str, (&'static str, Way))> {
    BULKS.into_iter().flat_map(|bulk| TRANSFERS.map(|transfer| (bulk, transfer)))
}

fn slow_line(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    let samples = SLOW.samples()?;
    let cases = samples.iter().flat_map(|sample| variants().map(move |variant| (sample, variant)));
    side_by_side(folder, cases, |folder, ((name, new), (bulk, transfer))| {
        let machine = &Machine::start(host, folder)?;
        Ok(vec![Case { machine, speed: SLOW, bulk, transfer, name, new, old: None }.compression()?])
    })
}

fn compression(machine: &Machine, speed: Speed) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for (name, new) in &speed.samples()? {
        for (bulk, transfer) in variants() {
            figures.push(Case { machine, speed, bulk, transfer, name, new, old: None }.compression()?);
        }
    }
    Ok(figures)
}

/// Replaces a program by one with ten small changes, and by one that has nothing in common with it.
fn deltas(machine: &Machine, speed: Speed) -> Result<Vec<Figure>> {
    let new = &executable(speed.size)?;
    let mut similar = new.clone();
    for place in 0..10 {
        let at = place * speed.size / 10;
        similar.splice(at..at + 100, noise(200));
    }
    let mut figures = Vec::new();
    for (name, old) in [("over similar code", similar), ("over other data", noise(speed.size))] {
        for (bulk, transfer) in variants() {
            let case = Case { machine, speed, bulk, transfer, name, new, old: Some(&old) };
            figures.push(case.against_fixed("transfer", &["stream", "delta"], &LOST_OF_A_STREAM)?);
        }
    }
    Ok(figures)
}

/// What a transfer with default settings costs on an unshaped line, and what `verify` adds.
fn costs(machine: &Machine) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    let [code, text, _, random] = UNSHAPED.samples()?;
    for (name, new) in [&code, &text] {
        for (bulk, transfer) in variants() {
            let case = Case { machine, speed: UNSHAPED, bulk, transfer, name, new, old: None };
            let figure = Figure::new(format!("{}, instructions a byte", case.title()), case.instructions(false)?);
            figures.push(figure.at_most(if bulk == "clear" { 4.0 } else { 40.0 }));
        }
    }
    for transfer in TRANSFERS {
        let case =
            Case { machine, speed: UNSHAPED, bulk: "clear", transfer, name: random.0, new: &random.1, old: None };
        let added = case.instructions(true)? - case.instructions(false)?;
        figures.push(Figure::new(format!("verify of {}, instructions a byte", transfer.0), added).at_most(4.0));
    }
    Ok(figures)
}

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    let mut figures = slow_line(host, &folder.join("slow"))?;
    // It is not profiled, since that would slow it down and so change the choices.
    let machine = Machine::start(host, &folder.join("fast"))?;
    figures.extend(costs(&machine)?);
    for speed in FAST {
        figures.extend(compression(&machine, speed)?);
        figures.extend(deltas(&machine, speed)?);
    }
    Ok(figures)
}
