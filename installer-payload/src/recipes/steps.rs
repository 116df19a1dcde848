//! The install steps other than the updates, and the archives that they use.

use super::Need::{Expected, Optional, Required};
use super::RecipeAction::{
    self, AddModules, Append, Backup, DaemonScripts, Delete, DeleteStarting, Files, IfOffered, Move, Replace, Text,
    Tree, Unprotect,
};
use super::RecipeMedium::{self, Disc, Running, Staged};
use super::{DAEMON, RecipeArchive, RecipeStep, SERIAL_SHELL_FILE};
use crate::daemon::START_LINES;

pub const ENHANCER: RecipeArchive = RecipeArchive {
    name: "enhancer_software_2.2.lha",
    role: "enhancer",
    update: None,
    root: "EnhancerSoftware2.2/Installation_Files",
};
pub const NGFS: RecipeArchive = RecipeArchive { name: "NGFS.lha", role: "extra", update: None, root: "" };
pub const NGF_CHECK: RecipeArchive = RecipeArchive { name: "NGFCheck.lha", ..NGFS };

/// The protection bit `s`.
const SCRIPT_BIT: u32 = 0x40;
const INSTALLATION_FILES: &str = "Installation-Files";
const PREFS: &str = "Prefs/Env-Archive/Sys";
const NETWORK_STARTUP: &str = "S/Network-Startup";

pub const BASE: RecipeStep = RecipeStep {
    name: "copy_base_os",
    doc: "Copies the system from the disc, with the rights rwed.",
    actions: &[Tree(Disc, "System", "", Required), Unprotect("")],
};

pub const FIRST_BOOT: RecipeStep = RecipeStep {
    name: "copy_installation_extras",
    doc: "Adds the start-up scripts, the first-boot wizard and the preferences.",
    actions: &[
        Files(Disc, INSTALLATION_FILES, &["Startup-Sequence", "User-Startup"], "S", Expected),
        Files(Disc, INSTALLATION_FILES, &["Disk.info"], "", Expected),
        Files(Disc, INSTALLATION_FILES, &["RTG", "RTG.info"], "Storage/Monitors", Expected),
        Files(Disc, INSTALLATION_FILES, &["Post-Install", "Post-Install.info"], "Storage", Expected),
        IfOffered(Disc, "Installation-Support/CDPostInstall", &[Delete("Storage/CDPostInstall")]),
        Tree(Disc, "Installation-Support/CDPostInstall", "Storage/CDPostInstall", Expected),
        // Otherwise the first boot fails to link to the zlib that Update 3 removes.
        Replace("Storage/Post-Install", "libz.so.1.2.3", "libz.so.1.2.13"),
        Files(
            Disc,
            INSTALLATION_FILES,
            &["wbpattern.prefs", "wbstartup.prefs", "AmiDock.amiga.com.xml"],
            PREFS,
            Expected,
        ),
        Files(
            Disc,
            "System/Prefs/Presets/Default/1024x768.preset",
            &["GUI.prefs", "Font.prefs", "WBPattern.prefs"],
            PREFS,
            Expected,
        ),
        Files(Disc, "System/Prefs/Presets/Default/Common", &["Palette.prefs", "startup.prefs"], PREFS, Expected),
        Files(Running, "ENV:Sys", &["locale.prefs", "input.prefs"], PREFS, Optional),
        Files(Disc, INSTALLATION_FILES, &["load-time-blacklist"], "Devs", Expected),
    ],
};

pub const BOOT_LOADER: RecipeStep = RecipeStep {
    name: "install_bootloader",
    doc: "Copies amigaboot.of.",
    actions: &[Files(Disc, "", &["amigaboot.of"], "", Expected)],
};

pub const FROM_ENHANCER: RecipeMedium = RecipeMedium::Archive(&ENHANCER);

/// The files of Enhancer Software that every machine gets.
pub const ENHANCEMENTS: RecipeAction = RecipeAction::All(&[
    Files(
        FROM_ENHANCER,
        "Kickstart",
        &["RadeonHD.chip", "RadeonRX.chip", "SmartFilesystem", "diskcache.library.kmod"],
        "Kickstart",
        Required,
    ),
    Files(FROM_ENHANCER, "Kickstart", &["RadeonHD.chip.debug", "RadeonRX.chip.debug"], "Kickstart", Expected),
    Files(
        FROM_ENHANCER,
        "Firmware/amdgpu",
        &["polaris10_uvd.bin", "polaris11_uvd.bin", "polaris12_uvd.bin"],
        "Firmware/amdgpu",
        Expected,
    ),
    Files(FROM_ENHANCER, "Firmware/radeon", &["TAHITI_uvd.bin"], "Firmware/radeon", Expected),
    Files(FROM_ENHANCER, "Libs", &["va.library", "Warp3DNova.library", "sensormaster.library"], "Libs", Expected),
    Files(FROM_ENHANCER, "Libs/VA", &["RadeonHD_drv_video.library", "RadeonRX_drv_video.library"], "Libs/VA", Expected),
    Files(FROM_ENHANCER, "Libs/Warp3DNova", &["W3DN_GCN.library", "W3DN_SI.library"], "Libs/Warp3DNova", Expected),
    Files(FROM_ENHANCER, "Libs/hm_sensors", &["ct-mcu.library"], "Libs/hm_sensors", Expected),
    AddModules(
        &[
            "Kickstart/SmartFilesystem",
            "Kickstart/RadeonRX.chip",
            "Kickstart/RadeonHD.chip",
            "Kickstart/diskcache.library.kmod",
        ],
        "Enhancer Software 2.2",
    ),
]);

