//! The `keys` methods: listing, adding and revoking the keys that hosts connect with.

use alloc::vec::Vec;

use protocol::messages::keys::{Add, Keys, List, Revoke, Stored};
use protocol::messages::proto::Role;
use protocol::{Error, ErrorCode, Result};

use crate::base::errors::check_range;
use crate::runtime::config::keys::{KeyStore, NamedKey};
use crate::runtime::worker::Context;

pub fn list(context: &mut Context<'_>, _: List) -> Result<Keys> {
    Ok(describe(context, &KeyStore::load(context.os)?.keys))
}

pub fn add(context: &mut Context<'_>, request: Add) -> Result<Keys> {
    check_range("role", request.role.0, Role::READ_ONLY.0..=Role::FULL.0)?;
    let key = request.key.parse()?;
    change(context, |store| store.add(Some(&request.name), request.role, &key).map(drop))
}

pub fn revoke(context: &mut Context<'_>, request: Revoke) -> Result<Keys> {
    change(context, |store| store.revoke(&request.name))
}

/// Applies `edit` to the stored keys and puts the result into effect. At least one full key must remain.
fn change(context: &mut Context<'_>, edit: impl FnOnce(&mut KeyStore) -> Result<()>) -> Result<Keys> {
    context.claim(&KeyStore::path())?;
    let mut store = KeyStore::load(context.os)?;
    edit(&mut store)?;
    if !store.keys.iter().any(|stored| stored.role == Role::FULL) {
        return Err(Error::new(ErrorCode::DENIED, "That would leave no full key, and lock every host out")
            .hint("Add another full key first, or use `MCPd --revoke NAME` on the Amiga"));
    }

    let keys = store.keys.clone();
    store.save(context.os)?;
    let described = describe(context, &keys);
    context.tables(|tables| tables.note_stored_keys(keys));
    Ok(described)
}

fn describe(context: &Context<'_>, keys: &[NamedKey]) -> Keys {
    let stored =
        |key: &NamedKey| Stored { name: key.name.clone(), role: key.role, is_yours: context.key() == Some(key) };
    Keys { keys: keys.iter().map(stored).collect::<Vec<_>>() }
}
