//! A worker process: its entry point, and the messages that it exchanges with the hub.

use mcpd_core::program;
use mcpd_core::return_codes::{RETURN_FAIL, RETURN_OK};
use mcpd_core::worker::{IsolatedWork, Mailbox, Panic, WorkerOrder, WorkerReport};

use crate::abi::{Address, SIGBREAKF_CTRL_F, Task, pointer_to};
use crate::runtime::ports::{self, MessagePort, PortSender};
use crate::runtime::process::{self, NO_REQUESTERS, dos, this_task};
use crate::runtime::{heap, recovery};
use crate::{Amiga, desktop};

/// What a worker sends to the hub.
pub enum Mail {
    /// The new worker has started, and takes orders at this port.
    Ready(PortSender<WorkerOrder>),
    /// The new worker could not create its port. It ends when this task is sent CTRL-F.
    Failed(Address),
    /// A report from the worker with this index.
    Report(usize, WorkerReport),
}

/// The data that a new worker starts with. The hub keeps it until the worker's first mail, or its death.
#[derive(Clone, Copy)]
pub struct WorkerStartup {
    pub index: usize,
    pub hub: PortSender<Mail>,
}

struct WorkerMailbox {
    startup: WorkerStartup,
    orders: MessagePort<WorkerOrder>,
}

impl WorkerStartup {
    fn send_to_hub(&self, mail: Mail) {
        // SAFETY: the hub keeps its port until every worker has died.
        unsafe { self.hub.send(mail) };
    }
}

/// The entry point of a worker process.
///
/// # Safety
///
/// Only DOS calls this, for a process whose `NP_UserData` is a [`WorkerStartup`].
pub unsafe extern "C" fn entry(_arguments: Address, _length: i32, _exec_base: Address) -> i32 {
    // SAFETY: the caller promises that the user data is a `WorkerStartup`. The process is ours alone, so the window
    // pointer that turns off its DOS requesters need not be restored.
    let startup = unsafe {
        dos().SetProcWindow(NO_REQUESTERS);
        pointer_to::<WorkerStartup>(Task::tc_UserData.read(this_task())).read()
    };
    process::run(|| {
        let Some(orders) = MessagePort::new() else {
            // Wait for the hub's signal before ending: DOS can crash if a process ends while its parent is still inside
            // the call that creates it.
            startup.send_to_hub(Mail::Failed(this_task()));
            ports::wait(SIGBREAKF_CTRL_F);
            return RETURN_FAIL;
        };
        startup.send_to_hub(Mail::Ready(orders.sender()));
        program::serve_as_worker(&Amiga, &WorkerMailbox { startup, orders });
        heap::return_free_blocks();
        RETURN_OK
    })
}

impl Mailbox for WorkerMailbox {
    fn report(&self, report: WorkerReport) {
        if report.may_own_allocation_of(heap::LARGE_BYTES) {
            heap::share_large_allocations();
        }
        self.startup.send_to_hub(Mail::Report(self.startup.index, report));
    }

    fn receive(&self) -> WorkerOrder {
        loop {
            let application_signal = desktop::answer_messages();
            match self.try_receive() {
                Some(order) => return order,
                None => ports::wait(self.orders.signal() | application_signal),
            };
        }
    }

    fn try_receive(&self) -> Option<WorkerOrder> {
        self.orders.try_receive().map(|envelope| envelope.content)
    }

    fn survive(&self, work: IsolatedWork) -> Result<WorkerReport, Panic> {
        // SAFETY: `report` above shares the allocations that a report hands over, and keeps nothing.
        unsafe { recovery::survive(work, self) }
    }
}
