//! Fields by their offset. A structure has a size only if we make one ourselves.

#![allow(non_camel_case_types)]

use super::{Address, Field};

structures! {
    Node {
        ln_Succ: Address = 0,
        ln_Type: u8 = 8,
        ln_Pri: i8 = 9,
        ln_Name: Address = 10,
    }
    List {
        lh_Head: Address = 0,
    }
    Library {
        lib_Version: u16 = 20,
        lib_Revision: u16 = 22,
        lib_OpenCnt: u16 = 32,
    }
    ExecBase {
        DeviceList: [u8; 14] = 350,
        LibList: [u8; 14] = 378,
        PortList: [u8; 14] = 392,
        TaskReady: [u8; 14] = 406,
        TaskWait: [u8; 14] = 420,
        LastAlert: [u32; 4] = 514,
        MainInterface: Address = 632,
    }
    Task {
        tc_UserData: Address = 88,
    }
    Process {
        pr_MsgPort: [u8; 34] = 92,
        pr_CLI: Address = 172,
        pr_WindowPtr: Address = 184,
        pr_ProcessID: u32 = 248,
    }
    MsgPort {
        mp_Flags: u8 = 14,
        mp_SigBit: u8 = 15,
        mp_SigTask: Address = 16,
    }
    Message {
        mn_ReplyPort: Address = 14,
        mn_Length: u16 = 18,
    }
    DeathMessage size 28 {
        dm_ReturnCode: i32 = 20,
        dm_Result2: i32 = 24,
    }
    Hook size 20 {
        h_Entry: Address = 8,
    }
    IORequest {
        io_Device: Address = 20,
        io_Command: u16 = 28,
    }
    IOStdReq size 48 {
        io_Actual: u32 = 32,
        io_Length: u32 = 36,
        io_Data: Address = 40,
    }
    TimeRequest size 40 {
        Time: [u32; 2] = 32,
    }
    TimeVal size 8 {
        Seconds: u32 = 0,
        Microseconds: u32 = 4,
    }
    EClockVal size 8 {}
    DateStamp size 12 {
        ds_Days: i32 = 0,
        ds_Minute: i32 = 4,
        ds_Tick: i32 = 8,
    }
    ExamineData {
        Type: u32 = 28,
        FileSize: i64 = 32,
        Date: [u8; 12] = 40,
        Name: Address = 64,
        Comment: Address = 72,
        Link: Address = 80,
        Protection: u32 = 88,
    }
    InfoData {
        id_DiskState: i32 = 8,
        id_NumBlocks: u32 = 12,
        id_NumBlocksUsed: u32 = 16,
        id_BytesPerBlock: u32 = 20,
    }
    DosList {
        dol_Type: i32 = 4,
        dol_Port: Address = 8,
        dol_Name: Address = 40,
    }
    sockaddr_in size 16 {
        sin_len: u8 = 0,
        sin_family: u8 = 1,
        sin_port: u16 = 2,
        sin_addr: u32 = 4,
    }
    timeval size 8 {
        tv_sec: u32 = 0,
        tv_usec: u32 = 4,
    }
    fd_set size 32 {}
}
