//! From a row of the method table to its handler: `fs.list` runs `services::fs::handlers::list`.

use protocol::messages;

use crate::runtime::dispatch::{decode, finish, unknown_method};
use crate::runtime::tables::tickets;
use crate::runtime::worker::{Context, Finish};
use crate::services::fs::history;

/// The module that holds the handlers of each namespace.
mod handlers {
    pub(crate) use crate::lifecycle::upgrade::handlers as upgrade;
    pub(crate) use crate::services::daemon::{keys, lease, proto};
    pub(crate) use crate::services::debug::handlers as debug;
    pub(crate) use crate::services::desktop::handlers::{app, input, wb};
    pub(crate) use crate::services::events::notify;
    pub(crate) use crate::services::fs::handlers as fs;
    pub(crate) use crate::services::installer::handlers as installer;
    pub(crate) use crate::services::peers::handlers as peer;
    pub(crate) use crate::services::{dev, events, exec, rexx, sandbox};

    /// This namespace covers several subjects.
    pub mod sys {
        pub(crate) use crate::services::board::handlers::*;
        pub(crate) use crate::services::daemon::log::log;
        pub(crate) use crate::services::debug::handlers::{debug_ring, symbols};
        pub(crate) use crate::services::system::*;
    }
}

macro_rules! dispatch {
    ($(
        $(#[doc = $doc:literal])+
        $number:literal $namespace:ident.$verb:ident($request:ident) -> $reply:ident, $traits:expr;
    )*) => {
        /// Runs a call that [`permit`](crate::runtime::dispatch::permit) has let through.
        pub(crate) fn run(context: &mut Context<'_>, number: u32, request: &[u8]) -> Finish {
            let only_file = context.key().and_then(|key| key.only_file.as_deref());
            if let Some(Err(refusal)) = only_file.map(|file| tickets::permit(file, number, request)) {
                return Finish::failure(&refusal);
            }
            match number {
                $($number => finish::<messages::$namespace::$reply>(
                    decode::<messages::$namespace::$request>(request)
                        .and_then(|request| handlers::$namespace::$verb(context, request))
                        .map_err(|error| history::free_space_after_disk_full(context, error)),
                ),)*
                _ => Finish::failure(&unknown_method(number)),
            }
        }
    };
}

protocol::method_table!(dispatch);
