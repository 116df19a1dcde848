//! A macro that declares regular expressions.

/// Declares static regular expressions that are compiled on first use. `LazyLock` and `Regex` must be in scope.
macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $text:expr;)*) => {$(
        $(#[$doc])*
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($text).expect("the pattern is valid"));
    )*};
}
pub(super) use patterns;
