//! Planning a tree copy: what to create, compare, copy and delete so that the destination matches the source.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::{LeftOut, TreeListing, self_and_ancestors, split};
use crate::amiga::date::TICKS_PER_SECOND;
use crate::amiga::protection::{EXDF_NO_DELETE, EXDF_NO_WRITE};
use crate::messages::fs::{Stamp, TreeEntry, TreeFailure, TreeKind};
use crate::{Error, ErrorCode, Result};

/// The options of a copy.
#[derive(Default)]
pub struct Rules {
    /// Whether to delete objects that the source does not have.
    pub delete: bool,
    /// Whether the destination's w and d bits are ignored.
    pub force: bool,
    /// Set if `delete` must not remove most of the destination. The text describes it for the error, as in "a volume".
    pub precious: Option<&'static str>,
    /// Whether the destination is a backup. Only its top level then counts for `precious`: a backup may lose one large
    /// drawer, and a wrong source shows at the top level.
    pub is_backup: bool,
}

/// The work of a copy. The lists from `clear` to `surplus` hold [`TreeListing`] keys, and are carried out in that order.
#[derive(Default)]
pub struct TreePlan {
    /// What has to be deleted first, because something else takes its name.
    pub clear: Vec<String>,
    /// Drawers and links to make.
    pub create: Vec<String>,
    /// Files of equal size on both sides. [`TreePlan::sort_compared`] moves each to one of the next two lists.
    pub compare: Vec<String>,
    /// Files to copy.
    pub copy: Vec<String>,
    /// Files whose content is equal. Their attributes may still differ.
    pub same: Vec<String>,
    /// Drawers that both sides have.
    pub drawers: Vec<String>,
    /// Objects to delete because the source lacks them. A drawer comes after its contents.
    pub surplus: Vec<String>,
    /// The keys of links that already point to the right place.
    pub same_links: Vec<String>,
    /// The keys of what the caller has excluded.
    pub excluded: Vec<String>,
    /// The path and the reason for each object that is left alone on purpose.
    pub skipped: Vec<(String, String)>,
    /// The objects that cannot be copied. They do not stop the rest.
    pub failed: Vec<TreeFailure>,
}

/// Whether the w or d bit of an object is off.
pub fn is_protected(entry: &TreeEntry) -> bool {
    entry.bits & (EXDF_NO_WRITE | EXDF_NO_DELETE) != 0
}

/// Whether a copy differs from its source in its bits, comment, date or the letter case of its name.
///
/// SFS keeps whole seconds, so the source's date cut to the second counts as the same.
pub fn attributes_differ(source: &TreeEntry, copy: &TreeEntry) -> bool {
    let whole_seconds =
        source.date.clone().map(|date| Stamp { tick: date.tick - date.tick % TICKS_PER_SECOND, ..date });
    let has_same_date = copy.date == source.date || copy.date == whole_seconds;
    !has_same_name(source, copy) || source.bits != copy.bits || source.comment != copy.comment || !has_same_date
}

fn has_same_name(left: &TreeEntry, right: &TreeEntry) -> bool {
    split(&left.path).1 == split(&right.path).1
}

impl TreePlan {
    /// Plans the copy. It fails only if `delete` would remove too much.
    pub fn new<Node: AsRef<TreeEntry>>(
        source: &TreeListing<Node>,
        destination: &TreeListing<Node>,
        rules: &Rules,
    ) -> Result<Self> {
        let mut plan = Self::default();
        plan.report_left_out(source, destination, rules);
        let mut surplus = BTreeSet::new();
        if rules.delete {
            surplus = plan.find_surplus(source, destination, rules);
            refuse_mass_deletion(source, destination, rules, &surplus)?;
        }

        // Source keys that cannot be copied, so nothing below them can be either.
        let mut blocked = BTreeSet::new();
        for (key, node) in &source.nodes {
            let is_blocked = !blocked.is_empty() && self_and_ancestors(key).any(|key| blocked.contains(key));
            if is_blocked || destination.is_left_out(key) {
                continue;
            }
            let new = node.as_ref();
            match destination.entry(key) {
                Some(old) if old.kind != new.kind => {
                    // A drawer with contents cannot be replaced, since those are deleted only after the copying.
                    let has_contents = has_descendants(destination, key);
                    if !has_contents && surplus.remove(key) {
                        plan.clear.push(key.clone());
                        plan.add(key, new, None);
                    } else {
                        plan.fail(&new.path, kind_mismatch(new, old, has_contents, rules));
                        blocked.insert(key.as_str());
                    }
                }
                old => plan.add(key, new, old),
            }
        }
        plan.surplus = surplus.into_iter().rev().collect();
        Ok(plan)
    }

