//! A target's serial channels.

use anyhow::Result;

use super::keys::Expected::{Flag, Integer, Path};
use super::keys::Keys;
use super::reader::Table;

pub(super) const PORT: Keys = &[("enabled", Flag), ("port", Path), ("baud", Integer)];

/// The cables of one machine.
#[derive(Clone, Debug, Default)]
pub struct Serial {}

impl Serial {
    pub(super) fn read(_target: Table<'_>) -> Result<Self> {
        Ok(Self {})
    }
}
