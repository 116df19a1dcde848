//! The OS interfaces that the daemon calls. The number before each method is its byte offset in the interface.

use core::ffi::c_char;

use super::{Address, Tag};

interfaces! {
    Exec "exec" {
        60 Obtain() -> u32;
        64 Release() -> u32;
        120 AvailMem(attributes: u32) -> u32;
        156 Forbid();
        172 FreeVec(memory: Address);
        200 Permit();
        248 Disable();
        252 Enable();
        260 FindTask(name: *const c_char) -> Address;
        268 SetTaskPri(task: Address, priority: i8) -> i8;
        288 SetSignal(signals: u32, mask: u32) -> u32;
        292 Signal(task: Address, signals: u32);
        296 Wait(signals: u32) -> u32;
        300 AddPort(port: Address);
        320 FindPort(name: *const c_char) -> Address;
        324 GetMsg(port: Address) -> Address;
        328 PutMsg(port: Address, message: Address);
        332 RemPort(port: Address);
        336 ReplyMsg(message: Address);
        340 WaitPort(port: Address) -> Address;
        424 OpenLibrary(name: *const c_char, version: u32) -> Address;
        428 CloseLibrary(library: Address) -> Address;
        436 RemLibrary(library: Address) -> u32;
        444 RemDevice(device: Address) -> u32;
        448 GetInterface(library: Address, name: *const c_char, version: u32, tags: *const Tag) -> Address;
        456 DropInterface(interface: Address);
        492 CacheClearE(address: Address, length: u32, caches: u32);
        504 OpenDevice(name: *const c_char, unit: u32, request: Address, flags: u32) -> i32;
        508 CloseDevice(request: Address) -> Address;
        520 AbortIO(request: Address);
        524 CheckIO(request: Address) -> Address;
        528 DoIO(request: Address) -> i8;
        532 SendIO(request: Address);
        540 WaitIO(request: Address) -> i8;
        552 OpenResource(name: *const c_char) -> Address;
        584 Supervisor(function: Address) -> u32;
        588 SetTaskTrap(trap: u32, handler: Address, data: Address) -> i16;
        700 AllocSysObject(kind: u32, tags: *const Tag) -> Address;
        708 FreeSysObject(kind: u32, object: Address);
        732 ColdReboot();
        // Its variable arguments all go on the stack, so dummies fill the registers.
        748 DebugPrintF(format: *const c_char, r5: u32, r6: u32, r7: u32, r8: u32, r9: u32, r10: u32, first: *const c_char);
        764 GetCPUInfo(tags: *const Tag);
        824 IceColdReboot();
        932 AllocVecTagList(size: u32, tags: *const Tag) -> Address;
        1012 MutexObtain(mutex: Address);
        1020 MutexRelease(mutex: Address);
    }

    RexxSys "rexxsys" {
        140 CreateArgstring(text: *const c_char, length: u32) -> Address;
        144 DeleteArgstring(text: Address);
        148 LengthArgstring(text: Address) -> i32;
        152 CreateRexxMsg(reply_port: Address, extension: *const c_char, host: *const c_char) -> Address;
        156 DeleteRexxMsg(message: Address);
        160 ClearRexxMsg(message: Address, count: u32);
        168 IsRexxMsg(message: Address) -> i16;
        388 SetRexxVarFromMsg(name: *const c_char, value: *const c_char, message: Address) -> i32;
    }

    Dos "dos" {
        76 Open(name: *const c_char, mode: i32) -> Address;
        80 Close(file: Address) -> i32;
        84 Read(file: Address, buffer: *mut u8, length: i32) -> i32;
        88 Write(file: Address, buffer: *const u8, length: i32) -> i32;
        92 Input() -> Address;
        96 Output() -> Address;
        104 Delete(name: *const c_char) -> i32;
        108 Rename(from: *const c_char, to: *const c_char) -> i32;
        112 Lock(name: *const c_char, mode: i32) -> Address;
        116 UnLock(lock: Address);
        136 CreateDir(name: *const c_char) -> Address;
        140 SetCurrentDir(lock: Address) -> Address;
        144 IoErr() -> i32;
        176 SetComment(name: *const c_char, comment: *const c_char) -> i32;
        180 SetProtection(name: *const c_char, bits: u32) -> i32;
        184 DateStamp(date: Address) -> Address;
        188 Delay(ticks: u32);
        208 AllocDosObject(kind: u32, tags: *const Tag) -> Address;
        220 FreeDosObject(kind: u32, object: Address);
        332 FFlush(file: Address) -> i32;
        356 SetDate(name: *const c_char, date: Address) -> i32;
        456 GetArgStr() -> Address;
        388 MakeLink(name: *const c_char, target: *const c_char, kind: i32) -> i32;
        400 SetIoErr(error: i32) -> i32;
        404 Fault(error: i32, header: *const c_char, buffer: *mut u8, length: i32) -> i32;
        424 CreateNewProc(tags: *const Tag) -> Address;
        504 SystemTagList(command: *const c_char, tags: *const Tag) -> i32;
        544 LockDosList(flags: u32) -> Address;
        548 UnLockDosList(flags: u32);
        568 NextDosEntry(previous: Address, flags: u32) -> Address;
        580 IsFileSystem(name: *const c_char) -> i32;
        648 ReadArgs(template: *const c_char, values: *mut Address, state: Address) -> Address;
        688 FreeArgs(state: Address);
        716 SetVar(name: *const c_char, value: *const u8, length: i32, flags: u32) -> i32;
        720 GetVar(name: *const c_char, buffer: *mut u8, length: i32, flags: u32) -> i32;
        724 DeleteVar(name: *const c_char, flags: u32) -> i32;
        748 PutStr(text: *const c_char) -> i32;
        876 ErrorOutput() -> Address;
        892 SetProcWindow(window: Address) -> Address;
        920 DevNameFromLock(lock: Address, buffer: *mut u8, length: i32, mode: i32) -> i32;
        1056 FileSystemAttr(tags: *const Tag) -> i32;
        1080 ChangeFilePosition(file: Address, position: i64, mode: i32) -> i32;
        1088 GetFileSize(file: Address) -> i64;
        1112 ProcessScan(hook: Address, data: Address, reserved: u32) -> i32;
        1124 GetDiskInfo(tags: *const Tag) -> i32;
        1136 ExamineObject(tags: *const Tag) -> Address;
        1144 ExamineDir(context: Address) -> Address;
        1148 ObtainDirContext(tags: *const Tag) -> Address;
        1156 ReleaseDirContext(context: Address);
        1188 FlushVolume(name: *const c_char) -> i32;
    }

    BsdSocket "bsdsocket" {
        76 socket(domain: i32, kind: i32, protocol: i32) -> i32;
        80 bind(socket: i32, address: Address, length: u32) -> i32;
        84 listen(socket: i32, backlog: i32) -> i32;
        88 accept(socket: i32, address: Address, length: *mut u32) -> i32;
        92 connect(socket: i32, address: Address, length: u32) -> i32;
        96 sendto(socket: i32, bytes: *const u8, count: i32, flags: i32, to: Address, length: u32) -> i32;
        100 send(socket: i32, bytes: *const u8, count: i32, flags: i32) -> i32;
        104 recvfrom(socket: i32, buffer: *mut u8, count: i32, flags: i32, from: Address, length: *mut u32) -> i32;
        108 recv(socket: i32, buffer: *mut u8, count: i32, flags: i32) -> i32;
        116 setsockopt(socket: i32, level: i32, option: i32, value: *const i32, length: u32) -> i32;
        120 getsockopt(socket: i32, level: i32, option: i32, value: *mut i32, length: *mut u32) -> i32;
        124 getsockname(socket: i32, address: Address, length: *mut u32) -> i32;
        132 IoctlSocket(socket: i32, request: u32, value: *const i32) -> i32;
        136 CloseSocket(socket: i32) -> i32;
        140 WaitSelect(count: i32, read: *mut u32, write: *mut u32, except: *mut u32, timeout: Address, signals: *mut u32) -> i32;
        164 Errno() -> i32;
        256 SocketBaseTagList(tags: *mut Tag) -> i32;
    }

    Timer "timer" {
        88 ReadEClock(ticks: Address) -> u32;
        92 GetSysTime(time: Address);
        96 GetUpTime(time: Address);
    }

    Debug "exec_debug" {
        76 AddDebugHook(task: Address, hook: Address) -> i16;
        92 ReadTaskContext(task: Address, context: Address, flags: u32) -> u32;
        96 WriteTaskContext(task: Address, context: Address, flags: u32) -> u32;
        100 StackTrace(task: Address, hook: Address) -> i32;
        104 ObtainDebugSymbol(address: Address, tags: *const Tag) -> Address;
        112 ReleaseDebugSymbol(symbol: Address);
    }

    Intuition "intuition" {
        336 LockIBase(which: u32) -> u32;
        340 UnlockIBase(lock: u32);
        400 LockPubScreen(name: *const c_char) -> Address;
        404 UnlockPubScreen(name: *const c_char, screen: Address);
        408 LockPubScreenList() -> Address;
        412 UnlockPubScreenList();
        684 GetGUIAttrsA(reserved: Address, draw_info: Address, tags: *const Tag) -> u32;
    }

    Graphics "graphics" {
        672 GetRGB32(colours: Address, first: u16, count: u16, table: *mut u32);
        716 GetBitMapAttr(bitmap: Address, attribute: u32) -> u32;
        860 ReadPixelArray(from: Address, x: u32, y: u32, to: *mut u8, to_x: u32, to_y: u32, row_bytes: u32, format: u32, width: u32, height: u32);
    }

    Keymap "keymap" {
        88 MapANSI(text: *const u8, count: i32, pairs: *mut u8, room: i32, keymap: Address) -> i32;
    }

    AppLibrary "application" {
        92 RegisterApplicationA(name: *const c_char, tags: *const Tag) -> u32;
        100 UnregisterApplicationA(id: u32, tags: *const Tag) -> i16;
        108 SetApplicationAttrsA(id: u32, tags: *const Tag) -> i16;
        116 GetApplicationAttrsA(id: u32, tags: *const Tag) -> i16;
        140 GetApplicationList() -> Address;
        144 FreeApplicationList(list: Address);
        152 NotifyA(id: u32, tags: *const Tag) -> u32;
    }

    Expansion "expansion" {
        164 GetMachineInfo(tags: *const Tag) -> u32;
    }

    Pci "expansion_pci" {
        76 FindDevice(tags: *const Tag) -> Address;
        84 FreeDevice(device: Address);
    }

    PciDevice "pci_device" {
        80 ReadConfigWord(offset: u32) -> u16;
        84 ReadConfigLong(offset: u32) -> u32;
        124 GetResourceRange(index: u8) -> Address;
        128 FreeResourceRange(range: Address);
        160 GetAddress(bus: *mut u8, device: *mut u8, function: *mut u8);
    }

    I2cResource "i2c_resource" {
        76 GetBusByNumber(number: u32) -> Address;
    }

    I2c "i2c_bus" {
        64 Release() -> u32;
        76 Probe(chip: u32) -> i16;
        108 GetName() -> Address;
        112 GetDeviceId(chip: u32) -> u32;
        116 Lock();
        120 Unlock();
    }

    LocaleLibrary "locale" {
        84 CloseLocale(locale: Address);
        164 OpenLocale(name: *const c_char) -> Address;
    }

    Diskfont "diskfont" {
        160 ObtainCharsetInfo(known_tag: u32, known_value: u32, wanted_tag: u32) -> u32;
    }

    PerformanceMonitor "performancemonitor" {
        76 CounterGet(counter: u32) -> u32;
        116 Query(item: u32) -> u32;
    }
}
