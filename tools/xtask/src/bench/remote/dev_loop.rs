//! The round trips of `dev_run`, counted on a line whose delay is far longer than all the work.

use std::path::Path;

use amiga_shaper::Shape;
use anyhow::{Result, ensure};
use serde_json::json;

use super::{Figure, Route, Site, put, side_by_side};

const ROUND_TRIP_MS: u64 = 1000;
const DATA_FILES: [&str; 4] = ["readme", "data/level", "data/sounds/beep", "data/pictures/small/icon"];

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    side_by_side(folder, [("a folder four levels deep", "build"), ("a single file", "build/check")], |folder, case| {
        let (name, local_path) = case;
        let Site { mut client, line: _line, machine: _machine, .. } =
            Site::start(host, folder, Route::Direct, Shape::new(100_000, ROUND_TRIP_MS))?;
        for file in DATA_FILES {
            put(&folder.join("build").join(file), file)?;
        }
        let mut run = |change: &str, word: &str| {
            put(&folder.join("build/check"), format!("Echo {word}\n"))?;
            let pending =
                client.begin("dev_run", json!({"local_path": folder.join(local_path), "program": "check"}))?;
            let (result, time) = client.end(pending)?;
            ensure!(result["output"] == format!("{word}\n"), "{result}");
            let round_trips = time.as_millis() as u64 / ROUND_TRIP_MS;
            Ok(Figure::new(format!("{name}, {change}, round trips"), round_trips as f64))
        };
        Ok(vec![
            run("new", "one")?,
            run("one small file changed", "two")?.at_most(4.0),
            run("unchanged", "two")?.at_most(3.0),
        ])
    })
}
