//! Gives frames their source lines, from the user's unstripped files.

use std::cmp::Reverse;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use protocol::{Error, Result};

use super::identity::{Identity, Match, identify};
use super::inference;
use super::program::{Program, plain};
use super::report::{Frame, Report};

const LARGEST_FILE: u64 = 1 << 30;
const FILES_SEARCHED: usize = 100_000;
const FILES_TRIED: usize = 8;
const ELF_MAGIC: [u8; 4] = *b"\x7fELF";
/// What people put after a program's name for the copy with symbols.
const SEPARATORS: [char; 3] = ['.', '_', '-'];
const MARKS: [&str; 6] = ["debug", "dbg", "unstripped", "sym", "elf", "db"];

/// ELF files on this computer.
#[derive(Default)]
pub struct Sources {
    files: Vec<PathBuf>,
    /// Those that stand for the program whatever their names.
    program: Vec<PathBuf>,
    /// Whether these are the files that the crashed job was started from.
    was_just_run: bool,
}

pub fn is_elf(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file()
        && fleet_client::local_access::check(path).is_ok()
        && fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == ELF_MAGIC
}

fn read(path: &Path) -> Option<Vec<u8>> {
    fs::metadata(path).ok().filter(|it| it.len() <= LARGEST_FILE).and_then(|_| fs::read(path).ok())
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

impl Sources {
    /// One file, or all below a folder.
    pub fn at(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            if !is_elf(path) || read(path).is_none_or(|file| Program::parse(&file).is_none()) {
                let problem = if path.exists() { "is no PowerPC ELF file of up to 1 GiB" } else { "does not exist" };
                return Err(Error::invalid("elf", format!("{} {problem}", path.display()))
                    .hint("Give the unstripped program on this computer, or the folder that holds it"));
            }
            return Ok(Self { files: vec![path.into()], program: vec![path.into()], was_just_run: false });
        }
        let (mut files, mut folders, mut budget) = (Vec::new(), vec![path.to_path_buf()], 0..FILES_SEARCHED);
        while let Some(folder) = folders.pop() {
            for (entry, _) in fs::read_dir(folder).into_iter().flatten().flatten().zip(&mut budget) {
                if entry.file_type().is_ok_and(|it| it.is_dir()) { &mut folders } else { &mut files }
                    .push(entry.path());
            }
        }
        files.sort_by_key(|file| (file.components().count(), file.clone()));
        Ok(Self { files, ..Self::default() })
    }

    /// For a build that is deployed. A single file's copy with symbols may lie next to it.
    pub fn beside(path: &Path) -> Self {
        if path.is_dir() {
            return Self { was_just_run: true, ..Self::at(path).unwrap_or_default() };
        }
        let marked = SEPARATORS.iter().flat_map(|it| MARKS.map(|mark| format!("{}{it}{mark}", name_of(path))));
        let files = marked.map(|name| path.with_file_name(name)).chain([path.into()]).collect();
        Self { files, program: Vec::new(), was_just_run: true }
    }

    /// Takes this file of the build for the program.
    pub fn running(mut self, path: &str) -> Self {
        if self.program.is_empty() {
            self.program = self.files_for(path);
        }
        self
    }

    /// Best first: by how many of its folders the module's path has too, and then a copy that is marked as unstripped.
    fn files_for(&self, module: &str) -> Vec<PathBuf> {
        let module = module.to_lowercase();
        let mut parts = module.rsplit([':', '/']);
        let name = parts.next().unwrap_or_default();
        let rank = |file: &PathBuf| {
            let is_marked = match name_of(file).to_lowercase().strip_prefix(name)? {
                "" => false,
                rest => MARKS.contains(&rest.strip_prefix(SEPARATORS)?).then_some(true)?,
            };
            let folders = file.ancestors().skip(1).map(|folder| name_of(folder).to_lowercase());
            Some(Reverse((folders.zip(parts.clone()).take_while(|(ours, its)| ours == its).count(), is_marked)))
        };
        let mut named: Vec<_> = self.files.iter().filter_map(|file| Some((rank(file)?, file))).collect();
        named.retain(|(_, file)| is_elf(file));
        named.sort_by_key(|(rank, _)| *rank);
        let plain = named.iter().find(|(Reverse((_, is_marked)), _)| !is_marked).map(|(_, file)| *file);
        let is_current =
            |file: &&PathBuf| plain.is_none_or(|it| it.parent() != file.parent() || has_same_code(it, file));
        named.iter().map(|(_, file)| *file).filter(is_current).take(FILES_TRIED).cloned().collect()
    }

    /// Adds what the files know, and sums the report up. Says whether each file that was tried is certainly the build
    /// that crashed, so that the result is worth keeping.
    pub fn explain(&self, report: &mut Report) -> bool {
        let mut modules: Vec<Option<String>> = Vec::new();
        for frame in report.frames.iter().rev().chain(&report.link).filter(|frame| frame.section.is_some()) {
            if !modules.contains(&frame.module) {
                modules.push(frame.module.clone());
            }
        }
        let files_of = |module: &Option<String>| match module.as_deref().map(|it| self.files_for(it)) {
            Some(files) if !files.iter().any(|file| self.program.contains(file)) => files,
            _ => self.program.clone(),
        };
        let mut chosen: Vec<_> = modules.iter().map(files_of).collect();
        if let Some(outermost) = chosen.iter().all(Vec::is_empty).then(|| chosen.first_mut()).flatten() {
            outermost.clone_from(&self.program);
        }
        let mut is_certain = true;
        for (module, files) in modules.iter().zip(chosen) {
            is_certain &= self.explain_module(&files, module.as_deref(), report);
        }
        if let Some(path) = self.program.first().filter(|_| modules.is_empty())
            && with_program(path, |program| infer(program, path, report)) == Some(true)
        {
            is_certain &= self.vouch_for(path, report);
        }
        for frame in report.frames.iter_mut().chain(&mut report.link) {
            frame.function = frame.function.as_deref().map(plain);
        }
        report.add_caller();
        report.sum_up();
        is_certain
    }

    /// Uses the first of the files that may be the module's build, and says whether it certainly is.
    fn explain_module(&self, files: &[PathBuf], module: Option<&str>, report: &mut Report) -> bool {
        let match_of = |path: &Path| with_program(path, |program| identify(program, report, module)).flatten();
        let matches: Vec<_> = files.iter().filter_map(|path| Some((path, match_of(path)?))).collect();
        let same = matches.iter().find(|(_, found)| found.identity == Identity::Same);
        let Some(&(path, Match { identity, correction })) = same.or(matches.first()) else {
            if let Some(first) = files.first() {
                report.note(format!("{} is not the build that crashed, so it was not used.", first.display()));
            }
            return files.is_empty();
        };
        with_program(path, |program| add_lines(program, path, module, correction, report));
        identity == Identity::Same || self.vouch_for(path, report)
    }

    /// For a file that the report can neither confirm nor rule out. Only one that has just been run is certain.
    fn vouch_for(&self, path: &Path, report: &mut Report) -> bool {
        if !self.was_just_run {
            report.note(format!(
                "Nothing shows that {} is the build that crashed. If it was built since, the lines may be wrong.",
                path.display()
            ));
        }
        self.was_just_run
    }
}

