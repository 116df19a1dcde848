//! The latest results that were cut, kept whole for `tools_more`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use protocol::json::Object;
use protocol::{Error, ErrorCode, Result, record};
use serde_json::Value;

use super::shrink::{self, fitting, fitting_bytes};
use super::sizes::{NOTE_ROOM, size, text_size};
use crate::caller::Client;

const MOST_RESULTS: usize = 16;
/// As JSON. The latest result is kept whatever its size.
const MOST_BYTES: usize = 16 << 20;

record! {
    /// The parameters of `tools_more`.
    pub struct More {
        /// The number in the result's read_on.
        result_id: u32,
        /// A text or list of that result, as a JSON pointer such as /jobs.
        field: String,
        /// The first character or item.
        offset: u64 = 0,
    }
}

struct Kept {
    id: u32,
    bytes: usize,
    result: Arc<Value>,
}

/// The latest results that were cut.
#[derive(Default)]
pub struct CutResults(Mutex<VecDeque<Kept>>);

impl CutResults {
    /// Returns the result's id, which is random so that one from an earlier run of the server names nothing.
    pub(super) fn keep(&self, result: Value) -> Result<u32> {
        let id = u32::from_be_bytes(crate::random()?);
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.push_back(Kept { id, bytes: size(&result), result: Arc::new(result) });
        while all.len() > MOST_RESULTS || (all.len() > 1 && all.iter().map(|it| it.bytes).sum::<usize>() > MOST_BYTES) {
            all.pop_front();
        }
        Ok(id)
    }

    fn find(&self, id: u32) -> Result<Arc<Value>> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter().find(|kept| kept.id == id).map(|kept| kept.result.clone()).ok_or_else(|| {
            Error::new(
                ErrorCode::NOT_FOUND,
                format!("The result {id} is not among the last {MOST_RESULTS} that were cut"),
            )
            .hint("Repeat the call that gave it, if that changes nothing")
        })
    }

    /// Gives `more`, which is the next part of a field, and the `next_offset` after it.
    pub fn read_on(&self, More { result_id, field, offset }: More) -> Result<Object> {
        let result = self.find(result_id)?;
        let pointer = if field.is_empty() || field.starts_with('/') { field } else { format!("/{field}") };
        let part = result.pointer(&pointer).ok_or_else(|| {
            Error::invalid("field", "The result has no such field").hint("Copy it from the result's read_on")
        })?;
        let limit = Client::current().result_limit.unwrap_or(usize::MAX);
        let (room, offset) = (limit - NOTE_ROOM, usize::try_from(offset).unwrap_or(usize::MAX));
        let (more, count, total) = match part {
            Value::String(text) => {
                let rest = &text[text.char_indices().nth(offset).map_or(text.len(), |(start, _)| start)..];
                let more = &rest[..fitting_bytes(rest.chars(), room)];
                (more.into(), more.chars().count(), text.chars().count())
            }
            Value::Array(items) => {
                let rest = items.get(offset..).unwrap_or_default();
                let count = fitting(rest.iter(), room).max(1).min(rest.len());
                (rest[..count].into(), count, items.len())
            }
            Value::Object(fields) => {
                let count = fitting(fields.values().skip(offset), room / 2).max(1);
                let more: Object = fields.clone().into_iter().skip(offset).take(count).collect();
                (more.into(), count, fields.len())
            }
            other => (other.clone(), 1, 1),
        };
        let next_offset = Some(offset.saturating_add(count)).filter(|next| *next < total);
        let mut reply = Object::from_iter([("more".into(), more), ("next_offset".into(), next_offset.into())]);
        if text_size(&reply) > limit {
            shrink::to_fit(&mut reply, room, self)?;
        }
        Ok(reply)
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
