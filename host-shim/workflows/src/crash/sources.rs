//! Adds function names and source lines to a report's frames, from the user's unstripped ELF files.

use std::cmp::Reverse;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use protocol::{Error, Result};

use super::identity::{BuildCertainty, BuildMatch, identify};
use super::inference;
use super::program::{DebugProgram, demangle};
use super::report::{CrashDetails, CrashFrame};

const MAX_FILE_BYTES: u64 = 1 << 30;
/// The most entries that are read when a folder is searched.
const MAX_ENTRIES_SEARCHED: usize = 100_000;
/// The most files that are tried for one module.
const MAX_FILES_TRIED: usize = 8;
const ELF_MAGIC: [u8; 4] = *b"\x7fELF";
/// A program's copy with symbols is usually named with one of these separators and a suffix, as in `paint.debug`.
const SEPARATORS: [char; 3] = ['.', '_', '-'];
const DEBUG_SUFFIXES: [&str; 6] = ["debug", "dbg", "unstripped", "sym", "elf", "db"];

/// The files on this computer that may hold debug information for a crash.
#[derive(Default)]
pub struct DebugSources {
    files: Vec<PathBuf>,
    /// The files that are taken for the crashed program, even if their names differ from its name.
    program: Vec<PathBuf>,
    /// Whether these are the files that the crashed job was started from.
    was_just_run: bool,
}

/// How well a file's path matches a module's. Greater is better, and the second field breaks ties.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct FileRank {
    /// How many of the innermost folders have the same names in both paths.
    shared_folders: usize,
    /// Whether the name has a suffix such as `.debug`.
    is_debug_copy: bool,
}

/// Whether this is a file that the caller may read and that starts like an ELF file.
pub fn is_elf(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file()
        && fleet_client::local_access::check(path).is_ok()
        && fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == ELF_MAGIC
}

