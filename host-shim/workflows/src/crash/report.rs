//! A crash report, and how several accounts of one crash (the daemon's, the kernel's, a log's) are merged into one.

use protocol::messages::debug::{Code, Crash, Symbol, Trap};
use protocol::{Record, named, record};
use sha2::{Digest, Sha256};

use super::instruction::{Instruction, MemoryAccess};

/// How many bytes from the stack pointer one instruction can reach when it opens a stack frame.
const FRAME_REACH: u32 = 0x8000;
/// How many bytes of the hash make up a report's id.
const ID_BYTES: usize = 5;

named! {
    /// Where a part of a report came from. When two reports are merged, the lower number is trusted more.
    pub enum Origin {
        /// The daemon's crash hook.
        DAEMON = 0 "daemon",
        /// The kernel's dump, on the serial port or in the debug buffer.
        KERNEL = 1 "kernel",
        /// SandboxVM's trap report.
        SANDBOX = 2 "sandbox",
        /// A log that the Grim Reaper saved.
        GRIM_REAPER = 3 "grim_reaper",
        /// Worked out from the instruction and the registers.
        INSTRUCTION = 4 "instruction",
    }
}

record! {
    /// Everything that is known about one crash.
    pub struct CrashDetails {
        /// Identifies it, for dev_crash_report's `id`.
        id: String = String::new(),
        /// What happened and where, in one sentence.
        summary: String = String::new(),
        /// The task's name.
        task: Option<String> = None,
        /// The task's address.
        task_address: Option<u32> as hex = None,
        /// Its job id, valid in the run of the daemon that saw it.
        job_id: Option<u32> = None,
        /// DSI, ISI, alignment, program, fp_unavailable, machine_check or other.
        trap: Option<Trap> = None,
        /// The address that was accessed or jumped to.
        fault_address: Option<u32> as hex = None,
        /// Whether the access was a write.
        is_write: Option<bool> = None,
        /// The instruction, as the log disassembled it.
        instruction: Option<String> = None,
        /// The alert's number.
        alert_code: Option<u32> as hex = None,
        /// The registers that are known.
        registers: CrashRegisters = CrashRegisters::default(),
        /// The stack trace, innermost frame first.
        frames: Vec<CrashFrame> = Vec::new(),
        /// Where the link register points. After a wild jump, or in a function that calls no other, that is the caller.
        link: Option<CrashFrame> = None,
        /// Where each part came from.
        origins: Origins = Origins::default(),
        /// How many reports of it were merged.
        times_told: u32 = 1,
        /// Advice, and what is missing.
        notes: Vec<String> = Vec::new(),
        /// The instructions around its frames, used to identify the build that crashed.
        code: Vec<Code> = Vec::new(),
        /// Whether it ran out of stack.
        stack_overflow: bool = false,
        /// Its stack size in bytes.
        stack_size: Option<u32> = None,
    }

    /// The processor's registers at the crash, as far as they are known.
    pub struct CrashRegisters {
        /// The instruction pointer.
        pc: Option<u32> as hex = None,
        /// The link register.
        lr: Option<u32> as hex = None,
        /// The count register.
        ctr: Option<u32> as hex = None,
        /// The condition register.
        cr: Option<u32> as hex = None,
        /// The integer exception register.
        xer: Option<u32> as hex = None,
        /// The machine state.
        msr: Option<u32> as hex = None,
        /// After a DSI, the address accessed.
        dar: Option<u32> as hex = None,
        /// After a DSI, its cause.
        dsisr: Option<u32> as hex = None,
        /// r0 and on, as far as they are known.
        gpr: Vec<u32> as hex = Vec::new(),
    }

    /// One frame of a stack trace.
    pub struct CrashFrame {
        /// The code address.
        address: Option<u32> as hex = None,
        /// Its stack pointer.
        sp: Option<u32> as hex = None,
        /// The program or library.
        module: Option<String> = None,
        /// The section of that file.
        section: Option<u32> = None,
        /// The offset in that section, or else in the module.
        offset: Option<u32> as hex = None,
        /// The function.
        function: Option<String> = None,
        /// The source file.
        file: Option<String> = None,
        /// The line.
        line: Option<u32> = None,
        /// Whether it was inlined into the next frame's function.
        inlined: bool = false,
        /// Whether its location was inferred from the registers, since the load address was unknown.
        inferred: bool = false,
        /// Set if repeating frames, as in a recursion, are left out after this one.
        repeated: Option<Repeat> = None,
    }

    /// A run of frames that was left out because it repeats.
    pub struct Repeat {
        /// How many frames, ending with this one, repeat.
        frames: u32,
        /// How many more times they follow.
        times: u32,
    }

    /// Where each part of a report came from.
    pub struct Origins {
        /// Source of the trap: daemon, kernel, sandbox or grim_reaper.
        trap: Option<Origin> = None,
        /// Source of the fault address; may also be instruction.
        fault_address: Option<Origin> = None,
        /// Source of the registers.
        registers: Option<Origin> = None,
        /// Source of the frames.
        frames: Option<Origin> = None,
    }
}

