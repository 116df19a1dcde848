//! Asking a QEMU binary for its version and its displays.

use std::path::Path;
use std::time::Duration;

use protocol::{Error, ErrorCode, Result};

use super::process;

const QUERY_TIMEOUT: Duration = Duration::from_secs(20);

/// QEMU's major and minor version.
pub type Version = (u32, u32);

pub async fn version_of(binary: &Path) -> Result<Version> {
    let banner = process::output_of(binary, &["--version"], QUERY_TIMEOUT).await?;
    let read = || {
        let mut numbers = banner.split_once("version ")?.1.split(|character: char| !character.is_ascii_digit());
        Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    };
    read().ok_or_else(|| {
        Error::new(ErrorCode::FAILED, format!("{} does not report a QEMU version", binary.display()))
            .hint("qemu_binary under [paths] must name qemu-system-ppc")
    })
}

/// Whether this QEMU has a VNC server, and none of the displays that open a window.
pub async fn has_only_vnc(binary: &Path) -> bool {
    // Whether QEMU, run with `arguments`, prints a line that starts with one of the `wanted` words.
    let lists = async |arguments: &[&str], wanted: &[&str]| {
        let text = process::output_of(binary, arguments, QUERY_TIMEOUT).await.ok()?;
        Some(text.lines().filter_map(|line| line.split(' ').next()).any(|word| wanted.contains(&word.trim())))
    };
    lists(&["-display", "help"], &["gtk", "sdl", "cocoa"]).await == Some(false)
        && lists(&["-help"], &["-vnc"]).await == Some(true)
}