/// The step that installs Enhancer Software. The argument is the machine's Ethernet driver, if it needs one from there.
macro_rules! enhancer {
    ($($driver:literal)?) => {
        RecipeStep {
            name: "install_enhancer",
            doc: "Adds the drivers and libraries of Enhancer Software 2.2.",
            actions: &[
                ENHANCEMENTS,
                $(RecipeAction::Files(FROM_ENHANCER, "Devs/Networks", &[$driver], "Devs/Networks", Need::Required),)?
            ],
        }
    };
}
pub(super) use enhancer;

pub const NGF: RecipeStep = RecipeStep {
    name: "install_ngf",
    doc: "Adds NGFileSystem and its checker.",
    actions: &[
        Files(RecipeMedium::Archive(&NGFS), "", &["NGFileSystem"], "Kickstart", Required),
        Files(RecipeMedium::Archive(&NGF_CHECK), "", &["NGFCheck"], "C", Required),
        Files(RecipeMedium::Archive(&NGF_CHECK), "", &["NGFCheck.info"], "C", Expected),
    ],
};

/// Installs a program from the disc's Extras into `$drawer`, if the disc has it, without the program's own installer.
macro_rules! extra {
    ($name:literal, $drawer:literal) => {
        IfOffered(
            Disc,
            concat!("Installation-Files/Extras/", $name),
            &[
                Tree(Disc, concat!("Installation-Files/Extras/", $name), concat!($drawer, "/", $name), Optional),
                Files(Disc, "Installation-Files/Extras", &[concat!($name, ".info")], $drawer, Expected),
                DeleteStarting(concat!($drawer, "/", $name), "Install"),
            ],
        )
    };
}

const DISK_IMAGE: &str = "Installation-Files/Extras/DiskImage";

pub const EXTRAS: RecipeStep = RecipeStep {
    name: "install_extras",
    doc: "Adds Filer, Ranger, IBrowse and DiskImage, where the disc has them.",
    actions: &[
        extra!("Filer", "Utilities"),
        extra!("Ranger", "Utilities"),
        extra!("IBrowse", "Internet"),
        IfOffered(Disc, DISK_IMAGE, &[Tree(Disc, DISK_IMAGE, "", Optional), DeleteStarting("", "Install")]),
    ],
};

pub const DOCK: RecipeStep = RecipeStep {
    name: "patch_amidock_prefs",
    doc: "Uses the staged layout of AmiDock, if there is one.",
    actions: &[Files(Staged, "", &["AmiDock.amiga.com.xml"], PREFS, Optional)],
};

pub const START_NETWORK: RecipeAction =
    Text(NETWORK_STARTUP, "AddNetInterface QUIET DEVS:NetInterfaces/~(#?.info)\n", SCRIPT_BIT);

/// The step that sets up the network. The arguments are the name and the settings of the board's own interface, if any.
macro_rules! network {
    ($($name:literal, $settings:literal)?) => {
        RecipeStep {
            name: "install_network_config",
            doc: "Starts the network at boot, with DHCP on the board's own port if it has one.",
            actions: &[
                START_NETWORK,
                $(
                    RecipeAction::Text(concat!("Devs/NetInterfaces/", $name), $settings, 0),
                    // The preferences show an interface only if it has an icon. A staged icon replaces the disc's.
                    RecipeAction::File(
                        RecipeMedium::Disc,
                        "Installation-Files/NetInterface.info",
                        concat!("Devs/NetInterfaces/", $name, ".info"),
                        Need::Optional,
                    ),
                    RecipeAction::File(
                        RecipeMedium::Staged,
                        "NetInterface.info",
                        concat!("Devs/NetInterfaces/", $name, ".info"),
                        Need::Optional,
                    ),
                )?
            ],
        }
    };
}
pub(super) use network;

pub const SERIAL_SHELL: RecipeStep = RecipeStep {
    name: "install_serialshell",
    doc: "Starts SerialShell at boot, if serial_shell is true. It gives anybody on the network a shell.",
    actions: &[RecipeAction::IfSerialShell(&[
        Files(Staged, "", &[SERIAL_SHELL_FILE], "C", Required),
        Unprotect("C/SerialShell"),
        Text("S/SerialShell-Startup", "C:SerialShell\n", SCRIPT_BIT),
        Append("S/User-Startup", ";BEGIN SerialShell\nNewShell FROM S:SerialShell-Startup\n;END SerialShell\n"),
    ])],
};

pub const NO_EMU10KX: RecipeStep = RecipeStep {
    name: "quarantine_emu10kx",
    doc: "Moves emu10kx.audio to Storage, since it crashes where its card is not fitted.",
    actions: &[Move("Devs/AHI/emu10kx.audio", "Storage/AHI/emu10kx.audio")],
};

pub const NO_MONITORS: RecipeStep = RecipeStep {
    name: "quarantine_devs_monitors",
    doc: "Moves the monitor drivers to Storage, since old ones can crash with Radeon cards.",
    actions: &[Move("Devs/Monitors", "Storage/Monitors")],
};

pub const MCPD: RecipeStep = RecipeStep {
    name: "install_mcpd",
    doc: "Installs MCPd, and starts it under its watchdog at boot.",
    actions: &[
        Files(Staged, "", &[DAEMON], crate::daemon::HOME, Required),
        Unprotect("System/MCPd/MCPd"),
        DaemonScripts,
        Backup(NETWORK_STARTUP, "S/Network-Startup.before-mcpd"),
        Append(NETWORK_STARTUP, START_LINES),
    ],
};
