//! The recipe for each of the five supported machines. A recipe omits the updates that are already on the machine's
//! disc.

use super::steps::*;
use super::updates::*;
use super::{KICKLAYOUT, MachineRecipe, Need, RecipeAction, RecipeMedium, RecipeStep};

/// The file name prefixes of install discs that have no recipe.
pub const UNSUPPORTED_DISCS: [&str; 3] = ["ClassicInstallCD", "Sam440InstallCD", "AmigaOneX1000InstallCD"];

/// The paths that an installed system must have: those common to all machines, plus the given ones. `newer:` adds those
/// that the X5000 and the A1222 share.
macro_rules! key_paths {
    (newer: $($extra_path:literal),*) => {
        key_paths!(
            "S/User-Startup", "Devs/Monitors", "C", "L", "Libs", "Kickstart", "Kickstart/RadeonHD.chip",
            "Kickstart/diskcache.library.kmod" $(, $extra_path)*
        )
    };
    ($($extra_path:literal),*) => {
        &["S/Startup-Sequence", KICKLAYOUT, "Kickstart/RadeonRX.chip", "Kickstart/SmartFilesystem", $($extra_path),*]
    };
}

/// The steps for a machine whose firmware starts amigaboot.of. The arguments are its packages, as for `update!`.
macro_rules! amigaboot_steps {
    ($($packages:literal),*) => {
        &[
            BASE,
            FIRST_BOOT,
            BOOT_LOADER,
            update!(1, $($packages),*),
            update!(2, $($packages),*),
            update!(3, $($packages),*),
            enhancer!(),
            EXTRAS,
            DOCK,
            network!(),
            SERIAL_SHELL,
            MCPD,
        ]
    };
}

/// Makes the X5000's Kicklayout use the new name of its SATA driver.
const RENAME_SATA: RecipeAction = RecipeAction::Replace(KICKLAYOUT, "p5020sata.device.kmod", "p50x0sata.device.kmod");

/// The machines that have a recipe.
pub static MACHINES: [MachineRecipe; 5] = [
    MachineRecipe {
        id: "X5000",
        friendly_name: "AmigaOne X5000",
        aliases: &["x5000", "amigaonex5000", "amigaone x5000"],
        iso_prefix: "AmigaOneX5000InstallCD",
        signature: Some("AmigaOS-X5000"),
        archives: &[UPDATE_2, UPDATE_3, ENHANCER, NGFS, NGF_CHECK],
        steps: &[
            BASE,
            FIRST_BOOT,
            update!(2, "KickstartX5000", "WorkbenchX5000", RENAME_SATA),
            update!(3, "KickstartX5000", "WorkbenchX5000"),
            enhancer!("p50x0_eth.device"),
            NGF,
            EXTRAS,
            DOCK,
            network!("P50X0_ETH", "device=p50x0_eth.device\nunit=0\nconfigure=dhcp\n"),
            SERIAL_SHELL,
            NO_EMU10KX,
            NO_MONITORS,
            MCPD,
        ],
        key_paths: key_paths!(newer: "Devs/Networks/p50x0_eth.device", "Kickstart/NGFileSystem", "C/NGFCheck"),
    },
    MachineRecipe {
        id: "A1222",
        friendly_name: "AmigaOne A1222",
        aliases: &["a1222", "amigaonea1222", "amigaone a1222"],
        iso_prefix: "AmigaOneA1222InstallCD",
        signature: Some("AmigaOS-A1222"),
        archives: &[UPDATE_3, ENHANCER],
        steps: &[
            BASE,
            FIRST_BOOT,
            update!(3, "KickstartA1222"),
            enhancer!("A1222eth.device"),
            EXTRAS,
            DOCK,
            network!("eth0", "device=A1222eth.device\nhardwaretype=Ethernet\nconfigure=dhcp\nmtu=0\n"),
            SERIAL_SHELL,
            MCPD,
        ],
        key_paths: key_paths!(newer: "Devs/Networks/A1222eth.device"),
    },
    MachineRecipe {
        id: "AmigaOne",
        friendly_name: "AmigaOne (XE/SE)",
        aliases: &["amigaone", "amigaonexe", "amigaone xe", "a1xe", "a1se"],
        iso_prefix: "AmigaOneInstallCD",
        signature: Some("AmigaOS-AmigaOne"),
        archives: &[UPDATE_1, UPDATE_2, UPDATE_3, ENHANCER],
        steps: amigaboot_steps!("KickstartA1", "WorkbenchA1"),
        key_paths: key_paths!("amigaboot.of"),
    },
    MachineRecipe {
        id: "PegasosII",
        friendly_name: "Pegasos II",
        aliases: &["pegasos2", "pegasosii", "pegasos ii", "peg2"],
        iso_prefix: "Pegasos2InstallCD",
        signature: Some("AmigaOS-Pegasos2"),
        archives: &[UPDATE_1, UPDATE_2, UPDATE_3, ENHANCER],
        steps: amigaboot_steps!("KickstartPeg2"),
        key_paths: key_paths!("amigaboot.of"),
    },
    MachineRecipe {
        id: "Sam460",
        friendly_name: "Sam460ex",
        aliases: &["sam460", "sam460ex"],
        iso_prefix: "Sam460InstallCD",
        signature: None,
        archives: &[UPDATE_1, UPDATE_2, UPDATE_3, ENHANCER],
        steps: amigaboot_steps!("KickstartSam460"),
        key_paths: key_paths!("amigaboot.of"),
    },
];
