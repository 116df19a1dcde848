//! System and debug methods over the legacy wire. The host makes the safety checks that the original daemon lacks.

use std::io::Read;

use data_encoding::BASE64;
use mcpd_core::{chips, limits};
use protocol::messages::debug::{MemoryWritten, WriteMemory};
use protocol::messages::exec::{GetOutput, JobState, Run};
use protocol::messages::proto::{Capabilities, Role};
use protocol::messages::sys::{
    ColdReboot, DebugRing, Flushed, GetDebugRing, McuCommand, McuReply, PrivilegedValues, ReadPrivileged, Rebooting,
    RingVerdict,
};
use protocol::{Error, ErrorCode, Result};
use serde_json::json;

use super::exchange::{CallStream, Exchange};
use super::replies;
use crate::link::errors::local_error;
use crate::link::request::StreamData;

const DUMP_COMMAND: &str = "C:DumpDebugBuffer";

impl Exchange<'_> {
    pub async fn capabilities(&self) -> Result<Capabilities> {
        let mut result = self.ask("proto.capabilities", json!({})).await?;
        result["build_date"] = result["build"]["date"].clone();
        result["input_enabled"] = result["input"]["enabled"].clone();
        Ok(Capabilities { role: Role::FULL, ..replies::typed(&result) })
    }

    /// Flushes every mounted volume. One that fails is listed in the result, and does not stop the others.
    pub async fn flush(&self) -> Result<Flushed> {
        self.daemon.require("fs.sync")?;
        let volumes = self.ask("sys.volumes", json!({})).await?;
        let mut all = Flushed::default();
        let mounted = volumes.as_array().into_iter().flatten().filter(|volume| volume["port"] != 0);
        // The daemon lists an accented letter in a name as `?`, so the boot volume is also flushed as `SYS:`.
        for name in mounted.filter_map(|volume| volume["name"].as_str()).chain(["SYS"]) {
            let outcome = self.ask_without_timeout("fs.sync", json!({"path": format!("{name}:")})).await;
            match outcome.map(|synced| synced["flushed"] == true) {
                Ok(_) if name == "SYS" => {}
                Ok(true) => all.flushed.push(name.into()),
                Ok(false) => all.not_flushed.push(name.into()),
                Err(error) if error.code == ErrorCode::CANCELLED => return Err(error),
                Err(error) => {
                    all.not_flushed.push(name.into());
                    all.problems.push(error.message);
                }
            }
        }
        Ok(all)
    }

    /// Flushes every volume, and fails with this hint if any flush gave an error.
    async fn flush_or_fail(&self, hint: &str) -> Result<Flushed> {
        let flushed = self.flush().await.map_err(|error| match error.code {
            ErrorCode::NOT_CAPABLE => {
                Error { hint: Some(format!("{hint}. {}", error.hint.clone().unwrap_or_default())), ..error }
            }
            _ => error,
        })?;
        match flushed.problems.first() {
            Some(problem) => {
                Err(Error::new(ErrorCode::FAILED, format!("A volume was not flushed: {problem}")).hint(hint))
            }
            None => Ok(flushed),
        }
    }

    pub async fn cold_reboot(&self, ColdReboot { delay_ms, force, .. }: ColdReboot) -> Result<Rebooting> {
        let Flushed { flushed, not_flushed, .. } = match force {
            true => self.flush().await.unwrap_or_default(),
            false => {
                self.flush_or_fail("Nothing was done. Wait a minute after the last write, and pass force: true").await?
            }
        };
        let jobs = self.jobs().await.unwrap_or_default().jobs.into_iter().map(|status| status.job.0);
        let running_jobs = jobs.filter(|job| job.state == JobState::RUNNING).map(|job| job.job_id).collect();
        let queued = self.ask_for("sys.cold_reboot", json!({"confirm": true, "delay_ms": delay_ms})).await?;
        Ok(Rebooting { flushed, not_flushed, running_jobs, ..queued })
    }

    pub async fn mcu_cmd(&self, request: McuCommand) -> Result<McuReply> {
        let (command, is_query) = chips::check_mcu_command(&self.daemon.board, &request)?;
        if !is_query {
            self.flush_or_fail("The command was not sent").await?;
        }
        let parameters = json!({"cmd": command, "unit": request.unit, "confirm": request.confirm});
        let reply: McuReply = self.ask_for("sys.mcu_cmd", parameters).await?;
        let parsed =
            chips::readings(&self.daemon.board, reply.reply.trim_end().as_bytes()).filter(|_| !reply.timed_out);
        Ok(McuReply { parsed, ..reply })
    }

    pub async fn read_pa(&self, request: ReadPrivileged) -> Result<PrivilegedValues> {
        chips::check_privileged_read(&self.daemon.board, &request)?;
        self.ask_for("sys.read_pa", json!({"pa": request.pa, "count": request.count, "width": request.width})).await
    }

    pub async fn write_memory(
        &self,
        WriteMemory { address }: WriteMemory,
        stream: CallStream<'_, '_>,
    ) -> Result<MemoryWritten> {
        let max_bytes = u64::from(limits::MEMORY_PER_CALL);
        let mut bytes = Vec::new();
        if let StreamData::From(source) = stream.data {
            source.take(max_bytes + 1).read_to_end(&mut bytes).map_err(|error| local_error("read the data", error))?;
        }
        if bytes.len() as u64 > max_bytes {
            return Err(Error::invalid("bytes_b64", format!("One call writes at most {max_bytes} bytes")));
        }
        let parameters = json!({"address": address, "bytes_b64": BASE64.encode(&bytes), "confirm": true});
        self.ask_for("debug.write_memory", parameters).await
    }

    /// Reads the end of the kernel's debug buffer, by running `DumpDebugBuffer`.
    pub async fn debug_ring(&self, request: GetDebugRing) -> Result<DebugRing> {
        let ran = self.cmd(Run { command: DUMP_COMMAND.into(), ..Run::default() }).await?;
        let job_id = ran.job.0.job_id;
        match ran.job.0.exit_code {
            // Below 10, an AmigaDOS return code is at most a warning.
            Some(0..10) => {}
            Some(_) => {
                let message = format!("{DUMP_COMMAND} failed: {}", ran.output.trim());
                return Err(
                    Error::new(ErrorCode::NOT_CAPABLE, message).hint("Restore that command from the AmigaOS CD")
                );
            }
            None => {
                return Err(Error::new(ErrorCode::BUSY, format!("{DUMP_COMMAND} has not ended; it is job {job_id}")));
            }
        }

        let offset = ran.output_bytes.saturating_sub(limits::DEBUG_RING);
        let dump = match offset {
            0 => ran.output,
            _ => self.output(GetOutput { job_id, offset, max_bytes: limits::OUTPUT_PER_CALL }).await?.output,
        };

        let wanted = request.contains.unwrap_or_default().to_lowercase();
        let mut lines: Vec<String> =
            dump.lines().filter(|line| line.to_lowercase().contains(&wanted)).map(Into::into).collect();
        let left_out = lines.len().saturating_sub(request.max_lines as usize);
        lines.drain(..left_out);
        Ok(DebugRing {
            verdict: RingVerdict::CANNOT_TELL,
            note: Some(
                "This daemon cannot test whether the buffer is full. If in doubt, capture the serial port.".into(),
            ),
            lines,
            truncated: ran.truncated || left_out > 0,
            raw_size: ran.output_bytes,
            captured_at: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        })
    }
}
