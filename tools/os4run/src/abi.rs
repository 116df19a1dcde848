//! The offsets and constants of AmigaOS 4 that os4run relies on, under the SDK's own names.
//!
//! Everything is declared through one macro, so that `--print-abi` lists it all.
#![allow(non_snake_case, non_upper_case_globals, reason = "the SDK's spelling")]

use amiga_model::{BREAK_C, BREAK_D, DosError, VolumeInfo, protection};

use crate::calls::LIBRARIES;

/// A member of a structure.
#[derive(Clone, Copy)]
pub struct Field {
    pub offset: u32,
    pub size: u32,
}

impl Field {
    pub const WORD: Self = Self { offset: 0, size: 4 };

    /// Its address in the structure at `base`.
    pub fn at(self, base: u32) -> u32 {
        base.wrapping_add(self.offset)
    }
}

/// The numbers that the model brings with it.
const MODEL_CONSTANTS: &[(&str, u32)] = &[
    ("EXDF_NO_DELETE", protection::NO_DELETE),
    ("EXDF_NO_EXECUTE", protection::NO_EXECUTE),
    ("EXDF_NO_WRITE", protection::NO_WRITE),
    ("EXDF_NO_READ", protection::NO_READ),
    ("EXDF_ARCHIVE", protection::ARCHIVE),
    ("EXDF_PURE", protection::PURE),
    ("EXDF_SCRIPT", protection::SCRIPT),
    ("EXDF_HOLD", protection::HOLD),
    ("ID_SFS0_DISK", VolumeInfo::DISK_TYPE),
    ("ID_RAM_DISK", VolumeInfo::RAM_TYPE),
    ("SIGBREAKF_CTRL_C", BREAK_C),
    ("SIGBREAKF_CTRL_D", BREAK_D),
];

/// The text of `--print-abi`.
pub fn listing() -> String {
    let mut lines = Vec::new();
    for library in LIBRARIES {
        lines.extend(
            library.methods().map(|method| format!("method {} {} {}\n", library.key, method.name, method.offset)),
        );
    }
    for Structure { name, size, fields } in STRUCTURES {
        lines.push(format!("struct {name} {size}\n"));
        lines.extend(
            fields.iter().map(|(field, Field { offset, size })| format!("field {name} {field} {offset} {size}\n")),
        );
    }
    lines.extend(CONSTANTS.iter().map(|(name, value)| format!("const {name} {value}\n")));
    lines.extend(MODEL_CONSTANTS.iter().map(|(name, value)| format!("const {name} {value}\n")));
    lines.extend(DosError::ALL.iter().map(|(name, error)| format!("const ERROR_{name} {}\n", error.0)));
    lines.concat()
}

struct Structure {
    name: &'static str,
    size: u32,
    fields: &'static [(&'static str, Field)],
}

macro_rules! abi {
    (
        structures { $($name:ident $size:literal { $($field:ident $offset:literal $width:literal;)* })* }
        constants { $($constant:ident = $value:literal;)* }
    ) => {
        $(pub mod $name {
            pub const SIZE: u32 = $size;
            $(pub const $field: super::Field = super::Field { offset: $offset, size: $width };)*
        })*
        $(pub const $constant: u32 = register($value);)*

        const STRUCTURES: &[Structure] = &[$(Structure {
            name: stringify!($name),
            size: $name::SIZE,
            fields: &[$((stringify!($field), $name::$field)),*],
        }),*];
        const CONSTANTS: &[(&str, i64)] = &[$((stringify!($constant), $value)),*];
    };
}

/// Negative constants are used as the 32 bits of a register.
const fn register(value: i64) -> u32 {
    value as u32
}

