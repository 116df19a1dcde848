//! Every key that a config file may have.

/// What a key's value must be.
#[derive(Clone, Copy)]
pub enum Expected {
    Text,
    Path,
    /// One of these words, in any letter case.
    Choice(&'static [&'static str]),
    Integer,
    Flag,
    Table(Keys),
    /// A table of tables with names of the user's choice.
    Named(Keys),
    /// A key of MCP-AmigaOS4 that this version accepts and does not use.
    Unused,
}

pub type Keys = &'static [(&'static str, Expected)];

use Expected::{Choice, Flag, Integer, Named, Path, Table, Text, Unused};

pub const ROOT: Keys =
    &[("server", Table(SERVER)), ("paths", Unused), ("defaults", Table(DEFAULTS)), ("targets", Named(TARGET))];

/// The tables that a stray key most likely belongs in.
pub const HOMES: &[(&str, Keys)] = &[
    ("targets.NAME.channels.mcpd", MCPD),
    ("targets.NAME", TARGET),
    ("server", SERVER),
    ("defaults", DEFAULTS),
    ("targets.NAME.input", INPUT),
];

const SERVER: Keys = &[
    ("default_target", Text),
    ("mcp_transport", Text),
    ("log_level", Unused),
    ("log_dir", Unused),
    ("archive_root", Unused),
    ("archive_keep_runs", Unused),
    ("serial_log_keep", Unused),
    ("serial_log_max_total_mb", Unused),
    ("mcp_http_addr", Unused),
];

const DEFAULTS: Keys = &[
    ("exec_priority", Integer),
    ("dest_volume", Unused),
    ("sources_dir", Unused),
    ("machine", Unused),
    ("iso_filename", Unused),
    ("bootstrap_dir", Unused),
];

const TARGET: Keys = &[
    ("type", Choice(&["qemu", "remote", "sim"])),
    ("root", Path),
    ("channels", Table(CHANNELS)),
    ("display_name", Unused),
    ("machine", Unused),
    ("qemu_config", Unused),
    ("headless", Unused),
    ("tags", Unused),
    ("input", Table(INPUT)),
    ("sandbox", Unused),
    ("master_image", Unused),
    ("idle_timeout_s", Unused),
];

const INPUT: Keys = &[
    ("enabled", Flag),
    ("max_text_len", Integer),
    ("max_events", Integer),
    ("default_delay_ms", Integer),
    ("allow_drag", Flag),
];

const CHANNELS: Keys = &[
    ("mcpd", Table(MCPD)),
    ("qmp", Unused),
    ("gdb", Unused),
    ("uboot", Unused),
    ("mcu", Unused),
    ("serialshell", Unused),
];

const MCPD: Keys = &[
    ("enabled", Flag),
    ("endpoint", Text),
    ("key", Text),
    ("bulk", Choice(&["encrypted", "clear"])),
    ("timeout_s", Integer),
    ("discovery_port", Unused),
];
