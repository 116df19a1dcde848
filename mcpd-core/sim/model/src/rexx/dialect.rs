//! Translates an ARexx program into the dialect of the Regina interpreter. Line numbers stay as they are.

/// The prefix of every name that the translation introduces. Regina does not know such a name, so it asks the model.
pub(super) const PREFIX: &[u8] = b"AMIGA!";

/// The translation of `SIGNAL ON BREAK_C`. CTRL-C reaches Regina as its condition HALT.
const TRAP_BREAK: &[u8] = b"SIGNAL ON HALT NAME BREAK_C";

/// The `ADDRESS` targets that Regina would handle itself, on the host.
const ADDRESSES: &str = "COMMAND SYSTEM OS2ENVIRONMENT ENVIRONMENT CMD PATH REXX REGINA";
/// Regina's functions that reach the host, or that ARexx lacks.
const FUNCTIONS: &str = "BEEP BUFTYPE CD CHANGESTR CHARIN CHAROUT CHARS CHDIR CLOSE COUNTSTR CRYPT DESBUF DIRECTORY \
    DROPBUF EOF EXISTS EXPORT FILESPEC FORK FORMAT FREESPACE GETCALLSTACK GETENV GETPATH GETPID GETSPACE GETTID IMPORT \
    LINEIN LINEOUT LINES LOWER MAKEBUF OPEN POOLID POPEN PUTENV QUALIFY READCH READLN RXFUNCADD RXFUNCDROP RXFUNCERRMSG \
    RXFUNCQUERY RXQUEUE SEEK SHOW SLEEP STATE STORAGE STREAM UNAME UNIXERROR USERID WRITECH WRITELN";

/// Whether `word` is in a list of words that are separated by spaces.
fn list_contains(words: &str, word: &[u8]) -> bool {
    words.split(' ').any(|known| known.as_bytes() == word)
}

/// The name to give Regina for an address, so that it passes the commands on to the model.
pub(super) fn address(name: &[u8]) -> Vec<u8> {
    if list_contains(ADDRESSES, name) { [PREFIX, name].concat() } else { name.to_vec() }
}

fn is_symbol(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b".!?_$#@".contains(byte)
}

/// The length of the comment, string, symbol or other character at the start.
fn token_length(text: &[u8]) -> usize {
    match text {
        [b'/', b'*', ..] => {
            // Comments nest.
            let mut at = 2;
            let mut depth = 1;
            while depth > 0 && at < text.len() {
                match text[at..] {
                    [b'/', b'*', ..] => {
                        at += 2;
                        depth += 1;
                    }
                    [b'*', b'/', ..] => {
                        at += 2;
                        depth -= 1;
                    }
                    _ => at += 1,
                }
            }
            at
        }
        [quote @ (b'"' | b'\''), rest @ ..] => {
            rest.iter().position(|byte| byte == quote).map_or(text.len(), |at| at + 2)
        }
        _ => text.iter().take_while(|byte| is_symbol(byte)).count().max(1),
    }
}

/// Skips blanks, and returns the symbol that follows them and the rest of the text.
fn next_symbol(text: &[u8]) -> (&[u8], &[u8]) {
    let text = &text[text.iter().take_while(|byte| b" \t".contains(byte)).count()..];
    text.split_at(text.iter().take_while(|byte| is_symbol(byte)).count())
}

/// Translates a `SIGNAL` clause whose condition Regina lacks or treats differently. `text` is what follows `SIGNAL`.
/// Returns the new clause and the rest of the text, or `None` if the clause can stay.
fn translate_signal(text: &[u8]) -> Option<(&'static [u8], &[u8])> {
    let (switch, rest) = next_symbol(text);
    let (condition, rest) = next_symbol(rest);
    let clause: &[u8] = match (&switch.to_ascii_uppercase()[..], &condition.to_ascii_uppercase()[..]) {
        (b"ON", b"BREAK_C") => TRAP_BREAK,
        (b"OFF", b"BREAK_C") => b"SIGNAL OFF HALT",
        // Nothing in the model raises these.
        (b"ON" | b"OFF", b"BREAK_D" | b"BREAK_E" | b"BREAK_F" | b"HALT" | b"IOERR") => b"NOP",
        _ => return None,
    };
    Some((clause, rest))
}