abi! {
    structures {
        Node 14 {
            ln_Succ 0 4;
            ln_Pred 4 4;
            ln_Type 8 1;
            ln_Pri 9 1;
            ln_Name 10 4;
        }
        List 14 {
            lh_Head 0 4;
            lh_Tail 4 4;
            lh_TailPred 8 4;
        }
        Task 92 {
            tc_State 15 1;
            tc_SigAlloc 18 4;
            tc_SigWait 22 4;
            tc_SigRecvd 26 4;
            tc_SPLower 58 4;
            tc_SPUpper 62 4;
            tc_UserData 88 4;
        }
        Process 344 {
            pr_MsgPort 92 34;
            pr_Size 126 2;
            pr_StackSize 132 4;
            pr_CliNum 140 4;
            pr_Result2 148 4;
            pr_CurrentDir 152 4;
            pr_CIS 156 4;
            pr_COS 160 4;
            pr_CLI 172 4;
            pr_WindowPtr 184 4;
            pr_Arguments 204 4;
            pr_CES 224 4;
            pr_ParentID 244 4;
            pr_ProcessID 248 4;
        }
        CommandLineInterface 64 {
            cli_CommandName 16 4;
            cli_FailLevel 20 4;
            cli_DefaultStack 52 4;
        }
        MsgPort 34 {
            mp_Flags 14 1;
            mp_SigBit 15 1;
            mp_SigTask 16 4;
            mp_MsgList 20 14;
        }
        Message 20 {
            mn_ReplyPort 14 4;
            mn_Length 18 2;
        }
        Library 34 {
            lib_PosSize 18 2;
            lib_Version 20 2;
            lib_Revision 22 2;
            lib_IdString 24 4;
            lib_OpenCnt 32 2;
        }
        InterfaceData 60 {
            LibBase 16 4;
            RefCount 20 4;
            Version 24 4;
            PositiveSize 36 4;
        }
        ExecBase 678 {
            ThisTask 276 4;
            MemList 322 14;
            ResourceList 336 14;
            DeviceList 350 14;
            IntrList 364 14;
            LibList 378 14;
            PortList 392 14;
            TaskReady 406 14;
            TaskWait 420 14;
            LastAlert 514 16;
            SemaphoreList 532 14;
            MainInterface 632 4;
        }
        SignalSemaphore 46 {}
        IORequest 32 {
            io_Device 20 4;
            io_Unit 24 4;
            io_Command 28 2;
            io_Flags 30 1;
            io_Error 31 1;
        }
        IOStdReq 48 {
            io_Actual 32 4;
            io_Length 36 4;
            io_Data 40 4;
        }
        TimeRequest 40 {
            Time 32 8;
        }
        TimeVal 8 {
            Seconds 0 4;
            Microseconds 4 4;
        }
        EClockVal 8 {
            ev_hi 0 4;
            ev_lo 4 4;
        }
        Hook 20 {
            h_Entry 8 4;
            h_SubEntry 12 4;
            h_Data 16 4;
        }
        TagItem 8 {
            ti_Tag 0 4;
            ti_Data 4 4;
        }
        DateStamp 12 {
            ds_Days 0 4;
            ds_Minute 4 4;
            ds_Tick 8 4;
        }
        ExamineData 112 {
            EXDinfo 8 4;
            StructSize 24 4;
            Type 28 4;
            FileSize 32 8;
            Date 40 12;
            Name 64 4;
            NameSize 68 4;
            Comment 72 4;
            CommentSize 76 4;
            Link 80 4;
            LinkSize 84 4;
            Protection 88 4;
        }
        InfoData 36 {
            id_DiskState 8 4;
            id_NumBlocks 12 4;
            id_NumBlocksUsed 16 4;
            id_BytesPerBlock 20 4;
            id_DOSType 24 4;
            id_VolumeNode 28 4;
            id_UseCount 32 4;
        }
        DosList 64 {
            dol_Next 0 4;
            dol_Type 4 4;
            dol_Port 8 4;
            dol_Name 40 4;
            dol_StructSize 44 4;
        }
        VolumeNode 64 {
            vn_DOSType 32 4;
        }
        AssignNode 64 {
            an_Lock 12 4;
            an_MultiAssignList 20 4;
        }
        MultiAssign 8 {
            ma_Next 0 4;
            dat 4 4;
        }
        RDArgs 32 {
            RDA_Source 0 12;
            RDA_ExtHelp 24 4;
            RDA_Flags 28 4;
        }
        CSource 12 {
            CS_Buffer 0 4;
            CS_Length 4 4;
            CS_CurChr 8 4;
        }
        DeathMessage 28 {
            dm_ReturnCode 20 4;
            dm_Result2 24 4;
        }
        sockaddr_in 16 {
            sin_len 0 1;
            sin_family 1 1;
            sin_port 2 2;
            sin_addr 4 4;
        }
        timeval 8 {
            tv_sec 0 4;
            tv_usec 4 4;
        }
        linger 8 {
            l_onoff 0 4;
            l_linger 4 4;
        }
        WBStartup 40 {
            sm_Process 20 4;
            sm_NumArgs 28 4;
            sm_ArgList 36 4;
        }
        WBArg 8 {
            wa_Lock 0 4;
            wa_Name 4 4;
        }
    }
    constants {
        NT_DEVICE = 3;
        NT_MSGPORT = 4;
        NT_MESSAGE = 5;
        NT_FREEMSG = 6;
        NT_REPLYMSG = 7;
        NT_LIBRARY = 9;
        NT_PROCESS = 13;
        NT_SIGNALSEM = 15;
        NT_INTERFACE = 25;
        PF_ACTION = 3;
        PF_SIGALLOC = 128;
        PA_SIGNAL = 0;
        PA_IGNORE = 2;
        TS_RUN = 2;
        TS_READY = 3;
        TS_WAIT = 4;
        TS_CRASHED = 7;
        SIGB_CHILD = 1;
        SIGB_DOS = 8;
        MEMF_EXECUTABLE = 16;
        MEMF_PRIVATE = 2048;
        MEMF_SHARED = 4096;
        MEMF_CLEAR = 0x1_0000;
        MEMF_TOTAL = 0x8_0000;
        GIT_FLAGS = 0x8000_0001;
        ASO_NoTrack = 0x8000_0001;
        ASO_MemoryOvr = 0x8000_0002;
        ASOIOR_Size = 0x8000_000A;
        ASOIOR_ReplyPort = 0x8000_000B;
        ASOIOR_Duplicate = 0x8000_000C;
        ASOHOOK_Size = 0x8000_000A;
        ASOHOOK_Entry = 0x8000_000B;
        ASOHOOK_Subentry = 0x8000_000C;
        ASOHOOK_Data = 0x8000_000D;
        ASOPORT_Size = 0x8000_000A;
        ASOPORT_AllocSig = 0x8000_000B;
        ASOPORT_Action = 0x8000_000C;
        ASOPORT_Pri = 0x8000_000D;
        ASOPORT_Name = 0x8000_000E;
        ASOPORT_Signal = 0x8000_000F;
        ASOPORT_Target = 0x8000_0010;
        ASOPORT_Public = 0x8000_0011;
        ASOPORT_CopyName = 0x8000_0012;
        ASOMSG_Size = 0x8000_000A;
        ASOMSG_ReplyPort = 0x8000_000B;
        ASOMSG_Length = 0x8000_000C;
        ASOMSG_Name = 0x8000_000D;
        ASOSEM_Size = 0x8000_000A;
        ASOSEM_Name = 0x8000_000B;
        ASOSEM_Pri = 0x8000_000C;
        ASOSEM_Public = 0x8000_000D;
        ASOSEM_CopyName = 0x8000_000E;
        ASOMUTEX_Recursive = 0x8000_000A;
        AVT_Type = 0x8000_0001;
        AVT_Contiguous = 0x8000_0002;
        AVT_Lock = 0x8000_0003;
        AVT_Alignment = 0x8000_0004;
        AVT_PhysicalAlignment = 0x8000_0005;
        AVT_ClearWithValue = 0x8000_0006;
        AVT_Wait = 0x8000_0007;
        AVT_NoExpunge = 0x8000_0008;
        ASOT_IOREQUEST = 0;
        ASOT_HOOK = 1;
        ASOT_PORT = 6;
        ASOT_MESSAGE = 7;
        ASOT_SEMAPHORE = 8;
        ASOT_MUTEX = 13;
        IOERR_OPENFAIL = -1;
        IOERR_ABORTED = -2;
        IOERR_NOCMD = -3;
        IOERR_SELFTEST = -7;
        TAG_DONE = 0;
        TAG_IGNORE = 1;
        TAG_MORE = 2;
        TAG_SKIP = 3;
        TAG_USER = 0x8000_0000;
        RETURN_ERROR = 10;
        RETURN_FAIL = 20;
        DOSTRUE = -1;
        MAX_DOS_NAME = 255;
        MODE_OLDFILE = 1005;
        MODE_NEWFILE = 1006;
        MODE_READWRITE = 1004;
        OFFSET_BEGINNING = -1;
        OFFSET_CURRENT = 0;
        OFFSET_END = 1;
        SHARED_LOCK = -2;
        EXCLUSIVE_LOCK = -1;
        EXF_DATE = 1;
        EXF_NAME = 4;
        EXF_COMMENT = 8;
        EXF_LINK = 16;
        EXF_PROTECTION = 32;
        EXF_SIZE = 256;
        EXF_ALL = 0x1_FFFF;
        FSO_TYPE_SOFTLINK = 0;
        FSO_TYPE_FILE = 1;
        FSO_TYPE_DIRECTORY = 2;
        FSOF_LINK = 256;
        ID_DISKSTATE_WRITE_PROTECTED = 80;
        ID_DISKSTATE_VALIDATED = 82;
        SIGBREAKF_CTRL_C = 4096;
        LOCK_DIFFERENT = -1;
        LOCK_SAME = 0;
        LOCK_SAME_VOLUME = 1;
        DN_DEVICEONLY = 0;
        DN_FULLPATH = 1;
        DN_ROOTPATH = 2;
        LINK_SOFT = 1;
        DOS_RDARGS = 5;
        DOS_INFODATA = 7;
        DOS_EXAMINEDATA = 11;
        DLT_DEVICE = 0;
        DLT_LOCK = 1;
        DLT_VOLUME = 2;
        LDF_READ = 1;
        LDF_WRITE = 2;
        LDF_DEVICES = 4;
        LDF_VOLUMES = 8;
        LDF_ASSIGNS = 16;
        LDF_ALL = 28;
        SYS_Input = 0x8000_0021;
        SYS_Output = 0x8000_0022;
        SYS_Asynch = 0x8000_0023;
        SYS_UserShell = 0x8000_0024;
        SYS_Error = 0x8000_0026;
        GDI_StringNameInput = 0x8000_01F5;
        GDI_FileHandleInput = 0x8000_01F6;
        GDI_LockInput = 0x8000_01F7;
        GDI_MsgPortInput = 0x8000_01F8;
        GDI_VolumeRequired = 0x8000_01FE;
        GDI_InfoData = 0x8000_01FF;
        GDI_ShowRequesters = 0x8000_0200;
        NP_FreeSeglist = 0x8000_03EA;
        NP_Entry = 0x8000_03EB;
        NP_Input = 0x8000_03EC;
        NP_Output = 0x8000_03ED;
        NP_CloseInput = 0x8000_03EE;
        NP_CloseOutput = 0x8000_03EF;
        NP_Error = 0x8000_03F0;
        NP_CloseError = 0x8000_03F1;
        NP_CurrentDir = 0x8000_03F2;
        NP_StackSize = 0x8000_03F3;
        NP_Name = 0x8000_03F4;
        NP_Priority = 0x8000_03F5;
        NP_ConsolePort = 0x8000_03F6;
        NP_WindowPtr = 0x8000_03F7;
        NP_ProgramDir = 0x8000_03F8;
        NP_CopyVars = 0x8000_03F9;
        NP_Cli = 0x8000_03FA;
        NP_CommandName = 0x8000_03FC;
        NP_Arguments = 0x8000_03FD;
        NP_ExitCode = 0x8000_0400;
        NP_ExitData = 0x8000_0401;
        NP_UserData = 0x8000_0402;
        NP_Child = 0x8000_0403;
        NP_NotifyOnDeathMessage = 0x8000_0404;
        NP_NotifyOnDeathSigTask = 0x8000_0405;
        NP_NotifyOnDeathSignalBit = 0x8000_0406;
        NP_LocalVars = 0x8000_0407;
        NP_EntryCode = 0x8000_0408;
        NP_EntryData = 0x8000_0409;
        NP_FinalCode = 0x8000_040A;
        NP_FinalData = 0x8000_040B;
        NP_LockStack = 0x8000_040D;
        NP_OwnerUID = 0x8000_040E;
        NP_OwnerGID = 0x8000_040F;
        ADO_Size = 0x8000_07E2;
        EX_StringNameInput = 0x8000_1965;
        EX_FileHandleInput = 0x8000_1966;
        EX_LockInput = 0x8000_1967;
        EX_RawStringNameInput = 0x8000_1968;
        EX_DataFields = 0x8000_196E;
        EX_MatchFunc = 0x8000_196F;
        EX_MatchString = 0x8000_1970;
        EX_DoCurrentDir = 0x8000_1971;
        EX_ResetContext = 0x8000_1972;
        GVF_GLOBAL_ONLY = 256;
        GVF_LOCAL_ONLY = 512;
        GVF_BINARY_VAR = 1024;
        GVF_DONT_NULL_TERM = 2048;
        GVF_SAVE_VAR = 4096;
        RDAF_NOPROMPT = 4;
        UNIT_VBLANK = 1;
        UNIT_ECLOCK = 2;
        UNIT_WAITUNTIL = 3;
        UNIT_WAITECLOCK = 4;
        UNIT_ENTROPY = 5;
        TR_ADDREQUEST = 9;
        TR_GETSYSTIME = 10;
        TR_READENTROPY = 12;
        FD_SETSIZE = 256;
        SOCK_STREAM = 1;
        SOCK_DGRAM = 2;
        SO_REUSEADDR = 4;
        SO_KEEPALIVE = 8;
        SO_BROADCAST = 32;
        SO_LINGER = 128;
        SO_REUSEPORT = 512;
        SO_SNDBUF = 4097;
        SO_RCVBUF = 4098;
        SO_SNDTIMEO = 4101;
        SO_RCVTIMEO = 4102;
        SO_ERROR = 4103;
        SO_TYPE = 4104;
        SOL_SOCKET = 65535;
        AF_INET = 2;
        MSG_PEEK = 2;
        MSG_DONTWAIT = 128;
        EINTR = 4;
        EIO = 5;
        EBADF = 9;
        EACCES = 13;
        EINVAL = 22;
        EMFILE = 24;
        EPIPE = 32;
        EWOULDBLOCK = 35;
        EINPROGRESS = 36;
        EALREADY = 37;
        EDESTADDRREQ = 39;
        EMSGSIZE = 40;
        ENOPROTOOPT = 42;
        EPROTONOSUPPORT = 43;
        EOPNOTSUPP = 45;
        EAFNOSUPPORT = 47;
        EADDRINUSE = 48;
        EADDRNOTAVAIL = 49;
        ENETUNREACH = 51;
        ECONNABORTED = 53;
        ECONNRESET = 54;
        ENOBUFS = 55;
        EISCONN = 56;
        ENOTCONN = 57;
        ETIMEDOUT = 60;
        ECONNREFUSED = 61;
        FIONREAD = 0x4004_667F;
        FIONBIO = 0x8004_667E;
        IPPROTO_TCP = 6;
        IPPROTO_UDP = 17;
        TCP_NODELAY = 1;
        SBTF_REF = 32768;
        SBTB_CODE = 1;
        SBTS_CODE = 16383;
        SBTF_SET = 1;
        SBTC_BREAKMASK = 1;
        SBTC_ERRNO = 6;
        SBTC_DTABLESIZE = 8;
        SBTC_LOGTAGPTR = 11;
        SBTC_ERRNOLONGPTR = 24;
        SBTC_HERRNOLONGPTR = 25;
        UNIQUE_ID = -1;
    }
}
