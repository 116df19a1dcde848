//! What a build on this computer holds: the program to run, and libraries.

use std::path::{Path, PathBuf};

use protocol::{Error, Result};

use crate::crash::is_elf;
use crate::mirror::local_files;

/// The extensions of files that exec loads once and keeps in memory.
const LOADABLE: [&str; 9] = ["library", "device", "class", "gadget", "image", "datatype", "mcc", "mcp", "mui"];
/// The extensions of ELF files that are not programs.
const NOT_PROGRAMS: [&str; 8] = ["o", "so", "kmod", "chip", "debug", "dbg", "sym", "unstripped"];
/// How many programs an error lists.
const CANDIDATES_SHOWN: usize = 10;

/// A folder with a program and its files, or a single program.
pub struct Build {
    /// The build's folder, or the folder of the single file.
    pub folder: PathBuf,
    /// The paths of its files inside `folder`, with slashes.
    pub files: Vec<String>,
    pub is_single_file: bool,
    /// The name of the folder or the file.
    pub name: String,
    /// Its absolute path, the same however the call spelt it.
    pub whole_path: PathBuf,
}

fn has_ending(file: &str, endings: &[&str]) -> bool {
    file.rsplit_once('.').is_some_and(|(_, ending)| endings.iter().any(|it| it.eq_ignore_ascii_case(ending)))
}

/// Whether exec keeps a file of this name in memory once it has been opened.
pub fn is_loadable(file: &str) -> bool {
    has_ending(file, &LOADABLE)
}

/// The last part of a path with slashes.
pub fn file_name(file: &str) -> &str {
    file.rsplit('/').next().unwrap_or(file)
}

impl Build {
    /// Lists the build at this path. It blocks.
    pub fn at(path: &Path, exclude: &[String]) -> Result<Self> {
        let listed = local_files(path, exclude)?;
        let is_single_file = !path.is_dir();
        let folder = if is_single_file { path.parent().unwrap_or(path) } else { path };
        let below = |file: &Path| {
            // A single file is listed with an absolute path, however the call has named it.
            let top = if is_single_file { file.parent().unwrap_or(folder) } else { folder };
            let parts = file.strip_prefix(top).unwrap_or(file).iter().map(|part| part.to_string_lossy());
            parts.collect::<Vec<_>>().join("/")
        };
        let whole_path = path.canonicalize().unwrap_or(path.into());
        let name =
            path.file_name().or(whole_path.file_name()).map_or("build".into(), |name| name.to_string_lossy().into());
        Ok(Self {
            files: listed.iter().map(|file| below(&file.path)).collect(),
            folder: folder.into(),
            is_single_file,
            name,
            whole_path,
        })
    }

    pub fn is_elf(&self, file: &str) -> bool {
        is_elf(&self.folder.join(file))
    }

    /// The file that the call names, or else the only program.
    pub fn program(&self, named: Option<&str>) -> Result<&str> {
        let is_program = |file: &&String| {
            !is_loadable(file) && !has_ending(file, &NOT_PROGRAMS) && (self.is_single_file || self.is_elf(file))
        };
        let programs: Vec<&str> = self.files.iter().filter(is_program).map(String::as_str).collect();
        let problem = match (named.map(|name| name.replace('\\', "/")), &programs[..]) {
            (None, [only]) => return Ok(only),
            (None, []) => "The build has no ELF program".into(),
            (None, _) => format!("The build has {} programs", programs.len()),
            (Some(name), _) => {
                let name = name.trim_start_matches("./").to_lowercase();
                match self.files.iter().find(|file| file.to_lowercase() == name) {
                    Some(file) => return Ok(file),
                    None => format!("The build has no file {name:?}, or it is excluded"),
                }
            }
        };
        let hint = if programs.is_empty() {
            "Name a script in `program`, or give `command`".into()
        } else {
            format!("Name one in `program`: {}", programs[..programs.len().min(CANDIDATES_SHOWN)].join(", "))
        };
        Err(Error::invalid("program", problem).hint(hint))
    }

    pub fn libraries(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str).filter(|file| is_loadable(file))
    }
}
