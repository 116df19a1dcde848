//! The header of a block, which has the number of its commands and the lengths of its codes.

use super::bits::BitReader;
use super::code::{Code, MAX_CODE_BITS};
use super::{Error, LITERALS, MAX_MATCH, MIN_MATCH, Method};

const COMMANDS: usize = LITERALS + MAX_MATCH - MIN_MATCH + 1;
/// The most symbols in a code whose size is given in five bits.
const FEW_SYMBOLS: usize = 32;

type SmallCode = Code<FEW_SYMBOLS, 256>;

/// The block that is being decoded.
#[derive(Default)]
pub struct Block {
    pub commands_left: usize,
    pub commands: Code<COMMANDS, 1024>,
    /// The code for the number of bits in a match's offset, which is its distance less one.
    offset_widths: SmallCode,
}

impl Block {
    /// Starts the next block.
    pub fn read_header(&mut self, bits: &mut BitReader<'_>, method: Method) -> Result<(), Error> {
        self.commands_left = bits.read(16);
        let length_code = read_length_code(bits)?;
        self.read_command_code(bits, &length_code)?;
        self.read_offset_code(bits, method)
    }

    /// Reads how far back a match starts.
    #[inline(always)]
    pub fn read_distance(&self, bits: &mut BitReader<'_>) -> usize {
        let offset = match self.offset_widths.read(bits) {
            width @ (0 | 1) => width,
            // The highest bit is not stored.
            width => 1 << (width - 1) | bits.read(width - 1),
        };
        offset + 1
    }

    fn read_command_code(&mut self, bits: &mut BitReader<'_>, length_code: &SmallCode) -> Result<(), Error> {
        let count = bits.read(9);
        if count == 0 {
            return self.commands.set_single(bits.read(9));
        }
        let mut lengths = [0; COMMANDS];
        let lengths = lengths.get_mut(..count).ok_or(Error::Damaged)?;
        let mut command = 0;
        while command < count {
            // The first three symbols stand for runs of unused commands.
            command += match length_code.read(bits) {
                0 => 1,
                1 => 3 + bits.read(4),
                2 => 20 + bits.read(9),
                symbol => {
                    lengths[command] = symbol as u8 - 2;
                    1
                }
            };
        }
        self.commands.set_lengths(lengths)
    }

    fn read_offset_code(&mut self, bits: &mut BitReader<'_>, method: Method) -> Result<(), Error> {
        let widths = method.window_bits() + 1;
        let field_bits = widths.ilog2() as usize + 1;
        match bits.read(field_bits) {
            0 => match bits.read(field_bits) {
                width if width < widths => self.offset_widths.set_single(width),
                _ => Err(Error::Damaged),
            },
            count if count <= widths => {
                let lengths = &mut [0; FEW_SYMBOLS][..count];
                read_plain_lengths(bits, lengths)?;
                self.offset_widths.set_lengths(lengths)
            }
            _ => Err(Error::Damaged),
        }
    }
}

/// Reads the code in which the lengths of the commands' codes are written.
fn read_length_code(bits: &mut BitReader<'_>) -> Result<SmallCode, Error> {
    let (mut code, count) = (SmallCode::default(), bits.read(5));
    if count == 0 {
        code.set_single(bits.read(5))?;
        return Ok(code);
    }
    let lengths = &mut [0; FEW_SYMBOLS][..count];
    read_plain_lengths(bits, &mut lengths[..count.min(3)])?;
    if count >= 3 {
        let unused = bits.read(2);
        read_plain_lengths(bits, &mut lengths[count.min(3 + unused)..])?;
    }
    code.set_lengths(lengths)?;
    Ok(code)
}

/// Each length is three bits. After a 7, each set bit adds one, until a clear bit.
#[inline(never)]
fn read_plain_lengths(bits: &mut BitReader<'_>, lengths: &mut [u8]) -> Result<(), Error> {
    for slot in lengths {
        let mut length = bits.read(3);
        if length == 7 {
            let more = bits.peek().leading_ones() as usize;
            bits.position += more + 1;
            length += more;
        }
        if length > MAX_CODE_BITS {
            return Err(Error::Damaged);
        }
        *slot = length as u8;
    }
    Ok(())
}
