//! The offsets and constants that only this program needs, with those that all share.
#![allow(non_upper_case_globals, reason = "the SDK's spelling")]

pub use guests::abi::*;

// Methods of exec
pub const CopyMem: u32 = 124;
pub const Disable: u32 = 248;
pub const Enable: u32 = 252;
pub const OpenResource: u32 = 552;
pub const Supervisor: u32 = 584;
pub const SetTaskTrap: u32 = 588;
pub const SuspendTask: u32 = 712;
pub const RestartTask: u32 = 716;
pub const GetCPUInfo: u32 = 764;

// Methods of exec_debug
pub const AddDebugHook: u32 = 76;
pub const ReadTaskContext: u32 = 92;
pub const WriteTaskContext: u32 = 96;
pub const StackTrace: u32 = 100;
pub const ObtainDebugSymbol: u32 = 104;
pub const ReleaseDebugSymbol: u32 = 112;

// Methods of expansion
pub const GetMachineInfo: u32 = 164;

// Methods of expansion_pci
pub const FindDevice: u32 = 76;
pub const FreeDevice: u32 = 84;

// Methods of i2c_resource
pub const GetBusByNumber: u32 = 76;

// Methods of i2c_bus
pub const Probe: u32 = 76;
pub const GetName: u32 = 108;
pub const GetDeviceId: u32 = 112;
pub const Unlock: u32 = 120;
pub const LockBus: u32 = 116;

// Methods of pci_device
pub const ReadConfigWord: u32 = 80;
pub const ReadConfigLong: u32 = 84;
pub const GetResourceRange: u32 = 124;
pub const FreeResourceRange: u32 = 128;
pub const GetAddress: u32 = 160;

// Methods of performancemonitor
pub const CounterGet: u32 = 76;
pub const Query: u32 = 116;

// Fields
pub const ln_Type: u32 = 8;
pub const ln_Name: u32 = 10;
pub const tc_State: u32 = 15;
pub const AttnFlags: u32 = 296;
pub const TaskWait: u32 = 420;
pub const LastAlert: u32 = 514;
pub const h_Data: u32 = 16;
pub const Traptype: u32 = 4;
pub const ip: u32 = 12;
pub const gpr: u32 = 16;
pub const xer: u32 = 148;
pub const dsisr: u32 = 160;
pub const dar: u32 = 164;
pub const ExceptionContext_SIZE: u32 = 968;
pub const SymbolName: u32 = 8;
pub const SegmentOffset: u32 = 20;
pub const SourceFileName: u32 = 24;
pub const SourceLineNumber: u32 = 28;
pub const SourceFunctionName: u32 = 32;
pub const State: u32 = 4;
pub const MemoryAddress: u32 = 8;
pub const BaseAddress: u32 = 14;
pub const Size: u32 = 18;
pub const io_Baud: u32 = 60;
pub const io_SerFlags: u32 = 79;
pub const IOExtSer_SIZE: u32 = 82;

// Constants
pub const TS_CRASHED: u32 = 7;
pub const TS_SUSPENDED: u32 = 8;
pub const ASOHOOK_Entry: u32 = 0x8000_000B;
pub const ASOHOOK_Data: u32 = 0x8000_000D;
pub const GCIT_Model: u32 = 0x8000_0003;
pub const GCIT_ProcessorSpeed: u32 = 0x8000_0008;
pub const ASOT_HOOK: u32 = 1;
pub const DBHMT_EXCEPTION: u32 = 1;
pub const DBHMT_REMTASK: u32 = 2;
pub const DBHMT_OPENLIB: u32 = 3;
pub const DBHMT_CLOSELIB: u32 = 4;
pub const DBHMT_ADDTASK: u32 = 5;
pub const RTCF_SPECIAL: u32 = 1;
pub const RTCF_STATE: u32 = 2;
pub const RTCF_GENERAL: u32 = 4;
pub const TRAPNUM_DATA_SEGMENT_VIOLATION: u32 = 0x0200_0000;
pub const STACK_FRAME_DECODED: u32 = 1;
pub const CMD_READ: u32 = 2;
pub const CMD_WRITE: u32 = 3;
pub const SDCMD_SETPARAMS: u32 = 11;
pub const SERF_XDISABLED: u32 = 128;
pub const GMIT_Machine: u32 = 0x8000_0001;
pub const GMIT_MachineString: u32 = 0x8000_0002;
pub const FDT_Index: u32 = 0x8000_0003;
pub const PMQI_NumCounters: u32 = 1;
