//! application.library: registering, and what only the process that registered may do.

mod port;
mod queries;

use std::time::Instant;

use amiga_desktop::{PopUp, RegisteredApplication};
use amiga_model::VersionNumber;

use self::port::Port;
use super::abi::*;
use super::blocks::Blocks;
use crate::calls::{Call, Flow, Library, Result, methods, violation};
use crate::exec::libraries::interface;
use crate::os::Os;
use crate::program::ProgramId;
use crate::tags::Tags;
use crate::task::{TaskId, Wake};

pub const VERSION: VersionNumber = VersionNumber { version: 53, revision: 12 };

pub static LIBRARY: Library = Library {
    key: "application",
    name: "application.library",
    interface_name: "application",
    version: 2,
    kind: "the application interface",
    tables: &[interface::METHODS, METHODS, queries::METHODS],
};

methods! {
    92 RegisterApplicationA [WAITS] register;
    96 RegisterApplication [WAITS VARARGS] register;
    100 UnregisterApplicationA [WAITS] unregister;
    104 UnregisterApplication [WAITS VARARGS] unregister;
    108 SetApplicationAttrsA [WAITS] set_attributes;
    112 SetApplicationAttrs [WAITS VARARGS] set_attributes;
    152 NotifyA [WAITS] notify;
    156 Notify [WAITS VARARGS] notify;
}

const REGISTER_TAGS: &[u32] = &[
    REGAPP_UniqueApplication,
    REGAPP_LoadPrefs,
    REGAPP_SavePrefs,
    REGAPP_FileName,
    REGAPP_URLIdentifier,
    REGAPP_NoIcon,
    REGAPP_Hidden,
    REGAPP_AllowsBlanker,
    REGAPP_HasPrefsWindow,
    REGAPP_HasIconifyFeature,
    REGAPP_Description,
];
const NOTIFY_TAGS: &[u32] = &[
    APPNOTIFY_Title,
    APPNOTIFY_Update,
    APPNOTIFY_Pri,
    APPNOTIFY_PubScreenName,
    APPNOTIFY_ImageFile,
    APPNOTIFY_CloseOnDC,
    APPNOTIFY_Text,
];

#[derive(Default)]
pub struct State {
    pub base: Option<u32>,
    registrations: Vec<Registration>,
    strings: Blocks,
}

/// An application that a guest has registered.
struct Registration {
    id: u32,
    task: TaskId,
    program: ProgramId,
    port: Port,
    next_message: Instant,
}

impl State {
    pub fn next_deadline(&self) -> Option<Instant> {
        self.registrations.iter().map(|registration| registration.next_message).min()
    }
}

pub fn check_call(os: &Os, call: &Call) -> Result<()> {
    let [base, _, version, ..] = call.args;
    if Some(base) == os.desktop.applications.base && call.method.name.starts_with("GetInterface") && version == 1 {
        return violation!("a requester would open: ask application.library for version 2 of its interface");
    }
    Ok(())
}

pub fn check_exit(os: &mut Os) -> Result<()> {
    let task = os.scheduler.current;
    match os.desktop.applications.registrations.extract_if(.., |it| it.task == task).last() {
        Some(Registration { id, .. }) => violation!("still registered at exit: application {id}"),
        None => Ok(()),
    }
}

pub fn send_due_messages(os: &mut Os) {
    let now = Instant::now();
    let mut registrations = std::mem::take(&mut os.desktop.applications.registrations);
    for registration in registrations.iter_mut().filter(|it| it.next_message <= now) {
        registration.next_message = now + port::MESSAGE_INTERVAL;
        if let Err(failure) = registration.port.send_if_replied(os) {
            os.blame(registration.program, &format!("{}: {failure}", LIBRARY.name));
        }
    }
    os.desktop.applications.registrations = registrations;
}

/// The place in `registrations` of an application that the caller has registered; `None` if nobody has this id.
fn own(os: &Os, id: u32) -> Result<Option<usize>> {
    let at = os.desktop.applications.registrations.iter().position(|it| it.id == id && it.task == os.scheduler.current);
    if at.is_none() && os.desktop.model.application_library().application(id).is_some() {
        return violation!("wrong process: another one registered application {id}, so this call would never return");
    }
    Ok(at)
}

fn text_of(os: &Os, tags: &Tags, tag: u32) -> Result<Option<Vec<u8>>> {
    tags.get(tag).filter(|&text| text != 0).map(|text| os.memory.string(text)).transpose()
}

fn register(os: &mut Os, call: &Call) -> Result<Flow> {
    let tags = Tags::read(&os.memory, call.array(1), REGISTER_TAGS)?;
    let application = RegisteredApplication {
        id: 0,
        name: os.memory.string(call.args[0])?,
        url_identifier: text_of(os, &tags, REGAPP_URLIdentifier)?,
        description: text_of(os, &tags, REGAPP_Description)?,
        file_name: text_of(os, &tags, REGAPP_FileName)?,
        hidden: tags.flag(REGAPP_Hidden, false),
        forbids_blanker: !tags.flag(REGAPP_AllowsBlanker, true),
    };
    let others = &os.desktop.model.application_library().applications;
    if tags.flag(REGAPP_UniqueApplication, false) && others.iter().any(|other| other.name == application.name) {
        return Ok(Flow::Return(0));
    }
    let Some(port) = Port::open(os)? else { return Ok(Flow::Return(0)) };
    let id = os.desktop.model.register_application(application);
    let (task, program, next_message) = (os.task().id, os.task().program, Instant::now() + port::MESSAGE_INTERVAL);
    os.desktop.applications.registrations.push(Registration { id, task, program, port, next_message });
    Ok(Flow::Return(id))
}

fn unregister(os: &mut Os, call: &Call) -> Result<Flow> {
    Tags::read(&os.memory, call.array(1), &[])?;
    let Some(at) = own(os, call.args[0])? else { return Ok(Flow::Return(0)) };
    os.desktop.applications.registrations.remove(at).port.close(os)?;
    os.desktop.model.unregister_application(call.args[0]);
    queries::refresh_strings(os)?;
    Ok(Flow::Return(1))
}

fn set_attributes(os: &mut Os, call: &Call) -> Result<Flow> {
    let tags = Tags::read(&os.memory, call.array(1), &[APPATTR_AllowsBlanker])?;
    let known = own(os, call.args[0])?.is_some();
    if let Some(allowed) = tags.get(APPATTR_AllowsBlanker) {
        os.desktop.model.allow_blanker(call.args[0], allowed != 0);
    }
    Ok(Flow::Return(known.into()))
}

fn notify(os: &mut Os, call: &Call) -> Result<Flow> {
    let (id, tags) = (call.args[0], Tags::read(&os.memory, call.array(1), NOTIFY_TAGS)?);
    own(os, id)?;
    let pop_up = PopUp {
        title: text_of(os, &tags, APPNOTIFY_Title)?.unwrap_or_default(),
        text: text_of(os, &tags, APPNOTIFY_Text)?.unwrap_or_default(),
        screen: text_of(os, &tags, APPNOTIFY_PubScreenName)?,
        image_file: text_of(os, &tags, APPNOTIFY_ImageFile)?,
        priority: tags.value(APPNOTIFY_Pri),
        close_on_double_click: tags.flag(APPNOTIFY_CloseOnDC, false),
    };
    let deadline = os.desktop.model.application_library().notify_delay.map(|time| call.started + time);
    let show = move |os: &mut Os| Ok(Flow::Return(os.desktop.model.notify(id, &pop_up)));
    Ok(Flow::Wait(Wake { deadline, ..Wake::default() }, Box::new(show)))
}
