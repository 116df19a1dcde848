//! Libraries and interfaces. Each `GetInterface` makes a table of its own, so that one used after its
//! `DropInterface` is a freed pointer.

use amiga_model::{MachineIdentity, VersionNumber};

use crate::abi::*;
use crate::calls::{self, Call, Failure, Flow, INTERFACE_WORDS, Result, methods, violation};
use crate::debug::hook::{self, Event};
use crate::memory::Request;
use crate::os::Os;
use crate::tags::Tags;
use crate::{dos, socket};

pub const BASE: &str = "library base";
const OPENING: &str = "open library";
const REFERENCE: &str = "reference to";
/// The four 68k jump vectors that every base has.
const VECTORS_SIZE: u32 = 24;

methods! {
    424 OpenLibrary [WAITS] open_library;
    428 CloseLibrary [] |os, &call| hook::announce(os, Event::Closing(call.args[0]), move |os| close_library(os, call.args[0]));
    448 GetInterface [WAITS] get_interface;
    452 GetInterfaceTags [WAITS VARARGS] get_interface;
    456 DropInterface [] |os, call| drop_interface(os, call.args[0]);
}

/// The methods that every interface starts with.
pub mod interface {
    crate::calls::methods! {
        60 Obtain [] |os, call| super::obtain(os, call.interface, call.library).map(super::Flow::Return);
        64 Release [] |os, call| super::release(os, call.interface, call.library).map(super::Flow::Return);
    }
}

pub fn boot(os: &mut Os, identity: &MachineIdentity) -> Result<()> {
    let libraries = [
        (dos::LIBRARY.name, identity.dos),
        ("version.library", identity.workbench),
        (socket::LIBRARY.name, socket::VERSION),
    ];
    for (name, version) in libraries {
        os.add_library(name, version, Library::SIZE)?;
    }
    Ok(())
}

impl Os {
    /// Lets a library be opened, and returns its base. Its interfaces are the [`calls::libraries`] of this name.
    pub fn add_library(&mut self, name: &'static str, version: VersionNumber, base_size: u32) -> Result<u32> {
        let base = make_base(self, name, version, NT_LIBRARY, base_size)?;
        self.memory.add_tail(ExecBase::LibList.at(self.exec.base), base)?;
        Ok(base)
    }
}

pub fn make_base(os: &mut Os, name: &'static str, version: VersionNumber, node_type: u32, size: u32) -> Result<u32> {
    let id = format!("{name} {version}");
    let (base, [text, id]) =
        os.memory.allocate_with_strings(Request::zeroed(BASE, size).lent(), [name.as_bytes(), id.as_bytes()])?;
    os.memory.expect(base, BASE)?.label = name.into();
    os.memory.set_all(
        base,
        &[
            (Node::ln_Type, node_type),
            (Node::ln_Name, text),
            (Library::lib_NegSize, VECTORS_SIZE),
            (Library::lib_PosSize, size),
            (Library::lib_Version, version.version.into()),
            (Library::lib_Revision, version.revision.into()),
            (Library::lib_IdString, id),
        ],
    )?;
    os.exec.bases.insert(base, name);
    Ok(base)
}

pub fn make_interface(os: &mut Os, library: &calls::Library, base: u32) -> Result<u32> {
    let request = Request::zeroed(library.kind, INTERFACE_WORDS * 4).lent();
    let (interface, [name]) = os.memory.allocate_with_strings(request, [library.interface_name.as_bytes()])?;
    let stubs: Vec<u8> =
        (InterfaceData::SIZE..request.size).step_by(4).flat_map(|at| library.stub(at).to_be_bytes()).collect();
    os.memory.write(interface + InterfaceData::SIZE, &stubs)?;
    let size = library.methods().map(|method| method.offset + 4).max().unwrap_or(0);
    os.memory.set_all(
        interface,
        &[
            (Node::ln_Type, NT_INTERFACE),
            (Node::ln_Name, name),
            (InterfaceData::LibBase, base),
            (InterfaceData::Version, library.version),
            (InterfaceData::PositiveSize, size),
        ],
    )?;
    Ok(interface)
}

/// Makes an interface that a method of `parent` returns, and that the caller has to release.
pub fn hand_out(os: &mut Os, library: &calls::Library, parent: u32) -> Result<u32> {
    let interface = make_interface(os, library, os.memory.get(parent, InterfaceData::LibBase)?)?;
    obtain(os, interface, library).map(|_| interface)
}

