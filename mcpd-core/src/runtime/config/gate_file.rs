//! Marker files that enable a feature, such as input or the legacy wire, by existing. No `fs` method may touch them.

use protocol::Result;

use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::base::places::home_drawer;
use crate::platform::Files;
use crate::runtime::files;

/// A file whose existence opens a gate.
pub struct GateFile {
    /// The file's name in the daemon's home drawer. It must start with `ENABLE-`, which is how the path check of the
    /// `fs` methods recognises it.
    pub name: &'static [u8],
    /// The content that the daemon writes into the file.
    pub text: &'static [u8],
}

impl GateFile {
    fn path(&self) -> Path {
        home_drawer().join(self.name)
    }

    /// Whether the file exists. A link does not count, since a remote caller could create its target.
    pub fn exists(&self, files: &dyn Files) -> bool {
        let Ok(real) = files.real_path(&self.path()) else { return false };
        files.real_path(&home_drawer()).is_ok_and(|home| real.is_same(&home.join(self.name)))
    }

    /// Whether the file exists with content that this daemon did not write. MCP-AmigaOS4 lets anybody on the network
    /// create it.
    pub fn is_foreign(&self, files: &dyn Files) -> bool {
        if !self.exists(files) {
            return false;
        }
        let content = files::read_whole(files, &self.path(), self.text.len() as u64);
        !content.is_ok_and(|content| content == self.text)
    }

    /// Creates the file, and flushes its volume.
    pub fn make(&self, files: &dyn Files) -> Result<()> {
        let path = self.path();
        files::make_drawers(files, &home_drawer())?;
        files::write_scratch(files, &path, self.text).or_cannot("write", &path)?;
        files::flush(files, &path).map(drop)
    }

    /// Deletes the file if it exists, whatever its protection bits, and flushes its volume.
    pub fn remove(&self, files: &dyn Files) -> Result<()> {
        let path = self.path();
        let _ = files.set_protection(&path, 0);
        let was_there = files.delete(&path).found().or_cannot("delete", &path)?.is_some();
        if was_there {
            files::flush(files, &path)?;
        }
        Ok(())
    }
}
