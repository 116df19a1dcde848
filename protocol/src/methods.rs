//! The one table of methods. Dispatch, tools, schemas, permissions and the reference page all come from it.

use crate::messages;
use crate::schema::Field;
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
            2 proto.capabilities(GetCapabilities) -> Capabilities, Traits::READ.internal();
            /// Panics while it holds a file open, to show that the daemon survives a bug and lets go of the file.
            3 proto.drill(Drill) -> Version, Traits::WRITE.internal();

            /// Lists a drawer with sizes, protection letters, comments and dates, a page at a time.
            100 fs.list(List) -> Listing, Traits::READ;
            /// The kind, size, protection, comment and date of one file or drawer.
            101 fs.stat(Stat) -> Status, Traits::READ;
            /// Reads a file, or a range of it, as base64. For a large file use fs_download.
            102 fs.read(Read) -> ReadRange, Traits::READ.giving("content_b64");
            /// Creates or replaces a file. The old content stays until the new is complete, and its protection and
            /// comment are kept. For a file on this computer use fs_upload.
            103 fs.write(Write) -> Written, Traits::DESTRUCTIVE.taking("content_b64");
            /// Writes bytes at an offset, in place.
            104 fs.write_chunk(WriteChunk) -> ChunkWritten, Traits::DESTRUCTIVE.taking("content_b64");
            /// Deletes a file, a link or a drawer. Links are never followed, and a name is never a pattern.
            105 fs.delete(Delete) -> Deleted, Traits::DESTRUCTIVE.lengthy();
            /// Makes a drawer.
            106 fs.makedir(MakeDir) -> Done, Traits::WRITE;
            /// Renames or moves a file or drawer within its volume. It never replaces anything.
            107 fs.rename(Rename) -> Renamed, Traits::WRITE;
            /// Replaces the protection bits of a file or drawer.
            108 fs.protect(Protect) -> Protected, Traits::WRITE;
            /// Copies a file, or a drawer with all in it, on the Amiga, keeping protection, comments and dates.
            109 fs.copy(Copy) -> Copied, Traits::DESTRUCTIVE.lengthy();
            /// The SHA-256 of a file, computed on the Amiga.
            110 fs.hash(Hash) -> Hashed, Traits::READ.lengthy();
            /// Makes a volume write its cache to the disk. Do this before a reboot or a power-off.
            111 fs.sync(Sync) -> Synced, Traits::WRITE;
            /// How much of an interrupted write could be resumed.
            112 fs.partial(GetPartial) -> Partial, Traits::READ.internal();
            /// Reads lines of a text file, from any line or from its end.
            113 fs.read_text(ReadText) -> Text, Traits::READ.lengthy();
            /// Replaces exact text in a file. Every other byte stays as it is, and so do its protection and comment.
            114 fs.edit(Edit) -> Edited, Traits::DESTRUCTIVE.lengthy();
            /// Searches a tree on the Amiga for names, for text inside files, or both.
            115 fs.search(Search) -> Matches, Traits::READ.lengthy();
            /// Sets or removes the comment of a file or drawer.
            116 fs.set_comment(SetComment) -> Status, Traits::WRITE;
            /// Sets the date of a file or drawer.
            117 fs.set_date(SetDate) -> Status, Traits::WRITE;

            /// Runs an AmigaDOS command line as a job and returns its output and exit code. At the timeout it answers
            /// with state "running" and the job goes on: follow it with exec_status and exec_output.
            200 exec.cmd(Run) -> Ran, Traits::DESTRUCTIVE;
            /// The state of one job. It can wait for the job to end.
            201 exec.status(GetStatus) -> Status, Traits::READ;
            /// A range of what a job has printed. Programs buffer output, so it may appear only when they end.
            202 exec.output(GetOutput) -> Output, Traits::READ;
            /// Sends a break signal to a job and says whether it ended. AmigaOS cannot stop a program that ignores it.
            203 exec.kill(Kill) -> Killed, Traits::DESTRUCTIVE;
            /// The running jobs and the latest finished ones, newest first.
            204 exec.list(List) -> Jobs, Traits::READ;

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
            /// The tasks that are ready to run and those that wait. The one that is running, a worker of the daemon's,
            /// is on neither list, and a crashed one may not be either.
            305 sys.tasks(GetTasks) -> Tasks, Traits::READ;
            /// The libraries in memory, with their versions and how often each is open.
            306 sys.libraries(GetLibraries) -> Libraries, Traits::READ;
            /// The devices in memory, with their versions and how often each is open.
            307 sys.devices(GetDevices) -> Devices, Traits::READ;
            /// The public message ports, those of ARexx hosts among them.
            308 sys.ports(GetPorts) -> Ports, Traits::READ;
            /// The last alert (guru meditation) that exec recorded, decoded.
            309 sys.lastalert(GetLastAlert) -> LastAlert, Traits::READ;
            /// Takes an alert's number apart.
            310 sys.alert_decode(DecodeAlert) -> DecodedAlert, Traits::READ;
            /// Reads a global environment variable.
            311 sys.getenv(GetVariable) -> Variable, Traits::READ;
            /// Sets a global environment variable, until the next reboot unless it is saved.
            312 sys.setenv(SetVariable) -> Variable, Traits::DESTRUCTIVE;
            /// Removes a global environment variable, until the next reboot unless that is saved.
            313 sys.unsetenv(UnsetVariable) -> Variable, Traits::DESTRUCTIVE;

            /// The names and roles of the keys that the daemon accepts.
            400 keys.list(List) -> Keys, Traits::READ;
            /// Stores a key under a name, and ends the sessions of a key that it replaces. To rotate this host's own
            /// key use `amiga-fleet-mcp rotate-key`.
            401 keys.add(Add) -> Keys, Traits::DESTRUCTIVE.confirmed();
            /// Removes a key and ends its sessions at once. The last full key can be removed only on the Amiga.
            402 keys.revoke(Revoke) -> Keys, Traits::DESTRUCTIVE.confirmed();
        }
    };
}

