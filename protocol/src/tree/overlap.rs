//! Refusing a copy whose source and destination overlap.

use alloc::format;
use alloc::string::String;

use crate::amiga::charset::Charset;
use crate::amiga::path::ends_with_separator;
use crate::{Error, Result};

/// If `inner` is `outer` or lies inside it, returns its path relative to `outer`. Both must be real paths on one
/// machine, so that the names which they share are spelt alike.
pub fn overlap(outer: &str, inner: &str) -> Option<String> {
    let (start, rest) = inner.split_at_checked(outer.len())?;
    if Charset::LATIN_1.key(start) != Charset::LATIN_1.key(outer) {
        return None;
    }
    if rest.is_empty() || ends_with_separator(outer) {
        return Some(rest.into());
    }
    rest.strip_prefix('/').map(String::from)
}

/// Fails if the copy would change its own source. Both sides are real paths on one machine, and a side that is a
/// multi-assign has several.
///
/// A destination may hold the source, as when `Work:a/b` is copied to `Work:a`. `is_changed` then gets the source's
/// path below the destination, here `b`, and says whether the copy would write or delete there.
pub fn refuse_overlap(
    sources: &[String],
    destinations: &[String],
    is_changed: &mut dyn FnMut(&str) -> Result<bool>,
) -> Result<()> {
    for source in sources {
        for destination in destinations {
            let message = if overlap(source, destination).is_some() {
                format!("{source} cannot be copied onto or into itself")
            } else if let Some(path) = overlap(destination, source)
                && is_changed(&path)?
            {
                format!("The copy would write into its own source, {source}")
            } else {
                continue;
            };
            return Err(Error::invalid(destination, message).hint("Nothing was changed. Choose another destination"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_refused(source: &str, destination: &str, changed: &str) -> bool {
        refuse_overlap(&[source.into()], &[destination.into()], &mut |path| Ok(path == changed)).is_err()
    }

    #[test]
    fn a_destination_in_the_source_is_refused() {
        assert!(is_refused("DH1:a", "dh1:A", ""));
        assert!(is_refused("DH1:a", "DH1:a/b", ""));
        assert!(is_refused("DH1:", "DH1:a", ""));
        assert!(!is_refused("DH1:a", "DH1:ab", "") && !is_refused("DH1:a", "DH0:a/b", ""));
    }

    #[test]
    fn a_source_in_the_destination_is_refused_only_if_it_would_change() {
        assert!(is_refused("DH1:a/B", "DH1:a", "B") && is_refused("DH1:a/b", "DH1:", "a/b"));
        assert!(!is_refused("DH1:a/b", "DH1:a", "c"));
    }
}
