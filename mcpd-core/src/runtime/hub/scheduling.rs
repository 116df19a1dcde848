//! Handing work to workers, handling their reports, and timing out calls.

use alloc::boxed::Box;
use alloc::format;

use protocol::link::control::{Credit, Progress, encode_failure};
use protocol::{Effect, Error, ErrorCode};

use super::calls::{CallEntry, CallStage};
use super::connection::ClientConnection;
use super::housekeeping::HousekeepingTask;
use super::pool::WorkOwner;
use super::{Hub, Phase};
use crate::base::limits;
use crate::base::return_codes::RETURN_FAIL;
use crate::runtime::ids::{CallId, ConnectionId, SessionId};
use crate::runtime::worker::{Awaited, Body, Finish, OrderKind, ReportKind, Setup, WorkerOrder, WorkerReport};

/// The index of the worker for application.library, which comes after those of the pool.
const APP_LIBRARY_WORKER: usize = limits::WORKERS;
/// How often the output of running jobs is measured.
const WATCH_JOBS_MS: u64 = 500;
/// How often jobs are checked while all of them have crashed, since the user can resume one from the crash window.
const WATCH_CRASHED_JOBS_MS: u64 = 1000;
/// How often tasks, windows and the alert record are polled while a caller waits for events.
const POLL_MS: u32 = 200;
/// How often they are polled while only an event script from the settings needs them.
const SCRIPT_POLL_MS: u32 = 1000;

