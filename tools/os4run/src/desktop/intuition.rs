//! intuition.library: its locks, and what may not be done under them.

use amiga_desktop::Screen;
use amiga_model::{VersionNumber, from_latin1};

use super::abi::{GUIA_MenuOpenDelay, GUIA_MenuType, MT_POPUP, MT_PULLDOWN};
use super::{input, mirror};
use crate::calls::{Call, Flow, Library, Result, WAITS, methods, violation};
use crate::dos;
use crate::exec::libraries::interface;
use crate::os::Os;
use crate::tags::Tags;
use crate::task::{Event, TaskId, Wake};

/// The first that sets `GMORE_BOOPSIGADGET`.
pub const VERSION: VersionNumber = VersionNumber { version: 54, revision: 31 };
const SCREEN_LOCK: &str = "public screen lock";

/// These wait only when contended, so they are not marked as waiting.
const MAY_CONTEND: [&str; 3] = ["MutexObtain", "ObtainSemaphore", "ObtainSemaphoreShared"];
/// [`require_steady`] lets these through for a private screen, which has no lock of its own.
const SCREEN_READS: [&str; 3] = ["GetBitMapAttr", "GetRGB32", "ReadPixelArray"];

pub static LIBRARY: Library = Library {
    key: "intuition",
    name: "intuition.library",
    interface_name: "main",
    version: 1,
    kind: "the intuition interface",
    tables: &[interface::METHODS, METHODS],
};

methods! {
    336 LockIBase [WAITS] lock_base;
    340 UnlockIBase [] unlock_base;
    400 LockPubScreen [WAITS] lock_screen;
    404 UnlockPubScreen [WAITS] unlock_screen;
    408 LockPubScreenList [WAITS] lock_list;
    412 UnlockPubScreenList [] unlock_list;
    684 GetGUIAttrsA [WAITS] get_gui_attrs;
}

#[derive(Default)]
pub struct Locks {
    /// Who holds `LockIBase`, and what it returned.
    base: Option<(TaskId, u32)>,
    /// One entry for each `LockPubScreenList`.
    list: Vec<TaskId>,
}

impl Locks {
    pub fn is_frozen(&self) -> bool {
        self.base.is_some()
    }
}

fn holds_base(os: &Os) -> bool {
    os.desktop.locks.base.is_some_and(|(holder, _)| holder == os.scheduler.current)
}

fn holds_list(os: &Os) -> bool {
    os.desktop.locks.list.contains(&os.scheduler.current)
}

pub fn check_call(os: &Os, call: &Call) -> Result<()> {
    let name = call.method.name;
    if !holds_base(os) || name == "UnlockIBase" || SCREEN_READS.contains(&name) {
        return Ok(());
    }
    let banned_library = [LIBRARY.key, dos::LIBRARY.key].contains(&call.library.key);
    if banned_library || call.method.traits & WAITS != 0 || MAY_CONTEND.contains(&name) {
        return violation!("only copy under LockIBase: this call can wait or needs Intuition, and all input is frozen");
    }
    Ok(())
}

pub fn check_exit(os: &mut Os) -> Result<()> {
    let (base, list, task) = (holds_base(os), holds_list(os), os.scheduler.current);
    // What a command leaves locked stays locked, but its shell is not the holder.
    os.desktop.locks.list.retain(|&holder| holder != task);
    if base {
        os.desktop.locks.base = Some((TaskId::MAX, 0));
        return violation!("still locked at exit: LockIBase");
    }
    if list { violation!("still locked at exit: the public screen list") } else { Ok(()) }
}

/// Insists that the caller keeps a screen from closing, in the way that suits the screen.
pub fn require_steady(os: &Os, screen: &Screen) -> Result<()> {
    let (address, program) = (os.desktop.mirror.screen_address(screen.id), os.task().program);
    let locked = os.claims.iter().any(|it| it.kind == SCREEN_LOCK && it.key == address && it.holder.program == program);
    match screen.public_name {
        None if holds_base(os) => Ok(()),
        None => violation!("a private screen may close at any time: read it under LockIBase"),
        Some(_) if holds_base(os) || holds_list(os) => violation!("read a public screen with no lock held but its own"),
        Some(_) if locked => Ok(()),
        Some(_) => violation!("a public screen may close at any time: read it under LockPubScreen"),
    }
}

