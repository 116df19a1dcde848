//! The `proto` methods: the daemon's version and capabilities, and the panic drill.

use alloc::format;

use protocol::Result;
use protocol::link::{self, handshake};
use protocol::messages::proto::{Capabilities, Drill, GetCapabilities, GetVersion, Limits, Version};
use protocol::methods::METHODS;
use protocol::wire::Inline;

pub use super::log::status;
use crate::base::facts::{IECODE_LBUTTON, RAWKEY_LSHIFT};
use crate::base::limits;
use crate::base::version::{BUILD_DATE, server_name};
use crate::runtime::worker::Context;
use crate::services::board;
use crate::services::desktop::input::{Injector, gate};
use crate::services::fs::access;
use crate::services::fs::blocks::BlockReader;

pub fn version(context: &mut Context<'_>, _: GetVersion) -> Result<Version> {
    Ok(Version {
        server: server_name(),
        protocol: format!("postcard/{}", handshake::VERSION),
        build_date: BUILD_DATE.into(),
        simulated: context.os.is_simulated(),
    })
}

pub fn capabilities(context: &mut Context<'_>, _: GetCapabilities) -> Result<Capabilities> {
    let (key_name, role) = context.key().map(|key| (key.name.clone(), key.role)).unwrap_or_default();
    Ok(Capabilities {
        version: Inline(version(context, GetVersion {})?),
        method_names: METHODS.iter().map(|method| method.name.into()).collect(),
        key_name,
        role,
        limits: Limits {
            max_concurrent_clients: limits::CONNECTIONS as u32,
            max_in_flight_per_client: link::MAX_CALLS as u32,
            max_request_bytes: link::MAX_REQUEST as u32,
            max_running_jobs: limits::RUNNING_JOBS as u32,
        },
        input_enabled: gate::is_open(context.os, &context.tables(|tables| tables.input.clone())),
        board: Some(board::detect(context.os)),
        departure: context.tables(|tables| tables.departure()),
    })
}

/// Panics on purpose while holding a file, and on request a key and a mouse button, to test recovery from a panic.
pub fn drill(context: &mut Context<'_>, request: Drill) -> Result<Version> {
    let path = access::admit(context.os, "path", &request.path)?;
    context.claim(&path)?;
    let mut held = BlockReader::open(context.os, &path, u64::MAX)?;
    held.next_block()?;
    if request.hold_input {
        let mut injector = Injector::take(context, None, 0)?;
        injector.key(RAWKEY_LSHIFT, true)?;
        injector.button(IECODE_LBUTTON, true)?;
        panic!("this is a drill");
    }
    panic!("this is a drill");
}
