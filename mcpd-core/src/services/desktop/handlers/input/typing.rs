//! The keyboard methods: typing text, and pressing a chord of keys.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use data_encoding::HEXLOWER;
use protocol::messages::input::{Key, Keymap, Pressed, Type, Typed, split_chord};
use protocol::{Error, ErrorCode, Result};
use sha2::{Digest, Sha256};

use crate::base::facts::{RAWKEY_RETURN, RAWKEY_TAB};
use crate::base::{charset, limits};
use crate::platform::{Detail, Stroke};
use crate::runtime::files::volumes;
use crate::runtime::tables::Shutdown;
use crate::runtime::worker::Context;
use crate::services::desktop::gui::{self, TitleMatch};
use crate::services::desktop::input::{Injector, NO_EARLIER_KEYS, keys};

const MAX_CHORD_KEYS: usize = 8;
/// The delay before a reset, so that the reply is sent first.
const RESET_DELAY_MS: u64 = 500;

/// The keystrokes for a character, dead keys first. Empty if the character cannot be typed.
fn strokes(injector: &mut Injector<'_, '_>, character: char, keymap: Keymap) -> Vec<Stroke> {
    match charset::current().byte(character) {
        Some(b'\n' | b'\r') => [(RAWKEY_RETURN, 0)].into(),
        Some(b'\t') => [(RAWKEY_TAB, 0)].into(),
        // As keys these are commands, such as CTRL-C.
        _ if character.is_control() => Vec::new(),
        Some(byte) if keymap == Keymap::US => keys::on_us_keyboard(byte).into_iter().collect(),
        Some(byte) => injector.strokes(byte),
        None => Vec::new(),
    }
}

/// The id of the active window. If `name` is given, this fails unless that window is the active one.
fn active_window_id(injector: &Injector<'_, '_>, name: Option<&str>) -> Result<u32> {
    let scene = gui::scene(injector.context.os, Detail::Outline)?;
    if let Some(name) = name {
        let placed = gui::window_named(&scene, name, TitleMatch::Whole)?;
        if !placed.is_active {
            let message = format!("The window {} is not the active one", placed.name());
            return Err(Error::new(ErrorCode::IN_USE, message).hint("Click in it first"));
        }
    }
    Ok(scene.active_window)
}

pub fn text(context: &mut Context<'_>, request: Type) -> Result<Typed> {
    let mut injector = Injector::take(context, request.delay_ms, 25)?;
    let text_len = request.text.chars().count();
    if !(1..=limits::TYPED_CHARACTERS).contains(&text_len) {
        let message = format!("`text` must have 1 to {} characters, not {text_len}", limits::TYPED_CHARACTERS);
        return Err(Error::invalid("text", message));
    }

    let (mut typed, mut unmapped) = (Vec::new(), Vec::new());
    for character in request.text.replace("\r\n", "\n").chars() {
        let strokes = strokes(&mut injector, character, request.keymap);
        if strokes.is_empty() {
            unmapped.push(format!("U+{:04X}", u32::from(character)));
        } else {
            typed.push(strokes);
        }
    }
    // Typing a command with a letter missing could run a different command.
    if !unmapped.is_empty() && !request.skip_unmapped {
        let message =
            format!("The keymap has no key for {}, so nothing was typed", unmapped[..unmapped.len().min(8)].join(", "));
        return Err(Error::invalid("text", message).hint("Change the text, or pass skip_unmapped: true"));
    }

    injector.plan(2 * typed.iter().map(Vec::len).sum::<usize>())?;
    let window = active_window_id(&injector, request.window.as_deref())?;
    for (strokes, done) in typed.iter().zip(0..) {
        if active_window_id(&injector, None)? != window {
            let message = format!("Another window became active, so only {done} characters were typed");
            return Err(Error::new(ErrorCode::INTERRUPTED, message).hint("Look at it with wb_snapshot before going on"));
        }
        let mut earlier = NO_EARLIER_KEYS;
        for &stroke in strokes {
            injector.tap(stroke, earlier)?;
            earlier = [stroke, earlier[0]];
        }
    }
    Ok(Typed {
        sent: injector.sent("input.type"),
        text_len: text_len as u32,
        chars_mapped: typed.len() as u32,
        unmapped,
        keymap: if request.keymap == Keymap::US { "us-fallback" } else { "keymap.library" }.into(),
        text_sha256: HEXLOWER.encode(&Sha256::digest(&request.text)),
    })
}