    /// Moves each file in `compare` to `same` or `copy`. `is_equal` has one answer for each, in their order. A file
    /// that would replace a protected one then goes from `copy` to `failed`, unless `force` is set.
    ///
    /// Only equal content makes a file unchanged. A size and a date prove nothing, since programs restore dates.
    pub fn sort_compared<Node: AsRef<TreeEntry>>(
        &mut self,
        is_equal: impl IntoIterator<Item = bool>,
        destination: &TreeListing<Node>,
        rules: &Rules,
    ) {
        let mut is_equal = is_equal.into_iter();
        let mut changed = core::mem::take(&mut self.copy);
        for key in core::mem::take(&mut self.compare) {
            if is_equal.next() == Some(true) {
                self.same.push(key);
            } else {
                changed.push(key);
            }
        }
        changed.sort();
        for key in changed {
            match destination.entry(&key) {
                Some(old) if old.kind == TreeKind::FILE && is_protected(old) && !rules.force => {
                    let error = Error::new(ErrorCode::PROTECTED, "It has changed, but its copy's w or d bit is off");
                    self.fail(&old.path, error.hint("Use `force` to replace it"));
                }
                _ => self.copy.push(key),
            }
        }
    }

    /// Adds one object of the source to the right list. `old` is its counterpart at the destination, of the same kind.
    fn add(&mut self, key: &str, new: &TreeEntry, old: Option<&TreeEntry>) {
        let list = match (new.kind, old) {
            (TreeKind::FILE, Some(old)) if old.size == new.size => &mut self.compare,
            (TreeKind::FILE, _) => &mut self.copy,
            (_, None) => &mut self.create,
            (TreeKind::DRAWER, Some(_)) => &mut self.drawers,
            (_, Some(old)) if old.link == new.link && has_same_name(old, new) => &mut self.same_links,
            (_, Some(_)) => {
                // A link cannot be changed, only made anew.
                self.clear.push(key.into());
                &mut self.create
            }
        };
        list.push(key.into());
    }

    fn skip(&mut self, path: &str, reason: &str) {
        self.skipped.push((path.into(), reason.into()));
    }

    fn fail(&mut self, path: &str, error: Error) {
        self.failed.push(TreeFailure { path: path.into(), error });
    }

    /// Records each object that either listing has left out as excluded, skipped or failed.
    fn report_left_out<Node: AsRef<TreeEntry>>(
        &mut self,
        source: &TreeListing<Node>,
        destination: &TreeListing<Node>,
        rules: &Rules,
    ) {
        const GUARDED: &str = "It belongs to the daemon's own keys, settings or gates";
        for (key, (path, why)) in &source.left_out {
            match why {
                LeftOut::Excluded => self.excluded.push(key.clone()),
                LeftOut::Guarded => self.skip(path, GUARDED),
                LeftOut::Unsupported(reason) => self.skip(path, reason),
                LeftOut::Unreadable(reason) => self.fail(path, Error::new(ErrorCode::FAILED, reason)),
            }
        }
        for (key, (path, why)) in &destination.left_out {
            match (why, source.entry(key)) {
                (_, None) if !rules.delete => {}
                (LeftOut::Excluded, None) => self.excluded.push(key.clone()),
                (LeftOut::Excluded, Some(new)) => self.skip(&new.path, "The destination has something excluded there"),
                (LeftOut::Guarded, _) => self.skip(path, GUARDED),
                (LeftOut::Unsupported(reason) | LeftOut::Unreadable(reason), None) => self.skip(path, reason),
                (LeftOut::Unsupported(reason) | LeftOut::Unreadable(reason), Some(new)) => {
                    let message = format!("Something is in its way at the destination. {reason}");
                    self.fail(&new.path, Error::new(ErrorCode::EXISTS, message));
                }
            }
        }
    }

    /// The keys of the destination's objects that the source lacks or has as another kind. An object that must be kept
    /// is not among them, and neither are the drawers above it.
    fn find_surplus<Node: AsRef<TreeEntry>>(
        &mut self,
        source: &TreeListing<Node>,
        destination: &TreeListing<Node>,
        rules: &Rules,
    ) -> BTreeSet<String> {
        let mut kept = BTreeSet::new();
        kept.extend(destination.left_out.keys().flat_map(|key| self_and_ancestors(key)));
        let mut surplus = BTreeSet::new();
        for (key, node) in destination.nodes.iter().rev() {
            let old = node.as_ref();
            let is_wanted = source.entry(key).is_some_and(|new| new.kind == old.kind);
            if is_wanted || key.is_empty() || kept.contains(key.as_str()) {
                continue;
            }
            if source.is_left_out(key) {
                kept.extend(self_and_ancestors(key));
            } else if old.bits & EXDF_NO_DELETE != 0 && !rules.force {
                self.skip(&old.path, "It is not deleted, because its d bit is off. Use `force` to delete it");
                kept.extend(self_and_ancestors(key));
            } else {
                surplus.insert(key.clone());
            }
        }
        surplus
    }
}

fn has_descendants<Node>(listing: &TreeListing<Node>, key: &str) -> bool {
    // `0` is the character after `/`, so the range holds exactly the keys below this one.
    listing.nodes.range(format!("{key}/")..format!("{key}0")).next().is_some()
}

