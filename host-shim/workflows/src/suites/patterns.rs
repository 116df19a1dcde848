//! A macro that declares regular expressions.

/// Declares patterns that are compiled at their first use.
macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $text:expr;)*) => {$(
        $(#[$doc])*
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($text).expect("the pattern is valid"));
    )*};
}
pub(super) use patterns;
