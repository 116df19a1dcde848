//! Walking an ISO image's directory tree, depth first and without recursion.

use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;

use protocol::amiga::charset::Charset;

use super::record::{DAMAGED, IsoRecord};
use super::rock_ridge::RockRidgeAttributes;
use crate::listing::{EntryValidator, LEADS_OUTSIDE, display_path, is_valid_name, with_entry_name};
use crate::window::{self, ReadCache};
use crate::{ContentLayout, ContentLocation, Error, MediaEntry, MediaEntryKind, MediaSource, bad, date};

/// Where an image keeps its names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameFormat {
    /// In Rock Ridge entries, which start `skipped` bytes into each System Use area.
    RockRidge { skipped: usize },
    /// In the records, as UTF-16.
    Joliet,
    /// In the records, as bytes.
    Plain,
}

/// A drawer that is being listed.
struct OpenDrawer {
    /// The offset of its first record.
    start: u64,
    /// Its records that are still to be read.
    unread: Range<u64>,
    /// The length of its path, which is a prefix of [`IsoWalker::path`].
    path_length: usize,
}

pub struct IsoWalker<'a> {
    source: &'a mut dyn MediaSource,
    names: NameFormat,
    /// The cache for directory records.
    records: ReadCache,
    /// The cache for Rock Ridge's continuation areas, which lie elsewhere.
    continuations: ReadCache,
    /// The stack of open drawers, from the root down.
    open: Vec<OpenDrawer>,
    /// The path of the current entry.
    path: Vec<u8>,
    /// The total size of the directories entered. Valid ones do not overlap, so more than the image's size means a
    /// loop.
    bytes_entered: u64,
}

impl<'a> IsoWalker<'a> {
    pub fn new(source: &'a mut dyn MediaSource, names: NameFormat) -> Self {
        Self {
            source,
            names,
            records: ReadCache::default(),
            continuations: ReadCache::default(),
            open: Vec::new(),
            path: Vec::new(),
            bytes_entered: 0,
        }
    }

    pub fn list(mut self, root: Range<u64>, validator: &mut EntryValidator<'_>) -> Result<(), Error> {
        self.enter(root)?;
        while let Some(drawer) = self.open.last() {
            self.path.truncate(drawer.path_length);
            if let Some(entry) = self.step(validator).map_err(|error| with_entry_name(&self.path, error))? {
                validator.add(entry)?;
            }
        }
        Ok(())
    }

    /// Opens the drawer whose records are in `extent`.
    fn enter(&mut self, extent: Range<u64>) -> Result<(), Error> {
        window::check_bounds(self.source, extent.start, extent.end - extent.start)?;
        self.bytes_entered += extent.end - extent.start;
        if self.bytes_entered > self.source.size() || self.open.iter().any(|drawer| drawer.start == extent.start) {
            return Err(bad("its drawers form a loop"));
        }
        self.open.push(OpenDrawer { start: extent.start, unread: extent, path_length: self.path.len() });
        Ok(())
    }

    fn next_record(&mut self, validator: &mut EntryValidator<'_>) -> Result<Option<IsoRecord>, Error> {
        let Some(drawer) = self.open.last_mut() else { return Ok(None) };
        validator.count_record()?;
        IsoRecord::next(self.source, &mut self.records, &mut drawer.unread)
    }

    fn attributes(&mut self, record: &IsoRecord) -> Result<RockRidgeAttributes, Error> {
        let NameFormat::RockRidge { skipped } = self.names else { return Ok(RockRidgeAttributes::default()) };
        RockRidgeAttributes::read(
            self.source,
            &mut self.continuations,
            record.system_use().get(skipped..).unwrap_or_default(),
        )
    }

