//! What screenshots cost the daemon, in PowerPC instructions.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::Figure;
use super::machine::{Machine, put};
use super::samples::{desktop, desktop_with, photograph};

const PIXELS: f64 = 1920.0 * 1080.0;
const PIXEL_BYTES: f64 = 3.0 * PIXELS;
/// The setting of miniz_oxide that the picture is held against.
const DEFLATE_LEVEL: u8 = 1;
/// In instructions a pixel of the screen.
const SCALED_GOAL: f64 = 25.0;
const UNCHANGED_GOAL: f64 = 6.0;

const PHOTOGRAPH: &str = "backdrop = 'photograph'";
/// The desktops for default settings: a name, the number of windows, the screen's other keys, and the limit. A photograph
/// has no repeats, so each byte that shows of it needs a Huffman code of its own.
const DESKTOPS: [(&str, usize, &str, f64); 4] = [
    ("a pattern and 8 windows", 8, "", SCALED_GOAL),
    ("a photograph and 8 windows", 8, PHOTOGRAPH, SCALED_GOAL),
    ("a photograph and 4 windows", 4, PHOTOGRAPH, 32.0),
    ("a photograph and 1 window", 1, PHOTOGRAPH, 37.0),
];

/// The screen at its full size, and its PNG against a general deflate.
fn unscaled(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    put(&folder.join("root/desktop.toml"), desktop())?;
    let machine = Machine::start_profiled(host, folder)?;
    let (mut client, path) = (machine.client()?, folder.join("screen.png"));
    client.call("sys_version", json!({}))?;
    let arguments = json!({"save_path": path, "fit": false});
    let mut cost = |name: &str, tool, arguments| {
        anyhow::Ok(machine.cost(name, || client.call(tool, arguments))?.of("/instructions") / PIXEL_BYTES)
    };
    let whole = cost("screenshot", "wb_screenshot", arguments.clone())?;
    let png = fs::read(&path)?;
    cost("click", "input_click", json!({"label": "Button 0", "confirm": true}))?;
    // This one takes the pixels and hashes them too, but encodes next to nothing.
    let one_button = cost("screenshot-one-button", "wb_screenshot", arguments)?;

    let mut reader = png::Decoder::new(std::io::Cursor::new(&png)).read_info()?;
    let mut pixels = vec![0; reader.output_buffer_size().context("the picture is too large")?];
    reader.next_frame(&mut pixels)?;
    put(&folder.join("root/Work/pixels"), &pixels)?;
    // The daemon packs such a download with that deflate, and sends it clear for very little.
    let mut fetch = |compression: &str| {
        let local = folder.join(compression);
        let fetch = json!({"remote_path": "Work:pixels", "local_path": local, "compression": compression, "transfer": "stream"});
        cost(&format!("pixels-{compression}"), "fs_download", fetch)
    };
    let baseline = fetch("zlib")? - fetch("none")?;
    let deflated = miniz_oxide::deflate::compress_to_vec(&pixels, DEFLATE_LEVEL).len() as f64;
    Ok(vec![
        Figure::new("unscaled, instructions a byte of pixels", whole),
        Figure::new("of those, the PNG", whole - one_button).against(baseline).at_most(baseline / 2.0),
        Figure::new("unscaled, bytes", png.len() as f64).against(deflated).at_most(1.1 * deflated),
    ])
}

/// A first screenshot with default settings, a second one, and one look of `wb_wait`.
fn with_defaults(machine: &Machine, number: usize, name: &str, limit: f64) -> Result<Vec<Figure>> {
    let (mut client, path) = (machine.client()?, machine.folder.join("screen.png"));
    client.call("sys_version", json!({}))?;
    let mut cost = |step: &str, tool, arguments| {
        let cost = machine.cost(&format!("screenshots-{number}-{step}"), || client.call(tool, arguments))?;
        anyhow::Ok(Figure::new(format!("{name}, {step}, instructions a pixel"), cost.of("/instructions") / PIXELS))
    };
    // This is what the host asks for by default, unless it is to save the picture.
    let fitted = json!({"save_path": path, "fit": true});
    let first = cost("first", "wb_screenshot", fitted.clone())?.at_most(limit);
    let width = png::Decoder::new(std::io::Cursor::new(fs::read(&path)?)).read_info()?.info().width;
    Ok(vec![
        if limit > SCALED_GOAL { first.short_of(SCALED_GOAL) } else { first },
        Figure::new(format!("{name}, bytes at a width of {width}"), path.metadata()?.len() as f64),
        cost("unchanged", "wb_screenshot", fitted)?.at_most(UNCHANGED_GOAL),
        cost("wb_wait", "wb_wait", json!({"until": "changes", "timeout_s": 0}))?.at_most(UNCHANGED_GOAL),
    ])
}

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    let (mut figures, photograph) = (unscaled(host, &folder.join("unscaled"))?, photograph()?);
    for (number, (name, windows, screen_keys, limit)) in DESKTOPS.into_iter().enumerate() {
        let folder = folder.join(number.to_string());
        put(&folder.join("root/photograph"), &photograph)?;
        put(&folder.join("root/desktop.toml"), desktop_with(windows, screen_keys))?;
        figures.extend(with_defaults(&Machine::start_profiled(host, &folder)?, number, name, limit)?);
    }
    Ok(figures)
}
