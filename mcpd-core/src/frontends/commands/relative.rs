//! Paths that are relative to a Shell's current drawer. The methods themselves take only absolute paths.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::json::Object;
use protocol::{Error, Result};
use serde_json::Value;

use super::line::CommandOptions;

/// The parameters that are paths on the machine that runs the method.
const PATHS: [&str; 10] =
    ["archive", "cwd", "driver", "dst", "guest", "iso_path", "path", "remote_path", "src", "test"];
/// Pairs of parameters: the first is such a path unless the second is given, which names a peer or another drawer.
const PATHS_UNLESS: [(&str, &str); 3] = [("source", "from_peer"), ("dest", "to_peer"), ("program", "cwd")];

/// Mutable references to those of a command's paths that are relative and refer to this machine.
pub fn relative_paths<'a>(parameters: &'a mut Object, options: &'a mut CommandOptions) -> Vec<&'a mut String> {
    let mut names = Vec::new();
    if options.peer.is_none() {
        names.extend(PATHS);
        names.extend(PATHS_UNLESS.iter().filter(|(_, other)| !parameters.contains_key(*other)).map(|(name, _)| name));
    }
    let mut paths: Vec<&mut String> = options.file.iter_mut().collect();
    for (name, value) in parameters {
        if names.contains(&name.as_str())
            && let Value::String(path) = value
        {
            paths.push(path);
        }
    }
    // A path is absolute only if it has a volume's name before its colon.
    paths.retain(|path| path.find(':').is_none_or(|colon| colon == 0));
    paths
}

/// Joins a relative path to a drawer as DOS does: a leading colon is the volume's root, and each leading slash goes up
/// one drawer.
pub fn join_path(drawer: &str, relative: &str) -> Result<String> {
    let Some((volume, mut drawers)) = drawer.trim_end_matches('/').split_once(':') else {
        return Err(Error::invalid("RELATIVETO", format!("{drawer:?} names no volume")));
    };
    let mut rest = relative;
    if let Some(from_root) = rest.strip_prefix(':') {
        drawers = "";
        rest = from_root;
    }
    while let Some(from_parent) = rest.strip_prefix('/') {
        if drawers.is_empty() {
            let message = format!("{relative:?} goes up beyond the root of {volume}:");
            return Err(Error::invalid("path", message).hint("On AmigaOS a leading slash means the parent drawer"));
        }
        drawers = drawers.rsplit_once('/').map_or("", |(parent, _)| parent);
        rest = from_parent;
    }
    let separator = if drawers.is_empty() || rest.is_empty() { "" } else { "/" };
    Ok(format!("{volume}:{drawers}{separator}{rest}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_join_as_in_dos() {
        for (relative, expected) in
            [("x", "DH0:a/b/x"), ("", "DH0:a/b"), ("/x", "DH0:a/x"), ("//", "DH0:"), (":x/y", "DH0:x/y")]
        {
            assert_eq!(join_path("DH0:a/b", relative).unwrap(), expected);
        }
        assert_eq!(join_path("RAM:", "x").unwrap(), "RAM:x");
        assert!(join_path("DH0:a", "//x").is_err() && join_path("a", "x").is_err());
    }
}
