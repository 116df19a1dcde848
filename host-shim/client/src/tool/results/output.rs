//! Showing the end of a job's long output as well as its start, since the real error usually comes last.

use protocol::json::Object;
use protocol::messages::exec::{GetOutput, Output};
use serde_json::Value;

use super::shrink::fitting_bytes;
use super::sizes::{READ_ON, size};
use crate::tool::ToolContext;

/// The JSON pointers at which a result can have a job's output. Only the first begins with the job's first byte.
const OUTPUT_POINTERS: [&str; 5] = ["/output", "/stdout", "/stderr", "/sandbox/stdout", "/sandbox/stderr"];

/// If the output was cut after `max_bytes`, this keeps a third of it and fills the rest from the output's end. Both are
/// shortened further until the result has at most `room` characters.
pub async fn add_tail(result: &mut Object, max_bytes: u64, room: usize, call: ToolContext<'_>) {
    let Some(job_id) = result.get("job_id").and_then(Value::as_u64) else { return };
    if result.get("truncated") != Some(&Value::Bool(true)) {
        return;
    }
    let tail = read_end(job_id as u32, max_bytes * 2 / 3, call).await;

    let mut whole = Value::Object(std::mem::take(result));
    let length = |pointer: &&str| whole.pointer(pointer).and_then(Value::as_str).map_or(0, str::len);
    let longest = OUTPUT_POINTERS.into_iter().max_by_key(length).unwrap_or_default();
    let is_from_start = longest == OUTPUT_POINTERS[0] && whole["sandboxed"] != true;
    let text_room = room.saturating_sub(size(&whole) - whole.pointer(longest).map_or(0, size));

    let mut offset = 0;
    if let (Some(tail), Some(Value::String(text))) = (tail, whole.pointer_mut(longest)) {
        // Amiga text has one byte for each character.
        let head = text.chars().take((max_bytes / 3).min(tail.offset) as usize);
        let head = &text[..fitting_bytes(head, text_room / 3)];
        let end_bytes = fitting_bytes(tail.output.chars().rev(), text_room * 2 / 3);
        let (dropped, end) = tail.output.split_at(tail.output.len() - end_bytes);
        let head_bytes = head.chars().count() as u64;
        let left_out = tail.offset + dropped.chars().count() as u64 - head_bytes;
        offset = if is_from_start { head_bytes } else { 0 };
        *text = format!("{head}\n[... {left_out} bytes are left out here ...]\n{end}");
    }

    *result = whole.as_object_mut().map(std::mem::take).unwrap_or_default();
    let note = format!("The output is cut. For more, call exec_output with job_id: {job_id} and offset: {offset}.");
    result.insert(READ_ON.into(), note.into());
}

/// The last `length` bytes of a job's output. Errors are ignored, since the command has run and its call must not fail.
async fn read_end(job_id: u32, length: u64, call: ToolContext<'_>) -> Option<Output> {
    let link = call.target().ok()?.link().await.ok()?;
    let watcher = call.watcher.quiet();
    let total = link.call(&GetOutput { job_id, offset: 0, max_bytes: 0 }, &watcher).await.ok()?.total_bytes;
    let end = GetOutput { job_id, offset: total.checked_sub(length)?, max_bytes: length as u32 };
    link.call(&end, &watcher).await.ok()
}
