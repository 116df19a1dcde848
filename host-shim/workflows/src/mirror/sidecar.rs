//! The sidecar: a JSON file in each folder of a backup that holds protection bits, comments, dates and soft links.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fleet_client::local_files::local_error;
use protocol::amiga::charset::Charset;
use protocol::messages::fs::{Characters, Stamp, TreeEntry, TreeKind};
use protocol::{Error, ErrorCode, Result, tree};
use serde_json::{Value, json};

use super::content::PartialFile;
use super::names::{self, SIDECAR};

/// The latest format. It adds `literal` and `charset` to format 1, which is still written for a folder that needs neither.
const FORMAT: u64 = 2;

/// What a sidecar stores about one file or link, or about the folder itself.
#[derive(Clone, PartialEq)]
pub struct SidecarRecord {
    /// The attributes. `path` holds only the name, which is empty for the folder itself.
    entry: TreeEntry,
    /// The xxHash64 of a file's content at the time when its attributes were recorded.
    pub hash: Option<u64>,
}

impl SidecarRecord {
    /// Makes an entry's record, without its size. A link keeps only its target, since its attributes cannot be set.
    pub fn new(name: &str, from: &TreeEntry, hash: Option<u64>) -> Self {
        let entry = match from.kind {
            TreeKind::LINK => TreeEntry { kind: from.kind, link: from.link.clone(), ..TreeEntry::default() },
            _ => TreeEntry { size: 0, ..from.clone() },
        };
        Self { entry: TreeEntry { path: name.into(), ..entry }, hash }
    }

    pub fn entry(&self) -> &TreeEntry {
        &self.entry
    }

