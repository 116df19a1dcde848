//! `cargo xtask fuzz`: libFuzzer on the parsers, by way of cargo-fuzz.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::prerequisites;
use crate::shell::{cargo, command, output_dir, output_of, run, target_dir, workspace_root};

const SYSTEM_AREA: usize = 32 << 10;
const FOUND: &str = "tools/fuzz/found/";

/// The samples that need other programs. Each starts with the byte of its check.
fn add_samples(corpus: &Path) -> Result<()> {
    prerequisites::programs(&["xorriso"])?;
    let mut xorriso = command("xorriso", &["-as", "mkisofs", "-quiet", "-no-pad", "-R", "-J", "-o"]);
    xorriso.arg(corpus.join("image")).arg("-graft-points").arg("drawer/a long name=.gitignore");
    xorriso.current_dir(workspace_root());
    run(xorriso)?;
    let image = fs::read(corpus.join("image"))?;
    fs::write(corpus.join("image"), [b"i", image.get(SYSTEM_AREA..).context("the image is empty")?].concat())?;
    Ok(fs::write(corpus.join("executable"), [&b"e"[..], &fs::read(output_dir().join("guests/tally"))?].concat())?)
}

pub fn fuzz(seconds: u32) -> Result<()> {
    let (folder, tools) = (target_dir().join("fuzz"), workspace_root().join("target/prerequisites/cargo-fuzz"));
    let (corpus, program) = (folder.join("corpus"), tools.join("bin/cargo-fuzz"));
    if output_of(command(&program, &["--version"])).is_none() {
        let mut install = cargo("install --locked cargo-fuzz --root");
        install.arg(&tools);
        run(install)?;
    }
    fs::create_dir_all(&corpus).and(fs::create_dir_all(workspace_root().join(FOUND)))?;
    add_samples(&corpus)?;
    // The parsers have no unsafe code for a sanitizer to watch.
    let mut fuzzer =
        command(program, &["run", "--fuzz-dir", "tools/fuzz", "--features", "libfuzzer", "--sanitizer", "none"]);
    fuzzer.args(["--codegen-units", "16", "--target-dir"]).arg(&folder).arg("parsers").arg(&corpus);
    fuzzer.args(["--", "-timeout=10", "-max_len=65536", &format!("-max_total_time={seconds}")]);
    fuzzer.arg(format!("-artifact_prefix={FOUND}")).current_dir(workspace_root());
    fuzzer.env("FUZZ_CORPUS", corpus).env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1");
    run(fuzzer)
}
