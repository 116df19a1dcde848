//! `fs.list_tree` over the legacy wire, from `fs.list`, the command `List`, and an `fs.stat` for each entry.
//!
//! The original does not show links, so they are recognised by where they lead. They are listed without a target.

use futures_util::{StreamExt, TryStreamExt, stream};
use mcpd_core::path::Path;
use protocol::amiga::date::DateStamp;
use protocol::messages::fs::{Entry, Kind, ListTree, Piece, TreeEntry, TreeKind, TreeTop};
use protocol::{Record, Result};
use serde_json::json;
use tokio::sync::OnceCell;

use super::attributes::{AttributeListing, KeptAttributes};
use super::exchange::{CallStream, Exchange};
use super::faults::ends_the_call;
use super::files::{child_path, entries_of, has_name, is_gate, parse_path, path_below};
use super::swapping::TEMPORARY_PREFIX;

/// How many entries are examined at a time.
const PARALLEL_STATS: usize = 3;
/// How far a path is followed upwards, in case a file system takes its root for that root's parent.
const MAX_REAL_NAMES: usize = 32;

/// The date in an entry from `fs.stat`.
pub fn date_of(entry: &Entry) -> Option<DateStamp> {
    DateStamp::parse_iso(entry.modified_iso.as_deref()?)
}

fn tree_entry(entry: Entry, attributes: KeptAttributes) -> TreeEntry {
    TreeEntry {
        kind: if entry.r#type == Kind::DIR { TreeKind::DRAWER } else { TreeKind::FILE },
        date: date_of(&entry).map(Into::into),
        path: entry.name,
        size: entry.size,
        bits: attributes.bits,
        comment: attributes.comment,
        ..TreeEntry::default()
    }
}

fn entry_of_kind(name: String, kind: TreeKind) -> TreeEntry {
    TreeEntry { path: name, kind, ..TreeEntry::default() }
}

/// Whether this is a temporary file that may be the only copy of a file's old content.
fn is_set_aside(name: &str) -> bool {
    name.starts_with(TEMPORARY_PREFIX) && name.ends_with(".old")
}

/// Whether this is any other temporary file of a replacement.
fn is_leftover(name: &str) -> bool {
    let Some((hash, ending)) = name.strip_prefix(TEMPORARY_PREFIX).and_then(|rest| rest.split_once('.')) else {
        return false;
    };
    let is_hash = hash.len() == 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_hash && ending != "old" && (ending == "new" || ending.starts_with("old"))
}

