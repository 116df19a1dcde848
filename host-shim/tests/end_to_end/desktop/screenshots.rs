//! Screenshots, held against the model's own pixels by a decoder that shares nothing with the daemon.

use std::fs;

use amiga_desktop::{DesktopModel, Rect};
use protocol::SecretKey;
use serde_json::json;

use crate::assert_has;
use crate::rig::{Backend, Picture, driven};

run_on!(basic everything:
    a_screenshot_equals_the_screen_at_every_depth,
    a_window_or_region_is_cut_and_scaled,
    a_screenshot_is_saved_on_either_side,
    a_private_screen_is_read_only_on_request,
);

const WINDOW: &str = "[[screens.windows]]\ntitle = 'Größe'\nbox = [20, 30, 161, 101]\ngadgets = [{ label = 'OK' }]\n";

fn screen(name: &str, depth: u32, size: [u32; 2]) -> String {
    let name = if name.is_empty() { String::new() } else { format!("public_name = '{name}'") };
    format!(
        "[[screens]]\n{name}\ndepth = {depth}\nsize = {size:?}\n{}",
        WINDOW.replace("Größe", &format!("Größe {depth}"))
    )
}

fn expected(desktop: &str, screen: usize, rect: Rect) -> Picture {
    let mut desktop = DesktopModel::from_toml(desktop).unwrap();
    let id = desktop.screens()[screen].id;
    Picture { width: rect.width as usize, rgb: desktop.frame(id).unwrap().rgb(rect).unwrap() }
}

fn a_screenshot_equals_the_screen_at_every_depth(backend: Backend) {
    let depths = [32, 16, 8, 4];
    let desktop: String = depths.map(|depth| screen(&format!("S{depth}"), depth, [323, 203])).concat();
    let (_amiga, mut client) = driven(backend, &desktop);
    for (index, depth) in depths.into_iter().enumerate() {
        let (fields, picture) = client.screenshot(json!({"screen_index": index}));
        assert_has!(fields, {
            "target": "amiga", "screen_index": index, "width": 323, "height": 203, "depth": depth, "scale": 1,
            "format": "png", "remote_path": "", "saved_to": null, "image_b64": null, "note": null,
        });
        assert!(picture == expected(&desktop, index, Rect::new(0, 0, 323, 203)), "at {depth} bits");
        assert!(picture.rgb.chunks(3).collect::<std::collections::HashSet<_>>().len() > 4);
    }
    client.fails("wb_screenshot", json!({"screen_index": 4})).is("not_found", "4 are open");
}

/// The mean of each block, with the blocks at the edges as large as is left.
fn shrunk(picture: &Picture, scale: usize) -> Picture {
    let (width, height) = (picture.width, picture.rgb.len() / 3 / picture.width);
    let mut rgb = Vec::new();
    for (top, left) in (0..height).step_by(scale).flat_map(|top| (0..width).step_by(scale).map(move |left| (top, left)))
    {
        let block =
            (top..height.min(top + scale)).flat_map(|y| (left..width.min(left + scale)).map(move |x| y * width + x));
        let mean = |channel| {
            block.clone().map(|at| f64::from(picture.rgb[at * 3 + channel])).sum::<f64>() / block.clone().count() as f64
        };
        rgb.extend([0, 1, 2].map(|channel| mean(channel).round() as u8));
    }
    Picture { width: width.div_ceil(scale), rgb }
}