impl CrashDetails {
    /// Converts a crash that the daemon recorded, naming its frames from `symbols` where possible.
    pub fn from_daemon(crash: &Crash, symbols: &[Symbol]) -> Self {
        let frame = |address: u32, sp| {
            let Some(symbol) = symbols.iter().find(|symbol| symbol.address == address).cloned() else {
                return CrashFrame { address: Some(address), sp, ..CrashFrame::default() };
            };
            let is_in_section = symbol.segment != 0 || symbol.segment_offset != 0;
            CrashFrame {
                address: Some(address),
                sp,
                module: symbol.module,
                section: is_in_section.then_some(symbol.segment),
                offset: Some(if is_in_section { symbol.segment_offset } else { symbol.offset }),
                function: symbol.function,
                file: symbol.source_file,
                line: symbol.source_line,
                ..CrashFrame::default()
            }
        };
        let known = &crash.registers.0;
        let [pc, lr, ctr, cr, xer, msr, dar, dsisr] =
            [known.pc, known.lr, known.ctr, known.cr, known.xer, known.msr, known.dar, known.dsisr].map(Some);
        Self {
            task: Some(crash.task.clone()),
            task_address: Some(crash.task_address),
            job_id: crash.job_id,
            trap: Some(crash.trap),
            registers: CrashRegisters { pc, lr, ctr, cr, xer, msr, dar, dsisr, gpr: known.gpr.clone() },
            frames: crash.backtrace.iter().map(|entry| frame(entry.pc, Some(entry.sp))).collect(),
            link: Some(frame(known.lr, None)),
            stack_overflow: crash.stack_overflow,
            stack_size: crash.stack_size,
            ..Self::default()
        }
        .with_origin(Origin::DAEMON)
    }

    /// Completes a report whose values all came from `origin`: derives its fault address, its origins and its id.
    pub(super) fn with_origin(mut self, origin: Origin) -> Self {
        self.fault_address = match self.trap {
            Some(Trap::ISI) => self.registers.pc,
            Some(Trap::DSI | Trap::ALIGNMENT) | None => self.registers.dar,
            Some(_) => None,
        };
        if origin != Origin::DAEMON {
            self.detect_stack_overflow();
        }
        let from = |is_known: bool| is_known.then_some(origin);
        self.origins = Origins {
            trap: from(self.trap.is_some()),
            fault_address: from(self.fault_address.is_some()),
            registers: from(self.registers != CrashRegisters::default()),
            frames: from(!self.frames.is_empty()),
        };
        self.id = self.hash_id();
        self
    }

    /// Computes the id from the values that distinguish this crash from others.
    fn hash_id(&self) -> String {
        let mut hash = Sha256::new().chain_update(self.registers.encode());
        hash.update(self.task.as_deref().unwrap_or(""));
        // A bare stack trace has no registers, so only its frames distinguish it.
        if self.registers.pc.is_none() {
            for frame in &self.frames {
                hash.update(frame.encode());
            }
        }
        // After a reboot another run can crash with the very same registers.
        if let Some(job_id) = self.job_id {
            hash.update(job_id.to_be_bytes());
        }
        data_encoding::HEXLOWER.encode(&hash.finalize()[..ID_BYTES])
    }

    /// Sets or clears `stack_overflow` where the registers decide it.
    ///
    /// An overflow and an overwritten stack pointer both show as a fault near that pointer. But an overflow keeps the
    /// pointer aligned, and writes to a frame before it reads from it.
    fn detect_stack_overflow(&mut self) {
        let Some(&sp) = self.registers.gpr.get(1) else { return };
        let address = if self.trap == Some(Trap::DSI) { self.fault_address } else { None };
        let is_near = address.is_some_and(|address| address.abs_diff(sp) <= FRAME_REACH);
        if sp % 4 != 0 || sp <= 2 * FRAME_REACH || (is_near && self.is_write == Some(false)) {
            self.stack_overflow = false;
        } else if is_near && address <= Some(sp.saturating_add(4)) {
            self.stack_overflow = true;
        }
    }

    /// Takes the fault address from the instruction and the registers, if the report has them. The Grim Reaper's DAR is
    /// often that of some other access.
    pub(super) fn check_fault_address(&mut self) {
        if !matches!(self.trap, Some(Trap::DSI | Trap::ALIGNMENT)) {
            return;
        }
        let at_pc = self.code.iter().find(|code| Some(code.address) == self.registers.pc);
        let word = at_pc.and_then(|code| u32::from_str_radix(code.hex.get(..8)?, 16).ok());
        let access = word.and_then(|word| Instruction(word).access(&self.registers.gpr));
        let Some(MemoryAccess { is_write, address: Some(address) }) = access else { return };

        if let Some(dar) = self.registers.dar.filter(|dar| *dar != address) {
            self.note(format!("The log's DAR, {dar:#010x}, disagrees with the instruction and the registers."));
        }
        self.fault_address = Some(address);
        self.is_write = Some(is_write);
        self.origins.fault_address = Some(Origin::INSTRUCTION);
        self.detect_stack_overflow();
    }