/// The error for a name that is one kind of object in the source, and another at the destination.
fn kind_mismatch(new: &TreeEntry, old: &TreeEntry, has_contents: bool, rules: &Rules) -> Error {
    let hint = if has_contents {
        "Delete the drawer at the destination first, with all that is in it"
    } else if rules.delete {
        "The one at the destination has to stay, even with `delete`"
    } else {
        "Delete or rename the one at the destination. In a mirror, `delete` replaces it, unless it is a drawer with something in it"
    };
    let message = format!("It is a {}, and the destination has a {} there", new.kind.name(), old.kind.name());
    Error::new(ErrorCode::EXISTS, message).hint(hint)
}

/// Fails if deleting `surplus` would empty the destination, or remove most of a precious one.
fn refuse_mass_deletion<Node>(
    source: &TreeListing<Node>,
    destination: &TreeListing<Node>,
    rules: &Rules,
    surplus: &BTreeSet<String>,
) -> Result<()> {
    if surplus.is_empty() {
        return Ok(());
    }
    // Whether more than half of the keys that `is_counted` selects would be deleted.
    let deletes_most = |is_counted: fn(&&String) -> bool| {
        surplus.iter().filter(is_counted).count() * 2 > destination.nodes.keys().filter(is_counted).count()
    };
    let deletes_most_of_all = !rules.is_backup && deletes_most(|key| !key.is_empty());
    let deletes_most_of_top_level = deletes_most(|key| !key.is_empty() && !key.contains('/'));
    // The empty key is the top of the tree itself.
    let is_source_empty = source.nodes.keys().all(String::is_empty);

    let message = if is_source_empty {
        "The source is empty, so `delete` would empty the destination".into()
    } else if let Some(what) = rules.precious
        && (deletes_most_of_all || deletes_most_of_top_level)
    {
        format!("`delete` would take away most of {what}")
    } else {
        return Ok(());
    };
    Err(Error::invalid("delete", format!("{message}: {} objects", surplus.len()))
        .hint("Nothing was changed. Check both paths and the direction; if you mean it, delete those things yourself"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(path: &str, size: u64, bits: u32) -> TreeEntry {
        TreeEntry { path: path.into(), size, bits, ..TreeEntry::default() }
    }

    fn drawer(path: &str) -> TreeEntry {
        TreeEntry { path: path.into(), kind: TreeKind::DRAWER, ..TreeEntry::default() }
    }

    fn listing<const N: usize>(entries: [TreeEntry; N]) -> TreeListing {
        let mut listing = TreeListing::default();
        for entry in entries {
            listing.add(entry);
        }
        listing
    }

    #[test]
    fn files_of_equal_size_and_date_are_compared_by_content() {
        let source = listing([file("a", 1, 0), file("B", 1, 0), file("c", 2, 0), file("d", 1, 0)]);
        let destination = listing([file("a", 1, 0), file("b", 1, 0), file("c", 1, 0)]);
        let mut plan = TreePlan::new(&source, &destination, &Rules::default()).unwrap();
        assert_eq!(plan.compare, ["a", "b"]);
        plan.sort_compared([false, true], &destination, &Rules::default());
        assert_eq!(plan.copy, ["a", "c", "d"]);
        assert_eq!(plan.same, ["b"]);
    }

    #[test]
    fn names_that_differ_only_in_case_are_a_failure() {
        let source = listing([file("MAKEFILE", 1, 0), file("Makefile", 1, 0), file("makefile", 2, 0)]);
        let plan = TreePlan::new(&source, &listing([]), &Rules::default()).unwrap();
        assert!(plan.copy.is_empty() && plan.failed[0].error.message.contains("Makefile"));
    }

    #[test]
    fn a_protected_file_is_replaced_only_by_force() {
        let (source, destination) = (listing([file("a", 2, 0)]), listing([file("a", 1, EXDF_NO_WRITE)]));
        for (force, copied, failed) in [(false, 0, 1), (true, 1, 0)] {
            let rules = Rules { force, ..Rules::default() };
            let mut plan = TreePlan::new(&source, &destination, &rules).unwrap();
            plan.sort_compared([], &destination, &rules);
            assert_eq!((plan.copy.len(), plan.failed.len()), (copied, failed));
        }
    }

    #[test]
    fn another_kind_blocks_only_that_name_and_what_is_below_it() {
        let source = listing([drawer("a"), file("a/inner", 1, 0), file("b", 1, 0)]);
        let destination = listing([file("a", 1, 0)]);
        let plan = TreePlan::new(&source, &destination, &Rules::default()).unwrap();
        assert_eq!((plan.failed[0].path.as_str(), plan.failed[0].error.code), ("a", ErrorCode::EXISTS));
        assert_eq!(plan.copy, ["b"]);
        let plan = TreePlan::new(&source, &destination, &Rules { delete: true, ..Rules::default() }).unwrap();
        assert_eq!([plan.clear, plan.create], [["a"], ["a"]]);
        assert_eq!(plan.copy, ["a/inner", "b"]);
    }
}
