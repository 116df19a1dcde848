//! dos.library. Files and locks are `BPTR`s to opaque blocks, each standing for a handle of the model's.

mod arguments;
mod examine;
mod files;
mod objects;
pub mod process;
pub mod sandbox;
pub mod system;
mod text;
mod volumes;

use std::collections::HashMap;

use amiga_model::{FileHandle, Lock, from_latin1};

use crate::abi::*;
use crate::calls::{Call, Flow, Library, Result, methods, violation};
use crate::exec::libraries::interface;
use crate::memory::Request;
use crate::os::Os;
use crate::tags::Tags;

pub const FILE: &str = "file handle";
pub const LOCK: &str = "lock";
const SUCCESS: Flow = Flow::Return(DOSTRUE);

pub static LIBRARY: Library = Library {
    key: "dos",
    name: "dos.library",
    interface_name: "main",
    version: 1,
    kind: "the dos interface",
    tables: &[
        interface::METHODS,
        METHODS,
        arguments::METHODS,
        examine::METHODS,
        files::METHODS,
        objects::METHODS,
        process::METHODS,
        system::METHODS,
        text::METHODS,
        volumes::METHODS,
    ],
};

methods! {
    144 IoErr [] |os, _| Ok(Flow::Return(os.io_err()? as u32));
    208 AllocDosObject [WAITS] alloc_dos_object;
    212 AllocDosObjectTagList [WAITS] alloc_dos_object;
    216 AllocDosObjectTags [WAITS VARARGS] alloc_dos_object;
    220 FreeDosObject [] free_dos_object;
    400 SetIoErr [] |os, call| swap_field(os, call, Process::pr_Result2);
}

#[derive(Default)]
pub struct State {
    pub programs_started: u32,
    processes_started: u32,
    files: HashMap<u32, FileHandle>,
    locks: HashMap<u32, Lock>,
    listings: HashMap<u32, examine::Listing>,
    /// The block that holds the results of `ReadArgs`, by `RDArgs`.
    argument_results: HashMap<u32, u32>,
    volumes: volumes::State,
}

pub use volumes::boot;

/// The address that a `BPTR` stands for. A plain pointer given in its place stays as it is, for the report.
pub fn address_of(handle: u32) -> u32 {
    handle.checked_mul(4).unwrap_or(handle)
}

impl Os {
    pub fn io_err(&self) -> Result<i32> {
        Ok(self.memory.get(self.task().address, Process::pr_Result2)? as i32)
    }

    pub fn set_io_err(&self, code: i32) -> Result<()> {
        self.memory.set(self.task().address, Process::pr_Result2, code as u32)
    }

    /// Makes a handle that the program may use but not close.
    pub fn lend_file(&mut self, file: FileHandle) -> Result<u32> {
        let handle = self.memory.allocate(Request::opaque(FILE).lent())? / 4;
        self.dos.files.insert(handle, file);
        Ok(handle)
    }

    pub fn lend_lock(&mut self, lock: Lock) -> Result<u32> {
        let handle = self.memory.allocate(Request::opaque(LOCK).lent())? / 4;
        self.dos.locks.insert(handle, lock);
        Ok(handle)
    }

    /// Ends the loan of a handle. What it stood for stays open.
    pub fn take_back(&mut self, handle: u32) -> Result<()> {
        let kind = if self.dos.locks.remove(&handle).is_some() { LOCK } else { FILE };
        self.dos.files.remove(&handle);
        self.memory.reclaim(address_of(handle), kind)
    }

    /// Hands a new file over to the program.
    fn give_file(&mut self, file: FileHandle, name: &[u8]) -> Result<u32> {
        let handle =
            self.lend_file(file).or_else(|failure| self.machine.close(file).map_err(Into::into).and(Err(failure)))?;
        let block = self.memory.expect(address_of(handle), FILE)?;
        (block.request.lent, block.label) = (false, from_latin1(name));
        Ok(handle)
    }

    fn give_lock(&mut self, lock: Lock) -> Result<u32> {
        let handle = self.lend_lock(lock).inspect_err(|_| self.machine.unlock(lock))?;
        let name = self.machine.name_of(lock)?;
        let block = self.memory.expect(address_of(handle), LOCK)?;
        (block.request.lent, block.label) = (false, from_latin1(&name));
        Ok(handle)
    }

    /// Closes or unlocks a handle on the OS's own behalf. Zero is allowed.
    fn dispose(&mut self, handle: u32) -> Result<()> {
        if let Some(&file) = self.dos.files.get(&handle) {
            self.machine.close(file)?;
        } else if let Some(&lock) = self.dos.locks.get(&handle) {
            self.machine.unlock(lock);
        }
        if handle == 0 { Ok(()) } else { self.take_back(handle) }
    }

    pub fn file(&self, handle: u32) -> Result<FileHandle> {
        let file = self.dos.files.get(&handle).copied();
        file.map_or_else(
            || violation!("expected a file handle, but got {}", self.memory.describe(address_of(handle))),
            Ok,
        )
    }

    /// Zero is the root of `SYS:`.
    fn lock(&self, handle: u32) -> Result<Option<Lock>> {
        match self.dos.locks.get(&handle) {
            None if handle != 0 => violation!("expected a lock, but got {}", self.memory.describe(address_of(handle))),
            lock => Ok(lock.copied()),
        }
    }

    fn field(&self, field: Field) -> Result<u32> {
        self.memory.get(self.task().address, field)
    }

    /// Reads a path, and gives the current directory with it.
    fn path(&self, address: u32) -> Result<(Option<Lock>, Vec<u8>)> {
        if self.dos.volumes.is_locked_by(self.scheduler.current) {
            return violation!("unlock the DOS list before using a path");
        }
        Ok((self.lock(self.field(Process::pr_CurrentDir)?)?, self.memory.string(address)?))
    }
}

/// Sets a field of the running process to the call's argument, and returns what it was.
fn swap_field(os: &mut Os, call: &Call, field: Field) -> Result<Flow> {
    os.memory.update(os.task().address, field, |_| call.args[0]).map(Flow::Return)
}

fn object_kind(number: u32) -> Result<(&'static str, u32)> {
    match number {
        DOS_INFODATA => Ok(("InfoData", InfoData::SIZE)),
        DOS_RDARGS => Ok(("RDArgs", RDArgs::SIZE)),
        DOS_EXAMINEDATA => Ok((examine::DATA, ExamineData::SIZE)),
        _ => violation!("os4run does not implement DOS objects of type {number}"),
    }
}

fn alloc_dos_object(os: &mut Os, call: &Call) -> Result<Flow> {
    let (kind, size) = object_kind(call.args[0])?;
    let tags = Tags::read(&os.memory, call.array(1), &[ADO_Size])?;
    os.memory.allocate(Request::zeroed(kind, size.max(tags.value(ADO_Size)))).map(Flow::Return)
}

fn free_dos_object(os: &mut Os, call: &Call) -> Result<Flow> {
    if call.args[1] != 0 {
        os.memory.free(call.args[1], object_kind(call.args[0])?.0)?;
    }
    Ok(Flow::ReturnNothing)
}