fn lock_base(os: &mut Os, call: &Call) -> Result<Flow> {
    if call.args[0] != 0 {
        return violation!("the lock number must be 0");
    }
    if os.desktop.locks.is_frozen() {
        return call.again_after(Wake::event(Event::Released(os.desktop.mirror.base)));
    }
    mirror::refresh(os)?;
    let token = os.random.u32(1..);
    os.desktop.locks.base = Some((os.scheduler.current, token));
    Ok(Flow::Return(token))
}

fn unlock_base(os: &mut Os, call: &Call) -> Result<Flow> {
    if os.desktop.locks.base != Some((os.scheduler.current, call.args[0])) {
        return violation!("UnlockIBase needs what LockIBase returned to this process");
    }
    os.desktop.locks.base = None;
    os.wake(Event::Released(os.desktop.mirror.base));
    input::deliver(os)?;
    Ok(Flow::ReturnNothing)
}

/// The address and name of the public screen that a name, which may be null, stands for.
fn find_screen(os: &Os, name: u32) -> Result<Option<(u32, String)>> {
    let name = (name != 0).then(|| os.memory.string(name)).transpose()?;
    let screen = os.desktop.model.public_screen(name.as_deref());
    Ok(screen.and_then(|it| Some((os.desktop.mirror.screen_address(it.id), from_latin1(it.public_name.as_ref()?)))))
}

fn lock_screen(os: &mut Os, call: &Call) -> Result<Flow> {
    mirror::refresh(os)?;
    let Some((address, name)) = find_screen(os, call.args[0])? else { return Ok(Flow::Return(0)) };
    os.claim(SCREEN_LOCK, address, name);
    Ok(Flow::Return(address))
}

fn unlock_screen(os: &mut Os, call: &Call) -> Result<Flow> {
    match call.args {
        [0, 0, ..] => {}
        [0, screen, ..] => os.release(SCREEN_LOCK, screen)?,
        [name, ..] => os.release(SCREEN_LOCK, find_screen(os, name)?.map_or(0, |(address, _)| address))?,
    }
    Ok(Flow::ReturnNothing)
}

fn lock_list(os: &mut Os, _: &Call) -> Result<Flow> {
    mirror::refresh(os)?;
    os.desktop.locks.list.push(os.scheduler.current);
    Ok(Flow::Return(os.desktop.mirror.public_list()))
}

fn unlock_list(os: &mut Os, _: &Call) -> Result<Flow> {
    let Some(at) = os.desktop.locks.list.iter().position(|&holder| holder == os.scheduler.current) else {
        return violation!("wrong process: this one does not hold the public screen list");
    };
    os.desktop.locks.list.swap_remove(at);
    Ok(Flow::ReturnNothing)
}

fn get_gui_attrs(os: &mut Os, call: &Call) -> Result<Flow> {
    if call.args[..2] != [0, 0] {
        return violation!("os4run implements only the global preferences, for two null arguments");
    }
    let (tags, style) =
        (Tags::read(&os.memory, call.args[2], &[GUIA_MenuType, GUIA_MenuOpenDelay])?, os.desktop.model.menu_style());
    // One byte for the delay of menus, and one for that of items.
    let delays = u32::from(style.open_delay) * 0x101;
    for (tag, value) in
        [(GUIA_MenuType, if style.pop_up { MT_POPUP } else { MT_PULLDOWN }), (GUIA_MenuOpenDelay, delays)]
    {
        if let Some(result) = tags.get(tag) {
            os.memory.set_word(result, value)?;
        }
    }
    Ok(Flow::Return(tags.count()))
}