/// Reads a whole file. `None` if that fails or the file is too large.
fn read(path: &Path) -> Option<Vec<u8>> {
    if fs::metadata(path).ok()?.len() > MAX_FILE_BYTES {
        return None;
    }
    fs::read(path).ok()
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

impl DebugSources {
    /// Uses one file, or all the files below a folder.
    pub fn at(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            if !is_elf(path) || read(path).is_none_or(|file| DebugProgram::parse(&file).is_none()) {
                let problem = if path.exists() { "is not a PowerPC ELF file of up to 1 GiB" } else { "does not exist" };
                return Err(Error::invalid("elf", format!("{} {problem}", path.display()))
                    .hint("Give the unstripped program on this computer, or the folder that holds it"));
            }
            return Ok(Self { files: vec![path.into()], program: vec![path.into()], was_just_run: false });
        }

        let mut files = Vec::new();
        let mut folders = vec![path.to_path_buf()];
        let mut entries_left = MAX_ENTRIES_SEARCHED;
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(entries_left) {
                entries_left -= 1;
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push(entry.path());
                } else {
                    files.push(entry.path());
                }
            }
        }
        files.sort_by_key(|file| (file.components().count(), file.clone()));
        Ok(Self { files, ..Self::default() })
    }

    /// Uses the files of a build that is being run. For a single program, that includes any debug copy next to it.
    pub fn for_build(path: &Path) -> Self {
        if path.is_dir() {
            return Self { was_just_run: true, ..Self::at(path).unwrap_or_default() };
        }
        let debug_names = SEPARATORS
            .iter()
            .flat_map(|separator| DEBUG_SUFFIXES.map(|suffix| format!("{}{separator}{suffix}", name_of(path))));
        let files = debug_names.map(|name| path.with_file_name(name)).chain([path.into()]).collect();
        Self { files, program: Vec::new(), was_just_run: true }
    }

    /// Says which file of the build is the program that was run, unless the user has named one.
    pub fn with_main_program(mut self, path: &str) -> Self {
        if self.program.is_empty() {
            self.program = self.files_for(path);
        }
        self
    }

    /// The ELF files that are named like this module, best first.
    fn files_for(&self, module: &str) -> Vec<PathBuf> {
        let module = module.to_lowercase();
        let mut module_parts = module.rsplit([':', '/']);
        let name = module_parts.next().unwrap_or_default();
        let rank = |file: &PathBuf| {
            let is_debug_copy = match name_of(file).to_lowercase().strip_prefix(name)? {
                "" => false,
                rest if DEBUG_SUFFIXES.contains(&rest.strip_prefix(SEPARATORS)?) => true,
                _ => return None,
            };
            let folders = file.ancestors().skip(1).map(|folder| name_of(folder).to_lowercase());
            let shared_folders = folders.zip(module_parts.clone()).take_while(|(ours, theirs)| ours == theirs).count();
            Some(FileRank { shared_folders, is_debug_copy })
        };
        let mut ranked: Vec<_> = self.files.iter().filter_map(|file| Some((rank(file)?, file))).collect();
        ranked.retain(|(_, file)| is_elf(file));
        ranked.sort_by_key(|(rank, _)| Reverse(*rank));

        // A debug copy whose code differs from the program next to it is left over from another build.
        let program = ranked.iter().find(|(rank, _)| !rank.is_debug_copy).map(|(_, file)| *file);
        let is_current = |file: &&PathBuf| {
            program.is_none_or(|program| program.parent() != file.parent() || has_same_code(program, file))
        };
        ranked.iter().map(|(_, file)| *file).filter(is_current).take(MAX_FILES_TRIED).cloned().collect()
    }

    /// Adds function names and source lines to the report, and writes its summary.
    ///
    /// Returns whether every file that was tried is certainly the build that crashed, so that the result is worth
    /// saving.
    pub fn explain(&self, report: &mut CrashDetails) -> bool {
        // The modules of the stack trace, outermost first.
        let mut modules: Vec<Option<String>> = Vec::new();
        for frame in report.frames.iter().rev().chain(&report.link).filter(|frame| frame.section.is_some()) {
            if !modules.contains(&frame.module) {
                modules.push(frame.module.clone());
            }
        }

        let files_of = |module: &Option<String>| match module.as_deref().map(|name| self.files_for(name)) {
            Some(files) if !files.iter().any(|file| self.program.contains(file)) => files,
            _ => self.program.clone(),
        };
        let mut chosen: Vec<_> = modules.iter().map(files_of).collect();
        // If no name matches, the outermost module is taken for the program.
        if chosen.iter().all(Vec::is_empty)
            && let Some(outermost) = chosen.first_mut()
        {
            outermost.clone_from(&self.program);
        }

        let mut is_certain = true;
        for (module, files) in modules.iter().zip(chosen) {
            is_certain &= self.explain_module(&files, module.as_deref(), report);
        }
        if modules.is_empty()
            && let Some(path) = self.program.first()
            && with_program(path, |program| add_inferred_lines(program, path, report)) == Some(true)
        {
            is_certain &= self.trust_unproven(path, report);
        }

        for frame in report.frames.iter_mut().chain(&mut report.link) {
            frame.function = frame.function.as_deref().map(demangle);
        }
        report.add_caller();
        report.summarize();
        is_certain
    }

    /// Adds one module's source lines from the file that matches it best.
    ///
    /// Returns false if a doubt remains: all the files are other builds, or the one that was used may be.
    fn explain_module(&self, files: &[PathBuf], module: Option<&str>, report: &mut CrashDetails) -> bool {
        let match_of = |path: &Path| with_program(path, |program| identify(program, report, module)).flatten();
        let matches: Vec<_> = files.iter().filter_map(|path| Some((path, match_of(path)?))).collect();
        let same = matches.iter().find(|(_, found)| found.certainty == BuildCertainty::Same);
        let Some(&(path, BuildMatch { certainty, correction })) = same.or(matches.first()) else {
            if let Some(first) = files.first() {
                let has_lines = report.frames.iter().any(|frame| frame.line.is_some());
                let origin =
                    if has_lines { " The lines that are shown were found earlier or in another file." } else { "" };
                report.note(format!("{} is not the build that crashed, so it was not used.{origin}", first.display()));
            }
            return files.is_empty();
        };
        with_program(path, |program| add_lines(program, path, module, correction, report));
        certainty == BuildCertainty::Same || self.trust_unproven(path, report)
    }

    /// Decides whether to trust a file that the report can neither confirm nor rule out.
    ///
    /// Only a file that has just been run is trusted. For any other, the report gets a warning.
    fn trust_unproven(&self, path: &Path, report: &mut CrashDetails) -> bool {
        if !self.was_just_run {
            report.note(format!(
                "Nothing shows that {} is the build that crashed. If it was built since, the lines may be wrong.",
                path.display()
            ));
        }
        self.was_just_run
    }
}

