//! The OS structures that the daemon uses, with the byte offset of each field.
//!
//! A structure has a size only if we allocate one ourselves.

#![allow(non_camel_case_types)]

use super::{Address, OsField};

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
        lib_NegSize: u16 = 16,
        lib_PosSize: u16 = 18,
        lib_Version: u16 = 20,
        lib_Revision: u16 = 22,
        lib_OpenCnt: u16 = 32,
    }
    ExecBase {
        AttnFlags: u16 = 296,
        ResourceList: [u8; 14] = 336,
        DeviceList: [u8; 14] = 350,
        LibList: [u8; 14] = 378,
        PortList: [u8; 14] = 392,
        TaskReady: [u8; 14] = 406,
        TaskWait: [u8; 14] = 420,
        LastAlert: [u32; 4] = 514,
        MainInterface: Address = 632,
    }
    Task {
        tc_State: u8 = 15,
        tc_SPLower: Address = 58,
        tc_SPUpper: Address = 62,
        tc_UserData: Address = 88,
    }
    Process {
        pr_MsgPort: [u8; 34] = 92,
        pr_COS: Address = 160,
        pr_CLI: Address = 172,
        pr_WindowPtr: Address = 184,
        pr_ParentID: u32 = 244,
        pr_ProcessID: u32 = 248,
    }
    CommandLineInterface {
        cli_CommandName: Address = 16,
    }
    MsgPort {
        mp_Flags: u8 = 14,
        mp_SigBit: u8 = 15,
        mp_SigTask: Address = 16,
    }
    Message size 20 {
        mn_ReplyPort: Address = 14,
        mn_Length: u16 = 18,
    }
    RexxMsg size 128 {
        rm_Action: u32 = 28,
        rm_Result1: i32 = 32,
        rm_Result2: Address = 36,
        rm_Args: [Address; 16] = 40,
        rm_Stdin: Address = 116,
        rm_Stdout: Address = 120,
    }
    DeathMessage size 28 {
        dm_ReturnCode: i32 = 20,
        dm_Result2: i32 = 24,
    }
    Hook size 20 {
        h_Entry: Address = 8,
        h_Data: Address = 16,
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
    AssignNode {
        an_MultiAssignList: Address = 20,
        an_NBMultiAssignList: Address = 24,
    }
    MultiAssign {
        ma_Next: Address = 0,
        dat: Address = 4,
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
    ExceptionContext size 968 {
        Flags: u32 = 0,
        Traptype: u32 = 4,
        msr: u32 = 8,
        ip: u32 = 12,
        gpr: [u32; 32] = 16,
        cr: u32 = 144,
        xer: u32 = 148,
        ctr: u32 = 152,
        lr: u32 = 156,
        dsisr: u32 = 160,
        dar: u32 = 164,
    }
    StackFrameMsg {
        State: u32 = 4,
        MemoryAddress: Address = 8,
        StackPointer: Address = 12,
    }
    DebugSymbol {
        Type: u32 = 4,
        Name: Address = 8,
        Offset: u32 = 12,
        SegmentNumber: u32 = 16,
        SegmentOffset: u32 = 20,
        SourceFileName: Address = 24,
        SourceLineNumber: u32 = 28,
        SourceFunctionName: Address = 32,
        SourceBaseName: Address = 36,
    }
    PCIResourceRange {
        BaseAddress: u32 = 14,
        Size: u32 = 18,
        Flags: u32 = 26,
    }
    IOExtSer size 82 {
        io_Baud: u32 = 60,
        io_ReadLen: u8 = 76,
        io_WriteLen: u8 = 77,
        io_StopBits: u8 = 78,
        io_SerFlags: u8 = 79,
    }
    InputEvent size 22 {
        ie_Class: u8 = 4,
        ie_SubClass: u8 = 5,
        ie_Code: u16 = 6,
        ie_Qualifier: u16 = 8,
        ie_position: u32 = 10,
        ie_TimeStamp: [u8; 8] = 14,
    }
    IEPointerPixel size 8 {
        iepp_Screen: Address = 0,
        iepp_Position: [i16; 2] = 4,
    }
    ApplicationNode {
        appID: u32 = 8,
        name: Address = 12,
    }
    IntuitionBase {
        ActiveWindow: Address = 52,
        ActiveScreen: Address = 56,
        FirstScreen: Address = 60,
    }
    PubScreenNode {
        psn_Screen: Address = 14,
        psn_Flags: u16 = 18,
    }
    Screen {
        NextScreen: Address = 0,
        FirstWindow: Address = 4,
        LeftEdge: i16 = 8,
        TopEdge: i16 = 10,
        Width: i16 = 12,
        Height: i16 = 14,
        MouseY: i16 = 16,
        MouseX: i16 = 18,
        Flags: u16 = 20,
        Title: Address = 22,
        DefaultTitle: Address = 26,
        BarHeight: i8 = 30,
        ViewPort: [u8; 40] = 44,
        RastPort: [u8; 100] = 84,
    }
    ViewPort {
        ColorMap: Address = 4,
    }
    RastPort {
        BitMap: Address = 4,
    }
    Layer {
        front: Address = 0,
        Flags: u16 = 30,
    }
    Window {
        NextWindow: Address = 0,
        LeftEdge: i16 = 4,
        TopEdge: i16 = 6,
        Width: i16 = 8,
        Height: i16 = 10,
        Flags: u32 = 24,
        MenuStrip: Address = 28,
        Title: Address = 32,
        FirstRequest: Address = 36,
        BorderLeft: i8 = 54,
        BorderTop: i8 = 55,
        BorderRight: i8 = 56,
        BorderBottom: i8 = 57,
        FirstGadget: Address = 62,
        WLayer: Address = 124,
    }
    Requester {
        LeftEdge: i16 = 4,
        TopEdge: i16 = 6,
        Width: i16 = 8,
        Height: i16 = 10,
        ReqGadget: Address = 16,
        ReqText: Address = 24,
    }
    ExtGadget {
        NextGadget: Address = 0,
        LeftEdge: i16 = 4,
        TopEdge: i16 = 6,
        Width: i16 = 8,
        Height: i16 = 10,
        Flags: u16 = 12,
        Activation: u16 = 14,
        GadgetType: u16 = 16,
        GadgetText: Address = 26,
        SpecialInfo: Address = 34,
        GadgetID: u16 = 38,
        MoreFlags: u32 = 44,
    }
    StringInfo {
        Buffer: Address = 0,
    }
    IntuiText {
        IText: Address = 12,
        NextText: Address = 16,
    }
    IClass {
        cl_Super: Address = 24,
        cl_ID: Address = 28,
    }
    Menu {
        NextMenu: Address = 0,
        LeftEdge: i16 = 4,
        TopEdge: i16 = 6,
        Width: i16 = 8,
        Height: i16 = 10,
        Flags: u16 = 12,
        MenuName: Address = 14,
        FirstItem: Address = 18,
    }
    Locale {
        loc_CodeSet: u32 = 52,
    }
    MenuItem {
        NextItem: Address = 0,
        LeftEdge: i16 = 4,
        TopEdge: i16 = 6,
        Width: i16 = 8,
        Height: i16 = 10,
        Flags: u16 = 12,
        ItemFill: Address = 18,
        Command: u8 = 26,
        SubItem: Address = 28,
    }
}
