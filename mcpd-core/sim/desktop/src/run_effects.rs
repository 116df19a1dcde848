//! Carries out effects when they come due.

use std::time::Duration;

use amiga_model::from_latin1;
use serde_json::json;

use crate::effects::{Animation, EffectAction, GadgetEffect, PendingEffect};
use crate::screen::windows_titled;
use crate::{DesktopModel, Id, Window};

const ANIMATION_STEP_MS: u128 = 20;
/// The most effects that can wait at once. Further ones are dropped.
const MAX_PENDING: usize = 1000;

impl DesktopModel {
    /// Moves the clock to `now`, and applies everything that is due by then. `now` counts from any fixed moment; a time
    /// earlier than the previous one is ignored.
    pub fn advance(&mut self, now: Duration) {
        let before = self.now;
        self.now = before.max(now);
        self.open_due_panel(before);

        let now = self.now;
        let due = self.pending.partition_point(|pending| pending.due <= now);
        for pending in self.pending.drain(..due).collect::<Vec<_>>() {
            self.apply(pending);
        }
        self.advance_animations(now);
    }

    /// Brings each animation to its step for `now`, and removes those that have ended.
    fn advance_animations(&mut self, now: Duration) {
        let animations: Vec<_> = self.windows().filter_map(|window| Some((window.id, window.animation?))).collect();
        for (id, old) in animations {
            let step = (now.saturating_sub(old.start).as_millis() / ANIMATION_STEP_MS) as u32;
            let new = (now < old.end).then_some(Animation { step, ..old });
            if new != Some(old)
                && let Some(window) = self.window_mut(id)
            {
                window.animation = new;
            }
        }
    }

    /// Schedules the effects of a gadget or menu item of `window`, and applies those that have no delay.
    pub(crate) fn start_effects(&mut self, window: Id, effects: Vec<GadgetEffect>) {
        for GadgetEffect { after, action } in effects.into_iter().take(MAX_PENDING - self.pending.len()) {
            self.pending.push(PendingEffect { due: self.now.saturating_add(after), window, action });
        }
        self.pending.sort_by_key(|pending| pending.due);
        self.advance(self.now);
    }

    fn apply(&mut self, pending: PendingEffect) {
        match pending.action {
            EffectAction::Open(title) => {
                for id in windows_titled(&self.screens, &title) {
                    self.open_window(id);
                }
            }
            EffectAction::Close(title) => {
                for id in windows_titled(&self.screens, &title) {
                    self.close_window(id);
                }
            }
            EffectAction::Relabel { from, to } => {
                let windows = self
                    .screens_mut()
                    .iter_mut()
                    .flat_map(|screen| screen.windows.iter_mut().chain(&mut screen.closed_windows));
                for gadget in windows.flat_map(Window::all_gadgets_mut).filter(|gadget| gadget.label == from) {
                    gadget.label.clone_from(&to);
                }
                self.log.write(json!({"event": "relabelled", "from": from_latin1(&from), "to": from_latin1(&to)}));
            }
            EffectAction::Animate { region, length } => {
                if let Some(window) = self.window_mut(pending.window) {
                    let (start, end) = (pending.due, pending.due.saturating_add(length));
                    window.animation = Some(Animation { region, step: 0, start, end });
                }
            }
        }
    }
}
