//! Choosing the point to click, so that the click reaches its target and nothing else.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::{Error, ErrorCode, Result};

use super::{
    PlacedWindow, TitleMatch, active_window, gadget_reference, is_container, is_opaque, only, plain_label,
    window_named, windows,
};
use crate::base::text;
use crate::platform::{Area, Point, Scene, SceneGadget, SceneGadgetKind};

/// The positions tried inside a gadget, from its middle outwards, in sixteenths of its width and of its height.
const COLUMNS: [i32; 9] = [8, 6, 10, 4, 12, 2, 14, 1, 15];
const ROWS: [i32; 3] = [8, 4, 12];

/// The target of a click.
pub enum Aim {
    /// The reference of a gadget or a window.
    Reference(String),
    /// A gadget's label, and optionally the name of its window.
    Label(String, Option<String>),
    /// A window's name, a point, and the origin that the point is relative to (by default the window's corner).
    InWindow(String, Point, Option<Point>),
    /// A point on the front screen.
    OnScreen(Point),
}

/// A gadget and the window that it is in.
#[derive(Clone, Copy)]
struct LocatedGadget<'a> {
    placed: PlacedWindow<'a>,
    gadget: &'a SceneGadget,
    is_in_requester: bool,
}

impl LocatedGadget<'_> {
    fn label(&self) -> String {
        if self.gadget.label.is_empty() { self.gadget.kind.name().into() } else { text::decode(&self.gadget.label) }
    }

    fn name(&self) -> String {
        format!(
            "{:?} ({}) in {:?}",
            self.label(),
            gadget_reference(self.placed.window, self.gadget),
            self.placed.title()
        )
    }
}

/// A window's gadgets, starting with those of its requester.
fn gadgets_of(placed: PlacedWindow<'_>) -> impl Iterator<Item = LocatedGadget<'_>> {
    let in_requester =
        placed.window.requester.iter().flat_map(|requester| &requester.gadgets).map(|gadget| (gadget, true));
    let all = in_requester.chain(placed.window.gadgets.iter().map(|gadget| (gadget, false)));
    all.map(move |(gadget, is_in_requester)| LocatedGadget { placed, gadget, is_in_requester })
}

impl Aim {
    /// The point to click on the front screen. The scene must include that screen's gadgets.
    pub fn point(&self, scene: &Scene) -> Result<Point> {
        match self {
            Self::Reference(reference) => by_reference(scene, reference.trim()),
            Self::Label(label, window) => point_of(by_label(scene, label, window.as_deref())?),
            Self::InWindow(name, point, corner) => {
                let placed = in_front(window_named(scene, name, TitleMatch::Whole)?)?;
                let area = placed.window.area;
                if corner.is_none() && (area.x < 0 || area.y < 0) {
                    let message =
                        format!("The corner of {} is off the screen, so a screenshot starts elsewhere", placed.name());
                    return Err(Error::invalid("left", message).hint("Pass the screenshot's left and top too"));
                }
                let (left, top) = corner.unwrap_or(area.corner());
                let (x, y) = (left + point.0, top + point.1);
                require_inside((x - area.x, y - area.y), area.width, area.height, "the window")?;
                first_uncovered(placed, [(x, y)].into_iter(), "That point")
            }
            Self::OnScreen(point) => {
                let Area { width, height, .. } = super::screen_at(scene, 0)?.area;
                require_inside(*point, width, height, "the front screen")?;
                Ok(*point)
            }
        }
    }
}

/// Whether clicks at these two points of the front screen reach the same gadgets.
pub fn reach_the_same(scene: &Scene, first: Point, second: Point) -> bool {
    let gadgets_under = |point: Point| {
        let is_there = |placed: &PlacedWindow<'_>| {
            placed.screen_index == 0 && !placed.window.is_hidden && placed.window.area.contains(point)
        };
        let placed = windows(scene).find(is_there)?;
        let in_window = (point.0 - placed.window.area.x, point.1 - placed.window.area.y);
        let hit = gadgets_of(placed).filter(|found| found.gadget.area.contains(in_window));
        Some(hit.map(|found| found.gadget.id).collect::<Vec<_>>())
    };
    gadgets_under(first).is_some_and(|gadgets| !gadgets.is_empty() && Some(gadgets) == gadgets_under(second))
}

fn require_inside((x, y): Point, width: i32, height: i32, what: &str) -> Result<()> {
    if (Area { x: 0, y: 0, width, height }).contains((x, y)) {
        return Ok(());
    }
    Err(Error::invalid("x", format!("{x},{y} is outside {what}, which is {width}x{height}")))
}

