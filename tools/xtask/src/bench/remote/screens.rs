//! The bytes that a second screenshot costs.

use std::path::Path;

use amiga_shaper::Shape;
use anyhow::Result;
use serde_json::json;

use super::{Figure, Route, Site, put, side_by_side};

/// 1920 by 1080, with eight windows of text and one button that stays down.
pub fn desktop() -> String {
    let mut luck = fastrand::Rng::with_seed(1);
    let mut desktop = String::from("[[screens]]\npublic_name = 'Workbench'\ndepth = 32\nsize = [1920, 1080]\n");
    for number in 0..8 {
        let mut word = || (0..luck.usize(2..9)).map(|_| luck.lowercase()).collect::<String>();
        let lines: Vec<String> = (0..24).map(|_| (0..8).map(|_| word()).collect::<Vec<_>>().join(" ")).collect();
        let (left, top, body) = (20 + number % 4 * 470, 40 + number / 4 * 510, lines.join("\\n"));
        desktop += &format!(
            "[[screens.windows]]\ntitle = 'Window {number}'\nbox = [{left}, {top}, 460, 480]\nbody = \"{body}\"\n\
             gadgets = [{{ label = 'Button {number}', kind = 'toggle', box = [20, 440, 120, 24] }}]\n"
        );
    }
    desktop
}

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    side_by_side(folder, Route::ALL, |folder, route| {
        put(&folder.join("root/desktop.toml"), desktop())?;
        let mut site = Site::start(host, folder, route, Shape::new(8000, 60))?;
        let mut person = site.machine.client()?;
        let each = [("first", None), ("second", route.limit(4096.0))].map(|(which, limit)| {
            person.call("input_click", json!({"label": "Button 0", "confirm": true}))?;
            let before = site.carried();
            site.client.call("wb_screenshot", json!({}))?;
            let name = format!("{route}, {which} screenshot, bytes on the line");
            Ok(Figure::new(name, site.carried() - before).at_most(limit))
        });
        each.into_iter().collect()
    })
}
