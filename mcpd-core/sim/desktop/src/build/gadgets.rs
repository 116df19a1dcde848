//! Builds the gadgets and the requester of a window from their configuration.

use amiga_model::from_latin1;

use super::{Builder, Result, TITLE_HEIGHT};
use crate::config::{GadgetConfig, GadgetConfigKind, LabelKind, Relative, RequesterConfig};
use crate::flags::*;
use crate::{Borders, Gadget, Rect, Requester, Window, WindowKind};

/// The border gadgets: the window flag that asks for one, its type, its box, and its `GFLG_REL` flags. The drag bar
/// lies under the others, so it comes last.
const BORDER_GADGETS: [(u32, u16, Rect, u16); 5] = [
    (WFLG_CLOSEGADGET, GTYP_CLOSE, Rect::new(0, 0, 20, TITLE_HEIGHT), 0),
    (WFLG_DEPTHGADGET, GTYP_WDEPTH, Rect::new(-21, 0, 22, TITLE_HEIGHT), GFLG_RELRIGHT),
    (WFLG_HASZOOM, GTYP_WZOOM, Rect::new(-43, 0, 22, TITLE_HEIGHT), GFLG_RELRIGHT),
    (WFLG_SIZEGADGET, GTYP_SIZING, Rect::new(-17, -13, 18, 14), GFLG_RELRIGHT | GFLG_RELBOTTOM),
    (WFLG_DRAGBAR, GTYP_WDRAGGING, Rect::new(0, 0, 0, TITLE_HEIGHT), GFLG_RELWIDTH),
];

const MAX_GADGETS: usize = 1000;
/// The size of a string gadget's buffer, unless one is configured.
const DEFAULT_MAX_CHARS: u16 = 1024;

impl Builder {
    /// Adds the border gadgets that the window's flags ask for, and then the configured gadgets.
    pub(super) fn add_gadgets(&mut self, window: &mut Window, configs: Vec<GadgetConfig>) -> Result<()> {
        let border_flag = bits_if(window.flags & WFLG_GIMMEZEROZERO != 0, GTYP_GZZGADGET);
        for (window_flag, kind, rect, relative) in BORDER_GADGETS {
            if window.flags & window_flag != 0 {
                window.gadgets.push(self.boopsi_gadget(
                    "buttongclass",
                    GTYP_SYSGADGET | border_flag | kind,
                    rect,
                    relative,
                ));
            }
        }

        let program_gadgets = match window.kind {
            WindowKind::Requester => self.gadgets(configs, |index| in_bottom_row(window.rect, index))?,
            _ => self.gadgets(configs, |index| Rect::new(60, 30 + 28 * index, 120, 22))?,
        };
        if window.kind == WindowKind::Classic {
            window.gadgets.extend(program_gadgets);
        } else {
            // Other programs see one layout gadget that fills the window. The gadgets inside it are only drawn.
            let Borders { left, top, right, bottom } = window.borders;
            let interior = Rect::new(left, top, -left - right, -top - bottom);
            window.gadgets.push(self.boopsi_gadget("layout.gadget", 0, interior, GFLG_RELWIDTH | GFLG_RELHEIGHT));
            window.painted_gadgets = program_gadgets;
        }
        Ok(())
    }

    pub(super) fn requester(&mut self, config: RequesterConfig) -> Result<Requester> {
        let mut gadgets = self.gadgets(config.gadgets, |index| in_bottom_row(config.rect, index))?;
        for gadget in &mut gadgets {
            gadget.gadget_type |= GTYP_REQGADGET;
            // A plain button closes the requester.
            gadget.activation |= bits_if(gadget.kind() == GTYP_BOOLGADGET && !gadget.is_toggle(), GACT_ENDGADGET);
        }
        Ok(Requester { rect: config.rect, text: config.text.0, gadgets })
    }

    fn boopsi_gadget(&mut self, class: &'static str, gadget_type: u16, rect: Rect, relative: u16) -> Gadget {
        Gadget {
            id: self.id(),
            rect,
            flags: GFLG_EXTENDED | relative,
            activation: GACT_RELVERIFY,
            gadget_type: gadget_type | GTYP_CUSTOMGADGET,
            more_flags: GMORE_BOOPSIGADGET,
            class: Some(class),
            ..Gadget::default()
        }
    }

    /// Builds a list of gadgets. `default_box` gives the box, by index, of a gadget that has none configured.
    fn gadgets(&mut self, configs: Vec<GadgetConfig>, default_box: impl Fn(i32) -> Rect) -> Result<Vec<Gadget>> {
        if configs.len() > MAX_GADGETS {
            return Err(format!("more than {MAX_GADGETS} gadgets"));
        }
        configs
            .into_iter()
            .zip(0..)
            .map(|(config, index)| self.gadget(config, index + 1, default_box(index.into())))
            .collect()
    }

    fn gadget(&mut self, config: GadgetConfig, default_id: u16, default_box: Rect) -> Result<Gadget> {
        let max_chars = usize::from(config.max_chars.unwrap_or(DEFAULT_MAX_CHARS));
        if !(config.text.0.len() + 1..=0x7FFF).contains(&max_chars) {
            let label = from_latin1(&config.label.0);
            return Err(format!("gadget {label:?}: max_chars must be more than the text's length, and at most 32767"));
        }

        let relative = |side, flag| bits_if(config.relative.contains(&side), flag);
        let label_flag = match config.label_kind {
            LabelKind::Intuitext => GFLG_LABELITEXT,
            LabelKind::String => GFLG_LABELSTRING,
            LabelKind::Image => GFLG_LABELIMAGE,
        };
        Ok(Gadget {
            id: self.id(),
            gadget_id: config.id.unwrap_or(default_id),
            rect: config.rect.unwrap_or(default_box),
            flags: label_flag
                | relative(Relative::Right, GFLG_RELRIGHT)
                | relative(Relative::Bottom, GFLG_RELBOTTOM)
                | relative(Relative::Width, GFLG_RELWIDTH)
                | relative(Relative::Height, GFLG_RELHEIGHT)
                | bits_if(config.disabled, GFLG_DISABLED)
                | bits_if(config.selected, GFLG_SELECTED)
                | bits_if(config.hidden, GFLG_EXTENDED),
            activation: GACT_RELVERIFY | bits_if(config.kind == GadgetConfigKind::Toggle, GACT_TOGGLESELECT),
            gadget_type: match config.kind {
                GadgetConfigKind::Button | GadgetConfigKind::Toggle => GTYP_BOOLGADGET,
                GadgetConfigKind::String => GTYP_STRGADGET,
                GadgetConfigKind::Prop => GTYP_PROPGADGET,
            },
            more_flags: bits_if(config.hidden, GMORE_HIDDEN),
            label: config.label.0,
            text: config.text.0,
            max_chars,
            colour: config.colour,
            effects: config.effects,
            ..Gadget::default()
        })
    }
}

/// The default box of the button with this index, in a row along the bottom of `container`.
fn in_bottom_row(container: Rect, index: i32) -> Rect {
    Rect::new(12 + 88 * index, container.height - 34, 80, 22)
}