    /// Reads one record, and enters it if it is a drawer. `None` if it yields no entry, or if the drawer has ended.
    fn step(&mut self, validator: &mut EntryValidator<'_>) -> Result<Option<MediaEntry>, Error> {
        let Some(record) = self.next_record(validator)? else {
            self.open.pop();
            return Ok(None);
        };
        if !record.is_entry() {
            return Ok(None);
        }
        let attributes = self.attributes(&record)?;
        if attributes.is_moved {
            return Ok(None);
        }

        let (name, is_in_charset) = match attributes.name.is_empty() {
            true => name_from_record(&record, self.names, &validator.charset),
            false => (attributes.name, true),
        };
        if !self.path.is_empty() {
            self.path.push(b'/');
        }
        self.path.extend(&name);

        let is_drawer = record.is_directory() || attributes.moved_to.is_some();
        let kind = match attributes.link {
            _ if is_drawer => MediaEntryKind::Drawer,
            Some(target) => MediaEntryKind::Link(target.into()),
            None if attributes.is_compressed => {
                return Err(bad("it is compressed with zisofs, which is not supported"));
            }
            None => MediaEntryKind::File(self.content(&record, validator)?),
        };
        if name.is_empty() || !is_in_charset {
            let set = validator.charset.name();
            validator
                .warn(format!("\"{}\" was skipped, as its name cannot be written in {set}", display_path(&self.path)));
            return Ok(None);
        }
        if !is_valid_name(&name) {
            return Err(bad(LEADS_OUTSIDE));
        }

        if let Some(start) = attributes.moved_to {
            // Only the relocated drawer's start is known. Its first record, `.`, has the whole extent, and a range of
            // one byte is enough to read that record.
            let own_record = IsoRecord::next(self.source, &mut self.records, &mut (start..start + 1))?;
            self.enter(own_record.ok_or_else(|| bad(DAMAGED))?.extent())?;
        } else if is_drawer {
            self.enter(record.extent())?;
            let is_in_root = self.open.len() == 2;
            if is_in_root && self.holds_only_moved_drawers(record.extent(), validator)? {
                return Ok(None);
            }
        }
        Ok(Some(MediaEntry {
            path: self.path[..].into(),
            kind,
            protection: attributes.protection.unwrap_or(0),
            comment: attributes.comment.into(),
            date: attributes.date.or_else(|| date::from_iso(record.date())),
        }))
    }

    /// Works out where a file's data is. If it has more extents, their records are consumed too.
    fn content(&mut self, first: &IsoRecord, validator: &mut EntryValidator<'_>) -> Result<ContentLocation, Error> {
        let mut size = 0;
        let mut later_record = None;
        loop {
            let record = later_record.as_ref().unwrap_or(first);
            if record.is_interleaved() {
                return Err(bad("it is interleaved, which is not supported"));
            }
            window::check_bounds(self.source, record.extent().start, record.size())?;
            size += record.size();
            if !record.has_more_extents() {
                break;
            }
            let next = self.next_record(validator)?.filter(|next| next.name() == first.name());
            later_record = Some(next.ok_or_else(|| bad("its last extent is missing"))?);
        }
        Ok(match later_record {
            None => ContentLocation { position: first.extent().start, size, layout: ContentLayout::Bytes },
            Some(_) => ContentLocation { position: first.position, size, layout: ContentLayout::RecordsOfExtents },
        })
    }

    /// Whether a drawer holds relocated drawers and nothing else. Such a one, usually `rr_moved`, is not part of the
    /// tree.
    fn holds_only_moved_drawers(
        &mut self,
        mut unread: Range<u64>,
        validator: &mut EntryValidator<'_>,
    ) -> Result<bool, Error> {
        let mut has_any = false;
        while let Some(record) = IsoRecord::next(self.source, &mut self.records, &mut unread)? {
            validator.count_record()?;
            if record.is_entry() && !self.attributes(&record)?.is_moved {
                return Ok(false);
            }
            has_any |= record.is_entry();
        }
        Ok(has_any)
    }
}

/// The record's own name without its version (`;1`), and whether `charset` has all its characters.
fn name_from_record(record: &IsoRecord, names: NameFormat, charset: &Charset) -> (Vec<u8>, bool) {
    let mut name = record.name().to_vec();
    let mut is_in_charset = true;
    if names == NameFormat::Joliet {
        let (units, _) = record.name().as_chunks();
        let bytes = units.iter().map(|unit| charset.byte(char::from_u32(u16::from_be_bytes(*unit).into())?));
        is_in_charset = bytes.clone().all(|byte| byte.is_some());
        name = bytes.map(|byte| byte.unwrap_or(b'?')).collect();
    }
    if !record.is_directory() {
        let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        if digits > 0 && name[..name.len() - digits].ends_with(b";") {
            name.truncate(name.len() - digits - 1);
        }
        // A plain name has a dot even without an extension.
        if names != NameFormat::Joliet && name.ends_with(b".") {
            name.pop();
        }
    }
    (name, is_in_charset)
}
