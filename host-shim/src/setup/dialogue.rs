//! Questions on standard output, and answers from a terminal or a pipe.

use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use protocol::text_file::TextFile;

const LONGEST_ANSWER: u64 = 4096;

/// Asks until `check` accepts the answer. An empty answer means `default`.
pub fn ask<T>(question: &str, default: &str, check: impl Fn(&str) -> Result<T>) -> Result<T> {
    let prompt = if default.is_empty() { format!("{question}: ") } else { format!("{question} [{default}]: ") };
    loop {
        let _ = write!(io::stdout(), "{prompt}").and_then(|()| io::stdout().flush());
        let answer = read_line();
        // Only a terminal echoes the answer and ends the prompt's line.
        if answer.is_err() || !io::stdin().is_terminal() {
            say!("{}", answer.as_deref().unwrap_or_default());
        }
        let answer = answer?;
        match check(if answer.is_empty() { default } else { &answer }) {
            // Only a person is asked again. The next line of a pipe is meant for the next question.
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
    Ok(TextFile::decode(&line).text.trim().into())
}

/// Asks for one of several words, each shown with its meaning. The first is the default. The answer can be the start of
/// a word, or its number.
pub fn choose(question: &str, choices: &[(&'static str, &str)]) -> Result<&'static str> {
    for ((word, meaning), number) in choices.iter().zip(1..) {
        say!("  {number}  {word:8} {meaning}");
    }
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

/// Asks whether to take an optional step. No answer, or a wrong one from a pipe, means no.
pub fn offer(question: &str, default: bool) -> bool {
    let answer = ask(&format!("{question} (yes or no)"), if default { "yes" } else { "no" }, |answer| {
        match answer.to_lowercase().as_str() {
            "y" | "yes" => Ok(true),
            "n" | "no" => Ok(false),
            _ => bail!("Answer yes or no."),
        }
    });
    answer.unwrap_or_else(|error| {
        eprintln!("Taken as no. {error:#}");
        false
    })
}

/// Parses a path that may be quoted or start with `~`. It is made absolute, since a client starts the server in any
/// folder.
pub fn typed_path(answer: &str) -> Result<PathBuf> {
    let unquoted = ['"', '\''].into_iter().find_map(|quote| answer.strip_prefix(quote)?.strip_suffix(quote));
    let path = PathBuf::from(unquoted.unwrap_or(answer));
    let path = match path.strip_prefix("~") {
        Ok(rest) => std::env::home_dir().context("There is no home folder. Write the whole path.")?.join(rest),
        Err(_) => path,
    };
    std::path::absolute(path).map_err(|_| anyhow!("A path is needed here."))
}

/// Says where the earlier version of a replaced file is, if there was one.
pub fn report_backup(backup: Option<PathBuf>) {
    if let Some(backup) = backup {
        say!("The earlier file is kept as {}.", backup.display());
    }
}
