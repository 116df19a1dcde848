//! The OS's own reads and writes of guest memory, checked to the byte.

use super::pages::Rights;
use super::{Block, Memory};
use crate::abi::Field;
use crate::calls::{Result, violation};

impl Memory {
    /// The block that holds all of these bytes, if the running task may use them.
    pub fn check(&self, address: u32, size: u32, write: bool) -> Result<&Block> {
        let allowed = |block: &&Block| {
            let request = &block.request;
            block.freed_at.is_none()
                && (block.start..=block.end()).contains(&address)
                && size <= block.end() - address
                && if write { request.rights.writable() } else { request.rights != Rights::None }
                && (!request.private || block.maker.task == self.actor.task)
        };
        match self.block_near(address).filter(allowed) {
            Some(block) => Ok(block),
            None => {
                violation!("bad {} of {size} bytes at {}", if write { "write" } else { "read" }, self.describe(address))
            }
        }
    }

    pub fn read(&self, address: u32, size: u32) -> Result<Vec<u8>> {
        if size == 0 {
            return Ok(Vec::new());
        }
        self.check(address, size, false)?;
        let mut bytes = vec![0; size as usize];
        self.pages.read(address, &mut bytes);
        Ok(bytes)
    }

    pub fn write(&self, address: u32, data: &[u8]) -> Result<()> {
        if !data.is_empty() {
            self.check(address, data.len() as u32, true)?;
            self.pages.write(address, data);
        }
        Ok(())
    }

    /// Reads a field of up to 32 bits, without extending its sign.
    pub fn get(&self, base: u32, field: Field) -> Result<u32> {
        self.check(field.at(base), field.size, false)?;
        let mut bytes = [0; 4];
        self.pages.read(field.at(base), &mut bytes[4 - field.size as usize..]);
        Ok(u32::from_be_bytes(bytes))
    }

    pub fn set(&self, base: u32, field: Field, value: u32) -> Result<()> {
        self.write(field.at(base), &value.to_be_bytes()[4 - field.size as usize..])
    }

    pub fn set_all(&self, base: u32, values: &[(Field, u32)]) -> Result<()> {
        values.iter().try_for_each(|&(field, value)| self.set(base, field, value))
    }

    /// Changes a field, and returns what it was.
    pub fn update(&self, base: u32, field: Field, change: impl FnOnce(u32) -> u32) -> Result<u32> {
        let old = self.get(base, field)?;
        self.set(base, field, change(old))?;
        Ok(old)
    }

    pub fn word(&self, address: u32) -> Result<u32> {
        self.get(address, Field::WORD)
    }

    pub fn set_word(&self, address: u32, value: u32) -> Result<()> {
        self.set(address, Field::WORD, value)
    }

    /// Reads a C string, without its terminator.
    pub fn string(&self, address: u32) -> Result<Vec<u8>> {
        self.string_up_to(address, usize::MAX)
    }

    /// Reads a C string, which need not be terminated if it has `limit` bytes.
    pub fn string_up_to(&self, address: u32, limit: usize) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < limit {
            let at = address + text.len() as u32;
            let piece = self.read(at, (self.check(at, 1, false)?.end() - at).min(256))?;
            let length = piece.iter().position(|&byte| byte == 0);
            text.extend(&piece[..length.unwrap_or(piece.len())]);
            if length.is_some() {
                break;
            }
        }
        text.truncate(limit);
        Ok(text)
    }

    /// Writes as much of `text` as fits with a terminator, and returns how much that is.
    pub fn put_string(&self, buffer: u32, size: u32, text: &[u8]) -> Result<usize> {
        let Some(room) = size.checked_sub(1) else { return Ok(0) };
        self.check(buffer, size, true)?;
        let length = text.len().min(room as usize);
        self.write(buffer, &[&text[..length], b"\0"].concat())?;
        Ok(length)
    }
}
