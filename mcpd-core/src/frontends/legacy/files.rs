//! `fs.list` and `fs.read`, whose legacy results have to be assembled here: a whole listing, and inline base64 data.

use alloc::string::{String, ToString};
use alloc::vec::Vec;

use protocol::legacy::MAX_PAYLOAD;
use protocol::messages::fs::{Entry, Kind, List, Read};
use protocol::schema::FieldInfo;
use protocol::wire::{Unknown, WireReader};
use protocol::{Record, Result, json};
use serde_json::Value;

use super::call::LegacyCall;
use super::frame::ReplyFrame;
use super::results;
use super::streams::{LegacyStream, with_stream};
use crate::base::limits;
use crate::runtime::worker::{Context, Finish};
use crate::services::fs::handlers as fs;

/// More than most entries of a listing take as JSON.
const USUAL_ENTRY_BYTES: usize = 200;

/// Lists a whole drawer in one reply, since the legacy wire has no paging.
pub fn list(context: &mut Context<'_>, call: LegacyCall) -> Finish {
    let reply =
        call.request().and_then(|request| list_all(context, &call.id, request).map_err(|error| call.fault(&error)));
    call.conclude_with(context, reply)
}

fn list_all(context: &mut Context<'_>, id: &str, request: List) -> Result<Vec<u8>> {
    let mut reply = ReplyFrame::begin(id);
    let mut separator = "";
    reply.push("[")?;
    let max_depth = request.max_depth.clamp(1, limits::LEGACY_LIST_DEPTH);
    let drawer = fs::DrawerToList::find(context.os, &List { max_depth, ..request })?;
    drawer.walk(context, &mut |context, found| {
        reply.push(separator)?;
        separator = ",";
        reply.push(&entry_as_json(&found.describe(context.os))?)?;
        Ok(true)
    })?;
    reply.push("]")?;
    Ok(reply.end())
}

/// An entry in the legacy format, where a drawer has no size. It makes no JSON object, since a listing has many.
fn entry_as_json(entry: &Entry) -> Result<String> {
    let mut text = String::with_capacity(USUAL_ENTRY_BYTES);
    let mut add = |field: &FieldInfo, value: &Value| {
        if !value.is_null() && (field.name != "size" || entry.r#type != Kind::DIR) {
            let opening = if text.is_empty() { "{\"" } else { ",\"" };
            text.extend([opening, field.name, "\":", &serde_json::to_string(value).unwrap_or_default()]);
        }
    };
    let encoded = entry.encode();
    json::visit_fields(Entry::FIELDS, WireReader::new(&encoded, Unknown::Skip), &mut add)
        .map_err(|_| results::unreadable())?;
    text.push('}');
    Ok(text)
}

/// Reads a file, or a range of it, into the reply as base64.
pub fn read(context: &mut Context<'_>, call: LegacyCall) -> Finish {
    let reply =
        call.request().and_then(|request| read_inline(context, &call.id, request).map_err(|error| call.fault(&error)));
    call.conclude_with(context, reply)
}

fn read_inline(context: &mut Context<'_>, id: &str, request: Read) -> Result<Vec<u8>> {
    let request = Read { max_bytes: Some(MAX_PAYLOAD), ..request };
    let (range, stream) =
        with_stream(context, LegacyStream::Collecting(Vec::new()), |context| fs::read(context, request));
    let fields = results::of(&range?)?.to_string();
    let content = stream.into_collected();

    // The JSON object is reopened, so that the base64 can be encoded straight into the frame.
    let mut reply = ReplyFrame::begin(id);
    let length = content.len().div_ceil(3) * 4;
    context.need_memory(length as u64)?;
    reply.push(fields.trim_end_matches('}'))?;
    reply.push(r#","content_b64":""#)?;
    amiga_bulk::base64::encode(&content, reply.grow(length)?);
    reply.push("\"}")?;
    Ok(reply.end())
}
