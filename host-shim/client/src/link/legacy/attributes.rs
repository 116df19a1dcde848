//! The protection bits, comment and date of a file. The original has no method that reads the first two or sets the
//! last two, so this runs the commands `List`, `Filenote` and `SetDate`.

use std::collections::HashMap;

use mcpd_core::path::Path;
use mcpd_core::text;
use protocol::amiga::charset::Charset;
use protocol::amiga::date::DateStamp;
use protocol::amiga::protection;
use protocol::shell::push_word;
use protocol::{Error, ErrorCode, Result};
use serde_json::json;

use super::exchange::Exchange;
use super::files::SHELL_SPECIALS;

/// What `List` is told to print after each entry. A line's end would not do, since a comment can have several lines.
const ENTRY_END: &str = "/end-of-entry";

/// What `List` shows of a file.
#[derive(Clone, Default)]
pub struct KeptAttributes {
    pub bits: u32,
    pub comment: String,
    /// Its length, unless `List` shows a word there, as it does for an empty file.
    pub size: Option<u64>,
}

/// The attributes of a drawer's entries.
pub struct AttributeListing(HashMap<String, KeptAttributes>);

impl AttributeListing {
    /// Parses entries of the form `letters/size/name/comment`, each followed by [`ENTRY_END`]. No name has a slash.
    fn parse(output: &str) -> Self {
        let parse_entry = |entry: &str| {
            let fields = entry.strip_suffix(ENTRY_END)?.splitn(4, '/');
            let [start, size, name, comment] = fields.collect::<Vec<_>>()[..] else { return None };
            // Lines before the letters are messages.
            let bits = bits_of(start.lines().last()?)?;
            let attributes = KeptAttributes { bits, comment: comment.into(), size: size.trim().parse().ok() };
            Some((Charset::LATIN_1.key(name), attributes))
        };
        Self(output.split_inclusive(ENTRY_END).filter_map(parse_entry).collect())
    }

    pub fn get(&self, name: &str) -> Option<&KeptAttributes> {
        self.0.get(&Charset::LATIN_1.key(name))
    }
}

/// Parses protection bits as `List` shows them, such as `-s--rwed`.
fn bits_of(letters: &str) -> Option<u32> {
    (0..=0xff).find(|bits| protection::letters(*bits).eq_ignore_ascii_case(letters))
}

/// The last name of a path in quotes. `None` if the shell or a pattern would act on it even so.
pub fn quoted_name(path: &Path) -> Option<String> {
    let (_, name) = drawer_and_name(path);
    let is_plain = !name.is_empty() && !name.contains(|character| SHELL_SPECIALS.contains(character));
    is_plain.then(|| format!("\"{name}\""))
}

/// A date as `SetDate` takes it.
fn set_date_words(date: DateStamp) -> Option<String> {
    let date: jiff::civil::DateTime = date.iso()?.parse().ok()?;
    // Two digits stand for the hundred years from 1978.
    (date.year() < 2078).then(|| date.strftime("%d-%b-%y %H:%M:%S").to_string())
}

/// A pattern that matches this name, and holds nothing else that the shell or `List` would act on.
///
/// It always starts with a wildcard. Given a plain name, `List` would show a drawer's contents, and follow a link.
fn pattern_for(name: &str) -> String {
    let is_safe = |character: char| character.is_ascii_alphanumeric() || "._".contains(character);
    let rest: String = name.chars().skip(1).map(|character| if is_safe(character) { character } else { '?' }).collect();
    format!("?{rest}")
}

fn list_command(pattern: &str) -> String {
    format!("List \"{pattern}\" LFORMAT \"%A/%L/%N/%C{ENTRY_END}\"")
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
        Ok(self.attributes_then_run(file, &[]).await?.0)
    }

    /// Like [`Self::attributes`], and runs more commands in the same call. Also returns what those print.
    pub async fn attributes_then_run(&self, file: &Path, commands: &[&str]) -> Result<(KeptAttributes, String)> {
        let (drawer, name) = drawer_and_name(file);
        let script = [&[list_command(&pattern_for(&name)).as_str()], commands].concat().join("\n");
        let (_, listing) = self.run_in(&drawer, &script).await?;
        let unlisted = || {
            cannot_keep(file, &format!("List did not show them. It printed {:?}", listing.trim())).hint(
                "The file is unchanged. In an assign to several drawers, name its real drawer; or pair with our MCPd",
            )
        };
        let attributes = AttributeListing::parse(&listing).get(&name).cloned().ok_or_else(unlisted)?;
        Ok((attributes, listing.rsplit(ENTRY_END).next().unwrap_or_default().into()))
    }

    /// Reads the attributes of all that is in a drawer.
    pub async fn attributes_in(&self, drawer: &Path) -> Result<AttributeListing> {
        let (_, listing) = self.run_in(&drawer.to_string(), &list_command("#?")).await?;
        Ok(AttributeListing::parse(&listing))
    }

    /// Sets the comment of `object`, which is `file` or the temporary file that will replace it.
    pub async fn set_comment(&self, file: &Path, object: &Path, comment: &str) -> Result<()> {
        let mut words = String::from("COMMENT ");
        push_word(&mut words, comment).map_err(|_| cannot_keep(file, "the shell would expand its comment"))?;
        self.run_on(file, object, "Filenote", &words).await
    }

    /// Sets the date of `object`, which is `file` or the temporary file that will replace it.
    pub async fn set_date(&self, file: &Path, object: &Path, date: DateStamp) -> Result<()> {
        let words = set_date_words(date).ok_or_else(|| cannot_keep(file, "SetDate cannot take its date"))?;
        self.run_on(file, object, "SetDate", &words).await
    }

    /// Runs a command whose first argument is `object`. An error is about `file`.
    async fn run_on(&self, file: &Path, object: &Path, command: &str, words: &str) -> Result<()> {
        let name = quoted_name(object).ok_or_else(|| cannot_keep(file, "the shell would act on its name"))?;
        match self.run_in(&drawer_and_name(object).0, &format!("{command} {name} {words}")).await? {
            (true, _) => Ok(()),
            (false, output) => Err(cannot_keep(file, &format!("{command} says {:?}", output.trim()))),
        }
    }

    /// Runs a command in a drawer. Returns whether it succeeded, and its output.
    async fn run_in(&self, drawer: &str, command: &str) -> Result<(bool, String)> {
        let ran = self.ask_without_timeout("exec.cmd", json!({"command": command, "cwd": drawer})).await?;
        Ok((ran["exit_code"] == 0, ran["output"].as_str().unwrap_or_default().into()))
    }
}

pub fn drawer_and_name(file: &Path) -> (String, String) {
    file.split().map(|(drawer, name)| (drawer.to_string(), text::decode(name))).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_right_line_is_found_among_all_that_the_pattern_matches() {
        assert_eq!(pattern_for("a $b(1).c"), "???b?1?.c");
        let listing = AttributeListing::parse(
            "----rwed/empty/a-b/other/end-of-entry\n-s--r-e-/12/A B/see a/b/end-of-entry\n----rwed/1/c/cut sh",
        );
        assert!(listing.get("c").is_none());
        let found = listing.get("a b").unwrap();
        assert_eq!((found.bits, found.size, found.comment.as_str()), (64 + 4 + 1, Some(12), "see a/b"));
        assert!(AttributeListing::parse("List: Unknown command\n").get("a").is_none());
    }
}
