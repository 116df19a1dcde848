//! Inspecting and creating disk images.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use fleet_client::config::HostSettings;
use protocol::{Error, ErrorCode, Result};

use super::paths::{absolute, file_error};
pub(crate) use super::rdb::Partition;
use super::{process, rdb};

const IMAGE_TOOL_TIMEOUT: Duration = Duration::from_secs(30);
const QCOW2_MAGIC: &[u8] = b"QFI\xfb";

/// Reads up to `length` bytes from the start of a file.
fn start_of(path: &Path, length: usize) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(length as u64).read_to_end(&mut start)?;
    Ok(start)
}

/// QEMU's name for an image's format. qcow2 is recognised by its magic number, and the others by their extension.
pub fn format_of(path: &Path) -> &'static str {
    if start_of(path, QCOW2_MAGIC.len()).is_ok_and(|start| start == QCOW2_MAGIC) {
        return "qcow2";
    }
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("vdi") => "vdi",
        Some("vhd") => "vpc",
        Some("vhdx") => "vhdx",
        Some("vmdk") => "vmdk",
        _ => "raw",
    }
}

/// Whether an image's name says that it is raw.
pub fn is_named_raw(path: &Path) -> bool {
    ["img", "raw", "hdf"].iter().any(|raw| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(raw)))
}

/// Refuses a qcow2 image that is named like a raw one. A guest can write qcow2's magic number into a raw disk, and
/// guessing the wrong format would ruin the disk.
pub fn check_name(path: &Path, format: &str) -> Result<()> {
    if format == "qcow2" && is_named_raw(path) {
        return Err(Error::invalid(
            "path",
            format!("{} is named as a raw image, but would be used as qcow2", path.display()),
        )
        .hint("End the name of a qcow2 image in .qcow2"));
    }
    Ok(())
}

/// Runs `qemu-img`.
async fn image_tool(settings: &HostSettings, arguments: &[&str]) -> Result<()> {
    process::output_of(&process::image_tool(settings), arguments, IMAGE_TOOL_TIMEOUT).await.map(drop)
}

/// Whether a guest would find a partition table in an image of this format.
pub async fn has_rdb(settings: &HostSettings, path: &Path, format: &str) -> Result<bool> {
    let search = |path: &Path| match start_of(path, rdb::BLOCK * rdb::SEARCHED_BLOCKS) {
        Ok(start) => Ok(rdb::is_in(&start)),
        Err(error) => Err(file_error("read", path, &error)),
    };
    if format == "raw" {
        return search(path);
    }
    // Other formats have their first blocks converted to a raw file.
    let scratch = tempfile::tempdir().map_err(|error| file_error("write in", &std::env::temp_dir(), &error))?;
    let start = scratch.path().join("start");
    let (from, to) = (format!("if={}", absolute(path)), format!("of={}", absolute(&start)));
    let (size, count) = (format!("bs={}", rdb::BLOCK), format!("count={}", rdb::SEARCHED_BLOCKS));
    image_tool(settings, &["dd", "-U", "-f", format, "-O", "raw", &size, &count, &from, &to]).await?;
    search(&start)
}

/// Makes a raw or qcow2 image with a partition table. It appears whole or not at all, and replaces nothing.
pub async fn create(
    settings: &HostSettings,
    path: &Path,
    format: &str,
    size_mb: u32,
    part: &Partition<'_>,
) -> Result<()> {
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::AlreadyExists => Error::new(ErrorCode::EXISTS, format!("{} exists already", path.display()))
            .about("path")
            .hint("Choose another name; this tool never overwrites"),
        _ => file_error("write", path, &error).hint("Name a new file in a folder that exists and can be written"),
    };
    if fs::symlink_metadata(path).is_ok() {
        return Err(failed(io::ErrorKind::AlreadyExists.into()));
    }
    let scratch = || tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path)).map_err(failed);
    let mut raw = scratch()?;
    raw.write_all(&rdb::table(size_mb, part)).map_err(failed)?;
    let image = if format == "raw" {
        raw.as_file().set_len(u64::from(size_mb) << 20).map_err(failed)?;
        raw.into_temp_path()
    } else {
        let (raw, image) = (raw.into_temp_path(), scratch()?.into_temp_path());
        image_tool(settings, &["convert", "-f", "raw", "-O", format, &absolute(&raw), &absolute(&image)]).await?;
        image_tool(settings, &["resize", "-f", format, &absolute(&image), &format!("{size_mb}M")]).await?;
        image
    };
    image.persist_noclobber(path).map_err(|error| failed(error.error))
}
