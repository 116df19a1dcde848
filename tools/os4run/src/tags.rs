//! Tag lists.

use crate::abi::*;
use crate::calls::{Result, violation};
use crate::memory::Memory;

const MAX_ITEMS: usize = 10_000;

pub struct Item {
    pub tag: u32,
    pub data: u32,
    /// Where `data` is, for calls that answer in the list itself.
    pub data_address: u32,
}

/// The ordinary items of a list, which may be null.
pub fn items(memory: &Memory, mut at: u32) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for _ in 0..MAX_ITEMS {
        let tag = if at == 0 { TAG_DONE } else { memory.get(at, TagItem::ti_Tag)? };
        if tag == TAG_DONE {
            return Ok(items);
        }
        let (data, data_address) = (memory.get(at, TagItem::ti_Data)?, TagItem::ti_Data.at(at));
        at += TagItem::SIZE;
        match tag {
            TAG_IGNORE => {}
            TAG_MORE => at = data,
            TAG_SKIP => at = at.wrapping_add(data.wrapping_mul(TagItem::SIZE)),
            _ => items.push(Item { tag, data, data_address }),
        }
    }
    violation!("the tag list has no end")
}

pub struct Tags(Vec<Item>);

impl Tags {
    /// Reads a list in which only the `known` tags are allowed.
    pub fn read(memory: &Memory, at: u32, known: &[u32]) -> Result<Self> {
        let items = items(memory, at)?;
        match items.iter().find(|item| !known.contains(&item.tag)) {
            Some(item) => unknown(item.tag),
            None => Ok(Self(items)),
        }
    }

    pub fn get(&self, tag: u32) -> Option<u32> {
        self.0.iter().find(|item| item.tag == tag).map(|item| item.data)
    }

    /// The tag's data, or 0.
    pub fn value(&self, tag: u32) -> u32 {
        self.get(tag).unwrap_or(0)
    }

    pub fn flag(&self, tag: u32, default: bool) -> bool {
        self.get(tag).map_or(default, |data| data != 0)
    }

    pub fn count(&self) -> u32 {
        self.0.len() as u32
    }
}

pub fn unknown<T>(tag: u32) -> Result<T> {
    violation!("unknown tag {tag:#010x}: it is not one that os4run implements for this call")
}
