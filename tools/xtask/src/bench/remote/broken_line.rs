//! A transfer and a command on a line that loses datagrams, or goes out for a minute.

use std::fs;
use std::path::Path;
use std::time::Duration;

use amiga_shaper::{Shape, Way};
use anyhow::{Result, ensure};
use serde_json::json;

use super::{Figure, Route, Site, TRANSFERS, noise, side_by_side};
use crate::bench::machine::wait_for;

const SIZE: usize = 1 << 20;
const OUTAGE: Duration = Duration::from_secs(60);
/// What the host keeps on its way on this line: 64,000 bytes a second, for the round trip and half a second.
const WINDOW: f64 = 64_000.0 * 0.6;
/// The handshake and the calls with which it goes on.
const RECONNECTING: f64 = 2500.0;
const LOSS_PERCENT: u8 = 5;

#[derive(Clone, Copy)]
struct Trouble {
    loss_percent: u8,
    has_outage: bool,
}

/// Gives the bytes that went the data's way, less the share that the line lost, and the seconds taken.
fn transfer(site: &mut Site, (tool, way): (&str, Way), trouble: Trouble) -> Result<(f64, f64)> {
    let (content, count) = (noise(SIZE), site.machine.folder.join("root/Work/count"));
    let (arguments, before) = (site.prepare(way, &content, b"")?, site.line.carried(way));
    let transfer = site.client.begin(tool, arguments)?;
    wait_for("half had passed", || (site.line.carried(way) - before > SIZE as u64 / 2).then_some(()))?;
    let command = site.client.begin("exec_cmd", json!({"command": "Echo >>Work:count x\nWait 2", "timeout_s": 600}))?;
    wait_for("the command began", || count.exists().then_some(()))?;
    if trouble.has_outage {
        site.line.go_out_for(OUTAGE);
    }
    let (ran, time) = (site.client.end(command)?.0, site.client.end(transfer)?.1);
    ensure!(ran["exit_code"] == 0 && fs::read(count)? == b"x\n", "the command has not run exactly once: {ran}");
    site.check(way, &content)?;
    let arrived = f64::from(100 - trouble.loss_percent) / 100.0;
    Ok(((site.line.carried(way) - before) as f64 * arrived, time.as_secs_f64()))
}

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    let trouble = |loss_percent, has_outage| Trouble { loss_percent, has_outage };
    // Only datagrams can be lost here: the shaper has no TCP of its own.
    let cases = Route::ALL.map(|route| (route, "outage", trouble(0, true))).into_iter().chain([
        (Route::Relay, "loss", trouble(LOSS_PERCENT, false)),
        (Route::Relay, "loss and outage", trouble(LOSS_PERCENT, true)),
    ]);
    let cases = cases.flat_map(|case| TRANSFERS.map(|transfer| (case, transfer)));
    side_by_side(folder, cases, |folder, ((route, name, troubled), direction)| {
        let run = |place, trouble: Trouble| {
            let shape = Shape { loss_percent: trouble.loss_percent, ..Shape::new(512, 100) };
            transfer(&mut Site::start(host, &folder.join(place), route, shape)?, direction, trouble)
        };
        let (calm, _) = run("calm", trouble(0, false))?;
        let figure = |what, value| Figure::new(format!("{route}, {}, {name}, {what}", direction.0), value);
        Ok(match run("troubled", troubled) {
            Ok((bytes, seconds)) => vec![
                figure("bytes sent again", (bytes - calm).max(0.0).round()).at_most(route.limit(WINDOW + RECONNECTING)),
                figure("s", seconds),
            ],
            Err(error) if route == Route::Legacy => {
                eprintln!("{route}, {}, {name}: {error:#}", direction.0);
                vec![figure("transfers and commands that both completed", 0.0)]
            }
            Err(error) => return Err(error.context(format!("{route}, {}, {name}", direction.0))),
        })
    })
}