    /// Whether it is only the kernel's line about an access that did not stop its task.
    pub fn is_bad_access(&self) -> bool {
        self.trap.is_none() && self.task.is_some() && self.registers.dar.is_some() && self.registers.gpr.is_empty()
    }

    /// Whether two reports describe the same crash: they must agree in every identifying value that both have.
    ///
    /// The daemon's crash hook may have seen only some of the registers.
    pub fn is_same_crash(&self, other: &Self) -> bool {
        fn agree<T: PartialEq>(ours: Option<T>, theirs: Option<T>) -> bool {
            ours.zip(theirs).is_none_or(|(ours, theirs)| ours == theirs)
        }
        let (ours, theirs) = (&self.registers, &other.registers);
        let is_comparable = (ours.pc.is_some() && theirs.pc.is_some()) || self.id == other.id;
        is_comparable
            && ours.pc == theirs.pc
            && agree(self.task_address, other.task_address)
            && agree(self.job_id, other.job_id)
            // A bad access does not stop its task, so one instruction can make many.
            && (self.trap.is_some() || other.trap.is_some() || agree(ours.dar, theirs.dar))
            && ours.gpr.iter().zip(&theirs.gpr).all(|(ours, theirs)| ours == theirs)
    }

    /// Merges in another report of the same crash. Where they conflict, the more trusted origin wins.
    pub fn merge(&mut self, mut other: Self) {
        // The more trusted report becomes `self`. The Grim Reaper's DAR has been seen to differ from the kernel's.
        let rank = |report: &Self| report.origins.registers.map_or(u32::MAX, |origin| origin.0);
        if rank(&other) < rank(self) {
            std::mem::swap(self, &mut other);
        }
        if let (Some(ours), Some(theirs), Some(origin)) =
            (self.fault_address, other.fault_address, other.origins.fault_address)
            && ours != theirs
        {
            self.note(format!("The origin {} gives the fault address as {theirs:#010x}.", origin.name()));
        }

        // The more detailed stack trace wins: first by its source lines, then by its modules, then by its length.
        let detail = |frames: &[CrashFrame]| {
            let count = |has: fn(&CrashFrame) -> bool| frames.iter().filter(|frame| has(frame)).count();
            (count(|frame| frame.line.is_some()), count(|frame| frame.module.is_some()), frames.len())
        };
        if detail(&other.frames) > detail(&self.frames) {
            (self.frames, self.origins.frames) = (other.frames, other.origins.frames);
        }
        if detail(other.link.as_slice()) > detail(self.link.as_slice()) {
            self.link = other.link;
        }
        if other.registers.gpr.len() > self.registers.gpr.len() {
            self.registers.gpr = other.registers.gpr;
        }
        let length = |code: &[Code]| code.iter().map(|code| code.hex.len()).sum::<usize>();
        if length(&other.code) > length(&self.code) {
            self.code = other.code;
        }

        // Fills each of these optional fields from `other`, if it is `None` here.
        macro_rules! fill {
            ($($($field:ident).+),*) => { $(self.$($field).+ = self.$($field).+.take().or(other.$($field).+);)* };
        }
        fill!(task, task_address, job_id, trap, fault_address, is_write, instruction, alert_code, stack_size);
        self.stack_overflow |= other.stack_overflow;
        fill!(registers.lr, registers.ctr, registers.cr, registers.xer, registers.msr, registers.dar, registers.dsisr);
        fill!(origins.trap, origins.fault_address);
        for note in other.notes {
            self.note(note);
        }
    }

    /// Inserts the link register's frame as the caller of the crashed function, if the stack trace lacks it.
    ///
    /// A function that has called nothing yet has not saved its return address, so only the link register names its
    /// caller.
    pub(super) fn add_caller(&mut self) {
        let Some(own) = self.frames.iter().position(|frame| !frame.inlined) else { return };
        let Some(link) = &self.link else { return };
        let is_other_function = match (&self.frames[own].function, &link.function) {
            (Some(function), Some(caller)) => function != caller,
            (function, caller) => function.is_none() && caller.is_some() && self.trap == Some(Trap::ISI),
        };
        let is_link_frame =
            |next: &CrashFrame| next.offset == link.offset || (next.address.is_some() && next.address == link.address);
        if is_other_function && !self.frames.get(own + 1).is_some_and(is_link_frame) {
            self.frames.insert(own + 1, link.clone());
        }
    }

    /// Adds a note, unless the report has it already.
    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// Merges the reports that describe the same crash. The crashes stay in the order of their first reports.
pub fn merge_reports(reports: impl IntoIterator<Item = CrashDetails>) -> Vec<CrashDetails> {
    let mut crashes: Vec<CrashDetails> = Vec::new();
    for report in reports {
        match crashes.iter_mut().rfind(|crash| crash.is_same_crash(&report)) {
            Some(crash) => {
                let times_told = crash.times_told + report.times_told;
                crash.merge(report);
                crash.times_told = times_told;
            }
            None => crashes.push(report),
        }
    }
    crashes
}