fn a_window_or_region_is_cut_and_scaled(backend: Backend) {
    let desktop = screen("Wide", 32, [1600, 140]) + &screen("Pens", 8, [200, 140]);
    let (_amiga, mut client) = driven(backend, &desktop);
    for (index, title) in [(0, "größe 32"), (1, "ße 8")] {
        let window = expected(&desktop, index, Rect::new(20, 30, 161, 101));
        let (fields, picture) = client.screenshot(json!({"window": title, "scale": 3}));
        assert_has!(fields, {"screen_index": index, "left": 20, "top": 30, "width": 54, "height": 34, "scale": 3});
        assert!(picture == shrunk(&window, 3));
    }
    let (fields, picture) = client.screenshot(json!({"window": "32", "x": 150, "y": 10, "width": 500, "height": 1}));
    assert_has!(fields, {"left": 170, "top": 40, "width": 11, "height": 1});
    assert!(picture == expected(&desktop, 0, Rect::new(170, 40, 11, 1)));

    assert!(client.screenshot(json!({"height": 2, "fit": false})).0["note"].as_str().unwrap().contains("fit: true"));
    assert_has!(client.screenshot(json!({"height": 2})).0, {"width": 800, "scale": 2, "note": null});
    for outside in [json!({"x": 1600}), json!({"y": u32::MAX}), json!({"width": 0})] {
        client.fails("wb_screenshot", outside).is("invalid_params", "no pixel");
    }
    client.fails("wb_screenshot", json!({"scale": 0})).is("invalid_params", "from 1 to 16");
    client.fails("wb_screenshot", json!({"window": "Größe"})).is("mismatch", "Use the reference of one");
}

fn a_screenshot_is_saved_on_either_side(backend: Backend) {
    let desktop = screen("Workbench", 16, [200, 140]);
    let (amiga, mut client) = driven(backend, &desktop);
    let local = amiga.local("shots/first.png");
    let fields = client.call("wb_screenshot", json!({"save_path": local, "keep_remote": true, "inline": false}));
    assert_has!(fields, {"saved_to": local, "remote_path": "T:mcpd-shot.png", "image_b64": null});
    assert!(Picture::decode(&fs::read(&local).unwrap()) == expected(&desktop, 0, Rect::new(0, 0, 200, 140)));
    assert_eq!(client.read("T:mcpd-shot.png"), fs::read(&local).unwrap());

    client.call("wb", json!({"method": "screenshot", "params": {"remote_path": "Work:é.png", "inline": false}}));
    assert_eq!(client.read("Work:é.png"), fs::read(&local).unwrap());
    client.fails("wb_screenshot", json!({"remote_path": "Work:missing/x.png"})).is("not_found", "");
}

fn a_private_screen_is_read_only_on_request(backend: Backend) {
    let desktop = screen("", 8, [200, 140]);
    let (amiga, mut client) = driven(backend, &desktop);
    client.fails("wb_screenshot", json!({})).is("not_capable", "private: true");
    assert!(client.screenshot(json!({"private": true})).1 == expected(&desktop, 0, Rect::new(0, 0, 200, 140)));

    let key = SecretKey::new([4; 16]);
    client.confirmed("keys_add", json!({"name": "guest", "key": key.reveal(), "role": "read-only"}));
    let mut guest = amiga.client_at(amiga.port, &key, "");
    for (tool, arguments) in [
        ("wb_screenshot", json!({"private": true})),
        ("wb_screenshot", json!({"keep_remote": true})),
        ("wb_wait", json!({"until": "changes", "private": true})),
        ("wb_snapshot", json!({"contents": true})),
    ] {
        guest.fails(tool, arguments).is("denied", "read-only");
    }
}

run_on!(slow: the_largest_screen_of_the_model_is_taken);

fn the_largest_screen_of_the_model_is_taken(backend: Backend) {
    let (_amiga, mut client) =
        driven(backend, "[[screens]]\npublic_name = 'Workbench'\ndepth = 8\nsize = [4096, 4096]");
    assert_eq!(client.screenshot(json!({"scale": 16})).1.width, 256);
}

run_on!(sweep: fit_shrinks_only_what_is_too_large);

fn fit_shrinks_only_what_is_too_large(backend: Backend) {
    let (_amiga, mut client) =
        driven(backend, "[[screens]]\npublic_name = 'Workbench'\ndepth = 8\nsize = [1600, 1100]");
    for (width, height, scale) in [(1568, 10, 1), (1569, 10, 2), (1150, 1000, 1), (1150, 1001, 2)] {
        let (fields, _) = client.screenshot(json!({"x": 0, "y": 0, "width": width, "height": height, "fit": true}));
        assert_eq!(fields["scale"], scale, "{fields}");
    }
}
