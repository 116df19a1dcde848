//! The messages that read, write and patch a Kicklayout, the file that lists Kickstart's modules for the loader.

use alloc::string::String;
use alloc::vec::Vec;

use crate::record;

record! {
    /// Asks for a [`Kicklayout`].
    pub struct ReadKicklayout {
        /// The volume, such as DH1:. Default: from the config.
        dest_volume: Option<String> = None,
    }

    /// A Kicklayout's text.
    pub struct Kicklayout {
        /// The volume.
        dest_volume: String,
        /// The file.
        path: String,
        /// Its text, with its own line ends.
        content: String,
        /// Its length in bytes.
        size: u32,
        /// Problems that may prevent booting, such as a missing module.
        warnings: Vec<String>,
    }

    /// Replaces or creates a Kicklayout.
    pub struct WriteKicklayout {
        /// The volume, such as DH1:. Default: from the config.
        dest_volume: Option<String> = None,
        /// The whole new text.
        content: String,
        /// The suffix for the backup of the old file; empty for no backup. An earlier backup is given a number.
        backup_suffix: Option<String> = Some(".bak".into()),
    }

    /// The Kicklayout that was written.
    pub struct KicklayoutWritten {
        /// The volume.
        dest_volume: String,
        /// The file.
        path: String,
        /// Its new length; 0 if it had this text already.
        bytes_written: u32,
        /// The backup of the old file.
        backup_path: Option<String>,
        /// Problems that may prevent booting, such as a missing module.
        warnings: Vec<String>,
    }

    /// Modules to add to each configuration that lacks them.
    pub struct Addition {
        /// The modules' paths, such as Kickstart/RadeonHD.chip.
        modules: Vec<String>,
        /// A comment to put above them.
        label: String = String::new(),
        /// Insert them before this module, such as diskboot.config. Default: at the end.
        before: Option<String> = None,
    }

    /// A text to replace everywhere.
    pub struct Substitution {
        /// The exact text to replace.
        old: String,
        /// Its replacement.
        new: String,
    }

    /// A text that was replaced.
    pub struct Substituted {
        /// The text that was replaced.
        old: String,
        /// Its replacement.
        new: String,
        /// How many times it was replaced.
        count: u32,
    }

    /// Edits a Kicklayout.
    pub struct PatchKicklayout {
        /// The volume, such as DH1:. Default: from the config.
        dest_volume: Option<String> = None,
        /// The modules to add.
        add_modules: Option<Vec<Addition>> = None,
        /// The texts to replace, after the modules are added.
        replace_text: Option<Vec<Substitution>> = None,
        /// The suffix for the backup of the old file; empty for no backup. An earlier backup is given a number.
        backup_suffix: Option<String> = Some(".bak".into()),
    }

    /// What was edited.
    pub struct KicklayoutPatched {
        /// The volume.
        dest_volume: String,
        /// The file.
        path: String,
        /// Whether it was written.
        changed: bool,
        /// How many MODULE lines were added, in all configurations.
        modules_added: u32,
        /// The labels under which modules were added.
        labels_applied: Vec<String>,
        /// How many replacements were made in all.
        replacements_done: u32,
        /// The count for each text.
        replacements: Vec<Substituted>,
        /// The file's new length; 0 if nothing changed.
        bytes_written: u32,
        /// The backup of the old file.
        backup_path: Option<String>,
        /// Problems that may prevent booting, such as a missing module.
        warnings: Vec<String>,
    }
}
