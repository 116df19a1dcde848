//! Intuition's structures in guest memory, made from the model: the base, screens and windows.

mod gadgets;
mod menus;

use amiga_desktop::{self as model, BAR_HEIGHT, DesktopModel, Id, Point, Rect};

use super::abi::*;
use super::blocks::{Blocks, Owner, Writer};
use crate::abi::{Field, List, Node};
use crate::calls::Result;
use crate::os::Os;

pub const SCREEN: &str = "Screen";
pub const BITMAP: &str = "screen's BitMap";
pub const COLOUR_MAP: &str = "screen's ColorMap";
const PUBLIC_LIST: &str = "public screen list";
const WINDOW: &str = "Window";
const LAYER: &str = "Layer";
const NOBODY: Owner = Owner { id: 0, opening: 0, line: 0 };

#[derive(Default)]
pub struct Mirror {
    /// The address of `IntuitionBase`.
    pub base: u32,
    blocks: Blocks,
    /// The model's revision and the pointer's position, when last written.
    written: Option<(u64, Option<Point>)>,
}

impl Mirror {
    pub fn screen_address(&self, screen: Id) -> u32 {
        self.blocks.address(Owner::lasting(screen), SCREEN).unwrap_or(0)
    }

    /// The screen whose [`SCREEN`], [`BITMAP`] or [`COLOUR_MAP`] is at this address.
    pub fn screen_with(&self, kind: &str, address: u32) -> Option<Id> {
        self.blocks.owner(address, kind).map(|owner| owner.id)
    }

    pub fn public_list(&self) -> u32 {
        self.blocks.address(NOBODY, PUBLIC_LIST).unwrap_or(0)
    }

    fn window_address(&self, window: &model::Window) -> u32 {
        self.blocks.address(owner_of(window), WINDOW).unwrap_or(0)
    }
}

/// Brings the structures up to date, unless someone holds them still.
pub fn refresh(os: &mut Os) -> Result<()> {
    if os.desktop.locks.is_frozen() {
        return Ok(());
    }
    super::model_now(os);
    let (desktop, mirror) = (&os.desktop.model, &mut os.desktop.mirror);
    let pointer = desktop.screens().first().map(|front| desktop.pointer_on(front) + front.rect.origin());
    let state = Some((desktop.revision(), pointer));
    if std::mem::replace(&mut mirror.written, state) == state {
        return Ok(());
    }
    mirror.blocks.rewrite(&mut os.memory, |out| {
        out.chain(desktop.screens(), |out, it, next| screen(out, desktop, it, next))?;
        public_list(out, desktop)
    })?;
    let address = |screen: Option<&model::Screen>| screen.map_or(0, |screen| mirror.screen_address(screen.id));
    let pointer = pointer.unwrap_or_default();
    os.memory.set_all(
        mirror.base,
        &[
            (IntuitionBase::FirstScreen, address(desktop.screens().first())),
            (IntuitionBase::ActiveScreen, address(desktop.active_screen())),
            (IntuitionBase::ActiveWindow, desktop.active_window().map_or(0, |window| mirror.window_address(window))),
            (IntuitionBase::MouseX, pointer.x as u32),
            (IntuitionBase::MouseY, pointer.y as u32),
        ],
    )
}

fn owner_of(window: &model::Window) -> Owner {
    Owner { id: window.id, opening: window.opening, line: 0 }
}

/// The values for a structure's left, top, width and height.
fn place([left, top, width, height]: [Field; 4], rect: Rect) -> [(Field, u32); 4] {
    [(left, rect.left), (top, rect.top), (width, rect.width), (height, rect.height)]
        .map(|(field, it)| (field, it as u32))
}

fn screen(out: &mut Writer, desktop: &DesktopModel, screen: &model::Screen, next: u32) -> Result<u32> {
    let (owner, pointer) = (Owner::lasting(screen.id), desktop.pointer_on(screen));
    let (width, height) = (screen.rect.width as u32, screen.rect.height as u32);
    let fields = [Screen::LeftEdge, Screen::TopEdge, Screen::Width, Screen::Height];
    let address = out.record(owner, SCREEN, Screen::SIZE, &place(fields, screen.rect))?;
    let first_window = out.chain(&screen.window_list(), |out, it, next| window(out, it, address, pointer, next))?;
    let values = [
        (Screen::NextScreen, next),
        (Screen::FirstWindow, first_window),
        (Screen::MouseX, pointer.x as u32),
        (Screen::MouseY, pointer.y as u32),
        (Screen::Flags, screen.flags.into()),
        (Screen::Title, out.text(owner, "screen title", &screen.title)?),
        (Screen::DefaultTitle, out.text(owner, "default screen title", &screen.default_title)?),
        (Screen::BarHeight, BAR_HEIGHT as u32),
    ];
    out.set(address, &values);

    let (bitmap, colours) = (out.secret(owner, BITMAP, BitMap::SIZE)?, out.secret(owner, COLOUR_MAP, 4)?);
    let top_layer = layers(out, screen)?;
    out.set(Screen::RastPort.at(address), &[(RastPort::BitMap, bitmap)]);
    out.set(Screen::BitMap.at(address), &[(BitMap::Rows, height), (BitMap::Depth, screen.depth.min(8).into())]);
    out.set(Screen::LayerInfo.at(address), &[(Layer_Info::top_layer, top_layer)]);
    out.set(
        Screen::ViewPort.at(address),
        &[(ViewPort::ColorMap, colours), (ViewPort::DWidth, width), (ViewPort::DHeight, height)],
    );
    Ok(address)
}

