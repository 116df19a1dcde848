//! The token that every HTTP client must send. Without one, any user of this computer could drive the Amigas.

use std::io::{self, Write};
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use data_encoding::HEXLOWER;
use fleet_client::config::{self, BearerToken, HostSettings};
use fleet_client::private_folders;
use tempfile::NamedTempFile;

const VARIABLE: &str = "AMIGA_FLEET_HTTP_TOKEN";
/// The token's file in the state folder. It holds the token and nothing else, so that a shell can put it into a header.
const FILE: &str = "http-token";
/// The start of a generated token. It is also the version of the file's format.
const PREFIX: &str = "v1-";

/// The token, and where its user finds it. If none is set, one is made and kept for later runs.
pub fn choose(settings: &HostSettings) -> Result<(BearerToken, String)> {
    if let Some(text) = env::var(VARIABLE).ok().filter(|text| !text.is_empty()) {
        let token = BearerToken::checked(&text).map_err(|why| anyhow!("{VARIABLE}: {why}."))?;
        return Ok((token, format!("the variable {VARIABLE}")));
    }
    if let Some(token) = &settings.http_token {
        return Ok((token.clone(), "mcp_http_token of the config".into()));
    }
    let folder = config::state_folder();
    let path = folder.join(FILE);
    let cannot = || format!("Cannot keep an HTTP token in {}. Set mcp_http_token under [server]", path.display());
    if !path.exists() {
        create(&folder).with_context(cannot)?;
    }
    ensure!(
        !private_folders::is_open_to_others(&path).with_context(cannot)?,
        "Other users have access to {}. Delete it, and a new token is made.",
        path.display()
    );
    let token = BearerToken::checked(fs::read_to_string(&path).with_context(cannot)?.trim())
        .map_err(|_| anyhow!("{} holds no token. Delete it, and a new one is made.", path.display()))?;
    Ok((token, format!("the file {}", path.display())))
}

fn create(folder: &Path) -> Result<()> {
    private_folders::create_all(folder)?;
    // Only its owner can read a temporary file.
    let mut file = NamedTempFile::new_in(folder)?;
    writeln!(file, "{PREFIX}{}", HEXLOWER.encode(&fleet_client::random::<24>()?))?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(folder.join(FILE)) {
        // If another server has been quicker, both use its token.
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error.into()),
        _ => Ok(()),
    }
}
