//! Demo ARexx ports that stand in for applications in tests.

use super::functions::number;
use crate::MachineModel;

/// The names of the demo ports.
pub const APPLICATIONS: [&[u8]; 4] = [b"DEMO.ECHO", b"DEMO.STEMS", b"DEMO.MUTE", b"rexx_demo"];

/// An application's reply to a command.
#[derive(Default)]
pub struct ApplicationAnswer {
    /// The names and values of variables to set in the script before it gets the reply.
    pub variables: Vec<(Vec<u8>, Vec<u8>)>,
    /// `RC`.
    pub code: i32,
    /// `RESULT`, if that is wanted.
    pub result: Option<Vec<u8>>,
}

impl ApplicationAnswer {
    /// Runs a command at one of the ports. `None` means that there is no answer yet, so retry later.
    pub fn of(machine: &mut MachineModel, port: &[u8], command: &[u8], is_from_script: bool) -> Option<Self> {
        let code = |code| Self { code, ..Self::default() };
        let result = |text: &[u8]| Self { result: Some(text.into()), ..Self::default() };
        let mut words = command.splitn(2, |&byte| byte == b' ');
        let verb = words.next()?.to_ascii_uppercase();
        let argument = words.next().unwrap_or_default();
        Some(match (port, &verb[..], argument) {
            (b"DEMO.MUTE", ..) => {
                // It stays silent until this file exists.
                machine.examine(None, b"RAM:Answer").ok()?;
                result(b"at last")
            }
            (b"DEMO.ECHO" | b"rexx_demo", b"ECHO", text) => result(text),
            (b"DEMO.ECHO", b"RC", text) => code(number(text).unwrap_or(10)),
            (b"DEMO.STEMS", ..) if !is_from_script => code(20),
            (b"DEMO.STEMS", b"SPLIT", text) => {
                let words: Vec<_> = text.split(|&byte| byte == b' ').map(Vec::from).collect();
                let count = words.len().to_string();
                let values = [count.clone().into_bytes()].into_iter().chain(words);
                let variables = (0..).map(|at| format!("WORDS.{at}").into_bytes()).zip(values).collect();
                Self { variables, ..result(count.as_bytes()) }
            }
            _ => code(10),
        })
    }
}
