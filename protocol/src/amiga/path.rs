//! AmigaDOS paths as text.

/// Whether the path ends with `:` or `/`, as `RAM:` and `Work:src/` do, so that a name can be appended directly. As the
/// destination of a copy, such a path means "into this drawer".
pub fn ends_with_separator(path: &str) -> bool {
    path.ends_with([':', '/'])
}
