//! Parses SandboxVM's command line.

use crate::read_args::next_word;

const MAX_GUESTS: usize = 16;

#[derive(Default)]
pub struct SandboxArguments {
    /// `-n`: the name of the run, which is part of the names of its output files.
    pub name: Vec<u8>,
    /// `-x`: the libraries that a guest may not open.
    pub denied: Vec<Vec<u8>>,
    /// `-T`: the timeout.
    pub seconds: Option<u32>,
    /// `-r`: whether the program is a driver.
    pub is_driver: bool,
    /// The guests, or a driver and its test.
    pub programs: Vec<Vec<u8>>,
    /// What follows `--`, as typed.
    pub rest: Vec<u8>,
}

impl SandboxArguments {
    /// Parses the arguments. `None` means a usage error.
    pub fn parse(mut line: &[u8]) -> Option<Self> {
        let mut parsed = Self::default();
        let mut test = None;
        let mut size_options = 0;
        while let Some(word) = next_word(&mut line).ok()? {
            let mut value = || Some(next_word(&mut line).ok()??.text);
            let number = |text: Vec<u8>| str::from_utf8(&text).ok()?.parse::<u32>().ok();
            match &word.text[..] {
                b"-m" | b"-w" => {
                    // Both sizes are required, but the stand-in does not use them.
                    number(value()?)?;
                    size_options += 1;
                }
                b"-n" => parsed.name = value()?,
                b"-x" => parsed.denied.push(value()?),
                b"-T" => parsed.seconds = Some(number(value()?)?),
                b"-r" => parsed.is_driver = true,
                b"-t" => test = Some(value()?),
                b"--" => {
                    parsed.rest = line.trim_ascii().to_vec();
                    break;
                }
                [b'-', ..] => return None,
                _ => parsed.programs.push(word.text),
            }
        }

        let max_programs = if parsed.is_driver || !parsed.rest.is_empty() { 1 } else { MAX_GUESTS };
        let is_valid = size_options == 2
            && !parsed.name.is_empty()
            && (1..=max_programs).contains(&parsed.programs.len())
            && (parsed.is_driver || test.is_none());
        parsed.programs.extend(test);
        is_valid.then_some(parsed)
    }

    /// Whether several independent guests run one after another.
    pub fn is_batch(&self) -> bool {
        !self.is_driver && self.programs.len() > 1
    }
}
