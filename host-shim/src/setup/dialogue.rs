//! Questions on standard output, and answers from a terminal or a pipe.

use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};

const LONGEST_ANSWER: u64 = 4096;

/// Asks until `check` takes the answer. An empty answer means `usual`.
pub fn ask<T>(question: &str, usual: &str, check: impl Fn(&str) -> Result<T>) -> Result<T> {
    let prompt = if usual.is_empty() { format!("{question}: ") } else { format!("{question} [{usual}]: ") };
    loop {
        let _ = write!(io::stdout(), "{prompt}").and_then(|()| io::stdout().flush());
        let answer = read_line();
        if answer.is_err() || !io::stdin().is_terminal() {
            say!("{}", answer.as_deref().unwrap_or_default());
        }
        match check(Some(answer?.as_str()).filter(|answer| !answer.is_empty()).unwrap_or(usual)) {
            // From a pipe, the next line was meant for the next question.
            Err(problem) if io::stdin().is_terminal() => say!("{problem:#}"),
            outcome => return outcome,
        }
    }
}

fn read_line() -> Result<String> {
    let mut line = Vec::new();
    let length = io::stdin().lock().take(LONGEST_ANSWER).read_until(b'\n', &mut line)?;
    ensure!(length > 0, "The input ended before the answers did. To be asked nothing, add --non-interactive.");
    ensure!((length as u64) < LONGEST_ANSWER, "An answer must have fewer than {LONGEST_ANSWER} bytes.");
    let line = String::from_utf8(line).unwrap_or_else(|it| encoding_rs::mem::decode_latin1(it.as_bytes()).into());
    Ok(line.trim_start_matches('\u{feff}').trim().into())
}

/// Offers words with their meanings, the first being the usual one. The start of a word or its number will do.
pub fn choose(question: &str, choices: &[(&'static str, &str)]) -> Result<&'static str> {
    choices.iter().zip(1..).for_each(|((word, meaning), number)| say!("  {number}  {word:8} {meaning}"));
    let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
    ask(question, words[0], |answer| {
        let is_meant =
            |word: &str, number: u32| word.starts_with(&answer.to_lowercase()) || answer.parse() == Ok(number);
        match words.iter().zip(1..).filter(|(word, number)| is_meant(word, *number)).collect::<Vec<_>>()[..] {
            [(word, _)] => Ok(*word),
            _ => bail!("Answer with one of these: {}.", words.join(", ")),
        }
    })
}

/// Asks about a step that can be left out, as it is when there is no answer.
pub fn offer(question: &str, usual: bool) -> bool {
    let answer = ask(&format!("{question} (yes or no)"), if usual { "yes" } else { "no" }, |answer| {
        match answer.to_lowercase().as_str() {
            "y" | "yes" => Ok(true),
            "n" | "no" => Ok(false),
            _ => bail!("Answer yes or no."),
        }
    });
    answer.inspect_err(|error| eprintln!("Taken as no. {error:#}")).unwrap_or(false)
}

/// A path as people type or drag it in, made absolute, since a client starts the server in any folder.
pub fn typed_path(answer: &str) -> Result<PathBuf> {
    let unquoted = ['"', '\''].into_iter().find_map(|quote| answer.strip_prefix(quote)?.strip_suffix(quote));
    let path = PathBuf::from(unquoted.unwrap_or(answer));
    let path = match path.strip_prefix("~") {
        Ok(rest) => std::env::home_dir().context("There is no home folder. Write the whole path.")?.join(rest),
        Err(_) => path,
    };
    std::path::absolute(path).map_err(|_| anyhow!("A path is needed here."))
}
