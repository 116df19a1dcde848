//! The limit of every table, queue and wait in the daemon. `docs/reference/limits.md` lists them for users.
//!
//! Each constant is a maximum unless its comment says otherwise.

/// Worker processes in the pool.
pub const WORKERS: usize = 6;
/// Workers that lengthy calls may occupy, so that short calls always find a free one.
pub const LENGTHY_WORKERS: usize = 4;
/// Workers that may be inside a DOS handler such as `SER:`, which can block for ever.
pub const HANDLER_WORKERS: usize = 2;
/// The stack size of a worker. The deflate compressor alone keeps 64 KiB on it.
pub const WORKER_STACK: u32 = 256 * 1024;
/// The stack size of the extra worker that calls application.library.
pub const APP_LIBRARY_STACK: u32 = 64 * 1024;
/// The hub's task priority. It is above the desktop's, so that a busy program cannot silence the daemon.
pub const HUB_PRIORITY: i8 = 1;
/// The workers' task priority, at which they share the CPU with the desktop and the TCP/IP stack.
pub const WORKER_PRIORITY: i8 = 0;

/// Authenticated connections. One wait can watch 256 sockets, and these, the tunnels and all other sockets must leave
/// some of those for connections that have yet to authenticate.
pub const CONNECTIONS: usize = 72;
/// Connections that have yet to prove their key.
pub const UNAUTHENTICATED_CONNECTIONS: usize = 72;
/// Sessions, whether connected or waiting for their caller to reconnect.
pub const SESSIONS: usize = 256;
/// Unfinished calls of all sessions.
pub const ACTIVE_CALLS: usize = 256;
/// Unfinished calls with a stream.
pub const STREAMS: usize = 48;
/// Bytes of uncollected outcomes in one session. Above this, its further calls wait until it collects them.
pub const HELD_PER_SESSION: usize = 2 << 20;
/// Bytes of outcomes that are kept for all disconnected callers together.
pub const HELD_FOR_ABSENT: usize = 4 << 20;
/// Bytes waiting to be sent on one connection. A caller that respects flow control never reaches this.
pub const UNSENT_BYTES: usize = 20 << 20;
/// The free memory that a call must leave to the rest of the machine.
pub const MEMORY_FOR_OTHERS: u64 = 1 << 20;
/// The memory that a transfer or a copy may need: its flow-control window, its buffers and a compressor.
pub const TRANSFER_BUDGET: u64 = 1 << 20;

/// Connections on the legacy wire.
pub const LEGACY_CLIENTS: usize = 16;
/// Bytes in a legacy request, besides its base64 data.
pub const LEGACY_REQUEST: usize = 64 << 10;
/// Bytes that are kept from the start of a refused legacy request, so that its id can be found for the reply.
pub const LEGACY_REFUSED_BYTES: usize = 4096;
/// Bytes waiting to be sent to a legacy client: the longest frame, and notifications before it.
pub const LEGACY_UNSENT_BYTES: usize = 48 << 20;

/// Milliseconds from connecting to the first frame.
pub const HANDSHAKE_MS: u64 = 20_000;
/// Milliseconds that a call may wait for a worker while none makes progress.
pub const QUEUE_MS: u64 = 30_000;

/// Unanswered commands from ARexx scripts and the Shell.
pub const COMMANDS: usize = 64;
/// Bytes in an ARexx string, and so in a command, a result or a variable.
pub const REXX_STRING: usize = 65_535;
/// Unanswered ARexx commands that the daemon has sent to applications.
pub const REXX_MESSAGES: usize = 32;
/// Unanswered ARexx commands to one port, so that an application that hangs leaves room for the others.
pub const REXX_MESSAGES_PER_PORT: usize = 4;
/// Characters in the name of an application's port. The list of ports truncates names, so a longer one would be
/// ambiguous.
pub const PORT_NAME: usize = 63;
/// The memory that a script needs to start: its process and the one that waits for it.
pub const SCRIPT_BUDGET: u64 = 256 << 10;
/// Characters in the variable name that a command gives with STEM or VAR.
pub const VARIABLE_NAME: usize = 64;
/// Bytes in a reply that the hub encrypts itself. A longer one is encrypted by a worker.
pub const SHORT_REPLY: usize = 2048;

