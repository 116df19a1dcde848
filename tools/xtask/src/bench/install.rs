//! The daemon's memory while it takes, installs and verifies a disc of full size, and its cost for each small file.

use std::fs::{self, File};
use std::path::Path;

use amiga_packer::{Archive, Member};
use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Figure;
use super::machine::{Machine, put};
use crate::prerequisites;
use crate::shell::{command, output_dir, run};

const DISC_BYTES: u64 = 800 << 20;
const SMALL_FILES: u64 = 20_000;
const LARGE_FILES: u64 = 8;
/// The update replaces every fifth file.
const UPDATE_STRIDE: u64 = 5;
const IMAGE: &str = "sources/AmigaOneA1222InstallCD-53.54.iso";
const TINY_FILES: u64 = 1000;
const MEMORY_LIMIT: f64 = (16 << 20) as f64;

/// As long and as deep as those of a system's catalogs and documentation.
fn name_of(number: u64) -> String {
    format!("Package-{:02}/Documentation/Part-{:02}/chapter-{number:05}.guide", number / 400, number / 20 % 20)
}

fn text(number: u64, length: u64) -> Vec<u8> {
    let line = format!("This is file {number}.\n");
    line.repeat(length as usize / line.len() + 1).into()
}

/// Writes the files that make a disc one of full size.
fn add_full_system(tree: &Path) -> Result<()> {
    let mut rest = DISC_BYTES;
    for number in 0..SMALL_FILES {
        let content = text(number, number * 7919 % 40_000);
        rest -= content.len() as u64;
        put(&tree.join("System").join(name_of(number)), &content)?;
    }
    for number in 0..LARGE_FILES {
        put(&tree.join(format!("System/Libs/large-{number}")), text(number, rest / LARGE_FILES))?;
    }
    Ok(())
}

/// Adds what every disc needs to the tree, and makes its image.
fn make_disc(tree: &Path, image: &Path) -> Result<()> {
    put(&tree.join("CD-Version.txt"), b"AmigaOS-A1222\n")?;
    put(&tree.join("System/Kickstart/Kicklayout"), b"LABEL AmigaOS\nEXEC Kickstart/loader\n")?;
    for name in "Kickstart/loader S/Startup-Sequence S/User-Startup Devs/Monitors/x C/x L/x Libs/x".split(' ') {
        put(&tree.join("System").join(name), b"\n")?;
    }
    let mut xorriso = command("xorriso", &["-as", "mkisofs", "-quiet", "-R", "-J", "-o"]);
    xorriso.args([image, tree]);
    run(xorriso)?;
    Ok(fs::remove_dir_all(tree)?)
}

fn make_archive(file: &Path, root: &str, names: impl Iterator<Item = String>) -> Result<()> {
    let mut archive = Archive::new(File::create(file)?);
    for (name, number) in names.zip(0..) {
        archive.file(&Member::new(&format!("{root}/{name}")), &text(number, 10_000)[..])?;
    }
    Ok(archive.finish().map(drop)?)
}

/// Writes the sources of an install. Its disc has what is in the folder `disc`, and its update replaces `updated` files.
fn make_sources(folder: &Path, updated: u64) -> Result<()> {
    prerequisites::programs(&["xorriso"])?;
    let sources = folder.join("sources");
    put(&sources.join("MCPd"), fs::read(output_dir().join("MCPd"))?)?;
    make_disc(&folder.join("disc"), &folder.join(IMAGE))?;
    let replaced = (0..updated).map(|index| format!("Workbench/{}", name_of(index * UPDATE_STRIDE)));
    make_archive(
        &sources.join("AmigaOS4.1FinalEditionUpdate3-53.34.lha"),
        "AmigaOS 4.1 Final Edition Update 3/Content",
        replaced.chain(["Kickstart/loader", "KickstartA1222/kernel"].map(String::from)),
    )?;
    let modules = ["RadeonHD.chip", "RadeonRX.chip", "SmartFilesystem", "diskcache.library.kmod"];
    let drivers =
        modules.map(|it| format!("Kickstart/{it}")).into_iter().chain(["Devs/Networks/A1222eth.device".into()]);
    make_archive(&sources.join("enhancer_software_2.2.lha"), "EnhancerSoftware2.2/Installation_Files", drivers)?;

    put(&folder.join("root/machine.toml"), b"[volumes.New]\n")
}

/// The instructions for an install from a disc with this many files of a line each, once that is on the Amiga.
fn cost_with_tiny_files(host: &Path, folder: &Path, files: u64) -> Result<f64> {
    for number in 0..files {
        put(&folder.join("disc/System").join(name_of(number)), text(number, 0))?;
    }
    make_sources(folder, 1)?;
    let machine = Machine::start_profiled(host, folder)?;
    let mut client = machine.client()?;
    client.call(
        "installer_stage",
        json!({"dest_volume": "New:", "sources_dir": folder.join("sources"), "confirm": true}),
    )?;
    let cost = machine.cost(&format!("installing-{files}"), || {
        let report = client.call(
            "installer_run",
            json!({"dest_volume": "New:", "machine": "a1222", "dry_run": false, "confirm": true}),
        )?;
        ensure!(report["overall"] == "ok", "the install is not whole: {report}");
        Ok(())
    })?;
    Ok(cost.of("/instructions"))
}

/// The instructions that one more small file adds to an install.
pub fn cost_of_a_file(host: &Path, folder: &Path) -> Result<f64> {
    let without = cost_with_tiny_files(host, &folder.join("without"), 0)?;
    let with = cost_with_tiny_files(host, &folder.join("with"), TINY_FILES)?;
    Ok((with - without) / TINY_FILES as f64)
}

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    add_full_system(&folder.join("disc"))?;
    make_sources(folder, SMALL_FILES / UPDATE_STRIDE)?;
    let (sources, image) = (folder.join("sources"), folder.join(IMAGE));
    let machine = Machine::start(host, folder)?;
    let order = json!({"dest_volume": "New:", "sources_dir": sources, "dry_run": false, "confirm": true});
    let mut client = machine.client()?;
    let report = client.call("installer_run", order)?;
    let verified = client.call("installer_verify", json!({"dest_volume": "New:"}))?;
    ensure!(report["overall"] == "ok" && verified["overall"] == "ok", "the install is not whole: {verified}");
    let counted = machine.stop()?;
    let figure = |name: &'static str, value: Option<u64>, limit: Option<f64>| {
        anyhow::Ok(Figure::new(name, value.context(name)? as f64).at_most(limit))
    };
    Ok(vec![
        figure("bytes of the disc", Some(image.metadata()?.len()), None)?,
        figure("bytes installed", report["done_bytes"].as_u64(), None)?,
        figure("paths verified", verified["total"].as_u64(), None)?,
        figure("instructions", counted["instructions"].as_u64(), None)?,
        figure("peak memory", counted["peak_memory"].as_u64(), Some(MEMORY_LIMIT))?,
    ])
}
