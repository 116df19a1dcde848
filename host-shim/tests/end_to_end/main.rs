//! One suite through the whole product: an MCP client, the host's executable, a socket and the daemon.
//!
//! Each test runs against the simulator and, with the feature `powerpc-tests`, against the PowerPC executable under
//! os4run on two CPU models. There it also fails if the daemon breaks a rule of the OS or leaves anything behind.

/// Runs each of these functions on the PowerPC executable, and with `everything` on the simulator too. A `sweep` repeats
/// one thing many times, which a second CPU model would add little to.
macro_rules! run_on {
    (everything: $($test:ident),* $(,)?) => { $(run_on!(@one $test [pegasos2 a1222] simulator);)* };
    (powerpc: $($test:ident),* $(,)?) => { $(run_on!(@one $test [pegasos2 a1222]);)* };
    (sweep: $($test:ident),* $(,)?) => { $(run_on!(@one $test [pegasos2] simulator);)* };
    (powerpc sweep: $($test:ident),* $(,)?) => { $(run_on!(@one $test [pegasos2]);)* };
    (@one $test:ident [$($machine:ident)*] $($simulator:ident)?) => {
        mod $test {
            $(#[test]
            fn $simulator() {
                super::$test(crate::rig::Stand::Simulator);
            })?

            $(#[cfg(feature = "powerpc-tests")]
            #[test]
            fn $machine() {
                super::$test(crate::rig::Stand::PowerPc(stringify!($machine)));
            })*
        }
    };
}

mod applications;
mod archives;
mod boards;
mod broken_links;
#[cfg(target_os = "linux")]
mod cables;
mod command_line;
mod commands;
mod crash_logs;
#[cfg(feature = "powerpc-tests")]
mod crashes;
mod daemon;
mod debugging;
mod desktop;
mod dev_loop;
mod discovery;
mod discs;
mod doctor;
mod events;
mod files;
mod fleet;
mod gate;
#[cfg(feature = "qemu-tests")]
mod guest_console;
#[cfg(feature = "qemu-tests")]
mod guest_status;
#[cfg(feature = "powerpc-tests")]
mod hard_times;
mod http;
mod init;
mod input;
mod installer;
mod jobs;
mod keys;
mod kicklayout;
mod legacy;
mod mcp;
mod mirror;
mod mirror_backups;
mod offer;
mod ordeals;
mod pairing;
mod peers;
#[cfg(feature = "powerpc-tests")]
mod powerpc;
#[cfg(feature = "qemu-tests")]
mod qemu;
mod recovery;
#[cfg(feature = "powerpc-tests")]
mod release;
mod remote;
mod resources;
mod rig;
mod sandbox;
mod screenshots;
mod shell_commands;
mod suites;
mod survival;
#[cfg(feature = "powerpc-tests")]
mod symbols;
mod system;
mod text;
mod transfers;
mod trees;