    fn to_json(&self) -> Value {
        let TreeEntry { path, kind, bits, date, comment, link, .. } = &self.entry;
        let fields = [
            ("name", Some(json!(path))),
            ("kind", Some(json!(kind.name()))),
            ("bits", date.as_ref().map(|_| json!(bits))),
            ("date", date.as_ref().map(|date| json!([date.days, date.minute, date.tick]))),
            ("comment", (!comment.is_empty()).then(|| json!(comment))),
            ("link", (*kind == TreeKind::LINK).then(|| json!(link))),
            ("xxh64", self.hash.map(|hash| json!(format!("{hash:016x}")))),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// Parses one of the sidecar's `entries`. `None` if it is not valid.
    fn from_json(value: &Value) -> Option<Self> {
        /// Reads a field that may be absent: `Some(None)` if it is, and `None` if it is present but not valid.
        fn optional<T>(value: &Value, read: impl FnOnce(&Value) -> Option<T>) -> Option<Option<T>> {
            if value.is_null() { Some(None) } else { read(value).map(Some) }
        }
        let text = |field: &Value| field.as_str().filter(|text| !text.contains('\0')).map(String::from);
        let date = |field: &Value| {
            let [days, minute, tick] = serde_json::from_value(field.clone()).ok()?;
            Some(Stamp { days, minute, tick })
        };
        let kind =
            [TreeKind::FILE, TreeKind::DRAWER, TreeKind::LINK].into_iter().find(|kind| value["kind"] == kind.name())?;
        let entry = TreeEntry {
            path: text(&value["name"])?,
            kind,
            bits: optional(&value["bits"], |bits| bits.as_u64()?.try_into().ok())?.unwrap_or(0),
            date: optional(&value["date"], date)?,
            comment: optional(&value["comment"], text)?.unwrap_or_default(),
            link: if kind == TreeKind::LINK { text(&value["link"])? } else { String::new() },
            ..TreeEntry::default()
        };
        let has_valid_name =
            if kind == TreeKind::DRAWER { entry.path.is_empty() } else { names::fault(&entry.path).is_none() };
        let is_within_limit = entry.path.len() + entry.comment.len() + entry.link.len() <= names::MAX_PATH_CHARS * 4;
        let hash = optional(&value["xxh64"], |hex| u64::from_str_radix(hex.as_str()?, 16).ok())?;
        (has_valid_name && is_within_limit).then_some(Self { entry, hash })
    }
}

/// One folder's sidecar. In memory its text is in `charset`, and on disk in `stored_charset`.
pub struct Sidecar {
    pub folder: PathBuf,
    /// Whether the file exists, which makes the folder a backup.
    pub exists: bool,
    /// The records by the [`Charset::key`] of their names, which ignores case.
    records: BTreeMap<String, SidecarRecord>,
    /// Names in the folder that look like escapes, such as `what%3F`, but are the user's own and mean what they say.
    literal: BTreeSet<String>,
    has_changed: bool,
    /// The Amiga's character set.
    charset: Charset,
    /// The set in which the folder's names and this file are spelt: that of the first backup into the folder.
    stored_charset: Charset,
}

impl Sidecar {
    pub fn empty(folder: &Path, charset: Charset) -> Self {
        Self {
            folder: folder.into(),
            exists: false,
            records: BTreeMap::new(),
            literal: BTreeSet::new(),
            has_changed: false,
            charset,
            stored_charset: charset,
        }
    }

    /// Reads a folder's sidecar for an Amiga with this character set.
    pub fn load(folder: &Path, charset: Charset) -> Result<Self> {
        let path = folder.join(SIDECAR);
        let damaged = |problem: &str| {
            Error::new(ErrorCode::FAILED, format!("{} is damaged: {problem}", path.display()))
                .about(path.display().to_string())
                .hint("Nothing was changed. Repair it, or delete it and lose that folder's bits, comments, dates and links")
        };
        let bytes = match fs::symlink_metadata(&path) {
            // Usually there is no sidecar. Any other error shows up when the folder is listed.
            Err(_) => return Ok(Self::empty(folder, charset)),
            Ok(found) if !found.is_file() => return Err(damaged("it is not an ordinary file")),
            Ok(_) => fs::read(&path).map_err(|error| local_error("read", &path, &error))?,
        };
        let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
        if is_garbled {
            return Err(damaged("it is not UTF-8"));
        }
        let document: Value = serde_json::from_str(&text).map_err(|error| damaged(&error.to_string()))?;
        if let Some(format) = document["format"].as_u64().filter(|format| *format > FORMAT) {
            let message =
                format!("{} has format {format}, and this version reads up to format {FORMAT}", path.display());
            return Err(Error::new(ErrorCode::NOT_CAPABLE, message).hint("Use a newer amiga-fleet-mcp"));
        }

        let stored_charset =
            charset_from_json(&document["charset"]).ok_or_else(|| damaged("`charset` is not valid"))?;
        let (Some(1..), Some(entries)) = (document["format"].as_u64(), document["entries"].as_array()) else {
            return Err(damaged("it lacks `format` or `entries`"));
        };
        let mut records = BTreeMap::new();
        for (number, value) in (1..).zip(entries) {
            let mut record =
                SidecarRecord::from_json(value).ok_or_else(|| damaged(&format!("entry {number} is not valid")))?;
            tree::convert_charset(&mut record.entry, &stored_charset, &charset);
            if records.insert(charset.key(&record.entry.path), record).is_some() {
                return Err(damaged(&format!("entry {number} repeats a name")));
            }
        }
        let literal: Option<BTreeSet<String>> = serde_json::from_value(document["literal"].clone())
            .map_err(|_| damaged("`literal` is not a list of names"))?;
        let literal = literal.unwrap_or_default();
        Ok(Self { exists: true, records, literal, stored_charset, ..Self::empty(folder, charset) })
    }

    /// The Amiga's name for a file or folder in this folder. Escapes are undone only in a backup.
    pub fn amiga_name(&self, host: &Path) -> String {
        if self.exists {
            self.backed_up_name(host)
        } else {
            names::to_amiga(&names::spelling(host, &self.charset), false)
        }
    }

    /// Like [`Self::amiga_name`], but treats the folder as a backup.
    /// If it is not one yet, call [`Self::note_literal_names`] first.
    pub fn backed_up_name(&self, host: &Path) -> String {
        let spelling = names::spelling(host, &self.stored_charset);
        let name = names::to_amiga(&spelling, !self.literal.contains(&spelling));
        self.stored_charset.as_read_by(&self.charset, &name)
    }

    /// The name in this folder for a name on the Amiga.
    pub fn host_name(&self, amiga_name: &str) -> String {
        names::to_host(&self.charset.as_read_by(&self.stored_charset, amiga_name))
    }

    /// Updates `literal`: drops the names that are gone and, if the folder is not yet a backup, adds the user's own.
    ///
    /// A name that looks like an escape is the user's own, unless `is_on_amiga` knows the name that it would stand for.
    pub fn note_literal_names(&mut self, entries: &[PathBuf], is_on_amiga: impl Fn(&str) -> bool) {
        let spellings: BTreeSet<_> = entries.iter().filter_map(|host| host.file_name()?.to_str()).collect();
        let before = self.literal.len();
        self.literal.retain(|name| spellings.contains(name.as_str()));
        if !self.exists {
            for spelling in spellings {
                let unescaped = names::to_amiga(spelling, true);
                if unescaped != names::to_amiga(spelling, false) && !is_on_amiga(&unescaped) {
                    self.literal.insert(spelling.into());
                }
            }
        }
        self.has_changed |= self.literal.len() != before;
    }

    /// The record with this name and kind. The folder's own record has the empty name.
    pub fn get(&self, name: &str, kind: TreeKind) -> Option<&SidecarRecord> {
        self.records.get(&self.charset.key(name)).filter(|record| record.entry.kind == kind)
    }

    pub fn links(&self) -> impl Iterator<Item = &TreeEntry> {
        self.records.values().map(SidecarRecord::entry).filter(|entry| entry.kind == TreeKind::LINK)
    }

    pub fn set(&mut self, record: SidecarRecord) {
        let previous = self.records.insert(self.charset.key(&record.entry.path), record.clone());
        self.has_changed |= previous != Some(record);
    }

    pub fn remove(&mut self, name: &str) {
        self.has_changed |= self.records.remove(&self.charset.key(name)).is_some();
    }

    /// Keeps only the records whose key and kind `keep` accepts.
    pub fn retain(&mut self, keep: impl Fn(&str, TreeKind) -> bool) {
        let before = self.records.len();
        self.records.retain(|key, record| keep(key, record.entry.kind));
        self.has_changed |= self.records.len() != before;
    }

    /// Writes the file if anything has changed. Records are sorted, one to a line, so that a diff is easy to read.
    pub fn save(&mut self) -> io::Result<()> {
        if !self.has_changed {
            return Ok(());
        }
        let line = |record: &SidecarRecord| {
            let mut stored = record.clone();
            tree::convert_charset(&mut stored.entry, &self.charset, &self.stored_charset);
            stored.to_json().to_string()
        };
        let lines: Vec<String> = self.records.values().map(line).collect();

        let mut additions = String::new();
        if !self.literal.is_empty() {
            additions += &format!(",\"literal\":{}", json!(self.literal));
        }
        if self.stored_charset != Charset::LATIN_1 {
            let Characters { number, upper } = self.stored_charset.into();
            additions += &format!(",\"charset\":{}", json!({"number": number, "upper": upper}));
        }
        let format = if additions.is_empty() { 1 } else { FORMAT };
        let text = format!("{{\"format\":{format}{additions},\"entries\":[\n{}\n]}}\n", lines.join(",\n"));

        let mut partial = PartialFile::create(&self.folder)?;
        partial.write_all(text.as_bytes())?;
        partial.finish(&self.folder.join(SIDECAR), self.exists, None)?;
        self.exists = true;
        self.has_changed = false;
        Ok(())
    }
}

/// Parses the `charset` field, which is Latin-1 if absent. `None` if it is not valid.
fn charset_from_json(value: &Value) -> Option<Charset> {
    if value.is_null() {
        return Some(Charset::LATIN_1);
    }
    let (number, upper) = (value["number"].as_u64()?.try_into().ok()?, value["upper"].as_str()?.into());
    Some(Characters { number, upper }.into())
}
