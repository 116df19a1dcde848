//! Checks of how dos.library handles files, drawers and volumes.

use alloc::format;
use alloc::vec::Vec;

use protocol::amiga::date::DateStamp;
use protocol::amiga::protection::{EXDF_NO_DELETE, EXDF_NO_WRITE};

use super::{CheckContext, CheckFailure, CheckResult, NamedCheck, expect};
use crate::base::dos_error::DosError;
use crate::base::path::Path;
use crate::base::text;
use crate::platform::{DosListKind, FileKind, FileOpenMode};
use crate::runtime::files::replace::{FileAttributes, discard};
use crate::runtime::files::{read_range, write_scratch};

pub(super) const CHECKS: &[NamedCheck] = &[
    ("files can be written, and read from an offset", read_and_write),
    ("names ignore case and are never patterns", names),
    ("protection, comment and date are kept", attributes),
    ("a new file is exclusive, an updated one shared", sharing),
    ("a write into an open file changes its date", date_of_open_file),
    ("Rename does not replace, changes letter case, and moves a link itself", rename),
    ("Delete refuses a drawer that is not empty, and deletes a link itself", delete),
    ("a lock gives a path that starts with the device", real_path),
    ("a missing volume fails without a requester", missing_volume),
    ("NIL: is not a file system, and T: is one", handlers),
    ("volumes and assigns are listed", dos_list),
    ("the drawers that were added to LIBS: are found", added_drawers),
    ("SYS: can be flushed", flush),
    ("what protection bits do to deleting and to new drawers", protected),
    ("the limits that each volume states", volume_limits),
    ("what a lock in ENV: is called", env),
];

/// Creates a file of ten bytes in the scratch drawer.
fn create_file(context: &CheckContext<'_>, name: &[u8]) -> Result<Path, CheckFailure> {
    let path = context.scratch.join(name);
    write_scratch(context.os, &path, b"0123456789")?;
    Ok(path)
}

fn read_and_write(context: &mut CheckContext<'_>) -> CheckResult {
    expect(read_range(context.os, &create_file(context, b"a")?, 7, 100)?, (b"789".to_vec(), 10))
}

fn names(context: &mut CheckContext<'_>) -> CheckResult {
    let name = b"\xe9 \"q\" * #? $x";
    create_file(context, name)?;
    expect(context.os.examine(&context.scratch.join(b"\xc9 \"Q\" * #? $X"))?.name, name.to_vec())?;
    let listed: Result<Vec<_>, _> = context.os.list(&context.scratch)?.map(|info| info.map(|info| info.name)).collect();
    expect(listed?, [name.to_vec()].into())
}

fn attributes(context: &mut CheckContext<'_>) -> CheckResult {
    let path = create_file(context, b"a")?;
    let date = DateStamp { days: 9000, minute: 61, tick: 100 };
    let fresh = context.os.examine(&path)?.protection;
    FileAttributes { protection: 0x42, comment: b"n\xf6te".to_vec(), date: Some(date) }.apply(context.os, &path)?;
    let info = context.os.examine(&path)?;
    expect((info.protection, info.comment, info.date, info.size), (0x42, b"n\xf6te".to_vec(), date, 10))?;
    Ok(format!("a new file has the bits {fresh:#x}"))
}

fn date_of_open_file(context: &mut CheckContext<'_>) -> CheckResult {
    let path = create_file(context, b"a")?;
    let old = DateStamp { days: 9000, minute: 0, tick: 0 };
    context.os.set_date(&path, old)?;
    let mut reader = context.os.open(&path, FileOpenMode::Existing)?;
    let mut writer = context.os.open(&path, FileOpenMode::Existing)?;
    expect(reader.examine()?.date, old)?;
    writer.write(b"x")?;
    expect(reader.examine()?.date == old, false)
}

fn added_drawers(context: &mut CheckContext<'_>) -> CheckResult {
    let drawers = context.os.added_drawers(&Path::from_bytes(b"LIBS:"))?;
    Ok(format!(
        "{:?}; compare that with `Assign`",
        drawers.iter().map(|drawer| format!("{drawer}")).collect::<Vec<_>>()
    ))
}

fn sharing(context: &mut CheckContext<'_>) -> CheckResult {
    let path = context.scratch.join(b"a");
    // Opens the file in the mode `first`, and returns the error of opening it a second time meanwhile.
    let second_opener =
        |first| context.os.open(&path, first).map(|_held| context.os.open(&path, FileOpenMode::Existing).err());
    expect(
        (second_opener(FileOpenMode::New)?, second_opener(FileOpenMode::Update)?),
        (Some(DosError::OBJECT_IN_USE), None),
    )
}

fn rename(context: &mut CheckContext<'_>) -> CheckResult {
    let (first, second) = (create_file(context, b"a")?, create_file(context, b"b")?);
    expect(context.os.rename(&first, &second), Err(DosError::OBJECT_EXISTS))?;
    expect(context.os.rename(&first, &context.scratch.join(b"c")), Ok(()))?;
    rename_case_and_link(context)
}

