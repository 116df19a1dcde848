//! `dev.run`: running a build that is on the Amiga.
//!
//! The steps are: choose the sandbox or not, make the program runnable, remove the old libraries from memory, run the
//! job, and judge how it ended.

pub mod outcome;

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;

use protocol::amiga::protection::{self, EXDF_NO_READ};
use protocol::messages::dev::{self, Ran, Run, Sandboxing};
use protocol::messages::fs::Protect;
use protocol::messages::sandbox::GetProbe;
use protocol::messages::sys::{Expunge, Expunged};
use protocol::{Error, Result, tree};

use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::runtime::dispatch::{Later, chain};
use crate::runtime::files;
use crate::runtime::worker::Context;
use crate::services::{self, fs, sandbox, system};

/// The file that a call names as its `program`.
struct ProgramFile {
    path: Path,
    protection: u32,
    /// Its first four bytes, which show what kind of file it is.
    magic: Vec<u8>,
}

pub fn run(context: &mut Context<'_>, request: Run) -> Result<Later<Ran>> {
    request.validate()?;
    let program = match &request.program {
        Some(name) => Some(ProgramFile::examine(context, name, request.cwd.as_deref())?),
        None => None,
    };
    let is_elf = program.as_ref().is_some_and(|program| protection::is_elf(&program.magic));
    request.validate_sandbox(is_elf)?;

    if request.sandbox == Sandboxing::NEVER || !request.suits_sandbox(is_elf) {
        return prepare_and_run(context, request, program, false);
    }
    let probe = sandbox::probe(context, GetProbe { sandboxvm_path: request.sandboxvm_path.clone(), refresh: false });
    chain(context, probe, move |context, probe| {
        let probe = probe?;
        if !probe.available && request.sandbox == Sandboxing::ALWAYS {
            return Err(dev::no_sandbox(probe));
        }
        prepare_and_run(context, request, program, probe.available)
    })
}

fn prepare_and_run(
    context: &mut Context<'_>,
    request: Run,
    program: Option<ProgramFile>,
    sandboxed: bool,
) -> Result<Later<Ran>> {
    let command = match &program {
        // SandboxVM takes a path, and the shell a quoted word.
        Some(program) if sandboxed => program.path.to_string(),
        Some(program) => dev::as_command(&program.path.to_string())?,
        None => request.command.clone().unwrap_or_default(),
    };
    if let Some(mut program) = program {
        program.set_protection(context, protection::runnable(program.protection, &program.magic))?;
    }
    let flushed = flush_libraries(context, &request)?;

    let ended = services::exec::cmd(context, request.into_job(command, sandboxed));
    chain(context, ended, move |context, ended| {
        Ok(Later::Now(Ran { flushed, sandboxed, ..outcome::judge(context, ended?) }))
    })
}

/// Removes the libraries and devices in `flush` from memory. Fails if one stays that may not.
fn flush_libraries(context: &mut Context<'_>, request: &Run) -> Result<Vec<Expunged>> {
    let mut flushed = Vec::new();
    for name in &request.flush {
        context.check_abort()?;
        let library = system::expunge(context, Expunge { name: name.clone() })?;
        request.check_flushed(&library)?;
        flushed.push(library);
    }
    Ok(flushed)
}

impl ProgramFile {
    /// Finds the file and reads its start. A file that is protected from reading loses that protection.
    fn examine(context: &mut Context<'_>, name: &str, cwd: Option<&str>) -> Result<Self> {
        let os = context.os;
        let whole_path = match cwd {
            Some(cwd) if !name.contains(':') => tree::join(cwd, name),
            _ => name.into(),
        };
        let path = fs::access::on_disk(os, "program", &whole_path)?;
        let info = os.examine(&path).or_cannot("run", &path)?;
        if info.is_drawer() {
            return Err(Error::invalid("program", format!("{path} is a drawer")).hint("Name the program in it"));
        }
        let mut program = Self { path, protection: info.protection, magic: Vec::new() };
        program.set_protection(context, info.protection & !EXDF_NO_READ)?;
        (program.magic, _) = files::read_range(os, &program.path, 0, 4)?;
        Ok(program)
    }

    fn set_protection(&mut self, context: &mut Context<'_>, bits: u32) -> Result<()> {
        if bits != self.protection {
            fs::handlers::protect(context, Protect { path: self.path.to_string(), bits })?;
            self.protection = bits;
        }
        Ok(())
    }
}
