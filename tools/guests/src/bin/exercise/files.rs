//! Files, drawers, variables and the system's lists.

use guests::abi::*;
use guests::*;

unsafe fn fails_with(result: u32, error: u32) {
    assert_eq!((result, dos(IoErr, [])), (0, error));
}

pub unsafe fn files() {
    let drawer = dos(CreateDir, [at(c"Work:Drawer")]);
    let old = dos(SetCurrentDir, [drawer]);
    let file = dos(Open, [at(c"File"), MODE_NEWFILE]);
    assert_eq!(dos(Write, [file, at(b"abcdef"), 6]), 6);
    fails_with(dos(Open, [at(c"file"), MODE_OLDFILE]), ERROR_OBJECT_IN_USE);
    fails_with(dos(ChangeFilePosition, [file, 0, 7, OFFSET_BEGINNING]), ERROR_SEEK_ERROR);
    assert_ne!(dos(ChangeFilePosition, [file, u32::MAX, -2i32 as u32, OFFSET_END]), 0);
    assert_eq!(
        (call_wide(dos_interface(), GetFilePosition, [file]), call_wide(dos_interface(), GetFileSize, [file])),
        (4, 6)
    );
    let mut buffer = [0u8; 64];
    assert_eq!((dos(Read, [file, at_mut(&mut buffer), 64]), text(at(&buffer))), (2, &b"ef"[..]));
    dos(Close, [file]);

    dos(SetComment, [at(c"File"), at(c"note")]);
    dos(SetDate, [at(c"File"), at(&[100u32, 2, 3])]);
    dos(MakeLink, [at(c"Link"), at(c"File"), LINK_SOFT]);
    let data = dos(ExamineObject, [at(&[EX_StringNameInput, at(c"Link"), TAG_DONE])]);
    assert_eq!(
        (peek(data + Protection), peek(data + Date), text(peek(data + Comment))),
        (EXDF_NO_EXECUTE, 100, &b"note"[..])
    );
    dos(FreeDosObject, [DOS_EXAMINEDATA, data]);
    let context = dos(ObtainDirContext, [at(&[EX_LockInput, drawer, TAG_DONE])]);
    while let entry @ 1.. = dos(ExamineDir, [context]) {
        say!("{} {}", text(peek(entry + Name)).escape_ascii(), peek(entry + Type) & FSO_TYPE_MASK);
    }
    fails_with(0, ERROR_NO_MORE_ENTRIES);
    dos(ReleaseDirContext, [context]);

    let parent = dos(ParentDir, [drawer]);
    assert_eq!(dos(SameLock, [parent, drawer]), LOCK_SAME_VOLUME);
    dos(DevNameFromLock, [drawer, at_mut(&mut buffer), 64, DN_FULLPATH]);
    assert_eq!(text(at(&buffer)), b"DH1:Drawer");
    dos(UnLock, [parent]);
    dos(UnLock, [dos(SetCurrentDir, [old])]);
    fails_with(dos(Lock, [at(c"Missing:"), SHARED_LOCK]), ERROR_DEVICE_NOT_MOUNTED);

    dos(SetVar, [at(c"Name"), at(c"value\nrest"), u32::MAX, GVF_GLOBAL_ONLY]);
    assert_eq!((dos(GetVar, [at(c"NAME"), at_mut(&mut buffer), 64, 0]), text(at(&buffer))), (5, &b"value"[..]));
    let info = dos(AllocDosObject, [DOS_INFODATA, 0]);
    assert_ne!(dos(GetDiskInfo, [at(&[GDI_StringNameInput, at(c"Work:"), GDI_InfoData, info, TAG_DONE])]), 0);
    assert_eq!(peek(info + id_NumBlocksUsed), 1);
    dos(FreeDosObject, [DOS_INFODATA, info]);
}

pub unsafe fn lists() {
    let flags = LDF_READ | LDF_VOLUMES | LDF_ASSIGNS;
    let mut node = dos(LockDosList, [flags]);
    while let next @ 1.. = dos(NextDosEntry, [node, flags]) {
        node = next;
        let multiple = peek(node + dol_Type) == DLT_LOCK && peek(node + an_MultiAssignList) != 0;
        say!("{}:{}", text(peek(node + dol_Name) * 4 + 1).escape_ascii(), if multiple { "+" } else { "" });
    }
    dos(UnLockDosList, [flags]);

    let mut names = [0; 8];
    exec(Forbid, []);
    let libraries = core::iter::successors(Some(peek(exec_base() + LibList)), |&node| Some(peek(node)));
    for (name, library) in names.iter_mut().zip(libraries.take_while(|&node| peek(node) != 0)) {
        *name = peek(library + lib_IdString);
    }
    exec(Permit, []);
    for name in names.into_iter().filter(|&name| name != 0) {
        say!("{}", text(name).escape_ascii());
    }
}

/// Writes `Work:File` afresh in three disk operations, of which the last is a flush. Then renames it, and waits.
pub unsafe fn replace() {
    let file = dos(Open, [at(c"Work:File"), MODE_NEWFILE]);
    dos(Write, [file, at(b"new"), 3]);
    dos(Close, [file]);
    dos(FlushVolume, [at(c"Work:")]);
    dos(Rename, [at(c"Work:File"), at(c"Work:Renamed")]);
    say!("renamed");
    exec(Wait, [SIGBREAKF_CTRL_C]);
}
