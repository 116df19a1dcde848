//! Jobs: the hub's `table` of them, their `output`, and long work of the daemon's own.
//!
//! The public items need neither the table nor an OS. The host uses them too, when it runs jobs on a daemon of
//! MCP-AmigaOS4.

mod ancestry;
mod ids;
pub(crate) mod output;
pub(crate) mod own_job;
mod stop;
mod streams;
pub(crate) mod table;

pub use self::ancestry::{Lineage, may_descend_from};
pub use self::ids::JobIds;
pub use self::stop::{Force, StopSequence};
