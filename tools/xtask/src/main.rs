//! The one entrance for building, linting and testing: `cargo xtask --help`.

mod bench;
mod cross;
mod dist;
mod executable;
mod fuzz;
mod instructions;
mod prerequisites;
mod shell;
mod strip;

use std::env;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::Parser;

use shell::{cargo, run, together};

/// Features that need the PowerPC executables, Python or QEMU.
const FULL_TEST_FEATURES: &str =
    "amiga-fleet-mcp/powerpc-tests,amiga-fleet-mcp/qemu-tests,amiga-media/powerpc-tests,xtask/powerpc-tests";
/// Unicorn takes minutes to build, so linting, building and testing os4run all use this one build of it.
const OS4RUN: &str = "--release --package os4run --package amiga-rexx --features os4run/unicorn";

/// Builds, checks and tests amiga-fleet.
#[derive(Parser)]
enum Task {
    /// Measure MCPd under os4run; this takes minutes and 3 GiB of disk
    Bench {
        /// Only these benches
        names: Vec<String>,
        /// Use this amiga-fleet-mcp and the mcpd-relay beside it, and build neither
        #[arg(long, value_name = "FILE")]
        host: Option<PathBuf>,
    },
    /// Build target/amigaos/MCPd and target/amigaos/os4run
    Daemon,
    /// Check that the host and the relay compile for Windows. The status is 3 if the cross-compiler is missing
    CheckWindows,
    /// Build the release archives into target/dist
    Dist {
        /// Only the Amiga's archive
        #[arg(long)]
        amiga_only: bool,
    },
    /// Fuzz the parsers; what breaks one goes into tools/fuzz/found, where the tests read it
    Fuzz {
        /// For this long
        #[arg(long, default_value_t = 600)]
        seconds: u32,
    },
    /// Build the PowerPC test programs into target/amigaos/guests
    Guests,
    /// Run rustfmt and clippy on all code, for the host and for PowerPC
    Lint,
    /// Get what is missing, then run every test
    Test {
        /// Also run the whole soak and fault sweep, and repeat the end-to-end suite on the second CPU model and under many scheduling seeds
        #[arg(long)]
        long: bool,
    },
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Bench { names, host } => daemon()
            .and_then(|()| cross::build_guests())
            .and_then(|()| bench::run_all(host.map(std::path::absolute).transpose()?, &names)),
        Task::Daemon => daemon(),
        Task::CheckWindows => check_windows(),
        Task::Dist { amiga_only } => dist(amiga_only),
        Task::Fuzz { seconds } => cross::build_guests().and_then(|()| fuzz::fuzz(seconds)),
        Task::Guests => cross::build_guests(),
        Task::Lint => lint(),
        Task::Test { long } => test(long),
    };
    outcome.inspect_err(|error| eprintln!("xtask: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn daemon() -> Result<()> {
    together(&[&cross::build_daemon, &os4run])
}

fn os4run() -> Result<()> {
    prerequisites::unicorn_build_tools()?;
    run(cargo(&format!("build {OS4RUN}")))?;
    ["os4run", "amiga-rexx"].iter().try_for_each(|name| {
        let name = format!("{name}{}", env::consts::EXE_SUFFIX);
        shell::install(&shell::target_dir().join("release").join(&name), &shell::output_dir().join(&name))
    })
}

fn dist(amiga_only: bool) -> Result<()> {
    cross::build_daemon()?;
    let archive = dist::amiga_archive()?;
    if amiga_only { Ok(()) } else { dist::host_archives(&archive) }
}

fn check_windows() -> Result<()> {
    const TARGET: &str = "x86_64-pc-windows-gnu";
    if let Err(error) = prerequisites::windows_compilers(TARGET) {
        eprintln!("xtask: {error:#}");
        std::process::exit(3);
    }
    run(cargo(&format!("clippy --target {TARGET} --package amiga-fleet-mcp --package mcpd-relay -- -D warnings")))
}

fn lint() -> Result<()> {
    run(cargo("fmt --all --check"))?;
    let clippy = |what: &str| run(cargo(&format!("clippy {what} --all-targets -- -D warnings")));
    together(&[
        &|| clippy(&format!("--workspace --features {FULL_TEST_FEATURES},amiga-fuzz/libfuzzer")),
        &|| prerequisites::unicorn_build_tools().and_then(|()| clippy(OS4RUN)),
        &cross::lint,
    ])
}

fn cargo_test(arguments: &str) -> Command {
    cargo(&format!("test {arguments}"))
}

fn test(long: bool) -> Result<()> {
    let workspace = format!("--workspace --features {FULL_TEST_FEATURES}");
    together(&[
        &|| dist(true).and_then(|()| cross::build_guests()),
        &|| os4run().and_then(|()| run(cargo_test(&format!("{OS4RUN} --no-run")))),
        &|| run(cargo_test(&format!("{workspace} --no-run"))),
        &prerequisites::for_tests,
    ])?;
    prerequisites::regina()?;
    run(cargo_test(OS4RUN))?;
    run(cargo_test(&workspace))?;
    if long {
        run(cargo_test(&format!("{workspace} --test end_to_end -- --ignored")))?;
        let mut stress = cargo_test(&format!("{workspace} --test end_to_end stress:: -- --nocapture"));
        stress.env("AMIGA_FLEET_LONG_TESTS", "1");
        run(stress)?;
    }
    for seed in (3..=22).filter(|_| long) {
        let mut suite = cargo_test(&format!("{workspace} --test end_to_end pegasos2"));
        suite.env("OS4RUN_SEED", seed.to_string());
        run(suite)?;
    }
    Ok(())
}