impl Hub<'_> {
    /// Queues the work that has become due, and gives queued work and calls to the free workers.
    pub(super) fn hand_out_work(&mut self) {
        self.advance_legacy();
        self.plan_housekeeping();
        self.flush_trace();
        self.tables.rexx.send_new(|number, port, command| self.events.send_rexx(number, port, command));

        if self.calls.any_streaming() {
            self.tables.app_queue.hold_blanker_until(self.now_ms + self.settings.blanker_hold_ms);
        }
        if self.phase != Phase::Closing
            && let Some(request) = self.tables.app_queue.next(self.now_ms)
        {
            self.trace_now("application_library");
            self.events.post(APP_LIBRARY_WORKER, WorkerOrder(OrderKind::AppRequest(request)));
        }

        // No housekeeping starts once the hub is closing.
        while let Some(task) = self.housekeeping.next_due(self.now_ms)
            && self.phase != Phase::Closing
        {
            self.start_housekeeping(task);
        }
        while let Some((job, body)) = self.tables.jobs.take_own_work() {
            self.pool.enqueue(WorkOwner::Job(job), Box::default(), body);
        }

        while let Some(worker) = self.pool.free_worker() {
            let Some((owner, setup, body)) = self.pool.dequeue().or_else(|| self.start_call(worker)) else { return };
            self.pool.assign(worker, owner, self.now_ms);
            self.trace_work(worker, owner);
            self.events.post(worker, WorkerOrder(OrderKind::Run(setup, body)));
        }
    }

    fn start_housekeeping(&mut self, task: HousekeepingTask) {
        let watches = &self.tables.watches;
        let unchanged_digest = match task {
            HousekeepingTask::CompareAlertRecord => {
                if self.system.last_alert() != watches.last_alert {
                    self.housekeeping.request(HousekeepingTask::LookForCrashes);
                }
                self.housekeeping.finished(task);
                self.plan_polling();
                return;
            }
            HousekeepingTask::LookAtTasks => watches.tasks.unchanged_digest(),
            HousekeepingTask::LookAtWindows => watches.windows.unchanged_digest(),
            _ => None,
        };
        let body = task.body(self.hooks.run_housekeeping, unchanged_digest);
        self.pool.enqueue(WorkOwner::Housekeeping(task), Box::default(), body);
    }

    /// With `--trace`, logs the work that a worker is about to start.
    fn trace_work(&mut self, worker: usize, owner: WorkOwner) {
        if !self.settings.is_traced {
            return;
        }
        let work = match owner {
            WorkOwner::Call(_, method) => {
                self.traced_housekeeping.clear();
                method.name.into()
            }
            WorkOwner::Housekeeping(task) if self.traced_housekeeping.contains(&task) => return,
            WorkOwner::Housekeeping(task) => {
                self.traced_housekeeping.push(task);
                format!("{task:?}")
            }
            WorkOwner::Job(id) => format!("job {id}"),
            WorkOwner::Handshake(_) => "handshake".into(),
            WorkOwner::Command(_) | WorkOwner::Legacy(_) => "read_request".into(),
            WorkOwner::Reply(_) => "send_reply".into(),
        };
        self.trace_now(&format!("run {work} worker={worker}"));
    }

    /// Requests the housekeeping tasks that the state of the tables calls for.
    fn plan_housekeeping(&mut self) {
        let Self { tables, housekeeping, .. } = self;
        if tables.jobs.any_at_work() {
            housekeeping.request_by(HousekeepingTask::SweepJobs, self.now_ms + WATCH_JOBS_MS);
        } else if tables.jobs.any_crashed() {
            housekeeping.request_by(HousekeepingTask::SweepJobs, self.now_ms + WATCH_CRASHED_JOBS_MS);
        }
        if let Some(due_ms) = tables.jobs.next_signal_ms() {
            housekeeping.request_by(HousekeepingTask::StopJobs, due_ms);
        }
        if tables.file_locks.take_closed_old_version() || !tables.drawers_to_sweep.is_empty() {
            housekeeping.request(HousekeepingTask::SettleFiles);
        }
        let may_start = self.phase == Phase::Serving && tables.shutdown.is_none();
        if may_start && tables.event_scripts.any_due(&tables.events, &tables.jobs) {
            housekeeping.request(HousekeepingTask::StartEventScript);
        }
        self.plan_polling();
        self.plan_shutdown();
    }

    /// Schedules the polls for crashes, tasks and windows, as far as anybody wants their events.
    fn plan_polling(&mut self) {
        let housekeeping = &mut self.housekeeping;
        let watches = &mut self.tables.watches;
        if let Some(due_ms) = watches.suspects_due_ms.take() {
            housekeeping.request_by(HousekeepingTask::LookForCrashes, due_ms);
        }
        for entry in &self.calls.0 {
            if let CallStage::Waiting { awaited: Awaited::Events(_, ticket), .. } = entry.stage {
                watches.renew(ticket, self.now_ms);
            }
        }
        if watches.alerts.take_request() {
            housekeeping.request(HousekeepingTask::LookForCrashes);
        }
        for (watch, task) in [
            (&mut watches.alerts, HousekeepingTask::CompareAlertRecord),
            (&mut watches.tasks, HousekeepingTask::LookAtTasks),
            (&mut watches.windows, HousekeepingTask::LookAtWindows),
        ] {
            if watch.take_request() {
                housekeeping.request(task);
            } else if watch.is_wanted_by_caller(self.now_ms) {
                housekeeping.request_periodically(task, POLL_MS, self.now_ms);
            } else if watch.is_permanent {
                housekeeping.request_periodically(task, SCRIPT_POLL_MS, self.now_ms);
            }
        }
    }

    /// Schedules a restart or power-off that a call has just asked for. Calls that change something are aborted if they
    /// are lengthy or have not started.
    fn plan_shutdown(&mut self) {
        let Some(due_ms) = self.tables.shutdown_due_ms.take() else { return };
        self.housekeeping.request_by(HousekeepingTask::ShutDown, due_ms);

        let must_abort = |entry: &CallEntry| {
            let is_unstarted = matches!(entry.stage, CallStage::Queued { since_ms: Some(_), .. });
            entry.method.traits.effect != Effect::Read && (entry.is_lengthy() || is_unstarted)
        };
        for id in self.calls.ids_where(must_abort) {
            self.abort_call(id, super::going_down());
        }
    }

    /// Takes the oldest call that may start now, and marks it as running on `worker`.
    fn start_call(&mut self, worker: usize) -> Option<(WorkOwner, Box<Setup>, Body)> {
        let index = self.calls.0.iter().position(|entry| {
            matches!(entry.stage, CallStage::Queued { .. })
                && self.pool.has_room_for(entry.method)
                && self.calls.held_bytes(entry.id.session) <= limits::HELD_PER_SESSION
        })?;
        let entry = &mut self.calls.0[index];
        if let Some(flow) = &mut entry.flow {
            flow.last_activity_ms = self.now_ms;
        }
        match core::mem::replace(&mut entry.stage, CallStage::Running(worker)) {
            CallStage::Queued { mut setup, body, .. } => {
                setup.caller = Some(entry.caller.clone());
                Some((WorkOwner::Call(entry.id, entry.method), setup, body))
            }
            _ => None,
        }
    }

    pub(super) fn handle_report(&mut self, worker: usize, report: WorkerReport) {
        if let ReportKind::AppRequestDone(result) = report.0 {
            self.tables.app_queue.finished(result);
            return;
        }
        let Some(owner) = self.pool.note_progress(worker, self.now_ms) else { return };
        match (report.0, owner) {
            (ReportKind::Ask(question), _) => {
                self.tables.jobs.asker_is_command =
                    matches!(owner, WorkOwner::Call(id, _) if id.session == SessionId::LOCAL);
                let answer = self.tables.answer(worker, question);
                self.flush_trace();
                self.events.post(worker, WorkerOrder(OrderKind::Answer(answer)));
            }
            (ReportKind::LeftQueue, _) => self.pool.leave_queue(worker),
            (ReportKind::Finished(finish), _) => self.handle_finish(worker, finish),
            (ReportKind::Legacy(output), WorkOwner::Legacy(id)) => self.handle_legacy_output(worker, id, output),
            (ReportKind::Legacy(output), WorkOwner::Call(id, _)) => {
                self.handle_legacy_output(worker, ConnectionId(id.sequence), output);
            }
            (ReportKind::Frame(frame), WorkOwner::Reply(id)) => {
                if let Some(connection) = self.connection(id) {
                    connection.send_frame(frame);
                }
            }
            (ReportKind::Frame(frame), WorkOwner::Call(id, _)) => {
                if let Some(connection) = self.note_stream_activity(id, 0) {
                    connection.send_frame(frame);
                }
            }
            (ReportKind::Credit(bytes, times), WorkOwner::Call(id, _)) => {
                if let Some(connection) = self.note_stream_activity(id, bytes) {
                    connection.send(Credit { sequence: id.sequence, bytes, receipt: Some(times), ..Credit::default() });
                }
            }
            (ReportKind::Progress(done, total), WorkOwner::Call(id, _)) => {
                self.note_stream_activity(id, 0);
                // Progress is skipped while the outbox has bytes, since it would pile up if the caller is not reading.
                if let Some(connection_id) = self.sessions.get(id.session).and_then(|session| session.connection)
                    && let Some(connection) = self.connection(connection_id)
                    && connection.outbox.is_empty()
                {
                    connection.send(Progress { sequence: id.sequence, done, total });
                }
            }
            _ => {}
        }
    }

    /// Records activity on a call's stream, and adds `credit` to what its caller may send. Returns the stream's
    /// connection if that is still there.
    fn note_stream_activity(&mut self, id: CallId, credit: u32) -> Option<&mut ClientConnection> {
        let flow = self.calls.get(id)?.flow.as_mut()?;
        flow.credit += i64::from(credit);
        flow.last_activity_ms = self.now_ms;
        let connection = flow.connection;
        self.connection(connection)
    }

    /// Frees a worker and all that it held, and passes its result on to the owner of the work.
    fn handle_finish(&mut self, worker: usize, finish: Finish) {
        let Some(assignment) = self.pool.release(worker) else { return };
        if matches!(assignment.owner, WorkOwner::Call(_, method) if method.traits.effect != Effect::Read) {
            self.tables.note_file_change();
        }
        let is_broken = matches!(finish, Finish::Broken(_));
        self.tables.lines.release(worker, is_broken);
        if self.tables.release(worker) {
            self.housekeeping.request(HousekeepingTask::SweepJobs);
        }
        if is_broken && matches!(assignment.owner, WorkOwner::Call(..)) && self.tables.input.holds_anything() {
            self.housekeeping.request(HousekeepingTask::ReleaseInput);
        }

        match (assignment.owner, finish) {
            (WorkOwner::Call(id, _), Finish::Outcome(outcome)) => self.conclude(id, outcome),
            (WorkOwner::Call(id, _), Finish::Broken(error)) => self.conclude(id, encode_failure(&error)),
            (WorkOwner::Call(id, _), Finish::Wait { awaited, timeout_ms, then }) => {
                let deadline_ms = self.now_ms.saturating_add(timeout_ms);
                if let Some(entry) = self.calls.get(id) {
                    // A job that is only a step on the way, such as the sandbox's probe, does not count.
                    let awaits_callers_job = matches!(awaited, Awaited::Job(job) if !self.tables.jobs.is_own_step(job));
                    entry.follows_job |= entry.method.traits.starts_job && awaits_callers_job;
                    entry.stage = CallStage::Waiting { awaited, deadline_ms, then };
                }
                if let Some(reason) = assignment.abort {
                    self.abort_call(id, reason);
                }
            }
            (WorkOwner::Command(number), Finish::Command(prepared)) => self.admit_command(number, *prepared),
            (WorkOwner::Command(number), Finish::Outcome(outcome)) => self.conclude_command(number, &outcome),
            (WorkOwner::Command(number), Finish::Broken(error)) => {
                self.conclude_command(number, &encode_failure(&error))
            }
            (WorkOwner::Legacy(id), Finish::LegacyGate(is_open)) => self.answer_gate_check(id, is_open),
            (WorkOwner::Legacy(id), Finish::Legacy(prepared, request_id)) => {
                self.admit_legacy(id, *prepared, request_id)
            }
            (WorkOwner::Legacy(id), Finish::Outcome(outcome)) => self.conclude_legacy_call(id, &outcome),
            (WorkOwner::Legacy(id), Finish::Broken(error)) => self.conclude_legacy(id, Some(error)),
            (WorkOwner::Handshake(id), Finish::Handshake(verdict)) => self.handle_verdict(id, *verdict),
            (WorkOwner::Handshake(id), Finish::Broken(error)) => self.handle_verdict(id, Err(error)),
            // Part of the reply is sent. The caller asks again on its next connection.
            (WorkOwner::Reply(id), Finish::Broken(_)) => self.drop_connection(id),
            (WorkOwner::Job(job), finish) => {
                let return_code = if let Finish::Returned(code) = finish { code } else { RETURN_FAIL };
                self.end_job(job, return_code, 0);
            }
            (WorkOwner::Housekeeping(task), _) => self.housekeeping.finished(task),
            _ => {}
        }

        if let Some(stored) = self.tables.take_stored_keys(worker) {
            self.keep_only_keys(&stored);
        }
    }

    /// Whether what a call is waiting for has happened.
    fn has_happened(&self, awaited: Awaited) -> bool {
        match awaited {
            Awaited::Job(job) => !self.tables.jobs.is_at_work(job),
            Awaited::Events(version, _) => self.tables.events.version != version,
            Awaited::AppRequest(number) => self.tables.app_queue.is_done(number),
            Awaited::Rexx(number) => !self.tables.rexx.is_outstanding(number),
            Awaited::Line(id) => self.tables.lines.has_news(id),
            Awaited::Time => false,
        }
    }

    /// When a call must be resumed or timed out. It is 0 for one whose wait is over.
    fn deadline_of(&self, entry: &CallEntry) -> Option<u64> {
        match &entry.stage {
            CallStage::Waiting { awaited, deadline_ms, .. } => {
                Some(if self.has_happened(*awaited) { 0 } else { *deadline_ms })
            }
            CallStage::Queued { since_ms, .. } => {
                since_ms.map(|since| since.max(self.pool.last_progress_ms(entry.method)) + limits::QUEUE_MS)
            }
            // A DOS handler such as `SER:` may be silent for long, and giving up would lose its next bytes.
            CallStage::Running(worker) if self.tables.claims.is_in_handler(*worker) => None,
            CallStage::Running(_) => entry.flow.as_ref().map(|flow| flow.last_activity_ms + self.settings.stall_ms),
            CallStage::Done(_) => None,
        }
    }

    /// The earliest deadline of any call.
    pub(super) fn call_deadline(&self) -> Option<u64> {
        self.calls.0.iter().filter_map(|entry| self.deadline_of(entry)).min()
    }

    /// Times out connections and calls, and resumes the calls whose wait is over.
    pub(super) fn expire(&mut self) {
        self.expire_connections();
        self.tables.read_ahead.expire(self.now_ms);
        let is_due = |entry: &CallEntry| self.deadline_of(entry).is_some_and(|deadline_ms| deadline_ms <= self.now_ms);
        for id in self.calls.ids_where(is_due) {
            match self.calls.get(id).map(|entry| &entry.stage) {
                Some(CallStage::Waiting { .. }) => self.resume(id, None),
                Some(CallStage::Queued { .. }) => {
                    let stuck = self.pool.all_stuck(self.now_ms);
                    self.system.debug_line(&format!("[MCPd] workers_stuck {}", stuck.message));
                    self.abort_call(id, stuck);
                }
                _ => {
                    let message = format!("The transfer made no progress for {} s", self.settings.stall_ms / 1000);
                    self.abort_call(id, Error::new(ErrorCode::INTERRUPTED, message).hint("Repeat the call"));
                }
            }
        }
    }
}
