//! Opening a unit of an exec device, and sending it I/O requests.

use core::ffi::CStr;

use crate::abi::{ASOIOR_ReplyPort, ASOIOR_Size, ASOT_IOREQUEST, Address, IORequest, IOStdReq, TAG_END};
use crate::runtime::ports::MessagePort;
use crate::runtime::process::exec;
use crate::runtime::resource::{OsResource, ResourceKind};

/// An open unit with a single I/O request, which is idle between our calls.
pub struct Unit {
    // Fields are dropped in this order.
    _device: OsResource,
    request: OsResource,
    /// The request's reply port. Replies are collected by `WaitIO`, never with `try_receive`.
    port: MessagePort<()>,
}

impl Unit {
    /// Opens a unit. `request_size` must be the size of the I/O request that this unit expects.
    pub fn open(device: &CStr, unit: u32, request_size: usize) -> Option<Self> {
        let port = MessagePort::new()?;
        let tags = [[ASOIOR_Size, request_size as u32], [ASOIOR_ReplyPort, port.address()], TAG_END];
        // SAFETY: the tag list is complete, the request is of the size that this unit wants, and both results are ours.
        unsafe {
            let request = exec().AllocSysObject(ASOT_IOREQUEST, tags.as_ptr());
            let request = OsResource::new(ResourceKind::SystemObject(ASOT_IOREQUEST), request)?;
            let is_open = exec().OpenDevice(device.as_ptr(), unit, request.address(), 0) == 0;
            let device = OsResource::new(ResourceKind::Device, if is_open { request.address() } else { 0 })?;
            Some(Self { _device: device, request, port })
        }
    }

    pub fn request(&self) -> Address {
        self.request.address()
    }

    /// The mask of the signal that a finished request sets.
    pub fn signal(&self) -> u32 {
        self.port.signal()
    }

    /// Fills in the request, and returns it.
    ///
    /// # Safety
    ///
    /// The request must be an idle `IOStdReq` or longer.
    pub unsafe fn prepare(&self, command: u16, data: Address, length: usize) -> Address {
        let request = self.request();
        // SAFETY: the caller's promise.
        unsafe {
            IORequest::io_Command.write(request, command);
            IOStdReq::io_Data.write(request, data);
            IOStdReq::io_Length.write(request, length as u32);
        }
        request
    }

    /// Waits for the request, after aborting it if it is still in progress. Returns its `io_Error`.
    ///
    /// # Safety
    ///
    /// The request must have been sent with `SendIO`.
    pub unsafe fn finish(&self) -> i8 {
        // SAFETY: the caller's promise.
        unsafe {
            if exec().CheckIO(self.request()) == 0 {
                exec().AbortIO(self.request());
            }
            let error = exec().WaitIO(self.request());
            // Clear the signal, or it would end the next wait at once.
            exec().SetSignal(0, self.signal());
            error
        }
    }
}
