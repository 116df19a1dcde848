//! `ReadArgs`.

use amiga_model::{IoErr, Template, Value};

use super::text::print;
use crate::abi::*;
use crate::calls::{Call, Flow, Result, methods, violation};
use crate::memory::Request;
use crate::os::Os;
use crate::task::{Event, Wake};

const RESULTS: &str = "ReadArgs result";
const MAX_LINE: usize = 64 << 10;

methods! {
    648 ReadArgs [WAITS] read_args;
    688 FreeArgs [] free_args;
}

fn read_args(os: &mut Os, call: &Call) -> Result<Flow> {
    let source = RDArgs::RDA_Source.at(call.args[2]);
    if call.args[2] != 0 && os.memory.get(source, CSource::CS_Buffer)? != 0 {
        let text =
            os.memory.read(os.memory.get(source, CSource::CS_Buffer)?, os.memory.get(source, CSource::CS_Length)?)?;
        if !text.contains(&b'\n') {
            return violation!("a string given to ReadArgs must end in a newline");
        }
        let start = os.memory.update(source, CSource::CS_CurChr, |_| text.len() as u32)?;
        return parse(os, call, text.get(start as usize..).unwrap_or_default());
    }
    match os.task_mut().process.unread_arguments.take() {
        Some(line) => answer(os, *call, &line, false),
        None => read_line(os, *call, Vec::new(), false),
    }
}

fn read_line(os: &mut Os, call: Call, mut line: Vec<u8>, prompted: bool) -> Result<Flow> {
    let input = os.field(Process::pr_CIS)?;
    while input != 0 && !line.ends_with(b"\n") {
        let mut byte = [0];
        match os.machine.read(os.file(input)?, &mut byte) {
            Ok(0) => break,
            Ok(_) if line.len() == MAX_LINE => return Err(IoErr::LINE_TOO_LONG.into()),
            Ok(_) => line.extend(byte),
            Err(IoErr::WOULD_BLOCK) => {
                return Ok(Flow::Wait(
                    Wake::event(Event::MachineUsed),
                    Box::new(move |os| read_line(os, call, line, prompted)),
                ));
            }
            Err(error) => return Err(error.into()),
        }
    }
    answer(os, call, &line, prompted)
}

/// A lone `?` asks for the template, and a second one for the extended help.
fn answer(os: &mut Os, call: Call, line: &[u8], prompted: bool) -> Result<Flow> {
    let option = |field| if call.args[2] == 0 { Ok(0) } else { os.memory.get(call.args[2], field) };
    if line.trim_ascii() != b"?" || option(RDArgs::RDA_Flags)? & RDAF_NOPROMPT != 0 {
        return parse(os, &call, line);
    }
    let help = option(RDArgs::RDA_ExtHelp)?;
    let prompt = os.memory.string(if prompted && help != 0 { help } else { call.args[0] })?;
    print(os, os.field(Process::pr_COS)?, &[&prompt[..], b": "].concat())?;
    Ok(Flow::Yield(Box::new(move |os| read_line(os, call, Vec::new(), true))))
}

/// Lays values out in one block, after an `RDArgs` for the caller that brought none.
struct Layout {
    base: u32,
    bytes: Vec<u8>,
}

impl Layout {
    fn add(&mut self, data: &[u8]) -> u32 {
        let address = self.base + self.bytes.len() as u32;
        self.bytes.extend(data);
        self.bytes.resize((self.bytes.len() + 1).next_multiple_of(4), 0);
        address
    }

    fn add_list(&mut self, items: impl Iterator<Item = impl AsRef<[u8]>>) -> u32 {
        let pointers: Vec<u8> = items.flat_map(|item| self.add(item.as_ref()).to_be_bytes()).collect();
        self.add(&pointers)
    }

    /// Returns the block's content, and the word for each option that was given.
    fn of(base: u32, values: &[Value]) -> (Vec<u8>, Vec<Option<u32>>) {
        let mut layout = Self { base, bytes: vec![0; RDArgs::SIZE as usize] };
        let words = values.iter().map(|value| match value {
            Value::Absent => None,
            Value::Switch => Some(DOSTRUE),
            Value::Text(text) => Some(layout.add(text)),
            Value::Number(number) => Some(layout.add(&number.to_be_bytes())),
            Value::Texts(texts) => Some(layout.add_list(texts.iter())),
            Value::Numbers(numbers) => Some(layout.add_list(numbers.iter().map(|number| number.to_be_bytes()))),
        });
        let words = words.collect();
        (layout.bytes, words)
    }
}

fn parse(os: &mut Os, call: &Call, line: &[u8]) -> Result<Flow> {
    let [template, array, own, ..] = call.args;
    let values = Template::parse(&os.memory.string(template)?)?.read(line)?;
    os.memory.read(array, 4 * values.len() as u32)?;
    let block = os.memory.allocate(Request::junk(RESULTS, Layout::of(0, &values).0.len() as u32))?;
    let (bytes, words) = Layout::of(block, &values);
    os.memory.write(block, &bytes)?;
    for (at, word) in (array..).step_by(4).zip(words) {
        word.map_or(Ok(()), |word| os.memory.set_word(at, word))?;
    }
    let handle = if own == 0 { block } else { own };
    os.dos.argument_results.insert(handle, block);
    Ok(Flow::Return(handle))
}

fn free_args(os: &mut Os, call: &Call) -> Result<Flow> {
    match os.dos.argument_results.remove(&call.args[0]) {
        Some(block) => os.memory.free(block, RESULTS)?,
        None if call.args[0] == 0 => {}
        None => drop(os.memory.read(call.args[0], RDArgs::SIZE)?),
    }
    Ok(Flow::ReturnNothing)
}
