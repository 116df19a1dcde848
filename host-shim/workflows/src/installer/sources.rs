//! The folder of media on this computer, and `installer_scan_sources`.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use amiga_media::{CallbackFailed, MediaEntryKind, MediaFormat};
use fleet_client::local_files::local_error;
use fleet_client::tool::{HostTool, Scope, ToolContext};
use installer_payload::recipes::{self, DAEMON, MACHINES, MachineRecipe, OPTIONAL_FILES};
use protocol::amiga::charset::Charset;
use protocol::json::Json;
use protocol::messages::installer::Incoming;
use protocol::methods::Traits;
use protocol::{Error, ErrorCode, Result, record};

use super::common::own_or_default;

/// The most images and archives in one folder.
const MOST_FILES: usize = 1000;

/// A file of this computer that could be install media.
#[derive(Clone)]
pub struct MediaFile {
    pub name: String,
    pub path: PathBuf,
    pub size: u64,
}

/// The files that could be media, in the order of their names.
#[derive(Default)]
pub struct MediaFolder(Vec<MediaFile>);

fn has_ending(name: &str, ending: &str) -> bool {
    name.to_ascii_lowercase().ends_with(ending)
}

impl MediaFile {
    pub fn at(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self { name: name.into(), path: path.into(), size: metadata.len() })
    }

    /// The file as it is offered to the daemon, without its unpacked size.
    pub fn name_and_size(&self) -> Incoming {
        Incoming { name: self.name.clone(), size: self.size, unpacked_size: 0 }
    }

    /// The file with its unpacked size. An archive's table of contents is read for that, which also finds a truncated
    /// archive before it is sent.
    pub fn measured(&self) -> Result<Incoming> {
        let mut incoming = self.name_and_size();
        if !has_ending(&self.name, ".lha") {
            return Ok(incoming);
        }
        let unreadable = |error: &io::Error| local_error("read", &self.path, error).hint("Check sources_dir");
        let file = File::open(&self.path).map_err(|error| unreadable(&error))?;
        let mut reader = ArchiveReader { file, size: self.size, failure: None };
        let listed = amiga_media::list(&mut reader, MediaFormat::Lha, Charset::LATIN_1, &mut |entry| {
            if let MediaEntryKind::File(content) = entry.kind {
                incoming.unpacked_size = incoming.unpacked_size.saturating_add(content.size);
            }
            Ok(())
        });
        match (reader.failure, listed) {
            (Some(error), _) => Err(unreadable(&error)),
            (None, Err(amiga_media::Error::Bad(problem))) => {
                let path = self.path.display().to_string();
                Err(Error::new(ErrorCode::FAILED, format!("{path}: {problem}"))
                    .about(path)
                    .hint("Get an undamaged copy of that file"))
            }
            (None, _) => Ok(incoming),
        }
    }
}

/// An archive on this computer, for the LHA reader. It keeps the I/O error, which that reader cannot carry.
struct ArchiveReader {
    file: File,
    size: u64,
    failure: Option<io::Error>,
}

impl amiga_media::MediaSource for ArchiveReader {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<(), CallbackFailed> {
        self.failure = self.file.seek(SeekFrom::Start(offset)).and_then(|_| self.file.read_exact(buffer)).err();
        if self.failure.is_some() { Err(CallbackFailed) } else { Ok(()) }
    }
}