/// The raw key codes for one key name. For a character, the modifiers that it needs come first.
fn codes_of(injector: &mut Injector<'_, '_>, name: &str) -> Option<Vec<u8>> {
    if let Some(code) = keys::named(name) {
        return Some([code].into());
    }
    let [character] = name.chars().flat_map(char::to_lowercase).collect::<Vec<_>>()[..] else { return None };
    let [(code, qualifiers)] = strokes(injector, character, Keymap::SYSTEM)[..] else { return None };
    let modifiers = keys::MODIFIERS.filter(|modifier| keys::qualifier_of(*modifier) & u16::from(qualifiers) != 0);
    Some(modifiers.chain([code]).collect())
}

/// The raw key codes of a chord in the order of pressing, each once. All keys but the last must be modifiers.
fn chord_codes(injector: &mut Injector<'_, '_>, names: &[String]) -> Result<Vec<u8>> {
    let mut codes = Vec::new();
    for (name, position) in names.iter().zip(1..) {
        let shown: String = name.chars().take(20).collect();
        let refuse = |why: &str, hint| Error::invalid("keys", format!("{shown:?} {why}")).hint(hint);
        let key_codes = codes_of(injector, name).ok_or_else(|| {
            refuse(
                "is not a key under this keymap",
                "The description of `keys` lists the names; for text use input_type",
            )
        })?;
        if position < names.len() && !key_codes.iter().all(|code| keys::MODIFIERS.contains(code)) {
            let hint = "All keys but the last must be modifiers; press other keys in separate calls";
            return Err(refuse("is not a modifier", hint));
        }
        for code in key_codes {
            if !codes.contains(&code) {
                codes.push(code);
            }
        }
    }
    Ok(codes)
}

pub fn key(context: &mut Context<'_>, request: Key) -> Result<Pressed> {
    let mut injector = Injector::take(context, request.delay_ms, 15)?;
    let names = match (request.keys, request.chord) {
        (Some(keys), None) => keys,
        (None, Some(chord)) => split_chord(&chord),
        _ => {
            return Err(Error::invalid("keys", "Give either `keys` or `chord`").hint("For example chord: \"ramiga+q\""));
        }
    };
    if !(1..=MAX_CHORD_KEYS).contains(&names.len()) {
        return Err(Error::invalid("keys", format!("A chord has 1 to {MAX_CHORD_KEYS} keys, not {}", names.len())));
    }
    let codes = chord_codes(&mut injector, &names)?;

    if let Some(reset) = keys::reset_of(&codes) {
        if !request.confirm_reset {
            let hint = "Pass confirm_reset: true if you mean it";
            return Err(Error::invalid("confirm_reset", "Those keys restart the machine").hint(hint));
        }
        if let Some(failure) = volumes::flush_every_volume(injector.context.os)?.failure {
            return Err(failure);
        }
        // Only the real keyboard resets the machine, so the daemon does it itself.
        injector
            .context
            .tables(move |tables| tables.plan_shutdown(Shutdown::Reboot { reset, force: false }, RESET_DELAY_MS));
        return Ok(Pressed { sent: injector.sent("input.key"), keys: names });
    }

    if let Some(name) = &request.window {
        active_window_id(&injector, Some(name))?;
    }
    for code in &codes {
        injector.key(*code, true)?;
    }
    for code in codes.iter().rev() {
        injector.key(*code, false)?;
    }
    Ok(Pressed { sent: injector.sent("input.key"), keys: names })
}