impl Exchange<'_> {
    pub async fn list_tree(&self, request: ListTree, mut stream: CallStream<'_, '_>) -> Result<TreeTop> {
        let top = self.tree_top(&parse_path("remote_path", &request.root)?).await?;
        for relative in &request.drawers {
            let list = async {
                for entry in self.list_drawer(&path_below(&request.root, relative)?).await? {
                    stream.store_piece(self, Piece::Entry, &entry.encode())?;
                }
                Ok(())
            };
            let outcome = list.await;
            stream.store_outcome(self, outcome)?;
        }
        Ok(top)
    }

    /// Describes a root. The daemon tells neither the time nor real paths, so the path counts as given.
    async fn tree_top(&self, root: &Path) -> Result<TreeTop> {
        let mut top = TreeTop { is_volume: root.is_root(), real_paths: vec![root.to_string()], ..TreeTop::default() };
        let Some(entry) = self.entry(root).await? else { return Ok(top) };
        let attributes = if root.is_root() { KeptAttributes::default() } else { self.attributes(root).await? };
        top.is_on_boot_volume = entry.r#type == Kind::DIR && self.may_be_on_boot_volume(root).await?;
        top.entry = Some(tree_entry(entry, attributes));
        Ok(top)
    }

    /// Whether a path leads to the boot volume, or starts with an assign, which may lead anywhere.
    async fn may_be_on_boot_volume(&self, path: &Path) -> Result<bool> {
        let start = path.root();
        let assigns = self.ask("sys.assigns", json!({})).await?;
        let mut names = assigns.as_array().into_iter().flatten().filter_map(|assign| assign["name"].as_str());
        if names.any(|name| format!("{name}:").eq_ignore_ascii_case(&start.to_string())) {
            return Ok(true);
        }
        // Our daemon takes no step to a parent drawer, so there a link on the way goes unnoticed.
        let drawer = if self.daemon.is_ours { &start } else { path };
        let volume = self.real_names(drawer.to_string()).await?.pop();
        Ok(volume == self.entry(&Path::from_bytes(b"SYS:")).await?.map(|entry| entry.name))
    }

    async fn list_drawer(&self, drawer: &Path) -> Result<Vec<TreeEntry>> {
        let listing = self.ask_without_timeout("fs.list", json!({"path": drawer.to_string()})).await?;
        let listed: Vec<Entry> = entries_of(&listing).filter(|entry| !is_leftover(&entry.name)).collect();
        if listed.is_empty() {
            return Ok(Vec::new());
        }
        let attributes = self.attributes_in(drawer).await?;
        let real_names = OnceCell::new();
        let examined: Vec<_> =
            listed.into_iter().map(|entry| self.examine(drawer, &real_names, entry, &attributes)).collect();
        let entries: Vec<Option<TreeEntry>> = stream::iter(examined).buffered(PARALLEL_STATS).try_collect().await?;
        Ok(entries.into_iter().flatten().collect())
    }

    /// Completes an entry of `fs.list`. `None` if the object has been deleted since.
    /// `real_names` keeps those of `drawer`, once they have been needed.
    async fn examine(
        &self,
        drawer: &Path,
        real_names: &OnceCell<Vec<String>>,
        listed: Entry,
        attributes: &AttributeListing,
    ) -> Result<Option<TreeEntry>> {
        self.check_cancel()?;
        if is_gate(listed.name.as_bytes()) || is_set_aside(&listed.name) {
            return Ok(Some(entry_of_kind(listed.name, TreeKind::GUARDED)));
        }
        let (path, attributes) = (child_path(drawer, &listed.name), attributes.get(&listed.name));
        let examined = match self.entry(&path).await {
            Ok(None) if attributes.is_none() => return Ok(None),
            // It is a link that leads nowhere.
            Ok(None) => return Ok(Some(entry_of_kind(listed.name, TreeKind::LINK))),
            Ok(Some(examined)) => examined,
            // A file that is in use is listed without its date. A drawer might be a link, so it is not entered.
            Err(error) if !ends_the_call(&error) && listed.r#type == Kind::FILE => listed.clone(),
            Err(error) => return Err(error),
        };

        let is_link = listed.link.is_some()
            || examined.r#type != listed.r#type
            || !has_name(&path, &examined.name)
            || (examined.r#type == Kind::DIR
                && !self.daemon.is_ours
                && !self.is_parent(drawer, real_names, &path).await?);
        if is_link {
            return Ok(Some(entry_of_kind(listed.name, TreeKind::LINK)));
        }
        let attributes = match attributes {
            Some(attributes) => attributes.clone(),
            // The output of `List` was cut short, or it has failed.
            None => self.attributes(&path).await?,
        };
        Ok(Some(tree_entry(Entry { name: listed.name, ..examined }, attributes)))
    }

    /// Whether `drawer` is the real parent of `inner`, which it is not if `inner` is a link.
    /// Whole paths are compared, since a copy of a tree has drawers of the same name and date.
    async fn is_parent(&self, drawer: &Path, real_names: &OnceCell<Vec<String>>, inner: &Path) -> Result<bool> {
        let expected = real_names.get_or_try_init(|| self.real_names(drawer.to_string())).await?;
        Ok(self.real_names(format!("{inner}//")).await? == *expected)
    }

    /// The real names of a drawer and of those above it, up to the volume. `path` may end in slashes.
    async fn real_names(&self, mut path: String) -> Result<Vec<String>> {
        let name_of =
            async |path: &str| self.ask_for::<Entry>("fs.stat", json!({"path": path})).await.map(|it| it.name);
        let mut names = vec![name_of(&path).await?];
        // After a colon or a slash, each further slash means the parent drawer.
        if !path.ends_with([':', '/']) {
            path.push('/');
        }
        while names.len() < MAX_REAL_NAMES {
            path.push('/');
            match name_of(&path).await {
                Ok(name) => names.push(name),
                Err(error) if ends_the_call(&error) => return Err(error),
                // A volume has no parent.
                Err(_) => break,
            }
        }
        Ok(names)
    }
}