/// Whether a translated program may catch CTRL-C.
pub(super) fn traps_break(translated: &[u8]) -> bool {
    crate::names::contains(translated, TRAP_BREAK)
}

/// Checks whether `text`, which follows the name in a `CALL`, has all its arguments in one pair of brackets. If so,
/// returns the length of the text after the closing bracket.
fn after_bracketed_arguments(text: &[u8]) -> Option<usize> {
    let mut rest = text.strip_prefix(b"(")?;
    let mut depth = 1;
    while depth > 0 {
        match rest.first()? {
            b'(' => depth += 1,
            b')' => depth -= 1,
            _ => {}
        }
        rest = &rest[token_length(rest)..];
    }
    let after = rest.len();
    while rest.starts_with(b"/*") || rest.starts_with(b" ") || rest.starts_with(b"\t") {
        rest = &rest[token_length(rest)..];
    }
    matches!(rest.first(), None | Some(b';' | b'\n')).then_some(after)
}

/// Translates a program. Returns `None` if it has a `\`, which means "not" to Regina and is invalid in ARexx.
pub(super) fn translate(mut source: &[u8]) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    // The previous token in upper case, not counting blanks and comments.
    let mut previous = b";".to_vec();
    // Whether the current clause has been turned into a function call that still lacks its closing bracket.
    let mut needs_closing_bracket = false;
    // Regina takes no brackets around the arguments of a CALL. Each is identified by the length of the source after it.
    let mut brackets_to_drop = Vec::new();
    while !source.is_empty() {
        let (token, rest) = source.split_at(token_length(source));
        source = rest;
        if token.starts_with(b"/*") || matches!(token, b" " | b"\t") || (token == b"\n" && previous == b",") {
            out.extend(token);
            continue;
        }

        let (quote, word) = match token {
            [b'"' | b'\'', inner @ .., _] => (&token[..1], inner.to_vec()),
            _ => (&token[..0], token.to_ascii_uppercase()),
        };
        let is_keyword = quote.is_empty()
            && list_contains("; \n : THEN ELSE OTHERWISE", &previous)
            && !matches!(source.trim_ascii_start().first(), Some(b'=' | b':'));
        let is_routine = matches!(source.first(), Some(b'(' | b':')) || list_contains("CALL SIGNAL", &previous);
        if previous == b"CALL"
            && let Some(closing) = after_bracketed_arguments(source)
        {
            brackets_to_drop = vec![source.len() - 1, closing];
        }

        match &word[..] {
            b"(" | b")" if brackets_to_drop.contains(&source.len()) => out.push(b' '),
            b"SIGNAL" if is_keyword && let Some((clause, rest)) = translate_signal(source) => {
                out.extend(clause);
                source = rest;
            }
            b"\\" if quote.is_empty() => return None,
            b";" | b"\n" if quote.is_empty() && needs_closing_bracket => {
                out.extend([b")", token].concat());
                needs_closing_bracket = false;
            }
            // Two minus signs in a row would start a comment in Regina.
            b"-" if quote.is_empty() && source.starts_with(b"-") => out.extend(b"- "),
            b"OPTIONS" if is_keyword => {
                let (option, rest) = next_symbol(source);
                source = rest;
                out.extend([PREFIX, b"=", PREFIX, b"OPTIONS('", option, b"',"].concat());
                needs_closing_bracket = true;
            }
            b"INTERPRET" if is_keyword => {
                out.extend([token, b" ", PREFIX, b"INTERPRET("].concat());
                needs_closing_bracket = true;
            }
            _ if (is_routine && list_contains(FUNCTIONS, &word))
                || (previous == b"ADDRESS" && list_contains(ADDRESSES, &word)) =>
            {
                out.extend([quote, PREFIX, &word, quote].concat());
            }
            _ => out.extend(token),
        }
        previous = token.to_ascii_uppercase();
    }
    out.extend(if needs_closing_bracket { &b")\n"[..] } else { b"\n" });
    Some(out)
}
