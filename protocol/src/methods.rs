//! The one table of methods. Dispatch, tools, schemas, permissions and the reference page all come from it.

use crate::messages;
use crate::schema::FieldInfo;
pub use crate::traits::{ConfigPart, Effect, InputKind, Queue, Stream, Traits};
use crate::wire::Record;

/// Calls the given macro with every row of the table: `number namespace.verb(Request) -> Reply, traits;`.
///
/// The types live in `messages::<namespace>`. A number is never changed or used again.
#[macro_export]
macro_rules! method_table {
    ($apply:ident) => {
        $apply! {
            /// The daemon's version and build date.
            1 proto.version(GetVersion) -> Version, Traits::READ;
            /// What this daemon can do, and its limits.
            2 proto.capabilities(GetCapabilities) -> Capabilities, Traits::READ.wrapped();
            /// Panics while it holds a file open, to show that the daemon survives a bug and lets go of the file.
            3 proto.drill(Drill) -> Version, Traits::WRITE.in_queue(Queue::Input).internal();
            /// Who is connected and what runs, for a person at the Amiga.
            4 proto.status(GetStatusText) -> StatusText, Traits::READ.internal();

            /// Lists a drawer with sizes, protection letters, comments and dates, a page at a time.
            100 fs.list(List) -> Listing, Traits::READ;
            /// The kind, size, protection, comment and date of one file or drawer.
            101 fs.stat(Stat) -> Status, Traits::READ;
            /// Reads a file, or a range of it. For a large file use fs_download.
            102 fs.read(Read) -> ReadRange, Traits::READ.giving("content_b64");
            /// Creates, replaces or appends to a file, from text or bytes. The old content stays until the new is
            /// complete, and its protection and comment are kept. To send an existing file use fs_upload.
            103 fs.write(Write) -> Written, Traits::DESTRUCTIVE.taking("content_b64").or_text();
            /// Writes bytes at an offset, in place.
            104 fs.write_chunk(WriteChunk) -> ChunkWritten, Traits::DESTRUCTIVE.taking("content_b64");
            /// Deletes a file, a link or a drawer. Links are never followed, and a name is never a pattern.
            105 fs.delete(Delete) -> Deleted, Traits::DESTRUCTIVE.lengthy();
            /// Makes a drawer.
            106 fs.makedir(MakeDir) -> Done, Traits::WRITE;
            /// Renames or moves a file or drawer within its volume. It never replaces anything.
            107 fs.rename(Rename) -> Renamed, Traits::WRITE.lengthy();
            /// Replaces the protection bits of a file or drawer.
            108 fs.protect(Protect) -> Protected, Traits::WRITE.lengthy();
            /// Copies a file, or a drawer with all in it, on the Amiga, keeping protection, comments and dates.
            /// An entry that fails does not stop the rest, and is named in the error.
            109 fs.copy(Copy) -> Copied, Traits::DESTRUCTIVE.lengthy();
            /// A file's SHA-256 or xxHash64, computed on the Amiga.
            110 fs.hash(Hash) -> Hashed, Traits::READ.lengthy();
            /// Makes a volume write its cache to the disk. Do this before a reboot or a power-off.
            111 fs.sync(Sync) -> Synced, Traits::WRITE.despite_lease();
            /// How much of an interrupted write could be resumed.
            112 fs.partial(GetPartial) -> Partial, Traits::READ.lengthy().internal();
            /// Reads lines of a text file, from any line or from its end.
            113 fs.read_text(ReadText) -> Text, Traits::READ.lengthy();
            /// Replaces exact text in a file. Every other byte stays as it is, and so do its protection and comment.
            114 fs.edit(Edit) -> Edited, Traits::DESTRUCTIVE.lengthy();
            /// Searches a tree on the Amiga for names, for text inside files, or both.
            115 fs.search(Search) -> Matches, Traits::READ.lengthy();
            /// Sets or removes the comment of a file or drawer.
            116 fs.set_comment(SetComment) -> Status, Traits::WRITE.lengthy();
            /// Sets the date of a file or drawer.
            117 fs.set_date(SetDate) -> Status, Traits::WRITE.lengthy();
            /// Lists many drawers below a root, showing links as links.
            118 fs.list_tree(ListTree) -> TreeTop, Traits::READ.giving("entries_b64").internal();
            /// Hashes many files below a root.
            119 fs.hash_tree(HashTree) -> TreeHashes, Traits::READ.lengthy().internal();
            /// Reads many files below a root.
            120 fs.read_tree(ReadTree) -> TreeRead, Traits::READ.giving("entries_b64").internal();
            /// Writes and deletes many files, drawers and links below a root, with their attributes.
            121 fs.write_tree(WriteTree) -> TreeWritten, Traits::DESTRUCTIVE.taking("entries_b64").internal();
            /// Creates or replaces a file with its attributes, once it has been read back with the right hash.
            122 fs.put(Put) -> Written, Traits::DESTRUCTIVE.taking("content_b64").internal();
            /// The signatures of a file's blocks, for a delta.
            123 fs.signatures(GetSignatures) -> Signed, Traits::READ.giving("signatures_b64").internal();
            /// Reads many parts of a file.
            124 fs.read_ranges(ReadRanges) -> RangesRead, Traits::READ.giving("content_b64").internal();
            /// Replaces a file by parts of itself and new bytes, once that has been read back with the right hash.
            125 fs.patch(Patch) -> Written, Traits::DESTRUCTIVE.taking("steps_b64").internal();
            /// Who has written, edited or deleted which files on the disks, and what can be undone.
            126 fs.history(GetHistory) -> History, Traits::READ.lengthy();
            /// Undoes the latest write, edit or delete of a path. Each further call goes one change further back.
            127 fs.undo(Undo) -> Undone, Traits::DESTRUCTIVE.lengthy();
            /// The characters of one of the Amiga's character sets.
            128 fs.charset(GetCharset) -> Characters, Traits::READ.internal();
            /// The encoding that text for a file should have.
            129 fs.encoding(GetEncoding) -> FileEncoding, Traits::READ.lengthy().internal();

            /// Runs an AmigaDOS command line as a job and returns its output and exit code. At the timeout it answers
            /// with state "running" and the job goes on: follow it with exec_status and exec_output.
            200 exec.cmd(Run) -> Ran, Traits::DESTRUCTIVE.starting_job().with_config(ConfigPart::SandboxIfAsked);
            /// The state of one job. It can wait for the job to end.
            201 exec.status(GetStatus) -> Status, Traits::READ;
            /// A range of what a job has printed. Programs buffer output, so it may appear only when they end.
            202 exec.output(GetOutput) -> Output, Traits::READ;
            /// Sends one break signal to a job and says whether it ended. To end a job, use exec_stop.
            203 exec.kill(Kill) -> Killed, Traits::DESTRUCTIVE.despite_lease();
            /// The running jobs and the latest finished ones, newest first.
            204 exec.list(List) -> Jobs, Traits::READ;
            /// Ends a job: CTRL-D for its script, CTRL-C for its program, and force if it is in a sandbox. AmigaOS
            /// cannot end any other program that ignores both breaks.
            205 exec.stop(Stop) -> Stopped, Traits::DESTRUCTIVE.despite_lease();

            /// The Kickstart and Workbench versions.
            300 sys.version(GetVersion) -> Version, Traits::READ;
            /// The time since the Amiga started.
            301 sys.uptime(GetUptime) -> Uptime, Traits::READ;
            /// Free and total memory.
            302 sys.memory(GetMemory) -> Memory, Traits::READ;
            /// The mounted volumes, with their size and free space.
            303 sys.volumes(GetVolumes) -> Volumes, Traits::READ;
            /// The assigns, such as C and LIBS, and where they point.
            304 sys.assigns(GetAssigns) -> Assigns, Traits::READ;
            /// The tasks that are ready to run, those that wait, and the processes that have crashed. The running task,
            /// which is a worker of the daemon, is not listed.
            305 sys.tasks(GetTasks) -> Tasks, Traits::READ;
            /// The libraries in memory, with their versions and how often each is open.
            306 sys.libraries(GetLibraries) -> Libraries, Traits::READ;
            /// Asks a library or device that nobody has open to leave memory, so that its file is loaded afresh.
            328 sys.expunge(Expunge) -> Expunged, Traits::WRITE.lengthy();
            /// The devices in memory, with their versions and how often each is open.
            307 sys.devices(GetDevices) -> Devices, Traits::READ;
            /// The public message ports, those of ARexx hosts among them.
            308 sys.ports(GetPorts) -> Ports, Traits::READ;
            /// The last alert (guru meditation) that exec recorded, decoded.
            309 sys.lastalert(GetLastAlert) -> LastAlert, Traits::READ;
            /// Decodes an alert (guru meditation) number.
            310 sys.alert_decode(DecodeAlert) -> DecodedAlert, Traits::READ;
            /// Reads a global environment variable.
            311 sys.getenv(GetVariable) -> Variable, Traits::READ;
            /// Sets a global environment variable, until the next reboot unless it is saved.
            312 sys.setenv(SetVariable) -> Variable, Traits::DESTRUCTIVE;
            /// Removes a global environment variable, until the next reboot unless that is saved.
            313 sys.unsetenv(UnsetVariable) -> Variable, Traits::DESTRUCTIVE;
            /// The libraries, devices and resources in memory, with the addresses of their bases.
            314 sys.modules(GetModules) -> Modules, Traits::READ;
            /// The programs that are registered with application.library.
            315 sys.applications(GetApplications) -> Applications, Traits::READ.in_queue(Queue::Applications);
            /// The last lines of the kernel's debug output. The buffer does not wrap, so `verdict` says whether it is
            /// full and later lines are missing.
            316 sys.debug_ring(GetDebugRing) -> DebugRing, Traits::READ.naming_target();
            /// Which board this is, its processor, caches and AttnFlags, and which board resources it has.
            317 sys.hardware(GetHardware) -> Hardware, Traits::READ;
            /// The cards and chips on the PCI buses.
            318 sys.pci(GetPci) -> PciDevices, Traits::READ;
            /// Lists symbols of an ELF file on the Amiga, without loading it.
            319 sys.symbols(GetSymbols) -> Symbols, Traits::READ.lengthy().named("sys.executable.symbols");
            /// Flushes every volume and restarts the machine. A QEMU guest hangs afterwards, and an X5000 may.
            320 sys.cold_reboot(ColdReboot) -> Rebooting, Traits::DESTRUCTIVE.confirmed().restarting();
            /// Asks the controller of an X5000 or A1222 for temperatures, voltages or the fan's speed.
            321 sys.mcu_cmd(McuCommand) -> McuReply, Traits::DESTRUCTIVE.in_queue(Queue::Board).naming_target();
            /// Reads 32-bit registers of the system on a chip (CCSR) of an X5000 or A1222.
            322 sys.read_ccsr(ReadCcsr) -> CcsrWords, Traits::PROBE.naming_target();
            /// Reads memory in supervisor mode on an X5000 or A1222. An unreadable address gives an error.
            323 sys.read_pa(ReadPrivileged) -> PrivilegedValues, Traits::PROBE.naming_target();
            /// The TLB1 entries of an X5000 (64) or A1222 (16).
            324 sys.tlb_dump(GetTlb) -> Tlb, Traits::PROBE.naming_target();
            /// Finds the chips that answer on the I2C buses.
            325 sys.i2c(ScanI2c) -> I2cBuses, Traits::PROBE.in_queue(Queue::Board).named("sys.hardware.i2c");
            /// The present values of the processor's event counters. It does not set them up.
            326 sys.perfcounters(GetCounters) -> Counters, Traits::READ.named("sys.hardware.perfcounters");
            /// Has every volume write its buffers to disk. What is not flushed can be lost when the machine stops.
            327 sys.flush(Flush) -> Flushed, Traits::WRITE.despite_lease();
            /// The daemon's log: who has connected, called what and run which jobs, from every front end, and what is
            /// still under way. Look here after a hang, or to learn who changed something.
            329 sys.log(GetLog) -> Log, Traits::READ;

            /// The names and roles of the keys that the daemon accepts.
            400 keys.list(List) -> Keys, Traits::READ;
            /// Stores a key under a name, and ends the sessions of a key that it replaces. To rotate this host's own
            /// key use `amiga-fleet-mcp rotate-key`.
            401 keys.add(Add) -> Keys, Traits::DESTRUCTIVE.confirmed();
            /// Removes a key and ends its sessions at once. The last full key can be removed only on the Amiga.
            402 keys.revoke(Revoke) -> Keys, Traits::DESTRUCTIVE.confirmed();

            /// The open screens, front to back.
            500 wb.screens(GetScreens) -> Screens, Traits::READ.in_queue(Queue::Desktop);
            /// Every window, with its place, its screen and a reference for other calls.
            501 wb.windows(GetWindows) -> Windows, Traits::READ.in_queue(Queue::Desktop);
            /// The names of the public screens.
            502 wb.publicscreens(GetPublicScreens) -> PublicScreens, Traits::READ.in_queue(Queue::Desktop);
            /// The screen in front, and the screen and window that get the keys.
            503 wb.frontmost(GetFrontmost) -> Frontmost, Traits::READ.in_queue(Queue::Desktop);
            /// A PNG of a screen, a window or a region, made on the Amiga.
            504 wb.screenshot(Screenshot) -> Picture,
                Traits::READ.giving("image_b64").in_queue(Queue::Desktop).wrapped();
            /// Windows, gadgets and menus as a compact tree, with references for input_click and input_menu. AmigaOS
            /// hides the inside of ReAction windows and system requesters: those are marked opaque, and need
            /// wb_screenshot.
            505 wb.snapshot(GetSnapshot) -> Snapshot, Traits::READ.in_queue(Queue::Desktop);
            /// Waits for a window to appear or disappear, or for pixels to change or settle.
            506 wb.wait(Wait) -> Waited, Traits::READ.in_queue(Queue::Desktop);
            /// A screenshot, or only those of its tiles that differ from an earlier one.
            507 wb.changes(GetChanges) -> Changes,
                Traits::READ.giving("image_b64").in_queue(Queue::Desktop).internal();

            /// Where the pointer is, and which window gets the keys. Every input_ tool needs the gate to be opened on
            /// the Amiga, and `enabled = true` under [targets.NAME.input].
            600 input.state(GetState) -> State,
                Traits::READ.in_queue(Queue::Desktop).naming_target().with_config(ConfigPart::Input(InputKind::Uncounted));
            /// Types text into the active window through the Amiga's keymap, accents included. It stops if another
            /// window becomes active.
            601 input.text(Type) -> Typed,
                Traits::DESTRUCTIVE.injecting(InputKind::Text).confirmed().named("input.type");
            /// Presses and releases one key, with modifiers.
            602 input.key(Key) -> Pressed, Traits::DESTRUCTIVE.injecting(InputKind::Keys).confirmed();
            /// Moves the pointer to a point or by a distance.
            603 input.mouse_move(MouseMove) -> Pointed, Traits::WRITE.injecting(InputKind::Move);
            /// Clicks a gadget by reference or label, or a point on the screen or in a window. It refuses a gadget or a
            /// window's point that another window covers.
            604 input.click(Click) -> Pointed, Traits::DESTRUCTIVE.injecting(InputKind::Click).confirmed();
            /// Holds a button while the pointer moves from one point to another.
            605 input.drag(Drag) -> Pointed, Traits::DESTRUCTIVE.injecting(InputKind::Drag).confirmed();
            /// Turns the mouse wheel.
            606 input.scroll(Scroll) -> Pointed, Traits::WRITE.injecting(InputKind::Scroll);
            /// Picks a menu item with the mouse, releasing the button only once that item is highlighted.
            607 input.menu(Menu) -> Picked, Traits::DESTRUCTIVE.injecting(InputKind::Uncounted).confirmed();

            /// Waits for alerts, crashes, and tasks, jobs and windows that come or go. An MCP client continues where
            /// its last call ended; a script passes `cursor`. Tasks and windows are sampled five times a second, so briefer ones are missed.
            700 events.wait(Wait) -> Events, Traits::READ;

            /// Shows a pop-up through Ringhio.
            800 app.notify(Notify) -> Notified, Traits::WRITE;
            /// Waits for the next alert or crash, and announces it with a pop-up on the Amiga.
            810 notify.on_alert(OnAlert) -> Announced, Traits::WRITE.naming_target();

            /// The registers and call chain of one task, which is stopped only for that moment.
            900 debug.task_snapshot(GetSnapshot) -> Snapshot, Traits::PROBE.naming_target();
            /// The module, function and line of an address, as far as the program has symbols and stabs.
            901 debug.symbol(GetSymbol) -> Symbol, Traits::PROBE.in_queue(Queue::Symbols);
            /// The call chain of one task, crashed or not, with the names of its functions.
            902 debug.stacktrace(GetStackTrace) -> StackTrace, Traits::PROBE.in_queue(Queue::Symbols);
            /// Reads memory. An address that cannot be read gives an error, not a crash.
            903 debug.read_memory(ReadMemory) -> MemoryRead,
                Traits::PROBE.giving("content_b64").naming_target().reading_memory();
            /// Overwrites memory: either all the bytes or none. Nothing protects the system from a wrong address.
            904 debug.write_memory(WriteMemory) -> MemoryWritten, Traits::DESTRUCTIVE.taking("bytes_b64");
            /// Changes a saved register of one task.
            905 debug.write_register(WriteRegister) -> RegisterWritten, Traits::DESTRUCTIVE;
            /// The latest crashes of programs that the daemon started, with the module and offset of each address.
            /// dev_crash_report adds source lines and the system's own reports.
            906 debug.crashes(GetCrashes) -> Crashes, Traits::PROBE.in_queue(Queue::Symbols);

            /// Whether SandboxVM is on the Amiga and runs there.
            1000 sandbox.probe(GetProbe) -> Probe, Traits::READ.wrapped();
            /// Runs a PowerPC program inside SandboxVM, which survives its crash, and says how it ended and what it
            /// printed. Only traps are caught: a stray write can still damage the system.
            1001 sandbox.run_guest(RunGuest) -> Ran,
                Traits::DESTRUCTIVE.naming_target().starting_job().with_config(ConfigPart::Sandbox);
            /// Initialises a library or device inside SandboxVM, and then runs a test program that can open it.
            1002 sandbox.run_driver(RunDriver) -> Ran,
                Traits::DESTRUCTIVE.naming_target().starting_job().with_config(ConfigPart::Sandbox);
            /// Runs up to 16 programs one after another in one SandboxVM, with a result for each.
            1003 sandbox.run_batch(RunBatch) -> Batch,
                Traits::DESTRUCTIVE.naming_target().starting_job().with_config(ConfigPart::Sandbox);
            /// SandboxVM's latest trap report, from the kernel's debug buffer.
            1004 sandbox.last_trap(GetLastTrap) -> LastTrap,
                Traits::READ.naming_target().with_config(ConfigPart::Sandbox);

            /// Checks that the volume is blank, is not the boot volume and has room, and that the staged media are valid.
            1100 installer.preflight(Preflight) -> Checks, Traits::READ.lengthy().wrapped();
            /// Installs AmigaOS from the staged media as a job, or finishes an install that was cut short.
            1101 installer.run(Run) -> Report, Traits::DESTRUCTIVE.lengthy().wrapped();
            /// The steps and progress of the daemon's latest install. It can wait for the end.
            1102 installer.status(GetStatus) -> Report, Traits::READ.naming_target();
            /// Reads every installed file and compares it with the install's journal, and checks the Kicklayout's paths
            /// and that MCPd will start.
            1103 installer.verify(Verify) -> Verified,
                Traits::READ.lengthy().naming_target().with_config(ConfigPart::Install);
            /// Gives the daemon of the system on another volume this caller's key. installer_run does that by itself.
            1104 installer.pair(Pair) -> Paired,
                Traits::WRITE.confirmed().naming_target().with_config(ConfigPart::Install);
            /// The text of a volume's Kickstart/Kicklayout, with warnings about modules that do not exist.
            1105 installer.read_kicklayout(ReadKicklayout) -> Kicklayout,
                Traits::READ.naming_target().with_config(ConfigPart::Install);
            /// Replaces a volume's Kicklayout, keeping a backup.
            1106 installer.write_kicklayout(WriteKicklayout) -> KicklayoutWritten,
                Traits::DESTRUCTIVE.confirmed().naming_target().with_config(ConfigPart::Install);
            /// Adds modules to each configuration of a Kicklayout, and replaces text, keeping every other byte and a
            /// backup.
            1107 installer.patch_kicklayout(PatchKicklayout) -> KicklayoutPatched,
                Traits::DESTRUCTIVE.confirmed().naming_target().with_config(ConfigPart::Install);
            /// Unpacks an LHA archive or an ISO image on the Amiga into an existing drawer, with protection, comments,
            /// dates and links. It needs no LhA command.
            1108 installer.apply_lha(ApplyLha) -> Applied, Traits::DESTRUCTIVE.lengthy().confirmed().naming_target();
            /// Copies a tree on the Amiga, as fs_copy does, with the options of the Copy command.
            1109 installer.copy_tree(CopyTree) -> TreeCopied, Traits::DESTRUCTIVE.lengthy().confirmed().naming_target();
            /// Inserts an ISO image into diskimage.device, in place of the unit's last one, and waits for its volume.
            1110 installer.mount_iso(MountIso) -> Mounted, Traits::WRITE.naming_target();
            /// Ejects the image in a unit of diskimage.device. The device stays mounted, as an empty drive.
            1111 installer.unmount_iso(UnmountIso) -> Unmounted, Traits::WRITE.naming_target();
            /// The preflight for media that a host offers. It also says which of those files the install needs.
            1112 installer.survey(Survey) -> Surveyed, Traits::READ.lengthy().internal();

            /// Whether an upgrade is under way, and how the latest one ended.
            1200 upgrade.status(GetStatus) -> Status, Traits::READ.internal();
            /// Checks that the daemon could be replaced now, and fails with the reason if not.
            1201 upgrade.check(Check) -> Status, Traits::PROBE.internal();
            /// Stops serving and runs the staged daemon on trial.
            1202 upgrade.switch(Switch) -> Status, Traits::DESTRUCTIVE.internal();
            /// Installs the daemon that is running on trial.
            1203 upgrade.confirm(Confirm) -> Status, Traits::WRITE.internal();

            /// The ports of the running applications that may take ARexx commands.
            1300 rexx.ports(GetPorts) -> Ports, Traits::READ;
            /// Sends one command to an application's ARexx port, and gives RC and RESULT. For an application that
            /// returns its results in variables, or accepts commands only from scripts, use rexx_run.
            1301 rexx.send(Send) -> Answered, Traits::DESTRUCTIVE;
            /// Runs an ARexx script, from a file or as text, as a job like that of exec_cmd. What it prints with SAY
            /// is `output`, the number after EXIT is `exit_code`, and the number of an ARexx error is `result2`.
            1302 rexx.run(Run) -> Ran, Traits::DESTRUCTIVE;

            /// The other Amigas that this one knows.
            1400 peer.list(List) -> Peers, Traits::READ;
            /// Stores another Amiga under a name, for peer_copy, for PEER in commands, and for targets with `via`.
            1401 peer.add(Add) -> Peers, Traits::DESTRUCTIVE.confirmed();
            /// Forgets a peer and its key. The peer still accepts that key until keys_revoke is called there.
            1402 peer.remove(Remove) -> Peers, Traits::DESTRUCTIVE.confirmed();
            /// Looks for other daemons on this Amiga's network.
            1403 peer.discover(Discover) -> Discovered, Traits::PROBE;
            /// Copies a file or a tree straight to or from a peer, as a job, with protection, comments and dates. Each
            /// file is checked. Only files whose content differs are sent. It deletes nothing.
            1404 peer.copy(Copy) -> Copying, Traits::DESTRUCTIVE;
            /// Lets another Amiga write one file here, once.
            1405 peer.ticket(GetTicket) -> Ticket, Traits::WRITE.internal();
            /// Sends a file to another Amiga, with a ticket from peer.ticket.
            1406 peer.push(Push) -> Pushed, Traits::WRITE.lengthy().internal();
            /// Connects to a peer, so that the caller's connection can be joined to it.
            1407 peer.dial(Dial) -> Dialled, Traits::READ.internal();

            /// Reserves the machine. Others can still read, but their changing calls fail with your name and reason.
            /// Each of your calls renews the lease, and it expires by itself.
            1500 lease.acquire(Acquire) -> Status, Traits::WRITE.despite_lease().naming_target();
            /// Ends your lease.
            1501 lease.release(Release) -> Status, Traits::WRITE.despite_lease().naming_target();
            /// Who has reserved the machine, what for, and for how long.
            1502 lease.status(GetStatus) -> Status, Traits::READ.naming_target();

            /// Runs a build that is on the Amiga. It makes the program runnable, removes old libraries from memory, uses
            /// SandboxVM where it can, and returns the output, the exit code and the leaked memory, or the crash.
            1600 dev.run(Run) -> Ran,
                Traits::DESTRUCTIVE.lengthy().starting_job().with_config(ConfigPart::SandboxIfAsked).wrapped();
        }
    };
}

