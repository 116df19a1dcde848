//! Waiting for a window to appear or disappear, or for pixels to change or settle. It polls, and holds no worker
//! between polls.

use alloc::vec::Vec;

use protocol::messages::wb::{Until, Wait, Waited};
use protocol::{Error, ErrorCode, Result};

use crate::base::errors::check_range;
use crate::base::limits;
use crate::platform::Detail;
use crate::runtime::dispatch::Later;
use crate::runtime::worker::{Awaited, Context};
use crate::services::desktop::gui::{self, TitleMatch, pixels};

const MIN_PAUSE_MS: u64 = 100;
/// A pause lasts at least this many times as long as the poll before it, to leave CPU time to the awaited program.
const PAUSE_FACTOR: u64 = 3;

/// The state that one `wb.wait` call keeps between polls.
struct DesktopWait {
    request: Wait,
    started_ms: u64,
    /// The digest of the pixels to compare with, and the uptime at which they were first seen.
    baseline: Option<(u32, u64)>,
    /// Whether the region has been read once. From then on, its disappearance counts as a change.
    has_seen_pixels: bool,
    /// The ids of the windows that the first poll found. Only these are waited for, so that another window with a
    /// matching title does not take their place.
    first_found: Option<Vec<u32>>,
}

pub fn wait(context: &mut Context<'_>, request: Wait) -> Result<Later<Waited>> {
    if request.timeout_s.0 > limits::WAIT_MS.into() {
        return Err(Error::invalid(
            "timeout_s",
            alloc::format!("`timeout_s` must be at most {}", limits::WAIT_MS / 1000),
        ));
    }
    check_range("until", request.until.0, Until::APPEARS.0..=Until::SETTLES.0)?;
    pixels::permit(context, &request.region.0)?;
    let started_ms = context.os.uptime_ms();
    let baseline = request.since.filter(|_| request.until == Until::CHANGES).map(|digest| (digest, started_ms));
    DesktopWait { request, started_ms, baseline, has_seen_pixels: false, first_found: None }.poll(context)
}

impl DesktopWait {
    fn poll(mut self, context: &mut Context<'_>) -> Result<Later<Waited>> {
        context.check_abort()?;
        let before_ms = context.os.uptime_ms();
        let waited = match self.request.until {
            Until::APPEARS | Until::DISAPPEARS => self.check_window(context)?,
            _ => self.check_pixels(context, before_ms)?,
        };
        let now_ms = context.os.uptime_ms();
        let left_ms = (self.started_ms + self.request.timeout_s.0).saturating_sub(now_ms);
        if waited.met || left_ms == 0 {
            return Ok(Later::Now(Waited { elapsed_ms: now_ms - self.started_ms, ..waited }));
        }
        let pause_ms = MIN_PAUSE_MS.max(PAUSE_FACTOR * (now_ms - before_ms)).min(left_ms);
        Ok(Later::after(Awaited::Time, pause_ms, |context| self.poll(context)))
    }

    fn check_window(&mut self, context: &Context<'_>) -> Result<Waited> {
        let missing =
            || Error::invalid("window", "`window` is missing").hint("Give its title, a part of that, or its reference");
        let name = self.request.region.0.window.as_deref().ok_or_else(missing)?;
        let scene = gui::scene(context.os, Detail::Outline)?;
        let mut found = gui::windows_named(&scene, name, TitleMatch::OrPart)?;
        found.retain(|placed| !placed.window.is_hidden);
        if self.request.until == Until::DISAPPEARS {
            let first = self.first_found.get_or_insert_with(|| found.iter().map(|placed| placed.window.id).collect());
            found.retain(|placed| first.contains(&placed.window.id));
        }
        let window = found.first().map(gui::PlacedWindow::describe);
        Ok(Waited { met: window.is_some() == (self.request.until == Until::APPEARS), window, ..Waited::default() })
    }

    fn check_pixels(&mut self, context: &Context<'_>, now_ms: u64) -> Result<Waited> {
        let is_for_change = self.request.until == Until::CHANGES;
        let digest = match pixels::take(context, &self.request.region.0) {
            Err(gone) if gone.code == ErrorCode::NOT_FOUND && is_for_change && self.has_seen_pixels => {
                return Ok(Waited { met: true, ..Waited::default() });
            }
            image => image?.digest(),
        };
        self.has_seen_pixels = true;
        let (earlier, since_ms) = *self.baseline.get_or_insert((digest, now_ms));
        let met = if is_for_change {
            digest != earlier
        } else {
            digest == earlier && now_ms - since_ms >= self.request.quiet_ms.into()
        };
        if digest != earlier {
            self.baseline = Some((digest, now_ms));
        }
        Ok(Waited { met, digest: Some(digest), ..Waited::default() })
    }
}
