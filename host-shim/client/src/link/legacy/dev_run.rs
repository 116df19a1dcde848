//! `dev.run` over the legacy wire. The host takes the steps that our daemon would, but for the sandbox and crashes.

use mcpd_core::path::Path;
use protocol::amiga::protection::{self, EXDF_NO_READ};
use protocol::messages::dev::{self, Outcome, Ran, Run, Sandboxing};
use protocol::messages::exec::GetStatus;
use protocol::messages::sys::{Expunged, Expunging, Library};
use protocol::wire::Millis;
use protocol::{Result, tree};
use serde_json::json;

use super::exchange::Exchange;
use super::files::parse_writable_path;
use super::replies;

const NO_SANDBOX: &str = "Without a key, nothing runs in the sandbox.";
const NO_CRASH_REPORT: &str = "Without a key, a crash is not reported here: the program then seems to run on, or to \
                               fail. dev_crash_report looks for it in the debug buffer or the serial log.";

impl Exchange<'_> {
    pub async fn dev_run(&self, request: Run) -> Result<Ran> {
        request.validate()?;
        let is_unsupported = [
            ("stdin", request.stdin.is_some()),
            ("stack", request.stack.is_some()),
            ("sandbox", request.sandbox == Sandboxing::ALWAYS),
        ];
        if let Some((name, _)) = is_unsupported.into_iter().find(|(_, is_given)| *is_given) {
            return Err(self
                .daemon
                .lacks(&format!("cannot run a build with `{name}`, so nothing was run"))
                .about(name));
        }

        let mut notes = Vec::new();
        let command = match &request.program {
            Some(name) => {
                let cwd = request.cwd.as_deref().filter(|_| !name.contains(':')).unwrap_or_default();
                let program = parse_writable_path("program", &tree::join(cwd, name))?;
                let start = self.make_runnable(&program).await?;
                if request.sandbox == Sandboxing::AUTO && protection::is_elf(&start) {
                    notes.push(NO_SANDBOX.into());
                }
                dev::as_command(&program.to_string())?
            }
            None => request.command.clone().unwrap_or_default(),
        };
        let flushed = self.flush_libraries(&request.flush).await?;
        flushed.iter().try_for_each(|library| request.check_flushed(library))?;

        let ended = self.cmd(request.into_job(command, false)).await?;
        // The program has run, so nothing may fail the call from here on.
        let status = self.status(GetStatus { job_id: ended.job.0.job_id, wait_s: Millis(0) }).await;
        let mut ran = mcpd_core::judge_job(ended, None, status.ok().and_then(|status| status.leaked_bytes()));
        if ran.outcome != Outcome::PASSED {
            notes.push(NO_CRASH_REPORT.into());
        }
        ran.notes.append(&mut notes);
        Ok(Ran { flushed, ..ran })
    }

    /// Sets a file's bits so that the shell can run it, and returns its first bytes.
    async fn make_runnable(&self, program: &Path) -> Result<Vec<u8>> {
        let bits = self.attributes(program).await?.bits;
        if bits & EXDF_NO_READ != 0 {
            self.set_bits(program, bits & !EXDF_NO_READ).await?;
        }
        let start = self.first_bytes(program).await?;
        let runnable = protection::runnable(bits, &start);
        if runnable != bits {
            self.set_bits(program, runnable).await?;
        }
        Ok(start)
    }

    /// Removes libraries and devices from memory. The only means is `Avail FLUSH`, which removes all that are not open.
    async fn flush_libraries(&self, names: &[String]) -> Result<Vec<Expunged>> {
        let before = self.open_counts(names).await?;
        let mut after = before.clone();
        if before.contains(&Some(0)) {
            self.ask_without_timeout("exec.cmd", json!({"command": "Avail FLUSH"})).await?;
            after = self.open_counts(names).await?;
        }
        let mut flushed = Vec::new();
        for (name, counts) in names.iter().zip(before.into_iter().zip(after)) {
            let (state, open_count) = match counts {
                (None, None) => (Expunging::NOT_LOADED, 0),
                (Some(_), None) => (Expunging::REMOVED, 0),
                (_, Some(0)) => (Expunging::REFUSED, 0),
                (_, Some(open_count)) => (Expunging::IN_USE, open_count),
            };
            flushed.push(Expunged { name: name.clone(), state, open_count });
        }
        Ok(flushed)
    }

    /// The open count of each library or device, or `None` for one that is not in memory.
    async fn open_counts(&self, names: &[String]) -> Result<Vec<Option<u32>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let lists = [self.ask("sys.libraries", json!({})).await?, self.ask("sys.devices", json!({})).await?];
        let loaded: Vec<Library> =
            lists.iter().filter_map(|list| list.as_array()).flatten().map(replies::typed).collect();
        let open_count = |name: &String| {
            // The original lists each character outside ASCII as a question mark.
            let listed = name.replace(|character: char| !character.is_ascii(), "?");
            let is_wanted =
                |library: &&Library| [name, &listed].iter().any(|name| library.name.eq_ignore_ascii_case(name));
            loaded.iter().find(is_wanted).map(|library| library.open_count)
        };
        Ok(names.iter().map(open_count).collect())
    }
}
