//! The release archives, in `target/dist`.

mod icon;

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs};

use amiga_packer::{Archive, Member};
use anyhow::{Context, Result};
use installer_payload::daemon::{INSTALL_SCRIPT, README};
use protocol::amiga::date::UNIX_TIME_OF_1978;

use crate::shell::{cargo, command, output_dir, run, target_dir, workspace_root};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Protection words. The low four bits deny.
const PROGRAM: u8 = 0;
const DATA: u8 = 0x02;
const SCRIPT: u8 = 0x40;

fn dist_dir() -> PathBuf {
    workspace_root().join("target").join("dist")
}

/// Packs the MCPd that was built last. The other scripts are inside it, and it writes them when it installs itself.
pub fn amiga_archive() -> Result<PathBuf> {
    let read = |path: PathBuf| fs::read(&path).with_context(|| format!("cannot read {}", path.display()));
    let licence = String::from_utf8(read(workspace_root().join("LICENSE"))?)?.replace("\r\n", "\n");
    let files: [(&str, u8, Vec<u8>); 7] = [
        ("MCPd.info", DATA, icon::drawer()),
        ("MCPd/LICENSE", DATA, amiga_packer::latin1(&licence)),
        ("MCPd/MCPd", PROGRAM, read(output_dir().join("MCPd"))?),
        ("MCPd/MCPd-Install", SCRIPT, INSTALL_SCRIPT.into()),
        ("MCPd/MCPd-Install.info", DATA, icon::project("C:IconX")),
        ("MCPd/MCPd.readme", DATA, README.into()),
        ("MCPd/MCPd.readme.info", DATA, icon::project("SYS:Utilities/MultiView")),
    ];
    let fixed = env::var("SOURCE_DATE_EPOCH").ok().and_then(|seconds| seconds.parse().ok());
    let date = fixed.unwrap_or(SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs());
    let date = u32::try_from(date.saturating_sub(UNIX_TIME_OF_1978.into()))?;

    let mut archive = Archive::new(std::io::Cursor::new(Vec::new()));
    for (name, protection, content) in files {
        archive.file(&Member { protection, date, ..Member::new(name) }, &content[..])?;
    }
    for (name, text) in installer_payload::examples::AREXX {
        archive.file(
            &Member { protection: DATA, date, ..Member::new(&format!("MCPd/Examples/{name}")) },
            text.as_bytes(),
        )?;
    }
    let path = dist_dir().join(format!("MCPd-{VERSION}.lha"));
    fs::create_dir_all(dist_dir())?;
    fs::write(&path, archive.finish()?.into_inner())?;
    eprintln!("built {}", path.display());
    Ok(path)
}

/// The host and the relay for this kind of computer. The Amiga's archive is beside the host, where `upgrade` looks.
pub fn host_archives(amiga_archive: &Path) -> Result<()> {
    run(cargo("build --release --locked --package amiga-fleet-mcp --package mcpd-relay"))?;
    let root = workspace_root();
    pack("amiga-fleet-mcp", [amiga_archive.into(), root.join("README.md")])?;
    pack("mcpd-relay", [root.join("relay/mcpd-relay.service")])
}

/// A program with the licence, the manual and these other files.
fn pack(program: &str, others: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    let name = format!("{program}-{VERSION}-{}-{}", env::consts::ARCH, env::consts::OS);
    let folder = dist_dir().join(&name);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let program = target_dir().join("release").join(format!("{program}{}", env::consts::EXE_SUFFIX));
    for path in [program, workspace_root().join("LICENSE"), workspace_root().join("docs")].into_iter().chain(others) {
        copy_into(&path, &folder)?;
    }
    // Linux, macOS and Windows 10 all have tar.
    let packed = format!("{name}.tar.gz");
    let mut tar = command("tar", &["-czf", &packed, &name]);
    tar.current_dir(dist_dir());
    run(tar)?;
    eprintln!("built {}", dist_dir().join(packed).display());
    Ok(fs::remove_dir_all(folder)?)
}

/// Copies a file, or a folder with everything in it, into the folder `parent`.
fn copy_into(source: &Path, parent: &Path) -> Result<()> {
    let destination = parent.join(source.file_name().context("a file has no name")?);
    fs::create_dir_all(parent)?;
    if source.is_dir() {
        for entry in fs::read_dir(source)? {
            copy_into(&entry?.path(), &destination)?;
        }
    } else {
        fs::copy(source, destination).with_context(|| format!("cannot copy {}", source.display()))?;
    }
    Ok(())
}