/// Jobs running at one time.
pub const RUNNING_JOBS: usize = 32;
/// Jobs that have crashed. Each keeps its memory until the machine restarts.
pub const CRASHED_JOBS: usize = 256;
/// Crashes that the daemon keeps a record of.
pub const CRASH_RECORDS: usize = 16;
/// Job records, running or finished.
pub const JOB_RECORDS: usize = 64;
/// The priorities that a job may have.
pub const JOB_PRIORITIES: core::ops::RangeInclusive<i32> = -20..=0;
/// The priority of a job whose caller gives none.
pub const DEFAULT_JOB_PRIORITY: i32 = -2;
/// The stack sizes that a job may have.
pub const JOB_STACKS: core::ops::RangeInclusive<u32> = protocol::messages::exec::STACK_SIZES;
/// Bytes in a command line with its arguments.
pub const COMMAND_LINE: usize = 4000;
/// Bytes of a job's output, or of a text file, in one reply.
pub const OUTPUT_PER_CALL: u32 = protocol::messages::exec::MAX_OUTPUT_BYTES;
/// Programs in one run of SandboxVM. This is SandboxVM's own limit.
pub const SANDBOX_GUESTS: usize = 16;
/// Milliseconds for which a successful probe of SandboxVM is cached.
pub const SANDBOX_PROBE_MS: u64 = 60_000;
/// Bytes of a sandboxed job's output in its status.
pub const SANDBOX_STATUS_OUTPUT: u32 = 65_536;

/// Entries on one page of a listing.
pub const PAGE_ENTRIES: u32 = 10_000;
/// Bytes of names and comments on one page.
pub const PAGE_BYTES: usize = 512 << 10;
/// Bytes of a listing's pages that are read before they are asked for.
pub const READ_AHEAD_BYTES: usize = 8 << 20;
/// How long those pages are kept.
pub const READ_AHEAD_MS: u64 = 60_000;
/// Matches on one page of a search.
pub const PAGE_MATCHES: u32 = 1000;
/// Pages of listings and searches whose end position is remembered.
pub const PAGE_ENDS: usize = 256;
/// Texts, and searches, whose next page can start where the last one ended.
pub const BOOKMARKS: usize = 32;
/// Bytes in a file that is edited in place. The result may have twice as many.
pub const EDITED_FILE: u64 = 8 << 20;
/// Levels in a recursive listing on the legacy wire.
pub const LEGACY_LIST_DEPTH: u32 = 16;
/// Milliseconds that a call waits for other calls to finish with a file.
pub const FILE_LOCK_WAIT_MS: u64 = 30_000;
/// Milliseconds that the replacement of a file waits for readers of its old version.
pub const SWAP_WAIT_MS: u64 = 2000;
/// Drawers in a multi-assign.
pub const ASSIGN_DRAWERS: usize = 64;
/// Drawers that are queued to have the daemon's leftover temporary files deleted.
pub const DRAWERS_TO_SWEEP: usize = 16;
/// Levels in a tree that is listed, searched, copied or deleted.
pub const TREE_DEPTH: usize = 128;
/// Bytes that zlib content may decompress to.
pub const DECOMPRESSED_CONTENT: u64 = 128 << 20;
/// Minutes after which the partial file of an interrupted write is deleted.
pub const PARTIAL_MINUTES: i64 = 24 * 60;
/// Nodes that are read from one of exec's lists. No other task runs meanwhile.
pub const LIST_NODES: usize = 1024;
/// Bytes that are read from an environment variable.
pub const VARIABLE: usize = 65_535;
/// Keys that a daemon stores.
pub const KEYS: usize = 16;

