//! The protection bits and the comment of a file. The original has no method that reads either or sets a comment, so
//! this runs the commands `List` and `Filenote`.

use mcpd_core::path::Path;
use mcpd_core::text;
use protocol::amiga::protection;
use protocol::shell::push_word;
use protocol::{Error, ErrorCode, Result};
use serde_json::json;

use super::exchange::Exchange;

/// What a file keeps when its content is replaced.
#[derive(Default)]
pub struct KeptAttributes {
    pub bits: u32,
    pub comment: String,
}

/// Parses protection bits as `List` shows them, such as `-s--rwed`.
fn bits_of(letters: &str) -> Option<u32> {
    (0..=0xff).find(|bits| protection::letters(*bits).eq_ignore_ascii_case(letters))
}

/// Finds a name in lines of the form `letters/name/comment`. No name has a slash.
fn find_in_listing(listing: &str, name: &str) -> Option<KeptAttributes> {
    listing.lines().find_map(|line| {
        let (letters, rest) = line.split_once('/')?;
        let (_, comment) = rest.split_once('/').filter(|(listed, _)| listed.to_lowercase() == name.to_lowercase())?;
        Some(KeptAttributes { bits: bits_of(letters)?, comment: comment.into() })
    })
}

/// A pattern that matches this name, and holds nothing that the shell or `List` would act on.
fn pattern_for(name: &str) -> String {
    let is_safe = |character: char| character.is_ascii_alphanumeric() || "._".contains(character);
    name.chars().map(|character| if is_safe(character) { character } else { '?' }).collect()
}

/// The error for a file that is not replaced, because its attributes would be lost.
fn cannot_keep(file: &Path, problem: &str) -> Error {
    Error::new(ErrorCode::NOT_CAPABLE, format!("{file} would lose its attributes: {problem}"))
        .about(file.to_string())
        .hint("The file is unchanged. Delete it first, or install our MCPd and pair with it")
}

impl Exchange<'_> {
    /// Reads a file's attributes with `List`. That sees only the first drawer of a multi-assign, so it also refuses a
    /// file in a later one, which a replacement would move to the first.
    pub async fn attributes(&self, file: &Path) -> Result<KeptAttributes> {
        let (drawer, name) = drawer_and_name(file);
        let (_, listing) =
            self.run_in(&drawer, &format!("List \"{}\" LFORMAT \"%A/%N/%C\"", pattern_for(&name))).await?;
        let unlisted = || {
            cannot_keep(file, &format!("List did not show them. It printed {:?}", listing.trim())).hint(
                "The file is unchanged. In an assign to several drawers, name its real drawer; or pair with our MCPd",
            )
        };
        find_in_listing(&listing, &name).ok_or_else(unlisted)
    }

    /// Sets the comment of `new`, the temporary file that will replace `file`.
    pub async fn set_comment(&self, file: &Path, new: &Path, comment: &str) -> Result<()> {
        let (drawer, name) = drawer_and_name(new);
        let mut command = format!("Filenote {name} COMMENT ");
        push_word(&mut command, comment).map_err(|_| cannot_keep(file, "the shell would expand its comment"))?;
        match self.run_in(&drawer, &command).await? {
            (true, _) => Ok(()),
            (false, output) => Err(cannot_keep(file, &format!("Filenote says {:?}", output.trim()))),
        }
    }

    /// Runs a command in a drawer. Returns whether it succeeded, and its output.
    async fn run_in(&self, drawer: &str, command: &str) -> Result<(bool, String)> {
        let ran = self.ask_without_timeout("exec.cmd", json!({"command": command, "cwd": drawer})).await?;
        Ok((ran["exit_code"] == 0, ran["output"].as_str().unwrap_or_default().into()))
    }
}

fn drawer_and_name(file: &Path) -> (String, String) {
    file.split().map(|(drawer, name)| (drawer.to_string(), text::decode(name))).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_right_line_is_found_among_all_that_the_pattern_matches() {
        assert_eq!(pattern_for("a $b(1).c"), "a??b?1?.c");
        let found = find_in_listing("----rwed/a-b/other\n-s--r-e-/A B/see a/b\n", "a b").unwrap();
        assert_eq!((found.bits, found.comment.as_str()), (64 + 4 + 1, "see a/b"));
        assert!(find_in_listing("List: Unknown command\n", "a").is_none());
    }
}
