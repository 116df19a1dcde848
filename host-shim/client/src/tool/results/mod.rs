//! Keeping a result within the size that an MCP client accepts.
//!
//! A tool that has pages is asked for smaller ones, so that its own fields say where to continue. A job's output keeps
//! its start and its end. Whatever is still too large is cut, and the whole result is stored for `tools_more`.
//! In each case the field `read_on` says how to get the rest.

mod events;
mod output;
mod shrink;
mod sizes;
mod store;

use protocol::json::{self, Object};
use protocol::schema::visible;
use protocol::{Effect, Result};
use serde_json::Value;

pub use self::shrink::head_and_tail;
use self::sizes::{NOTE_ROOM, READ_ON, text_size};
pub use self::store::{CutResults, More};
use super::{Tool, ToolContext};
use crate::caller::ToolClient;

/// A call that gives one of these parameters has chosen its own size, and is not limited.
const SIZE_PARAMETERS: [&str; 8] = ["length", "limit", "lines", "max", "max_bytes", "max_frames", "max_lines", "tail"];
/// The parameters that set the size of a page, each with the characters that one unit usually takes in a result.
const PAGE_PARAMETERS: [(&str, f64); 3] = [("max_bytes", 1.5), ("limit", 170.0), ("max", 150.0)];
/// How often a call is repeated with a smaller page.
const MAX_PAGE_RETRIES: usize = 4;
/// The part of the room that such a page aims to fill.
const PAGE_FILL: f64 = 0.9;

/// The parameter that sets a tool's page size, and the value to give it.
#[derive(Clone, Copy)]
struct PageSize {
    parameter: &'static str,
    units: u64,
}

/// Runs a tool with these parameters, confirmed or not.
pub type Runner = for<'a> fn(&'a Tool, Object, bool, ToolContext<'a>) -> super::Running<'a>;

/// The current client's limit on a result's size, unless the call asks for a size of its own.
pub fn limit_for(parameters: &Object) -> Option<usize> {
    ToolClient::current().result_limit.filter(|_| !asks_for_size(parameters))
}

fn asks_for_size(parameters: &Object) -> bool {
    SIZE_PARAMETERS.iter().any(|name| parameters.get(*name).is_some_and(|value| !value.is_null()))
        || parameters.get("params").and_then(Value::as_object).is_some_and(asks_for_size)
}

/// Runs a tool so that its result has at most `limit` characters.
pub async fn run_within(
    limit: usize,
    run: Runner,
    tool: &Tool,
    mut parameters: Object,
    confirmed: bool,
    call: ToolContext<'_>,
) -> Result<Object> {
    let room = limit - NOTE_ROOM;
    let page = first_page(tool, limit);
    if let Some(page) = page {
        parameters.insert(page.parameter.into(), page.units.into());
    }
    let topics = events::resume(tool, &mut parameters, call).await;

    let is_repeatable = tool.traits.effect == Effect::Read;
    let mut result = match page {
        Some(page) if is_repeatable => read_page(run, tool, parameters, page, room, call).await?,
        _ => run(tool, parameters, confirmed, call).await?,
    };

    if let Some(topics) = topics {
        events::cut(&mut result, topics, room, call).await;
    } else if let Some(page) = page {
        if !is_repeatable {
            output::add_tail(&mut result, page.units, room, call).await;
        } else if let Some(note) = next_page(&result) {
            result.insert(READ_ON.into(), note.into());
        }
    }
    if text_size(&result) > limit {
        shrink::to_fit(&mut result, room, call.fleet.state())?;
    }
    Ok(result)
}

/// The parameter that sets the size of the tool's pages, and a size that should fit.
fn first_page(tool: &Tool, limit: usize) -> Option<PageSize> {
    let fields = visible(tool.request);
    PAGE_PARAMETERS.iter().find_map(|&(name, characters)| {
        let field = fields.iter().find(|field| field.name == name)?;
        let default_units = json::default_of(field).and_then(|default| default.as_u64()).unwrap_or(u64::MAX);
        Some(PageSize { parameter: name, units: default_units.min((limit as f64 / characters) as u64) })
    })
}

/// Repeats a call that changes nothing with smaller pages, until one fits.
async fn read_page(
    run: Runner,
    tool: &Tool,
    mut parameters: Object,
    page: PageSize,
    room: usize,
    call: ToolContext<'_>,
) -> Result<Object> {
    let PageSize { parameter, mut units } = page;
    let mut result = run(tool, parameters.clone(), false, call).await?;
    for _ in 0..MAX_PAGE_RETRIES {
        let size = text_size(&result);
        // A file's bytes come whole or not at all, and those of a handler cannot be read again.
        if size <= room || units == 1 || result.contains_key("content_b64") {
            break;
        }
        // A page of items may have had fewer than were asked for.
        let longest_list = result.values().filter_map(Value::as_array).map(|items| items.len() as u64).max();
        if parameter != "max_bytes"
            && let Some(items) = longest_list
        {
            units = items;
        }
        units = ((units as f64 * PAGE_FILL * room as f64 / size as f64) as u64).max(1);
        parameters.insert(parameter.into(), units.into());
        result = run(tool, parameters.clone(), false, call).await?;
    }
    Ok(result)
}

/// The note on how to get the next page, if there is one.
fn next_page(result: &Object) -> Option<String> {
    let number = |name: &str| result.get(name)?.as_u64();
    let is_cut = result.get("truncated") == Some(&Value::Bool(true));
    if is_cut && result.get("text").and_then(Value::as_str).is_some_and(|text| !text.contains('\n')) {
        return Some("This line is cut. Repeat the call with a larger max_bytes, or use fs_read with offset.".into());
    }

    let (parameter, value) = if let Some(line) = number("next_line") {
        ("start_line", line)
    } else if let Some(offset) = number("next_offset") {
        if number("file_size").is_some_and(|size| offset >= size) {
            return None;
        }
        ("offset", offset)
    } else {
        let end_of_output = number("offset")? + number("bytes")?;
        if end_of_output >= number("total_bytes")? {
            return None;
        }
        ("offset", end_of_output)
    };
    Some(format!("There is more. Repeat the call with {parameter}: {value}."))
}
