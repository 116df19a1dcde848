//! The keys that a daemon accepts. No reply ever holds one.

use alloc::string::String;
use alloc::vec::Vec;

use super::proto::Role;
use crate::record;

/// Added to a key's name for its successor, while it is being rotated. No ordinary name has a plus sign.
pub const INTERIM_ENDING: &str = "+next";

record! {
    /// Asks for [`Keys`].
    pub struct List {}

    /// Stores a key.
    pub struct Add {
        /// Its name: up to 32 letters, digits, dots, dashes and underscores. A key of that name is replaced.
        name: String,
        /// A key from `amiga-fleet-mcp keygen`.
        key: String,
        /// What it may do.
        role: Role,
    }

    /// Removes a key.
    pub struct Revoke {
        /// Its name.
        name: String,
    }

    /// The stored keys.
    pub struct Keys {
        /// One entry for each key.
        keys: Vec<Stored>,
    }

    /// One stored key.
    pub struct Stored {
        /// Its name.
        name: String,
        /// full or read-only.
        role: Role,
        /// Whether this call was made with it.
        is_yours: bool,
    }
}