/// One row of the table.
#[derive(Debug)]
pub struct MethodInfo {
    /// Its number on the wire.
    pub number: u32,
    /// Its dotted name, such as `fs.list`.
    pub name: &'static str,
    /// What it does.
    pub description: &'static str,
    /// Effect, stream and confirmation.
    pub traits: Traits,
    /// The fields of its request.
    pub request: &'static [FieldInfo],
    /// The fields of its reply.
    pub reply: &'static [FieldInfo],
}

/// A request type, tied to its row.
pub trait Method: Record {
    /// The row.
    const INFO: &'static MethodInfo;
    /// What it returns.
    type Reply: Record;
}

macro_rules! declare_methods {
    ($(
        $(#[doc = $doc:literal])+
        $number:literal $namespace:ident.$verb:ident($request:ident) -> $reply:ident, $traits:expr;
    )*) => {
        $(impl Method for messages::$namespace::$request {
            const INFO: &'static MethodInfo = &MethodInfo {
                number: $number,
                name: match $traits.name {
                    Some(name) => name,
                    None => concat!(stringify!($namespace), ".", stringify!($verb)),
                },
                description: concat!($($doc),+).trim_ascii(),
                traits: $traits,
                request: Self::FIELDS,
                reply: Self::Reply::FIELDS,
            };
            type Reply = messages::$namespace::$reply;
        })*

        /// Every method, in the table's order.
        pub static METHODS: &[&MethodInfo] = &[$(messages::$namespace::$request::INFO),*];
    };
}

method_table!(declare_methods);

/// The method with this number.
pub fn by_number(number: u32) -> Option<&'static MethodInfo> {
    METHODS.iter().copied().find(|method| method.number == number)
}