fn open_library(os: &mut Os, call: &Call) -> Result<Flow> {
    let base = match open(os, call) {
        Err(Failure::Dos(_)) => 0,
        other => other?,
    };
    hook::announce(os, Event::Opened(base), move |_| Ok(Flow::Return(base)))
}

fn open(os: &mut Os, call: &Call) -> Result<u32> {
    os.require_startup_message_taken()?;
    let name = os.memory.string(call.args[0])?;
    let Some(mut base) = os.memory.find_name(ExecBase::LibList.at(os.exec.base), &name)? else {
        return Ok(0);
    };
    if os.memory.get(base, Library::lib_Version)? < call.args[1] || dos::sandbox::denies(os, &name) {
        return Ok(0);
    }
    if name == socket::LIBRARY.name.as_bytes() {
        if os.machine.uptime() < os.settings.network_after {
            return Ok(0);
        }
        base = make_base(os, socket::LIBRARY.name, socket::VERSION, NT_LIBRARY, Library::SIZE)?;
        socket::open(os, base);
    }
    os.claim(OPENING, base, amiga_model::from_latin1(&name));
    os.memory.set(base, Library::lib_OpenCnt, os.count_claims(OPENING, base))?;
    Ok(base)
}

fn close_library(os: &mut Os, base: u32) -> Result<Flow> {
    if base == 0 {
        return Ok(Flow::ReturnNothing);
    }
    os.release(OPENING, base)?;
    os.memory.set(base, Library::lib_OpenCnt, os.count_claims(OPENING, base))?;
    if os.exec.bases.get(&base) == Some(&socket::LIBRARY.name) {
        socket::close(os, base)?;
        os.exec.bases.remove(&base);
        os.memory.reclaim(base, BASE)?;
    }
    Ok(Flow::ReturnNothing)
}

fn get_interface(os: &mut Os, call: &Call) -> Result<Flow> {
    let [base, name, version, ..] = call.args;
    Tags::read(&os.memory, call.array(3), &[GIT_FLAGS])?;
    if base == 0 {
        return Ok(Flow::Return(0));
    }
    let Some(&owner) = os.exec.bases.get(&base) else {
        return violation!("expected a library or device, but got {}", os.memory.describe(base));
    };
    let name = os.memory.string(name)?;
    let wanted = |library: &&calls::Library| {
        library.name == owner && library.interface_name.as_bytes() == name && library.version == version
    };
    let Some(library) = calls::libraries().find(wanted) else { return Ok(Flow::Return(0)) };
    let interface = make_interface(os, library, base)?;
    obtain(os, interface, library)?;
    Ok(Flow::Return(interface))
}

/// Gives back the interfaces and libraries of the running program, which is being ended by force.
pub fn close_all(os: &mut Os) -> Result<()> {
    let held = |os: &Os, kind: &str| -> Vec<u32> {
        let own = os.claims.iter().filter(|claim| claim.kind == kind && claim.holder.program == os.task().program);
        own.map(|claim| claim.key).collect()
    };
    held(os, REFERENCE).into_iter().try_for_each(|interface| drop_interface(os, interface).map(drop))?;
    held(os, OPENING).into_iter().try_for_each(|base| close_library(os, base).map(drop))
}

fn drop_interface(os: &mut Os, interface: u32) -> Result<Flow> {
    match calls::libraries().find(|library| os.memory.expect(interface, library.kind).is_ok()) {
        Some(library) => release(os, interface, library).map(|_| Flow::ReturnNothing),
        None if interface == 0 => Ok(Flow::ReturnNothing),
        None => violation!("expected an interface, but got {}", os.memory.describe(interface)),
    }
}

fn obtain(os: &mut Os, interface: u32, library: &calls::Library) -> Result<u32> {
    os.claim(REFERENCE, interface, library.kind);
    let count = os.count_claims(REFERENCE, interface);
    os.memory.set(interface, InterfaceData::RefCount, count)?;
    Ok(count)
}

pub fn release(os: &mut Os, interface: u32, library: &calls::Library) -> Result<u32> {
    os.release(REFERENCE, interface)?;
    let count = os.count_claims(REFERENCE, interface);
    os.memory.set(interface, InterfaceData::RefCount, count)?;
    if count == 0 && interface != os.exec.main_interface {
        os.memory.reclaim(interface, library.kind)?;
    }
    Ok(count)
}
