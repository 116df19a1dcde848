//! `--fail-call`: one OS call fails, as it might on a machine that is short of something.

use amiga_model::IoErr;

use crate::abi::{ENOBUFS, IOERR_OPENFAIL, IORequest};
use crate::calls::{Call, Failure, Flow, Result};
use crate::os::Os;
use crate::{board, report};

#[derive(Default)]
pub struct Faults {
    /// The main program's calls that could have failed.
    pub calls: u64,
    pub fail_at: Option<u64>,
}

/// How a method says that it has failed.
enum Sign {
    /// Its usual failure value, and `IoErr` if it is DOS's.
    Usual,
    /// The same, but the handle has gone all the same.
    AfterTheWork,
    MinusOne,
    DeviceError,
    Errno,
}

/// Each stands for its `Tags` and `TagList` forms too.
const USUAL: &str = "AllocSysObject AllocMem AllocVec OpenLibrary GetInterface OpenResource LockPubScreen \
    GetResourceRange RegisterApplicationA RegisterApplication GetApplicationList ObtainDebugSymbol CreateArgstring \
    CreateRexxMsg ReadArgs CreateNewProc System AllocDosObject Open Read Write Lock DupLock ParentDir CreateDir Delete \
    Rename MakeLink SetComment SetProtection SetDate NameFromLock NameFromFH DevNameFromLock ExamineObject ExamineDir \
    ObtainDirContext ChangeFilePosition GetFilePosition GetFileSize GetDiskInfo FlushVolume FFlush FPuts PutStr SetVar \
    GetVar DeleteVar";
const SOCKET: &str = "socket bind listen accept connect send sendto recv recvfrom setsockopt getsockopt IoctlSocket \
    getsockname getpeername gethostname WaitSelect";

fn sign(call: &Call) -> Option<Sign> {
    let name = call.method.name.trim_end_matches("Tags").trim_end_matches("TagList");
    let is_in = |names: &str| names.split(' ').any(|other| other == name);
    match name {
        // The lock of an I2C bus returns nothing.
        "Lock" if board::INTERFACES.iter().any(|library| library.key == call.library.key) => None,
        "Close" => Some(Sign::AfterTheWork),
        "AllocSignal" => Some(Sign::MinusOne),
        "OpenDevice" => Some(Sign::DeviceError),
        _ if is_in(SOCKET) => Some(Sign::Errno),
        _ => is_in(USUAL).then_some(Sign::Usual),
    }
}

impl Os {
    /// Runs the handler of a call, unless that is the one to fail.
    pub fn handle_or_fail(&mut self, call: &Call) -> Result<Flow> {
        let is_counted = self.faults.fail_at.is_some() && self.startup.is_strict(self.task().program);
        let Some(sign) = is_counted.then(|| sign(call)).flatten() else { return (call.method.handler)(self, call) };
        self.faults.calls += 1;
        if self.faults.fail_at != Some(self.faults.calls) {
            return (call.method.handler)(self, call);
        }
        report::note(&format!("failing {} at {}", call.method.name, self.backtrace().join(" < ")));
        match sign {
            Sign::Usual => Err(IoErr::NO_FREE_STORE.into()),
            Sign::AfterTheWork => match (call.method.handler)(self, call)? {
                Flow::Return(_) => Err(IoErr::NO_FREE_STORE.into()),
                other => Ok(other),
            },
            Sign::MinusOne => Ok(Flow::Return(u32::MAX)),
            Sign::DeviceError => {
                let fields = [(IORequest::io_Error, IOERR_OPENFAIL), (IORequest::io_Device, 0)];
                self.memory.set_all(call.args[2], &fields).map(|()| Flow::Return(IOERR_OPENFAIL))
            }
            Sign::Errno => Err(Failure::Errno(ENOBUFS)),
        }
    }
}
