//! The other Amigas that a daemon knows. Each is a line `peer NAME = ENDPOINT [KEY] [scripts]`.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::net::Ipv4Addr;

use protocol::{Error, ErrorCode, Result, SecretKey};

use super::document::{ConfigLine, Document};
use crate::base::limits;
use crate::base::path::Path;
use crate::base::places::config_drawer;
use crate::platform::{Address, Files};

const MAX_NAME_LENGTH: usize = 32;
/// The last word on the line of a peer that local commands may use.
const SCRIPTS: &str = "scripts";

/// Another Amiga's address, and the key to call it with.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredPeer {
    /// The name that it is stored under, in lower case.
    pub name: String,
    pub endpoint: Address,
    pub key: Option<SecretKey>,
    /// Whether ARexx and Shell commands on this Amiga may use the peer.
    pub scripts: bool,
}

/// The file of peers, loaded for reading or editing.
pub struct PeerStore {
    document: Document,
    pub peers: Vec<StoredPeer>,
}

impl PeerStore {
    pub fn path() -> Path {
        config_drawer().join(b"Peers")
    }

    pub fn load(files: &dyn Files) -> Result<Self> {
        Self::from_document(Document::load(files, Self::path())?)
    }

    fn from_document(document: Document) -> Result<Self> {
        let peers = document.lines().map(|line| parse_line(&line)).collect::<Result<_>>()?;
        Ok(Self { document, peers })
    }

    pub fn get(&self, name: &str) -> Result<&StoredPeer> {
        self.peers.iter().find(|peer| peer.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<&str> = self.peers.iter().map(|peer| peer.name.as_str()).collect();
            let stored = if names.is_empty() { "none".into() } else { names.join(", ") };
            Error::new(ErrorCode::NOT_FOUND, format!("No peer is named {name}"))
                .about(name)
                .hint(format!("Store it with peer_add. Stored: {stored}"))
        })
    }

    /// Stores a peer. An entry of the same name is replaced as a whole, so that nobody can reuse its key for another
    /// address or open it to scripts.
    pub fn add(&mut self, peer: StoredPeer) -> Result<()> {
        let peer = StoredPeer { name: checked_name(&peer.name)?, ..peer };
        self.peers.retain(|stored| stored.name != peer.name);
        if self.peers.len() >= limits::PEERS {
            let message = format!("{} peers are stored, which is the limit", limits::PEERS);
            return Err(Error::new(ErrorCode::FAILED, message).hint("Remove one first"));
        }

        let mut words = Vec::from([format!("{}", peer.endpoint)]);
        if let Some(key) = &peer.key {
            words.push(key.reveal());
        }
        if peer.scripts {
            words.push(SCRIPTS.into());
        }
        self.document.set(&format!("peer {}", peer.name), Some(&words.join(" ")));
        self.peers.push(peer);
        Ok(())
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        let name = self.get(name)?.name.clone();
        self.document.set(&format!("peer {name}"), None);
        self.peers.retain(|stored| stored.name != name);
        Ok(())
    }

    pub fn save(self, files: &dyn Files) -> Result<()> {
        self.document.save(files)
    }
}

/// Parses `ADDRESS` or `ADDRESS:PORT`. Host names are refused, since a lookup would block the hub, which owns the
/// sockets.
pub fn parse_address(parameter: &str, text: &str, usual_port: u16) -> Result<Address> {
    let text = text.trim();
    let (host, port) = match text.split_once(':') {
        Some((host, port)) => (host, port.parse()),
        None => (text, Ok(usual_port)),
    };
    match (host.parse::<Ipv4Addr>(), port) {
        (Ok(host), Ok(port @ 1..)) if !host.is_unspecified() => Ok(Address::new(host, port)),
        (Ok(_), Err(_) | Ok(0)) => Err(Error::invalid(parameter, "A port is a number from 1 to 65535")),
        _ => Err(Error::invalid(parameter, format!("The {parameter} must be an IPv4 address, not a name"))
            .hint(format!("Write it as 192.0.2.7 or as 192.0.2.7:{usual_port}"))),
    }
}

/// Validates a peer's name, and returns it in lower case.
fn checked_name(name: &str) -> Result<String> {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    if !(1..=MAX_NAME_LENGTH).contains(&name.len()) || !name.chars().all(is_allowed) {
        let message = format!("A peer's name is 1 to {MAX_NAME_LENGTH} letters, digits, dots, dashes and underscores");
        return Err(Error::invalid("name", message));
    }
    Ok(name.to_ascii_lowercase())
}

fn parse_line(line: &ConfigLine<'_>) -> Result<StoredPeer> {
    let expected = || line.error("expected `peer NAME = ENDPOINT KEY`, and `scripts` after it if scripts may use it");
    let at_line = |error: Error| line.error(&error.message);
    let name = line.name.strip_prefix("peer ").ok_or_else(expected)?;
    let mut words: Vec<&str> = line.value.split_whitespace().collect();
    let scripts = words.pop_if(|last| last.eq_ignore_ascii_case(SCRIPTS)).is_some();
    let ([endpoint] | [endpoint, _]) = words[..] else { return Err(expected()) };
    Ok(StoredPeer {
        name: checked_name(name).map_err(at_line)?,
        endpoint: parse_address("endpoint", endpoint, protocol::DEFAULT_PORT).map_err(at_line)?,
        key: words.get(1).map(|key| key.parse()).transpose().map_err(at_line)?,
        scripts,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<StoredPeer>> {
        Ok(PeerStore::from_document(Document::parse(PeerStore::path(), text.as_bytes())?)?.peers)
    }

    #[test]
    fn a_file_that_was_written_by_hand_is_read() {
        let key = SecretKey::new([7; 16]);
        let text = format!(
            "\u{feff}; Mine\r\nPeer  Attic = 192.0.2.7 {} SCRIPTS\r\npeer hop=192.0.2.8:5000 # no key\r\n",
            key.reveal().to_lowercase()
        );
        let peer = |name: &str, at: &str, key, scripts| StoredPeer {
            name: name.into(),
            endpoint: at.parse().unwrap(),
            key,
            scripts,
        };
        assert_eq!(
            read(&text).unwrap(),
            [peer("attic", "192.0.2.7:4322", Some(key), true), peer("hop", "192.0.2.8:5000", None, false)]
        );
    }

    #[test]
    fn an_error_names_its_line_and_does_not_show_the_key() {
        let key = SecretKey::new([7; 16]).reveal();
        for line in
            ["peer a =", "peer a = attic.local", "peer a = 192.0.2.7:0", "attic = 192.0.2.7", "peer a = 192.0.2.7 x"]
        {
            let error = format!("{}", read(&format!("version = 1\n{line} {key}\n")).unwrap_err());
            assert!(error.contains("line 2") && !error.contains(&key), "{line}: {error}");
        }
    }
}
