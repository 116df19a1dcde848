//! A registered application's port, and the one message that keeps coming to it.

use std::time::Duration;

use crate::abi::{Message, MsgPort, NT_MESSAGE, NT_REPLYMSG, Node, PA_IGNORE, PA_SIGNAL};
use crate::calls::{Result, violation};
use crate::desktop::abi::{APPLIBMT_ToFront, ApplicationMsg, MESSAGE_TYPE};
use crate::memory::Request;
use crate::os::Os;

pub const MESSAGE_INTERVAL: Duration = Duration::from_secs(2);
const KIND: &str = "application's port";

/// One block: the application's port, the sender's reply port, and the message.
#[derive(Clone, Copy)]
pub struct Port {
    pub address: u32,
    signal: u32,
    replied_before: bool,
}

impl Port {
    /// A port of the running process, with a message on it already. `None` if there is no free signal.
    pub fn open(os: &mut Os) -> Result<Option<Self>> {
        let address = os.memory.allocate(Request::zeroed(KIND, 2 * MsgPort::SIZE + ApplicationMsg::SIZE).lent())?;
        let Some(signal) = os.allocate_signal(-1)? else { return os.memory.reclaim(address, KIND).map(|()| None) };
        let port = Self { address, signal, replied_before: false };
        os.init_port(address, PA_SIGNAL, signal, os.task().address)?;
        os.init_port(port.replies(), PA_IGNORE, 0, 0)?;
        let values = [
            (Message::mn_ReplyPort, port.replies()),
            (Message::mn_Length, ApplicationMsg::SIZE),
            (MESSAGE_TYPE, APPLIBMT_ToFront),
        ];
        os.memory.set_all(port.message(), &values)?;
        os.put_message(address, port.message(), NT_MESSAGE)?;
        Ok(Some(port))
    }

    pub fn send_if_replied(&mut self, os: &mut Os) -> Result<()> {
        if os.get_message(self.replies())?.is_some() {
            self.replied_before = true;
            os.put_message(self.address, self.message(), NT_MESSAGE)?;
        }
        Ok(())
    }

    /// A message that came after the last reply may still be on the port: no program could rule that out.
    pub fn close(self, os: &mut Os) -> Result<()> {
        let replied = os.memory.get(self.message(), Node::ln_Type)? == NT_REPLYMSG;
        if !(os.is_queued(self.message()) && (replied || self.replied_before)) {
            return violation!("a message to the application was never replied: see APPATTR_Port");
        }
        os.dequeue(self.message())?;
        os.free_signal(self.signal as i8)?;
        os.memory.reclaim(self.address, KIND)
    }

    fn replies(self) -> u32 {
        self.address + MsgPort::SIZE
    }

    fn message(self) -> u32 {
        self.replies() + MsgPort::SIZE
    }
}
