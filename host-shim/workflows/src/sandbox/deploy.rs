//! The tool `sandbox_deploy`, which copies SandboxVM from this computer to the Amiga.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Instant;

use fleet_client::local_files::local_error;
use fleet_client::tool::{HostTool, ToolContext};
use protocol::amiga::path::ends_with_separator;
use protocol::messages::fs::MakeDir;
use protocol::messages::sandbox::{Probe, ProbeCode, SEARCH_PATH};
use protocol::methods::Traits;
use protocol::wire::{Inline, Millis};
use protocol::{Error, Result, record};

use super::{probe, probe_at};
use crate::transfer::upload::{UploadFile, upload};

record! {
    /// The tool `sandbox_deploy`.
    pub struct Deploy {
        /// The executable on this computer. Without it, `sandboxvm` under [paths] in the config.
        source: Option<String> = None,
        /// Where it goes. Without it, the target's configured path or else SYS:Tools/sandboxvm.
        dest_path: Option<String> = None,
    }

    /// The result of `sandbox_deploy`.
    pub struct Deployed {
        /// The file on this computer.
        source: String,
        /// The file on the Amiga.
        dest_path: String,
        /// Its length.
        bytes_total: u64,
        /// How long it took.
        elapsed_s: Millis,
        /// The SHA-256 that both files have.
        sha256: Option<String>,
        /// Whether the new file runs.
        probe_after: NamedProbe,
        /// What to do if runs would not use the new file.
        note: Option<String>,
    }

    /// A probe's result, with the name of its machine.
    pub struct NamedProbe {
        /// The machine.
        target: String,
        /// The result.
        probe: Inline<Probe>,
    }
}

impl HostTool for Deploy {
    type Reply = Deployed;
    const TITLE: &str = "sandbox.deploy";
    const DESCRIPTION: &str = "\
        Sends your copy of the SandboxVM executable to the Amiga, compares the two, and probes it.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.confirmed().naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<Deployed> {
        let (target, watcher) = (call.target()?, call.watcher);
        let started = Instant::now();
        let source = self.source.map(PathBuf::from).or(call.fleet.settings.sandboxvm.clone()).ok_or_else(|| {
            Error::invalid("source", "Neither the call nor the config names a SandboxVM to send")
                .hint("It is a separate program. Pass its path as `source`, or set sandboxvm under [paths]")
        })?;
        require_program(&source)?;
        fleet_machines::gdb::require_running(call.fleet, target).await?;
        let before = probe(target, watcher).await?;
        if before.code == Some(ProbeCode::INCOMPATIBLE_TARGET) {
            return Err(before.into_error());
        }

        let mut dest_path = self.dest_path.or(target.config.sandbox.path.clone()).unwrap_or(SEARCH_PATH[0].into());
        if ends_with_separator(&dest_path) {
            dest_path += "sandboxvm";
        }
        if let Some((drawer, _)) = dest_path.rsplit_once('/') {
            let drawer = MakeDir { path: drawer.into(), parents: true };
            target.link().await?.call(&drawer, watcher).await?;
        }
        let source = source.display().to_string();
        let request = UploadFile {
            local_path: source.clone(),
            remote_path: dest_path.clone(),
            verify: true,
            ..UploadFile::default()
        };
        let sent = upload(target, request, watcher).await?.summary.0;

        let after = probe_at(target, Some(dest_path.clone()), true, watcher).await?;
        let is_used = probe(target, watcher).await?.path.is_some_and(|path| path.eq_ignore_ascii_case(&dest_path));
        let name = &target.config.name;
        Ok(Deployed {
            note: (!is_used).then(|| format!("Runs do not find it there. Set path under [targets.{name}.sandbox].")),
            source,
            dest_path,
            bytes_total: sent.bytes_total,
            elapsed_s: Millis(started.elapsed().as_millis() as u64),
            sha256: sent.sha256,
            probe_after: NamedProbe { target: name.clone(), probe: Inline(after) },
        })
    }
}

/// Checks that the file is an ELF program, so that an archive does not replace a working SandboxVM.
///
/// A folder or a device passes, since the upload refuses it.
fn require_program(source: &Path) -> Result<()> {
    if !source.is_file() {
        return source.metadata().map(drop).map_err(|error| local_error("read", source, &error));
    }
    let mut start = Vec::new();
    let read = File::open(source).and_then(|file| file.take(4).read_to_end(&mut start));
    read.map_err(|error| local_error("read", source, &error))?;
    if start != b"\x7fELF" {
        return Err(Error::invalid("source", format!("{} is not an AmigaOS 4 executable", source.display()))
            .hint("If it is an archive, unpack it and name the program inside"));
    }
    Ok(())
}
