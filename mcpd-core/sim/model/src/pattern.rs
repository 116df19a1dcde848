//! AmigaDOS wildcards: `?`, `#x`, `(a|b)`, `~x`, `[a-z]`, `%`, and `'` to escape one.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use crate::names::{fold, upper};
use crate::{IoErr, Result};

const SPECIAL: &[u8] = b"?#(|)~[]%'";
const MAX_LENGTH: usize = 255;

/// A node of a parsed pattern.
enum PatternNode {
    /// One character that is in one of the ranges or, if `negated`, in none of them.
    Byte {
        ranges: Vec<RangeInclusive<u8>>,
        negated: bool,
    },
    /// Any number of matches of a node, including none.
    Repeat(Box<PatternNode>),
    Not(Box<PatternNode>),
    Sequence(Vec<PatternNode>),
    Either(Vec<PatternNode>),
}

/// A case-insensitive pattern for one name.
pub struct Pattern(PatternNode);

impl Pattern {
    /// Whether `text` has any character that means something in a pattern.
    pub fn is_wild(text: &[u8]) -> bool {
        text.iter().any(|byte| SPECIAL.contains(byte))
    }

    /// Parses a pattern.
    pub fn parse(text: &[u8]) -> Result<Self> {
        if text.len() > MAX_LENGTH {
            return Err(IoErr::LINE_TOO_LONG);
        }
        let mut rest = text;
        match parse_alternatives(&mut rest) {
            Some(node) if rest.is_empty() => Ok(Self(node)),
            _ => Err(IoErr::BAD_TEMPLATE),
        }
    }

    /// The pattern with `#?` on both sides, which matches any text that contains a match of this one.
    pub(crate) fn anywhere(self) -> Self {
        let anything = || PatternNode::Repeat(Box::new(PatternNode::Byte { ranges: Vec::new(), negated: true }));
        Self(PatternNode::Sequence(vec![anything(), self.0, anything()]))
    }

    /// Whether the whole of `name` matches.
    pub fn matches(&self, name: &[u8]) -> bool {
        PatternMatcher { name: fold(name), cache: HashMap::new() }.match_ends(&self.0, 0).contains(&name.len())
    }
}

/// Parses `a|b|c`. Like the parsers below, it consumes the start of `rest`, and returns `None` for a syntax error.
fn parse_alternatives(rest: &mut &[u8]) -> Option<PatternNode> {
    let mut choices = vec![parse_sequence(rest)?];
    while let Some(after) = rest.strip_prefix(b"|") {
        *rest = after;
        choices.push(parse_sequence(rest)?);
    }
    Some(PatternNode::Either(choices))
}

fn parse_sequence(rest: &mut &[u8]) -> Option<PatternNode> {
    let mut nodes = Vec::new();
    while !matches!(rest.first(), None | Some(b'|' | b')')) {
        nodes.push(parse_item(rest)?);
    }
    Some(PatternNode::Sequence(nodes))
}

fn parse_item(rest: &mut &[u8]) -> Option<PatternNode> {
    let literal = |byte| PatternNode::Byte { ranges: vec![upper(byte)..=upper(byte)], negated: false };
    Some(match *rest.split_off_first()? {
        b'?' => PatternNode::Byte { ranges: Vec::new(), negated: true },
        b'%' => PatternNode::Sequence(Vec::new()),
        b'#' => PatternNode::Repeat(Box::new(parse_item(rest)?)),
        b'~' => PatternNode::Not(Box::new(parse_sequence(rest)?)),
        b'(' => {
            let group = parse_alternatives(rest)?;
            *rest = rest.strip_prefix(b")")?;
            group
        }
        b'[' => parse_class(rest)?,
        b'\'' if rest.first().is_some_and(|next| SPECIAL.contains(next)) => literal(*rest.split_off_first()?),
        byte => literal(byte),
    })
}

/// Parses a character class, whose `[` has been consumed.
fn parse_class(rest: &mut &[u8]) -> Option<PatternNode> {
    let negated = rest.starts_with(b"~");
    if negated {
        *rest = &rest[1..];
    }
    let mut ranges = Vec::new();
    loop {
        let (low, high, after) = match *rest {
            [] => return None,
            [b']', after @ ..] => {
                *rest = after;
                return Some(PatternNode::Byte { ranges, negated });
            }
            [low, b'-', high, after @ ..] if *high != b']' => (low, high, after),
            [only, after @ ..] => (only, only, after),
        };
        ranges.push(upper(*low)..=upper(*high));
        *rest = after;
    }
}

/// Matches the nodes of a pattern against one case-folded name.
struct PatternMatcher {
    name: Vec<u8>,
    /// The results of `match_ends` by node and start. The cache keeps nested repeats from taking exponential time.
    cache: HashMap<(*const PatternNode, usize), BTreeSet<usize>>,
}

impl PatternMatcher {
    /// Every position at which a match of `node` from `start` can end.
    fn match_ends(&mut self, node: &PatternNode, start: usize) -> BTreeSet<usize> {
        let key = (std::ptr::from_ref(node), start);
        if let Some(match_ends) = self.cache.get(&key) {
            return match_ends.clone();
        }
        let match_ends: BTreeSet<usize> = match node {
            PatternNode::Byte { ranges, negated } => {
                let fits = |byte: &u8| ranges.iter().any(|range| range.contains(byte)) != *negated;
                if self.name.get(start).is_some_and(fits) { BTreeSet::from([start + 1]) } else { BTreeSet::new() }
            }
            PatternNode::Repeat(inner) => {
                let mut match_ends = BTreeSet::from([start]);
                for at in start..self.name.len() {
                    if match_ends.contains(&at) {
                        match_ends.extend(self.match_ends(inner, at));
                    }
                }
                match_ends
            }
            PatternNode::Not(inner) => {
                let excluded = self.match_ends(inner, start);
                (start..=self.name.len()).filter(|end| !excluded.contains(end)).collect()
            }
            PatternNode::Sequence(nodes) => {
                let mut positions = BTreeSet::from([start]);
                for node in nodes {
                    positions = positions.into_iter().flat_map(|at| self.match_ends(node, at)).collect();
                }
                positions
            }
            PatternNode::Either(nodes) => nodes.iter().flat_map(|node| self.match_ends(node, start)).collect(),
        };
        self.cache.insert(key, match_ends.clone());
        match_ends
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards() {
        let cases = [
            ("#?.info", "Disk.INFO", true),
            ("~(#?.info)", "Disk.info", false),
            ("(a|b%)[0-9]", "B7", true),
            ("a'?", "ab", false),
            ("it's", "it's", true),
            ("#(#(#(#a)))b", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", false),
        ];
        for (pattern, name, expected) in cases {
            assert_eq!(Pattern::parse(pattern.as_bytes()).unwrap().matches(name.as_bytes()), expected, "{pattern}");
        }
        assert_eq!(Pattern::parse(b"(a").err(), Some(IoErr::BAD_TEMPLATE));
    }
}
