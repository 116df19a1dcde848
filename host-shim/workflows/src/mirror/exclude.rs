//! The patterns of the `exclude` parameter, which work like the lines of a `.gitignore`.

use glob::{MatchOptions, Pattern};
use protocol::{Error, Result, tree};
use unicode_normalization::UnicodeNormalization;

/// One pattern, in lower case.
#[derive(Clone)]
struct Rule {
    pattern: Pattern,
    /// Whether it matches the whole path below the top, and not just the last name. A slash before its end makes it so.
    is_from_top: bool,
    /// Whether it matches only drawers, which a final slash asks for.
    is_for_drawers: bool,
}

/// The patterns of one mirror.
#[derive(Clone)]
pub struct Excludes(Vec<Rule>);

impl Excludes {
    pub fn new(patterns: &[String]) -> Result<Self> {
        patterns.iter().map(|text| Rule::new(text)).collect::<Result<_>>().map(Self)
    }

    /// Whether any pattern matches this path below the top, ignoring case.
    pub fn covers(&self, path: &str, is_drawer: bool) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let key = &*lower_case(path);
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let mut rules = self.0.iter().filter(|rule| is_drawer || !rule.is_for_drawers);
        rules.any(|rule| rule.pattern.matches_with(if rule.is_from_top { key } else { tree::split(key).1 }, options))
    }
}

impl Rule {
    fn new(text: &str) -> Result<Self> {
        let refuse = |problem: &str| {
            Error::invalid("exclude", format!("The pattern {text:?} {problem}"))
                .hint("Write it as *.o, /build, src/**/tmp or cache/; [*] is a literal *")
        };
        // AmigaDOS's `#?` is accepted for `*`, and `[^` for `[!`.
        let folded = lower_case(&text.nfc().collect::<String>()).replace("#?", "*").replace("[^", "[!");
        let path = folded.trim_end_matches('/');
        let relative = path.strip_prefix("./").unwrap_or(path).trim_start_matches('/');
        if relative.is_empty() || relative.contains(':') {
            return Err(refuse("names nothing below the top of the tree"));
        }
        if folded.starts_with('!') {
            return Err(refuse("starts with !, but `exclude` cannot take something in again"));
        }
        if relative.contains("~(") || (relative.contains('(') && relative.contains('|')) {
            return Err(refuse("uses AmigaDOS's (a|b) or ~, which `exclude` lacks"));
        }
        let pattern = Pattern::new(relative);
        let pattern = pattern.map_err(|error| refuse(&format!("is wrong: {}", error.msg)))?;
        Ok(Self { pattern, is_from_top: path.contains('/'), is_for_drawers: folded.ends_with('/') })
    }
}

/// Converts to lower case letter by letter, since `str::to_lowercase` treats a sigma differently at the end of a word.
fn lower_case(text: &str) -> String {
    text.chars().flat_map(char::to_lowercase).collect()
}
