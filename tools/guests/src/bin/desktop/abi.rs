//! Offsets of methods and fields, and constants.
#![allow(non_upper_case_globals, reason = "the SDK's spelling")]

// Methods of intuition
pub const LockIBase: u32 = 336;
pub const UnlockIBase: u32 = 340;
pub const LockPubScreen: u32 = 400;
pub const UnlockPubScreen: u32 = 404;
pub const LockPubScreenList: u32 = 408;
pub const UnlockPubScreenList: u32 = 412;

// Methods of graphics
pub const GetRGB32: u32 = 672;
pub const GetBitMapAttr: u32 = 716;
pub const ReadPixelArray: u32 = 860;

// Methods of keymap
pub const MapANSI: u32 = 88;

// Methods of application
pub const RegisterApplicationA: u32 = 92;
pub const UnregisterApplicationA: u32 = 100;
pub const SetApplicationAttrsA: u32 = 108;
pub const GetApplicationAttrsA: u32 = 116;
pub const GetApplicationList: u32 = 140;
pub const FreeApplicationList: u32 = 144;
pub const NotifyA: u32 = 152;

// Fields
pub const ln_Name: u32 = 10;
pub const IntuitionBase_ActiveWindow: u32 = 52;
pub const IntuitionBase_FirstScreen: u32 = 60;
pub const Screen_FirstWindow: u32 = 4;
pub const Screen_Width: u32 = 12;
pub const Screen_MouseY: u32 = 16;
pub const Screen_Title: u32 = 22;
pub const Screen_ViewPort: u32 = 44;
pub const Screen_RastPort: u32 = 84;
pub const Screen_BitMap: u32 = 184;
pub const Screen_LayerInfo: u32 = 224;
pub const RastPort_BitMap: u32 = 4;
pub const ViewPort_ColorMap: u32 = 4;
pub const Layer_back: u32 = 4;
pub const Layer_Window: u32 = 40;
pub const psn_Screen: u32 = 14;
pub const Window_LeftEdge: u32 = 4;
pub const Window_MenuStrip: u32 = 28;
pub const Window_Title: u32 = 32;
pub const Window_FirstRequest: u32 = 36;
pub const Window_FirstGadget: u32 = 62;
pub const Requester_ReqGadget: u32 = 16;
pub const Requester_ReqText: u32 = 24;
pub const Gadget_Flags: u32 = 12;
pub const Gadget_GadgetType: u32 = 16;
pub const Gadget_GadgetText: u32 = 26;
pub const Gadget_SpecialInfo: u32 = 34;
pub const ExtGadget_MoreFlags: u32 = 44;
pub const IntuiText_IText: u32 = 12;
pub const Menu_Flags: u32 = 12;
pub const Menu_MenuName: u32 = 14;
pub const Menu_FirstItem: u32 = 18;
pub const MenuItem_Flags: u32 = 12;
pub const MenuItem_ItemFill: u32 = 18;
pub const MenuItem_Command: u32 = 26;
pub const MenuItem_SubItem: u32 = 28;
pub const cl_Super: u32 = 24;
pub const cl_ID: u32 = 28;
pub const ApplicationNode_appID: u32 = 8;
pub const ApplicationNode_name: u32 = 12;
pub const InputEvent_SIZE: u32 = 22;

// Constants
pub const GFLG_LABELMASK: u32 = 12288;
pub const GFLG_LABELITEXT: u32 = 0;
pub const GFLG_LABELSTRING: u32 = 4096;
pub const GFLG_EXTENDED: u32 = 32768;
pub const GTYP_GTYPEMASK: u32 = 7;
pub const GTYP_STRGADGET: u32 = 4;
pub const GMORE_BOOPSIGADGET: u32 = 1024;
pub const BOOPSIMENU: u32 = 1024;
pub const ITEMTEXT: u32 = 2;
pub const COMMSEQ: u32 = 4;
pub const BMA_DEPTH: u32 = 4;
pub const PIXF_CLUT: u32 = 1;
pub const PIXF_R8G8B8: u32 = 2;
pub const IND_WRITEEVENT: u32 = 11;
pub const IECLASS_RAWKEY: u32 = 1;
pub const IECLASS_RAWMOUSE: u32 = 2;
pub const IECLASS_NEWPOINTERPOS: u32 = 19;
pub const IECLASS_MOUSEWHEEL: u32 = 23;
pub const IESUBCLASS_PIXEL: u32 = 1;
pub const IECODE_UP_PREFIX: u32 = 128;
pub const IECODE_LBUTTON: u32 = 104;
pub const IECODE_NOBUTTON: u32 = 255;
pub const IEQUALIFIER_RELATIVEMOUSE: u32 = 32768;
pub const RAWKEY_LSHIFT: u32 = 96;
pub const REGAPP_Description: u32 = 0x8000_0032;
pub const APPATTR_Port: u32 = 0x8000_0001;
pub const APPATTR_Description: u32 = 0x8000_003C;
pub const APPATTR_AllowsBlanker: u32 = 0x8000_000D;
pub const APPNOTIFY_Title: u32 = 0x8000_0001;
pub const APPNOTIFY_Text: u32 = 0x8000_0008;
