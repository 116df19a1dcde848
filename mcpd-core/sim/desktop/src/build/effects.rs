//! Validates the windows and gadgets that effects name.

use amiga_model::from_latin1;

use crate::effects::EffectAction;
use crate::screen::windows_titled;
use crate::{Screen, Window};

/// Fails if an effect names a window title or a gadget label that will never exist.
pub(crate) fn check_targets(screens: &[Screen]) -> Result<(), String> {
    let windows = || screens.iter().flat_map(Screen::all_windows);
    let gadgets = || windows().flat_map(Window::all_gadgets);
    let items = windows().flat_map(|window| &window.menus).flat_map(|menu| &menu.items);
    let item_effects = items.flat_map(|item| item.sub_items.iter().chain([item])).flat_map(|item| &item.effects);
    let actions: Vec<_> =
        gadgets().flat_map(|gadget| &gadget.effects).chain(item_effects).map(|effect| &effect.action).collect();

    // A label counts if a gadget starts with it, or if another effect gives it to one.
    let can_be_label = |label: &Vec<u8>| {
        gadgets().any(|gadget| gadget.label == *label)
            || actions.iter().any(|action| matches!(action, EffectAction::Relabel { to, .. } if to == label))
    };
    actions.iter().try_for_each(|action| match action {
        EffectAction::Open(title) | EffectAction::Close(title) if windows_titled(screens, title).is_empty() => {
            Err(format!("an effect names the window {:?}, but none has that title", from_latin1(title)))
        }
        EffectAction::Relabel { from, .. } if !can_be_label(from) => {
            Err(format!("an effect names the gadget {:?}, but none has that label", from_latin1(from)))
        }
        _ => Ok(()),
    })
}
