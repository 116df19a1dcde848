//! postcard, with records that can grow.
//!
//! A record is its fields in order. It grows only by trailing fields that have a default, and a default never changes.
//! Trailing fields that hold their default are left out, so an older reader meets a new field only if it was used.

use alloc::string::String;
pub use alloc::vec::Vec;
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::schema::{Field, Shape};

/// Why bytes are not the message that was expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WireError {
    /// They are cut short or hold an impossible value.
    Malformed,
    /// They go on after the last field that we know.
    UnknownField,
}

impl fmt::Display for WireError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Malformed => "the message is malformed",
            Self::UnknownField => "the message uses a field that this version does not know",
        })
    }
}

/// What a reader does with fields from a newer version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown {
    /// For requests: doing the work without a parameter could do the wrong work.
    Refuse,
    /// For everything else.
    Skip,
}

/// The unread part of one record.
pub struct Reader<'a> {
    rest: &'a [u8],
    unknown: Unknown,
}

impl<'a> Reader<'a> {
    /// Starts at the first field.
    pub fn new(bytes: &'a [u8], unknown: Unknown) -> Self {
        Self { rest: bytes, unknown }
    }

    /// Whether the writer had no more fields.
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// Steps over a nested record and returns a reader for it.
    pub fn nested(&mut self) -> Result<Reader<'a>, WireError> {
        Ok(Reader::new(self.plain()?, self.unknown))
    }

    /// Call this after the last known field.
    pub fn finish(&self) -> Result<(), WireError> {
        if self.is_empty() || self.unknown == Unknown::Skip { Ok(()) } else { Err(WireError::UnknownField) }
    }

    fn plain<T: Deserialize<'a>>(&mut self) -> Result<T, WireError> {
        let (value, rest) = postcard::take_from_bytes(self.rest).map_err(|_| WireError::Malformed)?;
        self.rest = rest;
        Ok(value)
    }
}

fn put_plain<T: Serialize>(number: &T, out: &mut Vec<u8>) {
    out.extend_from_slice(postcard::to_slice(number, &mut [0; 10]).expect("no number takes more bytes"));
}

fn put_length(length: usize, out: &mut Vec<u8>) {
    if length < 0x80 { out.push(length as u8) } else { put_plain(&(length as u32), out) }
}

/// Writes a record inside another, behind its length.
pub fn put_nested<T>(out: &mut Vec<u8>, put_fields: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let start = out.len();
    let result = put_fields(out);
    let length = out.len() - start;
    put_length(length, out);
    let (mut prefix, prefix_length) = ([0; 5], out.len() - start - length);
    prefix[..prefix_length].copy_from_slice(&out[start + length..]);
    out.copy_within(start..start + length, start + prefix_length);
    out[start..][..prefix_length].copy_from_slice(&prefix[..prefix_length]);
    result
}

/// A value that can be a field.
pub trait Wire: Sized {
    /// Its description.
    const SHAPE: Shape;
    /// Appends it.
    fn put(&self, out: &mut Vec<u8>);
    /// Reads it.
    fn take(reader: &mut Reader<'_>) -> Result<Self, WireError>;
}

/// A struct made by [`record!`](crate::record).
pub trait Record: Sized {
    /// Its fields, in wire order.
    const FIELDS: &'static [Field];
    /// Appends the fields.
    fn put_fields(&self, out: &mut Vec<u8>);
    /// Reads the fields, up to the reader's end.
    fn take_fields(reader: &mut Reader<'_>) -> Result<Self, WireError>;

    /// The record as a whole message.
    fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.put_fields(&mut out);
        out
    }

    /// Reads a whole message.
    fn decode(bytes: &[u8], unknown: Unknown) -> Result<Self, WireError> {
        Self::take_fields(&mut Reader::new(bytes, unknown))
    }
}

macro_rules! plain_wire {
    ($($type:ty => $shape:expr,)*) => {$(
        impl Wire for $type {
            const SHAPE: Shape = $shape;
            fn put(&self, out: &mut Vec<u8>) {
                put_plain(self, out);
            }
            fn take(reader: &mut Reader<'_>) -> Result<Self, WireError> {
                reader.plain()
            }
        }
    )*};
}

plain_wire! {
    bool => Shape::Bool,
    u32 => Shape::Unsigned(u32::MAX as u64),
    u64 => Shape::Unsigned(u64::MAX),
    i32 => Shape::Signed,
    f64 => Shape::Number,
}

impl Wire for String {
    const SHAPE: Shape = Shape::Text;
    fn put(&self, out: &mut Vec<u8>) {
        put_length(self.len(), out);
        out.extend_from_slice(self.as_bytes());
    }
    fn take(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        reader.plain::<&str>().map(String::from)
    }
}

impl<T: Wire> Wire for Option<T> {
    const SHAPE: Shape = Shape::Optional(&T::SHAPE);
    fn put(&self, out: &mut Vec<u8>) {
        out.push(self.is_some().into());
        if let Some(value) = self {
            value.put(out);
        }
    }
    fn take(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        bool::take(reader)?.then(|| T::take(reader)).transpose()
    }
}

impl<T: Wire> Wire for Vec<T> {
    const SHAPE: Shape = Shape::List(&T::SHAPE);
    fn put(&self, out: &mut Vec<u8>) {
        put_length(self.len(), out);
        self.iter().for_each(|item| item.put(out));
    }
    fn take(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        // Nothing is reserved on the count's word: every item costs the sender at least a byte.
        (0..u32::take(reader)?).map(|_| T::take(reader)).collect()
    }
}

/// A length of time in milliseconds, which people give and see as seconds. It keeps floats off the Amiga.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Millis(pub u64);

impl Wire for Millis {
    const SHAPE: Shape = Shape::Seconds;
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
    }
    fn take(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        u64::take(reader).map(Self)
    }
}

/// A reading in thousandths, which people see with a fraction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Thousandths(pub u64);

impl Wire for Thousandths {
    const SHAPE: Shape = Shape::Thousandths;
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
    }
    fn take(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        u64::take(reader).map(Self)
    }
}

/// A short byte string, such as a message inside another. File data travels as a stream instead.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Blob(pub Vec<u8>);

impl Wire for Blob {
    const SHAPE: Shape = Shape::Bytes;
    fn put(&self, out: &mut Vec<u8>) {
        put_length(self.0.len(), out);
        out.extend_from_slice(&self.0);
    }
    fn take(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        reader.plain::<&[u8]>().map(|bytes| Self(bytes.to_vec()))
    }
}

/// A record that several messages share. People see its fields as the message's own; in an `Option`, only if it is there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inline<R>(pub R);

impl<R: Record + Wire> Wire for Inline<R> {
    const SHAPE: Shape = Shape::Inline(R::FIELDS);
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
    }
    fn take(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        R::take(reader).map(Self)
    }
}