/// Events that are kept.
pub const EVENTS: usize = 512;
/// Milliseconds that a call may wait for an event or for the desktop.
pub const WAIT_MS: u32 = 300_000;
/// Milliseconds that a caller waits for application.library.
pub const NOTIFY_MS: u64 = 10_000;
/// Pop-ups that are queued to be shown.
pub const POPUPS: usize = 16;
/// Bytes of pixel data in one screenshot, at three bytes per pixel.
pub const PIXEL_BYTES: u64 = 64 << 20;
/// Screenshots, of all clients, that later ones can be compared with.
pub const SHOWN_IMAGES: usize = 16;
/// Characters that one call types.
pub const TYPED_CHARACTERS: usize = 512;
/// Seconds that one call's input events may take, going by their planned delays.
pub const INPUT_SECONDS: u64 = 60;
/// Bytes of memory that one call reads or writes.
pub const MEMORY_PER_CALL: u32 = 65_536;
/// Bytes that are read from the end of the debug buffer.
pub const DEBUG_RING: u64 = 1 << 20;
/// Bytes of names in an ELF file's symbol table.
pub const SYMBOL_NAMES: u64 = 32 << 20;
/// Bytes of one symbol's name that are searched.
pub const SYMBOL_NAME: usize = 4096;
/// PCI functions that are listed.
pub const PCI_FUNCTIONS: usize = 256;
/// Registered applications that are listed.
pub const APPLICATIONS: usize = 256;
/// Files, drawers and links in an install medium, and in the installed system.
pub const INSTALLED_ENTRIES: usize = 50_000;
/// Characters in a path of the installed system.
pub const INSTALLED_PATH: usize = 1000;
/// Bytes in a Kicklayout.
pub const KICKLAYOUT: u64 = 64 << 10;
/// Edits in one patch of a Kicklayout, and modules in one edit.
pub const KICKLAYOUT_EDITS: usize = 128;
/// Older backups of a Kicklayout under one suffix.
pub const KICKLAYOUT_BACKUPS: u32 = 999;
/// Bytes in a file that an install edits.
pub const PATCHED_FILE: u64 = 1 << 20;
/// The free memory that an install needs before it starts.
pub const INSTALL_MEMORY: u64 = 16 << 20;

/// Stored peers.
pub const PEERS: usize = 32;
/// Connections to peers that calls and copies have open.
pub const PEER_LINES: usize = 16;
/// Callers' connections that are being tunnelled to peers.
pub const TUNNELS: usize = 64;
/// Milliseconds that a peer may take to accept a connection.
pub const CONNECT_MS: u64 = 10_000;
/// Milliseconds that a connected peer may stay silent although it has been pinged.
pub const PEER_SILENCE_MS: u64 = 30_000;
/// Copies to and from peers that run at once.
pub const PEER_COPIES: usize = 2;
/// Times that a copy to or from a peer reconnects without making progress.
pub const COPY_RETRIES: u32 = 10;
/// Bytes in the listing of one drawer during a copy to or from a peer.
pub const PEER_LISTING: usize = 2 << 20;
/// Unused tickets, which are one-time keys for writing one file.
pub const TICKETS: usize = 16;
/// Seconds for which a ticket is valid.
pub const TICKET_SECONDS: u64 = 300;
/// Searches for peers that run at once.
pub const SEARCHES: usize = 4;
/// Seconds that a search for peers may last.
pub const SEARCH_SECONDS: u64 = 10;
/// Addresses that one search probes.
pub const SEARCHED_ADDRESSES: usize = 16;
/// Answers that one search keeps.
pub const FOUND_PEERS: usize = 64;

/// Bytes of a file, or of all files in a deleted tree, that are kept for an undo.
pub const UNDO_BYTES: u64 = 256 << 10;
/// Objects of a deleted tree that are kept for an undo.
pub const UNDO_OBJECTS: usize = 200;
/// Changes in the history.
pub const HISTORY_CHANGES: usize = 256;
/// Bytes that the history takes on the boot volume.
pub const HISTORY_BYTES: u64 = 16 << 20;
/// Minutes for which a change stays in the history.
pub const HISTORY_MINUTES: i64 = 30 * 24 * 60;
/// Milliseconds that a lease can last after its holder's latest call.
pub const LEASE_MS: u64 = 24 * 60 * 60 * 1000;
/// Characters in a lease's reason, and in the client and target names that a caller sends.
pub const CALLER_TEXT: usize = 200;

/// Log entries for jobs and for calls that can change something.
pub const LOGGED_CHANGES: usize = 512;
/// Log entries of each other kind: read-only calls, connections and refusals.
pub const LOGGED_OTHERS: usize = 128;
/// Log entries in one reply.
pub const LOG_PAGE: u32 = 500;
/// Bytes in a log entry's object, which is the path or name that a call works on.
pub const LOGGED_OBJECT: usize = 200;

/// The size from which a frame counts as bulk data and is sent without `TCP_NODELAY`. With that option, Roadshow would
/// send it in tiny segments.
pub const BULK_FRAME: u32 = 16 * 1024;