/// Renames a file to another letter case, and checks that renaming a link to it does not rename the file.
fn rename_case_and_link(context: &mut CheckContext<'_>) -> CheckResult {
    let lower = create_file(context, b"a")?;
    let upper = context.scratch.join(b"A");
    let link = context.scratch.join(b"link");
    let moved = context.scratch.join(b"moved");
    context.os.rename(&lower, &upper)?;
    context.os.make_soft_link(&link, upper.as_c_str())?;
    context.os.rename(&link, &moved)?;
    let name = context.os.examine(&moved).map(|info| info.name);
    context.os.delete(&moved)?;
    expect(name?, b"A".to_vec())
}

fn delete(context: &mut CheckContext<'_>) -> CheckResult {
    let kept = create_file(context, b"a")?;
    let link = context.scratch.join(b"link");
    expect(context.os.delete(&context.scratch), Err(DosError::DIRECTORY_NOT_EMPTY))?;
    context.os.make_soft_link(&link, context.scratch.as_c_str())?;
    let listed = context.os.list(&context.scratch)?.map_while(Result::ok).find(|info| info.name == b"link");
    expect(listed.map(|info| (info.kind, info.link)), Some((FileKind::SoftLink, context.scratch.as_bytes().to_vec())))?;
    expect((context.os.delete(&link), context.os.examine(&kept).is_ok()), (Ok(()), true))
}

fn real_path(context: &mut CheckContext<'_>) -> CheckResult {
    let real = context.os.real_path(&create_file(context, b"a")?)?;
    expect(
        real.split().map(|(drawer, name)| (drawer, name.to_vec())),
        Some((context.os.real_path(&context.scratch)?, b"a".into())),
    )?;
    expect(context.os.examine(&real)?.size, 10)?;
    Ok(format!("SYS: is {}", context.os.real_path(&Path::from_bytes(b"SYS:"))?))
}

fn missing_volume(context: &mut CheckContext<'_>) -> CheckResult {
    let volume = Path::from_bytes(b"MCPdNoSuchVolume:");
    let errors = (context.os.examine(&volume).err(), context.os.is_file_system(&volume).err());
    expect(errors, (Some(DosError::DEVICE_NOT_MOUNTED), Some(DosError::DEVICE_NOT_MOUNTED)))
}

fn handlers(context: &mut CheckContext<'_>) -> CheckResult {
    expect([b"NIL:", &b"T:"[..]].map(|name| context.os.is_file_system(&Path::from_bytes(name))), [Ok(false), Ok(true)])
}

fn dos_list(context: &mut CheckContext<'_>) -> CheckResult {
    let (volumes, assigns) = (context.os.dos_list(DosListKind::Volumes)?, context.os.dos_list(DosListKind::Assigns)?);
    expect((volumes.is_empty(), assigns.iter().any(|assign| text::same_name(&assign.name, b"C"))), (false, true))?;
    let space = context.os.disk_space(&Path::from_bytes(b"SYS:"))?;
    Ok(format!("{} and {}; SYS: has {} of {} bytes free", volumes.len(), assigns.len(), space.free, space.total))
}

fn flush(context: &mut CheckContext<'_>) -> CheckResult {
    expect(context.os.flush(&Path::from_bytes(b"SYS:")), Ok(()))
}

/// Reports how protection bits behave. It expects nothing, since the daemon copes with either behaviour.
fn protected(context: &mut CheckContext<'_>) -> CheckResult {
    let path = create_file(context, b"a")?;
    let drawer = context.scratch.join(b"drawer");
    context.os.set_protection(&path, EXDF_NO_WRITE)?;
    let deleted = context.os.delete(&path);
    discard(context.os, &path)?;
    context.os.set_protection(&context.scratch, EXDF_NO_DELETE)?;
    let inherited = context.os.make_drawer(&drawer).and_then(|()| context.os.examine(&drawer));
    context.os.set_protection(&context.scratch, 0)?;
    discard(context.os, &drawer)?;
    Ok(format!("without w, Delete gives {deleted:?}; below a drawer without d, one has {:#x}", inherited?.protection))
}

fn volume_limits(context: &mut CheckContext<'_>) -> CheckResult {
    let mut lines = Vec::new();
    for entry in context.os.dos_list(DosListKind::Volumes)? {
        let volume = Path::from_bytes(&[&entry.name[..], b":"].concat());
        let (name, size) = (context.os.longest_name(&volume), context.os.largest_file(&volume));
        lines.push(format!("{volume} names {name:?}, sizes {size:?}"));
    }
    Ok(lines.join("; "))
}

fn env(context: &mut CheckContext<'_>) -> CheckResult {
    let env = Path::from_bytes(b"ENV:");
    context.os.examine(&env)?;
    Ok(format!("{:?}", context.os.real_path(&env).map(|real| format!("{real}"))))
}
