//! Small calls during a transfer at 64 kbit/s, and how much of the line that transfer uses.

use std::path::Path;
use std::thread;
use std::time::Duration;

use amiga_shaper::Shape;
use anyhow::{Result, ensure};
use serde_json::json;

use super::{Figure, Route, Site, TRANSFERS, noise, side_by_side};

const SIZE: usize = 512 << 10;
const BYTES_PER_SECOND: f64 = 8000.0;
const PAUSE: Duration = Duration::from_secs(2);
/// The job is broken before this small call.
const BREAK_AT: usize = 5;
const MOST_CALLS: usize = 200;

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    let content = noise(SIZE);
    let cases = Route::ALL.into_iter().flat_map(|route| TRANSFERS.map(|transfer| (route, transfer)));
    side_by_side(folder, cases, |folder, (route, (tool, way))| {
        let mut site = Site::start(host, folder, route, Shape::new(64, 300))?;
        let job = site.client.call("exec_cmd", json!({"command": "Wait 1000", "timeout_s": 0}))?["job_id"].take();
        let (arguments, before) = (site.prepare(way, &content, b"")?, site.line.carried(way));
        let (client, mut slowest, mut breaking) = (&mut site.client, Duration::ZERO, None);
        let transfer = client.begin(tool, arguments)?;
        for number in 0..MOST_CALLS {
            thread::sleep(PAUSE);
            if number == BREAK_AT {
                let call = client.begin("exec_kill", json!({"job_id": job}))?;
                let (killed, time) = client.end(call)?;
                ensure!(killed["exited"] == true, "the job has not ended: {killed}");
                breaking = Some(time);
            } else if number > BREAK_AT && client.has_ended(&transfer) {
                break;
            }
            let call = client.begin("fs_stat", json!({"path": "RAM:"}))?;
            slowest = slowest.max(client.end(call)?.1);
        }
        let capacity = client.end(transfer)?.1.as_secs_f64() * BYTES_PER_SECOND;
        site.check(way, &content)?;
        let figure = |what, value| Figure::new(format!("{route}, {tool}, {what}"), value);
        let busy = (site.line.carried(way) - before) as f64 / capacity;
        Ok(vec![
            figure("slowest small call, s", slowest.as_secs_f64()).at_most(route.limit(1.5)),
            figure("job's break, s", breaking.unwrap_or(Duration::MAX).as_secs_f64()).at_most(route.limit(1.5)),
            figure("line idle, %", 100.0 * (1.0 - busy).max(0.0)).at_most(route.limit(10.0)),
            figure("file's share of the line, %", 100.0 * SIZE as f64 / capacity),
        ])
    })
}