impl MediaFolder {
    pub fn read(folder: &str) -> Result<Self> {
        let unreadable = |error| local_error("read the folder", Path::new(folder), &error).hint("Check sources_dir");
        let mut files = Vec::new();
        for entry in fs::read_dir(folder).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_loose = OPTIONAL_FILES.iter().chain([&DAEMON]).any(|it| it.eq_ignore_ascii_case(&name));
            if is_loose || has_ending(&name, ".iso") || has_ending(&name, ".lha") {
                fleet_client::local_access::check_source(&entry.path())?;
                files.extend(MediaFile::at(&entry.path()));
            }
            if files.len() > MOST_FILES {
                let message = format!("{folder} holds more than {MOST_FILES} images and archives");
                return Err(Error::invalid("sources_dir", message).hint("Give the media a folder of their own"));
            }
        }
        files.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(Self(files))
    }

    /// Adds a file, in place of any with the same name.
    pub fn add(&mut self, source: MediaFile) {
        self.0.retain(|other| !other.name.eq_ignore_ascii_case(&source.name));
        self.0.push(source);
    }

    /// The file of this name, in any letter case. Two files whose names differ only in case are an error.
    pub fn find(&self, name: &str) -> Result<&MediaFile> {
        let found: Vec<&MediaFile> = self.0.iter().filter(|file| file.name.eq_ignore_ascii_case(name)).collect();
        match found[..] {
            [] => Err(Error::invalid("sources_dir", format!("The media lack {name}")).hint("Check sources_dir")),
            [only] => Ok(only),
            [first, second, ..] => {
                let message = format!("{} and {} have the same name on an Amiga", first.path.display(), second.name);
                Err(Error::invalid("sources_dir", message).hint("Take one of them away"))
            }
        }
    }

    /// Every file, as it is offered to the daemon. None is opened for this.
    pub fn names_and_sizes(&self) -> Vec<Incoming> {
        self.0.iter().map(MediaFile::name_and_size).collect()
    }

    fn names(&self, is_meant: impl Fn(&str) -> bool) -> Vec<String> {
        self.0.iter().map(|it| it.name.clone()).filter(|name| is_meant(name)).collect()
    }
}

record! {
    pub struct ScanSources {
        /// The folder on this computer. Without it, `sources_dir` of the config's [defaults].
        sources_dir: Option<String> = None,
    }

    pub struct Scanned {
        /// The folder.
        sources_dir: String,
        /// Whether there is such a folder.
        exists: bool,
        /// For each machine that has any, the images of its disc, packed or not.
        iso_files: Json,
        /// Images of install discs for which there is no recipe.
        unsupported_isos: Vec<String>,
        /// The other archives.
        lha_files: Vec<String>,
        /// The machine, if only one has a disc here.
        detected_machine: Option<String>,
        /// The machines, if several have.
        ambiguous_machines: Vec<String>,
    }
}

pub fn no_folder() -> Error {
    Error::invalid("sources_dir", "No folder of media is named").hint("Give sources_dir, or set it under [defaults]")
}

impl HostTool for ScanSources {
    type Reply = Scanned;
    const TITLE: &str = "installer.scan_sources";
    const DESCRIPTION: &str = "Sorts the install discs and archives in a folder of this computer by their names.";
    const TRAITS: Traits = Traits::READ;
    const SCOPE: Scope = Scope::Fleet;

    async fn run(self, call: ToolContext<'_>) -> Result<Scanned> {
        let sources_dir =
            own_or_default(self.sources_dir, &call.fleet.settings.install.sources_dir).ok_or_else(no_folder)?;
        let exists = Path::new(&sources_dir).is_dir();
        let sources = if exists { MediaFolder::read(&sources_dir)? } else { MediaFolder::default() };
        let discs = MACHINES.iter().map(|it| (it.id, sources.names(|name| recipes::is_disc(name, it.iso_prefix))));
        let iso_files =
            Json(discs.filter(|it| !it.1.is_empty()).map(|(id, names)| (id.into(), names.into())).collect());
        let machines: Vec<String> = iso_files.0.keys().cloned().collect();
        let is_disc = |name: &str| MachineRecipe::of_disc(name).is_some() || recipes::is_unsupported_disc(name);
        Ok(Scanned {
            sources_dir,
            exists,
            iso_files,
            unsupported_isos: sources.names(recipes::is_unsupported_disc),
            lha_files: sources.names(|name| has_ending(name, ".lha") && !is_disc(name)),
            detected_machine: machines.first().filter(|_| machines.len() == 1).cloned(),
            ambiguous_machines: if machines.len() > 1 { machines } else { Vec::new() },
        })
    }
}
