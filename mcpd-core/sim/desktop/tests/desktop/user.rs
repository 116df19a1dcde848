//! A simulated user, who sends mouse and key events to a desktop.

use std::time::Duration;

use amiga_desktop::flags::*;
use amiga_desktop::{DesktopModel, InputAction, InputEvent, Point, Stroke, Window, read_log};
use serde_json::Value;

pub struct User {
    pub desktop: DesktopModel,
    pub qualifier: u16,
    /// How much the time stamp advances with each event.
    pub event_interval: Duration,
    stamp: Duration,
    root: tempfile::TempDir,
}

impl User {
    /// Starts a desktop with this `desktop.toml`.
    pub fn with_config(settings: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("desktop.toml"), settings).unwrap();
        let desktop = DesktopModel::start(root.path()).unwrap();
        Self { desktop, qualifier: 0, event_interval: Duration::from_secs(1), stamp: Duration::ZERO, root }
    }

    pub fn send(&mut self, action: InputAction) {
        self.stamp += self.event_interval;
        self.desktop.input(InputEvent {
            action,
            qualifier: self.qualifier | IEQUALIFIER_RELATIVEMOUSE,
            stamp: self.stamp,
        });
    }

    pub fn point(&mut self, to: Point) {
        self.send(InputAction::PointerTo { screen: self.desktop.screens()[0].id, to });
    }

    pub fn press(&mut self, code: u16) {
        self.qualifier = if code == IECODE_LBUTTON { IEQUALIFIER_LEFTBUTTON } else { IEQUALIFIER_RBUTTON };
        self.send(InputAction::Mouse { code, by: Point::default() });
    }

    pub fn release(&mut self, code: u16) {
        self.qualifier = 0;
        self.send(InputAction::Mouse { code: code | IECODE_UP_PREFIX, by: Point::default() });
    }

    /// Presses at the first point and releases at the last.
    pub fn drag(&mut self, code: u16, points: &[Point]) {
        self.point(points[0]);
        self.press(code);
        for point in points {
            self.point(*point);
        }
        self.release(code);
    }

    pub fn click(&mut self, title: &str, label: &str) {
        let window = self.window(title);
        let gadget = window.all_gadgets().find(|gadget| gadget.label == label.as_bytes()).unwrap();
        self.drag(IECODE_LBUTTON, &[window.gadget_box(gadget).centre()]);
    }

    pub fn border_gadget(&self, title: &str, kind: u16) -> Point {
        let window = self.window(title);
        window.gadget_box(window.gadgets.iter().find(|it| it.system_kind() == Some(kind)).unwrap()).centre()
    }

    pub fn key_down(&mut self, code: u8) {
        self.send(InputAction::Key { code: code.into(), previous: [Stroke::NONE; 2] });
    }

    pub fn type_text(&mut self, text: &str) {
        for character in text.chars() {
            let mut previous = [Stroke::NONE; 2];
            for stroke in self.desktop.keymap().strokes(character as u8) {
                self.qualifier = stroke.qualifier.into();
                self.send(InputAction::Key { code: stroke.code.into(), previous });
                self.send(InputAction::Key { code: u16::from(stroke.code) | IECODE_UP_PREFIX, previous });
                previous = [stroke, previous[0]];
            }
        }
    }

    pub fn window(&self, title: &str) -> &Window {
        self.desktop.windows().find(|window| window.title == title.as_bytes()).unwrap()
    }

    /// One field of each logged event of one kind.
    pub fn logged(&self, event: &str, field: &str) -> Vec<Value> {
        read_log(self.root.path())
            .unwrap()
            .iter()
            .filter(|entry| entry["event"] == event)
            .map(|entry| entry[field].clone())
            .collect()
    }
}
