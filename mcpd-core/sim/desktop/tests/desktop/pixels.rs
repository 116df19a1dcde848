//! The pixels of a screen at each depth.

use std::time::Duration;

use amiga_desktop::{DesktopModel, Rect};

use crate::user::User;

const ALL: Rect = Rect::new(0, 0, 400, 300);

fn settings(depth: u8) -> String {
    format!(
        "[[screens]]
        size = [400, 300]
        depth = {depth}
        [[screens.windows]]
        title = 'W'
        kind = 'reaction'
        gadgets = [{{ label = 'B', colour = [250, 9, 130], effects = [{{ animate = [9, 99, 40, 9], for_ms = 100 }}] }}]"
    )
}

fn rgb(desktop: &mut DesktopModel, rect: Rect) -> Option<Vec<u8>> {
    desktop.frame(desktop.screens()[0].id).unwrap().rgb(rect)
}

#[test]
fn a_colour_is_as_exact_as_the_depth_allows() {
    for (depth, colour) in
        [(32, [250, 9, 130]), (24, [250, 9, 130]), (16, [255, 8, 132]), (8, [250, 9, 130]), (3, [250, 9, 130])]
    {
        let pixels = rgb(&mut DesktopModel::from_toml(&settings(depth)).unwrap(), ALL).unwrap();
        assert_eq!(pixels.chunks(3).filter(|pixel| *pixel == colour).count(), 120 * 22, "depth {depth}");
    }
}

#[test]
fn pens_exist_only_up_to_eight_bits() {
    for (depth, highest) in [(1, Some(1)), (4, Some(15)), (16, None)] {
        let mut desktop = DesktopModel::from_toml(&settings(depth)).unwrap();
        let pens = desktop.frame(desktop.screens()[0].id).unwrap().pens(ALL);
        assert_eq!(pens.and_then(|pens| pens.into_iter().max()), highest);
    }
}

#[test]
fn a_rectangle_must_be_on_the_screen() {
    let mut desktop = DesktopModel::from_toml(&settings(32)).unwrap();
    for rect in [Rect::new(1, 0, 400, 1), Rect::new(0, -1, 1, 2), Rect::new(5, 5, 0, 1), Rect::new(9, 9, i32::MAX, 1)] {
        assert_eq!(rgb(&mut desktop, rect), None);
    }
}

#[test]
fn an_animation_changes_the_pixels_until_it_ends() {
    let mut user = User::with_config(&settings(1));
    let still = rgb(&mut user.desktop, ALL);
    user.click("W", "B");
    let [first, second, last] = [0, 20, 100].map(|ms| {
        user.desktop.advance(Duration::from_millis(ms));
        rgb(&mut user.desktop, ALL)
    });
    assert!(first != still && second != first && last == still);
}

#[test]
fn a_backdrop_shows_below_the_title_bar() {
    let root = tempfile::tempdir().unwrap();
    let picture: Vec<u8> = (0..=250).cycle().take(3 * 400 * 300).collect();
    std::fs::write(root.path().join("picture"), &picture).unwrap();
    std::fs::write(root.path().join("desktop.toml"), "screens = [{ size = [400, 300], backdrop = 'picture' }]")
        .unwrap();
    let mut desktop = DesktopModel::start(root.path()).unwrap();
    assert!(rgb(&mut desktop, Rect::new(0, 20, 400, 280)).unwrap() == picture[3 * 400 * 20..]);
}
