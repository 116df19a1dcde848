//! keymap.library.

use crate::calls::{Call, Flow, Library, Result, methods, violation};
use crate::exec::libraries::interface;
use crate::os::Os;

const UNTYPEABLE: u32 = 0;
const OVERFLOW: u32 = u32::MAX;

pub static LIBRARY: Library = Library {
    key: "keymap",
    name: "keymap.library",
    interface_name: "main",
    version: 1,
    kind: "the keymap interface",
    tables: &[interface::METHODS, METHODS],
};

methods! {
    88 MapANSI [] map_ansi;
}

fn map_ansi(os: &mut Os, call: &Call) -> Result<Flow> {
    let [text, count, buffer, room_in_pairs, keymap, ..] = call.args;
    if keymap != 0 {
        return violation!("os4run implements only the default keymap");
    }
    os.memory.check(buffer, room_in_pairs.saturating_mul(2), true)?;
    let mut pairs = Vec::new();
    for character in os.memory.read(text, count)? {
        let strokes = os.desktop.model.keymap().strokes(character);
        if strokes.is_empty() {
            return Ok(Flow::Return(UNTYPEABLE));
        }
        pairs.extend(strokes.iter().map(|stroke| [stroke.code, stroke.qualifier]));
        if pairs.len() > room_in_pairs as usize {
            return Ok(Flow::Return(OVERFLOW));
        }
    }
    os.memory.write(buffer, pairs.as_flattened())?;
    Ok(Flow::Return(pairs.len() as u32))
}
