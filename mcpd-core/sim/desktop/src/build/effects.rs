//! Validates the windows and gadgets that effects name.

use amiga_model::from_latin1;

use crate::effects::Change;
use crate::screen::titled;
use crate::{Screen, Window};

/// Refuses an effect that names something which will never exist.
pub(crate) fn check_targets(screens: &[Screen]) -> Result<(), String> {
    let windows = || screens.iter().flat_map(Screen::all_windows);
    let gadgets = || windows().flat_map(Window::all_gadgets);
    let items = windows().flat_map(|window| &window.menus).flat_map(|menu| &menu.items);
    let of_items = items.flat_map(|item| item.sub_items.iter().chain([item])).flat_map(|item| &item.effects);
    let changes: Vec<_> = gadgets().flat_map(|gadget| &gadget.effects).chain(of_items).map(|it| &it.change).collect();
    let can_be_label = |label: &Vec<u8>| {
        gadgets().any(|gadget| gadget.label == *label)
            || changes.iter().any(|change| matches!(change, Change::Relabel { to, .. } if to == label))
    };
    changes.iter().try_for_each(|change| match change {
        Change::Open(title) | Change::Close(title) if titled(screens, title).is_empty() => {
            Err(format!("an effect names the window {:?}, but none has that title", from_latin1(title)))
        }
        Change::Relabel { from, .. } if !can_be_label(from) => {
            Err(format!("an effect names the gadget {:?}, but none has that label", from_latin1(from)))
        }
        _ => Ok(()),
    })
}
