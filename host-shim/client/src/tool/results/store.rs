//! The latest results that were cut, kept whole for `tools_more`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use protocol::json::Object;
use protocol::{Error, ErrorCode, Result, record};
use serde_json::Value;

use super::shrink::{self, fitting_bytes, fitting_items};
use super::sizes::{NOTE_ROOM, size, text_size};
use crate::caller::ToolClient;

const MAX_RESULTS: usize = 16;
/// The limit on all stored results together, as JSON. The latest is kept whatever its size.
const MAX_BYTES: usize = 16 << 20;

record! {
    /// The parameters of `tools_more`.
    pub struct More {
        /// The id that the cut result's read_on gives.
        result_id: u32,
        /// A text or list of that result, as a JSON pointer such as /jobs.
        field: String,
        /// The character or item to start at.
        offset: u64 = 0,
    }
}

struct KeptResult {
    id: u32,
    bytes: usize,
    result: Arc<Value>,
}

/// The latest results that were cut.
#[derive(Default)]
pub struct CutResults(Mutex<VecDeque<KeptResult>>);

impl CutResults {
    /// Stores a result and returns its id.
    /// That is random, so that an id from an earlier run of the server matches nothing.
    pub(super) fn keep(&self, result: Value) -> Result<u32> {
        let id = u32::from_be_bytes(crate::random()?);
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.push_back(KeptResult { id, bytes: size(&result), result: Arc::new(result) });
        while all.len() > MAX_RESULTS || (all.len() > 1 && all.iter().map(|kept| kept.bytes).sum::<usize>() > MAX_BYTES)
        {
            all.pop_front();
        }
        Ok(id)
    }

    fn find(&self, id: u32) -> Result<Arc<Value>> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter().find(|kept| kept.id == id).map(|kept| kept.result.clone()).ok_or_else(|| {
            Error::new(
                ErrorCode::NOT_FOUND,
                format!("The result {id} is not among the last {MAX_RESULTS} that were cut"),
            )
            .hint("Repeat the original call, if that is safe to run again")
        })
    }

    /// Runs `tools_more`. The result has the next part of a field as `more`, and the `next_offset` after it.
    pub fn read_on(&self, More { result_id, field, offset }: More) -> Result<Object> {
        let result = self.find(result_id)?;
        let pointer = if field.is_empty() || field.starts_with('/') { field } else { format!("/{field}") };
        let part = result.pointer(&pointer).ok_or_else(|| {
            Error::invalid("field", "The result has no such field").hint("Copy it from the result's read_on")
        })?;
        let limit = ToolClient::current().result_limit.unwrap_or(usize::MAX);
        let room = limit - NOTE_ROOM;
        let offset = usize::try_from(offset).unwrap_or(usize::MAX);

        let FieldSlice { more, count, total } = slice_of(part, offset, room);
        let next_offset = Some(offset.saturating_add(count)).filter(|next| *next < total);
        let mut reply = Object::from_iter([("more".into(), more), ("next_offset".into(), next_offset.into())]);
        if text_size(&reply) > limit {
            shrink::to_fit(&mut reply, room, self)?;
        }
        Ok(reply)
    }
}

/// A part of a text, a list or an object. The counts are of characters, items or members.
struct FieldSlice {
    more: Value,
    count: usize,
    total: usize,
}

/// The part of a value that begins at `offset` and takes about `room` characters of JSON.
fn slice_of(value: &Value, offset: usize, room: usize) -> FieldSlice {
    match value {
        Value::String(text) => {
            let start = text.char_indices().nth(offset).map_or(text.len(), |(start, _)| start);
            let rest = &text[start..];
            let more = &rest[..fitting_bytes(rest.chars(), room)];
            FieldSlice { more: more.into(), count: more.chars().count(), total: text.chars().count() }
        }
        Value::Array(items) => {
            let rest = items.get(offset..).unwrap_or_default();
            let count = fitting_items(rest.iter(), room).max(1).min(rest.len());
            FieldSlice { more: rest[..count].into(), count, total: items.len() }
        }
        Value::Object(fields) => {
            let count = fitting_items(fields.values().skip(offset), room / 2).max(1);
            let more: Object = fields.clone().into_iter().skip(offset).take(count).collect();
            FieldSlice { more: more.into(), count, total: fields.len() }
        }
        other => FieldSlice { more: other.clone(), count: 1, total: 1 },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Keeps results of these sizes, and says which are still there afterwards.
    fn survivors(sizes: &[usize]) -> Vec<bool> {
        let results = CutResults::default();
        let ids: Vec<u32> = sizes.iter().map(|size| results.keep("x".repeat(size - 2).into()).unwrap()).collect();
        ids.into_iter().map(|id| results.find(id).is_ok()).collect()
    }

    #[test]
    fn sixteen_results_of_16_mib_together_are_kept() {
        assert_eq!(survivors(&[10; 16]), [true; 16]);
        assert_eq!(survivors(&[10; 17]), [&[false][..], &[true; 16]].concat());
        assert_eq!(survivors(&[10, (16 << 20) - 10]), [true, true]);
        assert_eq!(survivors(&[11, (16 << 20) - 10]), [false, true]);
    }
}