/// Returns the window if it is visible on the front screen, and fails otherwise.
pub fn in_front(placed: PlacedWindow<'_>) -> Result<PlacedWindow<'_>> {
    let refuse = |why: &str| Error::new(ErrorCode::IN_USE, format!("The window {} {why}", placed.name()));
    match (placed.screen_index, placed.window.is_hidden) {
        (0, false) => Ok(placed),
        (0, true) => Err(refuse("is hidden")),
        _ => Err(refuse("is not on the front screen").hint("input_key with lamiga+m brings the next screen forward")),
    }
}

/// The point to click for a gadget's reference, or the drag bar for a window's.
fn by_reference(scene: &Scene, reference: &str) -> Result<Point> {
    if let Some(placed) = windows(scene).find(|it| it.reference() == reference) {
        return drag_bar(in_front(placed)?);
    }
    let gadgets = windows(scene).flat_map(gadgets_of);
    let matching = gadgets.filter(|found| gadget_reference(found.placed.window, found.gadget) == reference).collect();
    point_of(only(matching, "gadget on the front screen with the reference", reference, LocatedGadget::name, Vec::new)?)
}

/// A point where a click makes the window active and does nothing else.
pub fn drag_bar(placed: PlacedWindow<'_>) -> Result<Point> {
    let bar = gadgets_of(placed).find(|found| found.gadget.kind == SceneGadgetKind::Drag).ok_or_else(|| {
        let message = format!("The window {} has no drag bar that could be clicked to activate it", placed.name());
        Error::new(ErrorCode::NOT_CAPABLE, message).hint("Click an empty place in it, with `window`, x and y")
    })?;
    point_of(bar)
}

/// Finds the one gadget with this label, in the named window or else on the front screen. The active window is
/// preferred.
fn by_label<'a>(scene: &'a Scene, label: &str, window: Option<&str>) -> Result<LocatedGadget<'a>> {
    let wanted = plain_label(&text::encode("label", label)?);
    if wanted.is_empty() {
        return Err(Error::invalid("label", "`label` is empty").hint("Use `ref` for a gadget that has no label"));
    }

    let searched: Vec<PlacedWindow<'_>> = match window {
        Some(name) => [in_front(window_named(scene, name, TitleMatch::Whole)?)?].into(),
        None => windows(scene).filter(|placed| placed.screen_index == 0 && !placed.window.is_hidden).collect(),
    };
    let all = || searched.iter().copied().flat_map(gadgets_of);
    let mut matching: Vec<LocatedGadget<'_>> =
        all().filter(|found| plain_label(&found.gadget.label) == wanted).collect();
    // Border gadgets match by their kind, but only in a named window: "close" alone must not close an arbitrary one.
    if matching.is_empty() && window.is_some() {
        matching.extend(
            all().filter(|found| found.gadget.kind.is_border() && found.gadget.kind.name().as_bytes() == wanted),
        );
    }
    if matching.iter().any(|it| it.placed.is_active) {
        matching.retain(|it| it.placed.is_active);
    }

    if let Some(active) = active_window(scene).filter(|active| window.is_none() && is_opaque(active.window))
        && !matching.iter().any(|it| it.placed.is_active)
    {
        let message = format!("The active window {} is opaque, so its gadgets cannot be found by label", active.name());
        let hint = "Click it by coordinates from wb_screenshot, or name another window with `window`";
        return Err(Error::new(ErrorCode::NOT_CAPABLE, message).hint(hint));
    }
    let labelled =
        || all().filter(|found| !found.gadget.label.is_empty()).map(|found| format!("{:?}", found.label())).collect();
    only(matching, "readable gadget", label, LocatedGadget::name, labelled)
}

/// A point at which a click reaches this gadget. Fails if it is disabled, blocked, a container or covered.
fn point_of(found: LocatedGadget<'_>) -> Result<Point> {
    let LocatedGadget { placed, gadget, is_in_requester } = found;
    let window = in_front(placed)?.window;
    let refuse = |code, why: &str| Error::new(code, format!("The gadget {} {why}", found.name()));
    if gadget.disabled {
        return Err(refuse(ErrorCode::PROTECTED, "is disabled"));
    }
    if is_container(window, gadget) {
        let hint = "Take a wb_screenshot of the window, and click with `window`, x and y";
        return Err(
            refuse(ErrorCode::NOT_CAPABLE, "is opaque: it contains other gadgets that cannot be read").hint(hint)
        );
    }
    if window.requester.is_some() && !is_in_requester && !gadget.kind.is_border() {
        return Err(refuse(ErrorCode::IN_USE, "is blocked by a requester").hint("Answer the requester first"));
    }

    // Where gadgets overlap, the first in the list gets the click. The drag bar runs under the title bar's other
    // gadgets.
    let neighbours =
        || gadgets_of(placed).filter(|found| found.is_in_requester == is_in_requester).map(|found| found.gadget);
    let earlier =
        neighbours().take_while(|other| other.id != gadget.id).filter(|other| other.kind != SceneGadgetKind::Drag);
    let smaller = neighbours().filter(|other| other.area.pixels() < gadget.area.pixels());
    let obstacles: Vec<Area> = earlier.chain(smaller).map(|other| other.area).collect();
    let Area { x, y, width, height } = gadget.area;
    let grid = ROWS.iter().flat_map(|row| COLUMNS.map(|column| (x + width * column / 16, y + height * row / 16)));
    let free =
        grid.filter(|point| gadget.area.contains(*point) && !obstacles.iter().any(|rival| rival.contains(*point)));
    first_uncovered(
        placed,
        free.map(|(x, y)| (window.area.x + x, window.area.y + y)),
        &format!("The gadget {}", found.name()),
    )
}

/// The first of `points` at which the window is on the screen and not covered by another. `what` starts the error.
fn first_uncovered(placed: PlacedWindow<'_>, points: impl Iterator<Item = Point>, what: &str) -> Result<Point> {
    let PlacedWindow { screen, window, .. } = placed;
    let visible = Area { x: 0, y: 0, ..screen.area };
    let mut cover = None;
    for point in points.filter(|point| visible.contains(*point) && window.area.contains(*point)) {
        let mut above = screen
            .windows
            .iter()
            .filter(|other| other.id != window.id && !other.is_hidden && other.depth <= window.depth);
        match above.find(|other| other.area.contains(point)) {
            None => return Ok(point),
            Some(other) => cover = cover.or(Some(other)),
        }
    }
    Err(match cover {
        Some(window) => {
            let cover = PlacedWindow { window, ..placed }.name();
            Error::new(ErrorCode::IN_USE, format!("{what} is covered by the window {cover}"))
                .hint("Close or move that window, or click its `depth` gadget")
        }
        None => Error::new(ErrorCode::IN_USE, format!("{what} is out of sight, or under another gadget"))
            .hint("Move or enlarge its window"),
    })
}
