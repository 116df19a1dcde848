//! The `installer` messages for unpacking archives, copying trees and mounting disc images.

use alloc::string::String;
use alloc::vec::Vec;

use crate::record;
use crate::wire::Millis;

record! {
    /// Unpacks an archive.
    pub struct ApplyLha {
        /// The LHA archive, or an ISO image, on the Amiga.
        archive: String,
        /// The drawer to unpack into, which must exist.
        dest: String,
        /// The time limit in seconds.
        timeout_s: Millis = Millis(600_000),
    }

    /// What was unpacked.
    pub struct Applied {
        /// The archive.
        archive: String,
        /// The drawer.
        dest: String,
        /// A one-line summary.
        output: String,
        /// Always 0; a failure is returned as an error.
        exit_code: i32,
        /// How many seconds it took.
        duration_s: Millis,
        /// How many files were written.
        files: u64,
        /// How many bytes they hold.
        bytes: u64,
        /// The entries that were skipped.
        warnings: Vec<String>,
    }

    /// Copies a tree.
    pub struct CopyTree {
        /// The drawer or file to copy. Patterns are not expanded.
        src: String,
        /// The drawer that its contents are merged into. It is created if it is missing.
        dst: String,
        /// Also copy the drawers inside.
        all_: bool = true,
        /// Keep dates and comments as well as protection bits.
        clone: bool = true,
        /// If false, the output names the first 200 files.
        quiet: bool = true,
        /// The time limit in seconds.
        timeout_s: Millis = Millis(600_000),
    }

    /// What was copied.
    pub struct TreeCopied {
        /// The source.
        src: String,
        /// The destination.
        dst: String,
        /// What was copied, and what was left out.
        output: String,
        /// Always 0; a failure is returned as an error.
        exit_code: i32,
        /// How many seconds it took.
        duration_s: Millis,
    }

    /// Mounts an image.
    pub struct MountIso {
        /// The ISO image, on the Amiga.
        iso_path: String,
        /// The device that the disc appears in.
        dos_device: String = "COMBI:".into(),
        /// The unit of diskimage.device.
        unit: u32 = 50,
        /// The volume name that the disc must have. Empty accepts any.
        expected_volume: Option<String> = Some("AmigaOS 4.1 Final Edition:".into()),
        /// Seconds to wait for the disc, at most 600.
        timeout_s: Millis = Millis(30_000),
        /// Seconds to wait after the disc has appeared, at most 600.
        settle_s: Millis = Millis(3000),
    }

    /// The image that was mounted.
    pub struct Mounted {
        /// The image.
        iso_path: String,
        /// Its device. Use this name, since another disc may have the same volume name.
        dos_device: String,
        /// Its unit.
        unit: u32,
        /// The volume name that was expected.
        expected_volume: Option<String>,
        /// The disc's actual volume name.
        detected_volume: Option<String>,
        /// Always true; a failure is returned as an error.
        mounted: bool,
        /// Whether the disc was still there after settle_s.
        settled: bool,
        /// How many seconds it took.
        elapsed_s: Millis,
    }

    /// Ejects an image.
    pub struct UnmountIso {
        /// The unit of diskimage.device.
        unit: u32 = 50,
        /// Seconds to wait for the command, at most 600.
        timeout_s: Millis = Millis(15_000),
    }

    /// The unit that was emptied.
    pub struct Unmounted {
        /// The unit.
        unit: u32,
        /// What MountDiskImage printed.
        output: String,
    }
}
