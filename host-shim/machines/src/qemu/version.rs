//! Asking a QEMU binary for its version and its displays.

use std::path::Path;
use std::time::Duration;

use protocol::{Error, ErrorCode, Result};

use super::process;

const VERSION_LIMIT: Duration = Duration::from_secs(20);

/// Major and minor.
pub type Version = (u32, u32);

pub async fn version_of(binary: &Path) -> Result<Version> {
    let banner = process::output_of(binary, &["--version"], VERSION_LIMIT).await?;
    let read = || {
        let mut numbers = banner.split_once("version ")?.1.split(|it: char| !it.is_ascii_digit());
        Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    };
    read().ok_or_else(|| {
        Error::new(ErrorCode::FAILED, format!("{} does not tell a version of QEMU", binary.display()))
            .hint("qemu_binary under [paths] names qemu-system-ppc")
    })
}

/// Whether this QEMU has a VNC server, and none of the displays that open a window.
pub async fn has_only_vnc(binary: &Path) -> bool {
    let lists = async |arguments: &[&str], wanted: &[&str]| {
        let text = process::output_of(binary, arguments, VERSION_LIMIT).await.ok()?;
        Some(text.lines().filter_map(|line| line.split(' ').next()).any(|word| wanted.contains(&word.trim())))
    };
    lists(&["-display", "help"], &["gtk", "sdl", "cocoa"]).await == Some(false)
        && lists(&["-help"], &["-vnc"]).await == Some(true)
}
