//! Examining objects and listing drawers.

use amiga_model::{IoErr, Lock, LockSharing, ObjectInfo, ObjectKind, Pattern};

use super::objects::put_date;
use crate::abi::*;
use crate::calls::{Call, Flow, Result, methods, violation};
use crate::memory::Request;
use crate::os::Os;
use crate::tags::Tags;

pub const DATA: &str = "ExamineData";
const CONTEXT: &str = "directory context";

methods! {
    764 ParsePatternNoCase [] parse_pattern;
    768 MatchPatternNoCase [] match_pattern;
    1136 ExamineObject [WAITS] examine_object;
    1140 ExamineObjectTags [WAITS VARARGS] examine_object;
    1144 ExamineDir [WAITS] |os, call| examine_dir(os, call.args[0]);
    1148 ObtainDirContext [WAITS] obtain_dir_context;
    1152 ObtainDirContextTags [WAITS VARARGS] obtain_dir_context;
    1156 ReleaseDirContext [WAITS] release_dir_context;
}

pub struct Listing {
    drawer: Lock,
    /// Given out from the end: a file system promises no order, so a sorted one would hide a mistake.
    names: Vec<Vec<u8>>,
    fields: u32,
    pattern: u32,
    hook: u32,
    /// The last entry given out, which the next call frees.
    entry: u32,
    /// With `EX_DoCurrentDir`, the handle lent as the current directory and the one to restore.
    current_dir: Option<(u32, u32)>,
}

/// Fields that were not asked for hold junk.
fn make_data(os: &mut Os, request: Request, info: &ObjectInfo, fields: u32) -> Result<u32> {
    let (kind, link) = match &info.kind {
        ObjectKind::File => (FSO_TYPE_FILE, &[][..]),
        ObjectKind::Directory => (FSO_TYPE_DIRECTORY, &[][..]),
        ObjectKind::SoftLink(target) => (FSO_TYPE_SOFTLINK | FSOF_LINK, &target[..]),
    };
    let texts = [(EXF_NAME, &info.name[..]), (EXF_COMMENT, &info.comment[..]), (EXF_LINK, link)];
    let texts = texts.map(|(field, text)| if fields & field != 0 { text } else { b"" });
    let (data, [name, comment, link]) = os.memory.allocate_with_strings(request, texts)?;
    let [name_size, comment_size, link_size] = texts.map(|text| text.len() as u32 + 1);
    os.memory.set_all(
        data,
        &[
            (ExamineData::EXDinfo, fields),
            (ExamineData::StructSize, ExamineData::SIZE),
            (ExamineData::Type, kind),
            (ExamineData::Name, name),
            (ExamineData::NameSize, name_size),
            (ExamineData::Comment, comment),
            (ExamineData::CommentSize, comment_size),
            (ExamineData::Link, link),
            (ExamineData::LinkSize, link_size),
            (ExamineData::Protection, info.protection),
        ],
    )?;
    let size = if info.kind == ObjectKind::File { info.size } else { u64::MAX };
    os.memory.write(ExamineData::FileSize.at(data), &size.to_be_bytes())?;
    put_date(&os.memory, ExamineData::Date.at(data), info.date)?;
    let numbers =
        [(EXF_SIZE, ExamineData::FileSize), (EXF_DATE, ExamineData::Date), (EXF_PROTECTION, ExamineData::Protection)];
    for (_, field) in numbers.into_iter().filter(|(flag, _)| fields & flag == 0) {
        os.memory.write(field.at(data), &vec![0xAB; field.size as usize])?;
    }
    Ok(data)
}

fn examine_object(os: &mut Os, call: &Call) -> Result<Flow> {
    let known = [EX_StringNameInput, EX_RawStringNameInput, EX_FileHandleInput, EX_LockInput, EX_DataFields];
    let tags = Tags::read(&os.memory, call.array(0), &known)?;
    let info = if let Some(name) = tags.get(EX_StringNameInput) {
        let (dir, path) = os.path(name)?;
        os.machine.examine(dir, &path)
    } else if let Some(name) = tags.get(EX_RawStringNameInput) {
        let (dir, path) = os.path(name)?;
        os.machine.examine_link(dir, &path)
    } else if let Some(handle) = tags.get(EX_FileHandleInput) {
        os.machine.examine_file(os.file(handle)?)
    } else {
        os.machine.examine(os.lock(tags.get(EX_LockInput).ok_or(IoErr::REQUIRED_ARG_MISSING)?)?, b"")
    }?;
    make_data(os, Request::zeroed(DATA, ExamineData::SIZE), &info, EXF_ALL).map(Flow::Return)
}

