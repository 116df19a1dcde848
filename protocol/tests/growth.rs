//! Tests that older and newer versions of a message can read each other.

use protocol::json::{from_message, to_message};
use protocol::wire::{Record, Unknown, WireError};
use serde_json::json;

mod older {
    protocol::named! {
        pub enum Colour {
            /// A value that both versions have.
            RED = 0 "red",
        }
    }

    protocol::record! {
        pub struct Item {
            /// Its name.
            name: String,
        }

        pub struct Message {
            /// Nested records.
            items: Vec<Item>,
            /// A field after the nested records.
            colour: Colour = Colour::RED,
        }
    }
}

mod newer {
    protocol::named! {
        pub enum Colour {
            /// A value that both versions have.
            RED = 0 "red",
            /// Added in the newer version.
            BLUE = 1 "blue",
        }
    }

    protocol::record! {
        pub struct Item {
            /// Its name.
            name: String,
            /// Added in the newer version.
            size: u32 = 7,
        }

        pub struct Message {
            /// Nested records.
            items: Vec<Item>,
            /// A field after the nested records.
            colour: Colour = Colour::RED,
            /// Added in the newer version.
            depth: Option<u32> = None,
        }
    }
}

fn old_message() -> older::Message {
    older::Message { items: ["a", "b"].map(|name| older::Item { name: name.into() }).into(), ..Default::default() }
}

fn new_message(size: u32, depth: Option<u32>) -> newer::Message {
    let items = ["a", "b"].map(|name| newer::Item { name: name.into(), size }).into();
    newer::Message { items, depth, ..Default::default() }
}

#[test]
fn a_newer_reader_fills_in_what_an_older_message_lacks() {
    let bytes = old_message().encode();
    assert_eq!(newer::Message::decode(&bytes, Unknown::Refuse), Ok(new_message(7, None)));
    let expected =
        json!({"items": [{"name": "a", "size": 7}, {"name": "b", "size": 7}], "colour": "red", "depth": null});
    assert_eq!(json!(from_message(newer::Message::FIELDS, &bytes).unwrap()), expected);
}

#[test]
fn an_older_reader_of_a_reply_skips_what_is_new() {
    let bytes = newer::Message { colour: newer::Colour::BLUE, ..new_message(300, Some(1)) }.encode();
    let read = older::Message::decode(&bytes, Unknown::Skip).unwrap();
    assert_eq!((&read.items, read.colour.name(), older::Colour::RED.name()), (&old_message().items, "unknown", "red"));
    let expected = json!({"items": [{"name": "a"}, {"name": "b"}], "colour": "unknown_1"});
    assert_eq!(json!(from_message(older::Message::FIELDS, &bytes).unwrap()), expected);
}

#[test]
fn an_older_reader_of_a_request_refuses_a_new_field_only_if_it_was_used() {
    assert_eq!(new_message(7, None).encode(), old_message().encode());
    let spelt_out = json!({"items": [{"name": "a", "size": 7}, {"name": "b"}], "colour": newer::Colour::RED.name()});
    assert_eq!(to_message(newer::Message::FIELDS, spelt_out.as_object().unwrap()), Ok(old_message().encode()));
    for used in [new_message(8, None), new_message(7, Some(0))] {
        assert_eq!(older::Message::decode(&used.encode(), Unknown::Refuse), Err(WireError::UnknownField));
    }
}

#[test]
fn a_message_that_is_cut_or_claims_too_much_is_malformed() {
    let bytes = old_message().encode();
    let decode = |bytes| older::Message::decode(bytes, Unknown::Skip);
    for length in 0..bytes.len() {
        assert_eq!(decode(&bytes[..length]), Err(WireError::Malformed));
    }
    let count_without_items = [0xff, 0xff, 0xff, 0xff, 0x0f];
    assert_eq!(decode(&count_without_items), Err(WireError::Malformed));
}