/// Only the layers tell which window is in front of which.
fn layers(out: &mut Writer, screen: &model::Screen) -> Result<u32> {
    out.chain(&screen.windows, |out, window, back| {
        let (owner, rect) = (owner_of(window), window.rect);
        let values =
            [(Layer::front, 0), (Layer::back, back), (Layer::Window, out.record(owner, WINDOW, Window::SIZE, &[])?)];
        let layer = out.record(owner, LAYER, Layer::SIZE, &values)?;
        let corners = [Rectangle::MinX, Rectangle::MinY, Rectangle::MaxX, Rectangle::MaxY];
        out.set(
            Layer::bounds.at(layer),
            &place(corners, Rect { width: rect.right() - 1, height: rect.bottom() - 1, ..rect }),
        );
        if back != 0 {
            out.set(back, &[(Layer::front, layer)]);
        }
        Ok(layer)
    })
}

fn window(out: &mut Writer, window: &model::Window, screen: u32, pointer: Point, next: u32) -> Result<u32> {
    let (owner, pointer, interior) = (owner_of(window), pointer - window.rect.origin(), window.interior());
    let fields = [Window::LeftEdge, Window::TopEdge, Window::Width, Window::Height];
    let address = out.record(owner, WINDOW, Window::SIZE, &place(fields, window.rect))?;
    let first_request = window.requester.as_ref().map_or(Ok(0), |it| requester(out, owner, it, address))?;
    let values = [
        (Window::NextWindow, next),
        (Window::WScreen, screen),
        (Window::WLayer, out.record(owner, LAYER, Layer::SIZE, &[])?),
        (Window::MouseX, pointer.x as u32),
        (Window::MouseY, pointer.y as u32),
        (Window::Flags, window.flags),
        (Window::Title, out.text(owner, "window title", &window.title)?),
        (Window::FirstGadget, gadgets::list(out, owner, &window.gadgets)?),
        (Window::MenuStrip, menus::strip(out, owner, &window.menus)?),
        (Window::FirstRequest, first_request),
        (Window::ReqCount, (first_request != 0).into()),
        (Window::BorderLeft, window.borders.left as u32),
        (Window::BorderTop, window.borders.top as u32),
        (Window::BorderRight, window.borders.right as u32),
        (Window::BorderBottom, window.borders.bottom as u32),
        (Window::GZZWidth, interior.width as u32),
        (Window::GZZHeight, interior.height as u32),
    ];
    out.set(address, &values);
    Ok(address)
}

fn requester(out: &mut Writer, owner: Owner, requester: &model::Requester, window: u32) -> Result<u32> {
    let values = [
        (Requester::ReqGadget, gadgets::list(out, owner, &requester.gadgets)?),
        (Requester::ReqText, gadgets::intui_lines(out, owner, &requester.text)?),
        (Requester::Flags, REQACTIVE),
        (Requester::RWindow, window),
    ];
    let fields = [Requester::LeftEdge, Requester::TopEdge, Requester::Width, Requester::Height];
    out.record(owner, "Requester", Requester::SIZE, &[values, place(fields, requester.rect)].concat())
}

fn public_list(out: &mut Writer, desktop: &DesktopModel) -> Result<()> {
    let list = out.record(NOBODY, PUBLIC_LIST, List::SIZE, &[])?;
    let mut last = list;
    for (screen, name) in desktop.screens().iter().filter_map(|it| Some((it, it.public_name.as_ref()?))) {
        let owner = Owner::lasting(screen.id);
        let values = [
            (Node::ln_Pred, last),
            (Node::ln_Name, out.buffer(owner, "public screen name", name, 0)?),
            (PubScreenNode::psn_Screen, out.record(owner, SCREEN, Screen::SIZE, &[])?),
        ];
        let node = out.record(owner, "PubScreenNode", PubScreenNode::SIZE, &values)?;
        out.set(last, &[(Node::ln_Succ, node)]);
        last = node;
    }
    out.set(last, &[(Node::ln_Succ, List::lh_Tail.at(list))]);
    out.set(list, &[(List::lh_TailPred, last)]);
    Ok(())
}