/// `None` if the file is no program.
fn with_program<T>(path: &Path, work: impl FnOnce(&Program<'_>) -> T) -> Option<T> {
    read(path).as_deref().and_then(Program::parse).map(|program| work(&program))
}

fn has_same_code(one: &Path, other: &Path) -> bool {
    one == other || with_program(one, |one| with_program(other, |other| one.has_same_code(other))) == Some(Some(true))
}

fn infer(program: &Program<'_>, path: &Path, report: &mut Report) -> bool {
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
            (frame.module, frame.inferred) = (Some(name_of(path)), true);
        }
    }
    add_lines(program, path, Some(&name_of(path)), 0, report);
    true
}

/// `correction` is added to each offset.
fn add_lines(program: &Program<'_>, path: &Path, module: Option<&str>, correction: u32, report: &mut Report) {
    let is_its = |frame: &Frame| frame.module.as_deref() == module && frame.section.is_some();
    let address_of = |frame: &Frame| frame.linked_address(program).filter(|_| is_its(frame))?.checked_add(correction);
    if !program.has_lines() {
        report.note(format!("{} has no source lines. Build it with -g or -gstabs, and without -gz.", path.display()));
    }
    // A return address is that of the instruction after the call, which may be on the next line.
    let unfold = |frame: &Frame, is_return: bool| {
        let Some(address) = address_of(frame) else { return vec![frame.clone()] };
        let places = program.places(address.saturating_sub(if is_return { 4 } else { 0 }));
        let outermost = places.len() - 1;
        let frames = places.into_iter().enumerate().map(|(index, place)| Frame {
            function: place.function.or(frame.function.clone()),
            line: if place.file.is_some() { place.line } else { frame.line },
            file: place.file.or(frame.file.clone()),
            inlined: index < outermost,
            ..frame.clone()
        });
        frames.collect()
    };
    let first = report.frames.iter().find(|frame| !frame.inlined);
    let access = first.and_then(address_of).and_then(|address| program.instruction(address)?.access(&[]));
    report.is_write = report.is_write.or(access.filter(|_| report.fault_address.is_some()).map(|it| it.is_write));
    let mut is_return = false;
    let frames = report.frames.iter().filter(|frame| !(frame.inlined && is_its(frame)));
    let frames = frames.flat_map(|frame| {
        let unfolded = unfold(frame, is_return);
        is_return |= !frame.inlined;
        unfolded
    });
    report.frames = frames.collect();
    report.link = report.link.as_ref().and_then(|link| unfold(link, true).pop());
}