/// What a method does to the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Changes nothing. Only these are open to a read-only key.
    Read,
    /// Changes something, but loses nothing.
    Write,
    /// Can lose data.
    Destructive,
}

/// The bytes that travel beside a call, and the base64 parameter or result field that stands for them in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// There are none.
    None,
    /// The caller sends them.
    ToDaemon(&'static str),
    /// The daemon sends them.
    FromDaemon(&'static str),
}

/// The last column of the table.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    /// What it does to the machine.
    pub effect: Effect,
    /// Its stream.
    pub stream: Stream,
    /// Whether the daemon refuses it without `confirm`.
    pub needs_confirm: bool,
    /// Whether it only serves other tools and is not offered itself.
    pub internal: bool,
    /// Whether it can keep a worker for long. Such calls never get the last workers.
    pub lengthy: bool,
}

impl Traits {
    /// A plain method that changes nothing.
    pub const READ: Self =
        Self { effect: Effect::Read, stream: Stream::None, needs_confirm: false, internal: false, lengthy: false };
    /// A plain method that loses nothing.
    pub const WRITE: Self = Self { effect: Effect::Write, ..Self::READ };
    /// A plain method that can lose data.
    pub const DESTRUCTIVE: Self = Self { effect: Effect::Destructive, ..Self::READ };

    const fn taking(self, parameter: &'static str) -> Self {
        Self { stream: Stream::ToDaemon(parameter), lengthy: true, ..self }
    }

    const fn giving(self, field: &'static str) -> Self {
        Self { stream: Stream::FromDaemon(field), lengthy: true, ..self }
    }

    const fn lengthy(self) -> Self {
        Self { lengthy: true, ..self }
    }

    const fn confirmed(self) -> Self {
        Self { needs_confirm: true, ..self }
    }

    const fn internal(self) -> Self {
        Self { internal: true, ..self }
    }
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
    pub request: &'static [Field],
    /// The fields of its reply.
    pub reply: &'static [Field],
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
                name: concat!(stringify!($namespace), ".", stringify!($verb)),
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
