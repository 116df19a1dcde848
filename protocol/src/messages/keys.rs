//! The `keys` messages, which manage the keys that a daemon accepts. No reply ever holds a key.

use alloc::string::String;
use alloc::vec::Vec;

use super::proto::Role;
use crate::record;

/// The suffix on the name of a key's successor during a rotation. No ordinary name has a plus sign.
pub const INTERIM_SUFFIX: &str = "+next";

record! {
    /// Asks for [`Keys`].
    pub struct List {}

    /// Stores a key.
    pub struct Add {
        /// The key's name: up to 32 letters, digits, dots, dashes and underscores. A key of that name is replaced.
        name: String,
        /// A key from `amiga-fleet-mcp keygen`.
        key: String,
        /// What the key may do.
        role: Role,
    }

    /// Removes a key.
    pub struct Revoke {
        /// The key's name.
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
        /// What it may do: full or read-only.
        role: Role,
        /// Whether this call was made with it.
        is_yours: bool,
    }
}