/// Parses the file and passes it to `work`. `None` if it cannot be read or is not a PowerPC ELF file.
fn with_program<T>(path: &Path, work: impl FnOnce(&DebugProgram<'_>) -> T) -> Option<T> {
    read(path).as_deref().and_then(DebugProgram::parse).map(|program| work(&program))
}

fn has_same_code(one: &Path, other: &Path) -> bool {
    one == other || with_program(one, |one| with_program(other, |other| one.has_same_code(other))) == Some(Some(true))
}

/// Infers where the program was loaded, and adds source lines on that basis. Returns whether it could.
fn add_inferred_lines(program: &DebugProgram<'_>, path: &Path, report: &mut CrashDetails) -> bool {
    let Some((pc, linked)) = report.registers.pc.zip(inference::linked_pc(program, report)) else {
        report.note(
            "Nothing says where the program was loaded, and the registers do not single out one instruction. For a \
             source line, make it crash again outside the sandbox.",
        );
        return false;
    };
    for frame in report.frames.iter_mut().chain(&mut report.link) {
        let linked = frame.address.map(|address| address.wrapping_sub(pc).wrapping_add(linked));
        if let Some((section, offset)) = linked.and_then(|address| program.section_and_offset(address)) {
            (frame.section, frame.offset) = (Some(section), Some(offset));
            frame.module = Some(name_of(path));
            frame.inferred = true;
        }
    }
    add_lines(program, path, Some(&name_of(path)), 0, report);
    true
}

/// Adds source lines to the frames of one module, with `correction` added to each offset.
fn add_lines(
    program: &DebugProgram<'_>,
    path: &Path,
    module: Option<&str>,
    correction: u32,
    report: &mut CrashDetails,
) {
    let is_in_module = |frame: &CrashFrame| frame.module.as_deref() == module && frame.section.is_some();
    let address_of = |frame: &CrashFrame| {
        if !is_in_module(frame) {
            return None;
        }
        frame.linked_address(program)?.checked_add(correction)
    };
    if !program.has_lines() {
        report.note(format!("{} has no source lines. Build it with -g or -gstabs, and without -gz.", path.display()));
    }

    // Expands a frame into one for each function that is inlined at its address, and one for the function itself.
    let unfold = |frame: &CrashFrame, is_return: bool| {
        let Some(address) = address_of(frame) else { return vec![frame.clone()] };
        // A return address is that of the instruction after the call, which may be on the next source line.
        let locations = program.locations(address.saturating_sub(if is_return { 4 } else { 0 }));
        let outermost = locations.len() - 1;
        let frames = locations.into_iter().enumerate().map(|(index, location)| CrashFrame {
            function: location.function.or(frame.function.clone()),
            line: if location.file.is_some() { location.line } else { frame.line },
            file: location.file.or(frame.file.clone()),
            inlined: index < outermost,
            ..frame.clone()
        });
        frames.collect()
    };

    // The instruction that trapped shows whether the access was a write.
    if report.is_write.is_none() && report.fault_address.is_some() {
        let first = report.frames.iter().find(|frame| !frame.inlined);
        let access = first.and_then(address_of).and_then(|address| program.instruction(address)?.access(&[]));
        report.is_write = access.map(|access| access.is_write);
    }

    // The module's inlined frames from an earlier pass are dropped, since `unfold` makes them again.
    let mut frames = Vec::new();
    let mut is_return = false;
    for frame in report.frames.iter().filter(|frame| !(frame.inlined && is_in_module(frame))) {
        frames.extend(unfold(frame, is_return));
        is_return |= !frame.inlined;
    }
    report.frames = frames;
    report.link = report.link.as_ref().and_then(|link| unfold(link, true).pop());
}
