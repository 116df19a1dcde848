//! Carries out effects when they come due.

use std::time::Duration;

use amiga_model::from_latin1;
use serde_json::json;

use crate::effects::{Animation, Change, Effect, Pending};
use crate::screen::titled;
use crate::{Desktop, Id, Window};

const ANIMATION_STEP_MS: u128 = 20;
const MAX_PENDING: usize = 1000;

impl Desktop {
    /// Applies all that has come due. `now` counts from any fixed moment; an earlier time than before is ignored.
    pub fn advance(&mut self, now: Duration) {
        let before = self.now;
        self.now = before.max(now);
        self.open_due_panel(before);
        let now = self.now;
        let due = self.pending.partition_point(|pending| pending.due <= now);
        for pending in self.pending.drain(..due).collect::<Vec<_>>() {
            self.apply(pending);
        }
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

    pub(crate) fn start_effects(&mut self, window: Id, effects: Vec<Effect>) {
        for Effect { after, change } in effects.into_iter().take(MAX_PENDING - self.pending.len()) {
            self.pending.push(Pending { due: self.now.saturating_add(after), window, change });
        }
        self.pending.sort_by_key(|pending| pending.due);
        self.advance(self.now);
    }

    fn apply(&mut self, pending: Pending) {
        match pending.change {
            Change::Open(title) => titled(&self.screens, &title).into_iter().for_each(|id| self.open_window(id)),
            Change::Close(title) => titled(&self.screens, &title).into_iter().for_each(|id| self.close_window(id)),
            Change::Relabel { from, to } => {
                let windows =
                    self.screens_mut().iter_mut().flat_map(|it| it.windows.iter_mut().chain(&mut it.closed_windows));
                for gadget in windows.flat_map(Window::all_gadgets_mut).filter(|gadget| gadget.label == from) {
                    gadget.label.clone_from(&to);
                }
                self.log.write(json!({"event": "relabelled", "from": from_latin1(&from), "to": from_latin1(&to)}));
            }
            Change::Animate { region, length } => {
                if let Some(window) = self.window_mut(pending.window) {
                    let (start, end) = (pending.due, pending.due.saturating_add(length));
                    window.animation = Some(Animation { region, step: 0, start, end });
                }
            }
        }
    }
}
