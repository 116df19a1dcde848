//! Uploads a suite's programs, and makes sure that its tests do not run older copies.

use fleet_client::fleet::FleetTarget;
use fleet_client::link::{DaemonLink, Watcher};
use protocol::amiga::path::ends_with_separator;
use protocol::messages::fs::Stat;
use protocol::messages::sys::{Expunge, Expunging};
use protocol::{Error, ErrorCode, Result};

use super::file::SuiteUpload;
use super::report::TestFinding;
use crate::dev;
use crate::transfer::upload;

impl SuiteUpload {
    /// The file's path on the Amiga. If the destination names only a drawer, the source's name is added.
    pub fn remote_path(&self) -> String {
        let mut path = self.destination.clone();
        if ends_with_separator(&path) {
            path += &self.source.file_name().unwrap_or_default().to_string_lossy();
        }
        path
    }

    /// Uploads the file. If it is a library or a device, the old one is also removed from memory.
    pub async fn send(&self, target: &FleetTarget, watcher: &Watcher) -> Result<TestFinding> {
        fleet_client::local_access::check_source(&self.source)?;
        let local_path = self.source.display().to_string();
        if !self.source.is_file() {
            return Err(Error::new(ErrorCode::NOT_FOUND, format!("There is no file {local_path} on this computer"))
                .hint("Build it, or correct src or project_dir in the suite"));
        }
        let request = upload::UploadFile { local_path, remote_path: self.destination.clone(), ..Default::default() };
        upload::upload(target, request, watcher).await?;
        Ok(TestFinding::passed(self.unload_old_library(target.link().await?, watcher).await?))
    }

    /// Removes the old library or device from memory, since AmigaOS would go on using it in place of the new file.
    ///
    /// Returns a note if the old one stays, as a driver in Kickstart does until the next boot.
    async fn unload_old_library(&self, link: &DaemonLink, watcher: &Watcher) -> Result<Option<String>> {
        let path = self.remote_path();
        let name = path.rsplit([':', '/']).next().unwrap_or_default();
        if !dev::is_loadable(name) {
            return Ok(None);
        }
        Ok(match link.call(&Expunge { name: name.into() }, watcher).await {
            Ok(reply) if [Expunging::IN_USE, Expunging::REFUSED].contains(&reply.state) => {
                Some(format!("The {name} in memory cannot be removed, so the tests use that one."))
            }
            Ok(_) => None,
            Err(error) if error.code == ErrorCode::NOT_CAPABLE => {
                Some(format!("If {name} is in memory, the tests use that one: this daemon cannot remove it."))
            }
            Err(error) => return Err(error),
        })
    }

    /// Whether the Amiga has a file at the destination. After a failed upload, the tests would run that older copy.
    pub async fn has_older_copy(&self, link: &DaemonLink, watcher: &Watcher) -> bool {
        link.call(&Stat { path: self.remote_path() }, watcher).await.is_ok()
    }
}
