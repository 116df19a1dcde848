//! Compiling for AmigaOS 4 with a stock Rust toolchain and no SDK.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::executable::{self, Cookies};
use crate::prerequisites;
use crate::shell::{cargo, install, output_dir, run, target_dir, workspace_root};

const TARGET: &str = "powerpc-amigaos4";

fn cross_cargo(verb: &str, package: &str) -> Result<Command> {
    let mut command = cargo(&format!(
        "{verb} --package {package} --features amigaos --bins --profile amigaos \
         --target mcpd-amigaos/target-spec/{TARGET}.json \
         -Zjson-target-spec -Zbuild-std=core,alloc -Zbuild-std-features=compiler-builtins-mem"
    ));
    // A folder of its own keeps the profile's host artefacts out of target/amigaos.
    command.arg("--target-dir").arg(target_dir().join("cross"));
    // Building core for a custom target is unstable. RUSTFLAGS would replace our linker arguments.
    command.env("RUSTC_BOOTSTRAP", "1").env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
    if let Some(library) = prerequisites::rust_source()? {
        command.env("__CARGO_TESTS_ONLY_SRC_ROOT", library);
    }
    Ok(command)
}

pub fn build_daemon() -> Result<()> {
    run(cross_cargo("build", "mcpd-amigaos")?)?;
    check_and_install("MCPd", Cookies::Required, &output_dir())
}

pub fn build_guests() -> Result<()> {
    run(cross_cargo("build", "guests")?)?;
    for source in fs::read_dir(workspace_root().join("tools/guests/src/bin"))? {
        let source = source?.path();
        let name = source.file_stem().and_then(|name| name.to_str()).context("a guest has no name")?;
        check_and_install(name, Cookies::Optional, &output_dir().join("guests"))?;
    }
    Ok(())
}

pub fn lint() -> Result<()> {
    for package in ["mcpd-amigaos", "guests"] {
        let mut clippy = cross_cargo("clippy", package)?;
        clippy.args(["--", "-D", "warnings"]);
        run(clippy)?;
    }
    Ok(())
}

fn check_and_install(name: &str, cookies: Cookies, folder: &Path) -> Result<()> {
    let built = target_dir().join("cross").join(TARGET).join("amigaos").join(name);
    let file = fs::read(&built).with_context(|| format!("cannot read {}", built.display()))?;
    let faults = executable::faults(&file, cookies)?;
    if !faults.is_empty() {
        bail!("{name} is not a valid AmigaOS 4 executable:\n  {}", faults.join("\n  "));
    }
    install(&built, &folder.join(name))
}