fn obtain_dir_context(os: &mut Os, call: &Call) -> Result<Flow> {
    let known = [
        EX_StringNameInput,
        EX_FileHandleInput,
        EX_LockInput,
        EX_DataFields,
        EX_MatchFunc,
        EX_MatchString,
        EX_DoCurrentDir,
        EX_ResetContext,
    ];
    let tags = Tags::read(&os.memory, call.array(0), &known)?;
    if let Some(context) = tags.get(EX_ResetContext).filter(|&context| context != 0) {
        let drawer = listing(os, context)?.drawer;
        let names = os.machine.list(Some(drawer), b"")?;
        let listing = listing(os, context)?;
        listing.names = names;
        listing.fields = tags.get(EX_DataFields).unwrap_or(listing.fields);
        listing.pattern = tags.get(EX_MatchString).unwrap_or(listing.pattern);
        listing.hook = tags.get(EX_MatchFunc).unwrap_or(listing.hook);
        return Ok(Flow::Return(context));
    }
    let (dir, path) = if let Some(name) = tags.get(EX_StringNameInput) {
        os.path(name)?
    } else if let Some(handle) = tags.get(EX_FileHandleInput) {
        (None, [&os.machine.name_of_file(os.file(handle)?)?[..], b"//"].concat())
    } else {
        (os.lock(tags.get(EX_LockInput).ok_or(IoErr::REQUIRED_ARG_MISSING)?)?, Vec::new())
    };
    let names = os.machine.list(dir, &path)?;
    let drawer = os.machine.lock(dir, &path, LockSharing::Shared)?;
    let context = os.memory.allocate(Request::opaque(CONTEXT)).inspect_err(|_| os.machine.unlock(drawer))?;
    let (fields, pattern, hook) =
        (tags.get(EX_DataFields).unwrap_or(EXF_ALL), tags.value(EX_MatchString), tags.value(EX_MatchFunc));
    os.dos.listings.insert(context, Listing { drawer, names, fields, pattern, hook, entry: 0, current_dir: None });
    if tags.flag(EX_DoCurrentDir, false) {
        let lent = os.lend_lock(drawer).or_else(|failure| release(os, context).and(Err(failure)))?;
        let old = os.memory.update(os.task().address, Process::pr_CurrentDir, |_| lent)?;
        listing(os, context)?.current_dir = Some((lent, old));
    }
    Ok(Flow::Return(context))
}

fn listing(os: &mut Os, context: u32) -> Result<&mut Listing> {
    match os.dos.listings.get_mut(&context) {
        Some(listing) => Ok(listing),
        None => violation!("expected a directory context, but got {}", os.memory.describe(context)),
    }
}

fn free_entry(os: &mut Os, context: u32) -> Result<()> {
    match std::mem::take(&mut listing(os, context)?.entry) {
        0 => Ok(()),
        entry => os.memory.reclaim(entry, DATA),
    }
}

fn examine_dir(os: &mut Os, context: u32) -> Result<Flow> {
    free_entry(os, context)?;
    let &mut Listing { drawer, fields, pattern, hook, .. } = listing(os, context)?;
    let filter = if pattern != 0 && hook == 0 { Some(Pattern::parse(&os.memory.string(pattern)?)?) } else { None };
    let info = loop {
        let name = listing(os, context)?.names.pop().ok_or(IoErr::NO_MORE_ENTRIES)?;
        match os.machine.examine_link(Some(drawer), &name) {
            _ if filter.as_ref().is_some_and(|filter| !filter.matches(&name)) => {}
            Err(IoErr::OBJECT_NOT_FOUND) => {}
            other => break other?,
        }
    };
    let entry = make_data(os, Request::zeroed(DATA, ExamineData::SIZE).lent(), &info, fields)?;
    listing(os, context)?.entry = entry;
    if hook == 0 {
        return Ok(Flow::Return(entry));
    }
    let then = move |os: &mut Os, wanted| if wanted != 0 { Ok(Flow::Return(entry)) } else { examine_dir(os, context) };
    let function = os.memory.get(hook, Hook::h_Entry)?;
    Ok(Flow::Call { entry: function, arguments: [hook, pattern, entry], fresh_stack: false, then: Box::new(then) })
}

fn release(os: &mut Os, context: u32) -> Result<()> {
    free_entry(os, context)?;
    if let Some(listing) = os.dos.listings.remove(&context) {
        os.machine.unlock(listing.drawer);
        if let Some((lent, old)) = listing.current_dir {
            os.memory.set(os.task().address, Process::pr_CurrentDir, old)?;
            os.take_back(lent)?;
        }
    }
    os.memory.free(context, CONTEXT)
}

fn release_dir_context(os: &mut Os, call: &Call) -> Result<Flow> {
    if call.args[0] != 0 {
        release(os, call.args[0])?;
    }
    Ok(Flow::ReturnNothing)
}

/// The parsed form of a pattern is private, so its text will do.
fn parse_pattern(os: &mut Os, call: &Call) -> Result<Flow> {
    let text = os.memory.string(call.args[0])?;
    if Pattern::parse(&text).is_err() || os.memory.put_string(call.args[1], call.args[2], &text)? < text.len() {
        return os.set_io_err(IoErr::BAD_TEMPLATE.0).map(|()| Flow::Return(u32::MAX));
    }
    Ok(Flow::Return(Pattern::is_wild(&text).into()))
}

fn match_pattern(os: &mut Os, call: &Call) -> Result<Flow> {
    Ok(Flow::Return(Pattern::parse(&os.memory.string(call.args[0])?)?.matches(&os.memory.string(call.args[1])?).into()))
}
