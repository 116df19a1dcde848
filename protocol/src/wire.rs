//! The wire encoding of messages: postcard, extended so that records can gain fields.
//!
//! A record is its fields in order. It grows only by trailing fields that have a default, and a default never changes.
//! Trailing fields that hold their default are left out, so an older reader meets a new field only if it was used.

use alloc::collections::TryReserveError;
use alloc::string::String;
pub use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;

use serde::{Deserialize, Serialize};

use crate::schema::{FieldInfo, Shape};

/// The most bytes in postcard's variable-length encoding of a `u64`, and of a `u32`.
const MAX_U64_BYTES: usize = 10;
const MAX_U32_BYTES: usize = 5;

/// Why a message could not be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WireError {
    /// The bytes are truncated or hold an impossible value.
    Malformed,
    /// The bytes go on after the last field that this version knows.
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
    /// Fail. This is for requests, where ignoring a parameter could do the wrong work.
    Refuse,
    /// Ignore them. This is for all other messages.
    Skip,
}

/// A cursor over the unread bytes of one record.
#[derive(Clone)]
pub struct WireReader<'a> {
    rest: &'a [u8],
    unknown: Unknown,
}

impl<'a> WireReader<'a> {
    /// Starts at the first field.
    pub fn new(bytes: &'a [u8], unknown: Unknown) -> Self {
        Self { rest: bytes, unknown }
    }

    /// Whether all bytes have been read.
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// Steps over a nested record and returns a reader for it.
    pub fn nested(&mut self) -> Result<WireReader<'a>, WireError> {
        Ok(WireReader::new(self.plain()?, self.unknown))
    }

    /// Checks for unknown fields. Call it after reading the last known one.
    pub fn finish(&self) -> Result<(), WireError> {
        if self.is_empty() || self.unknown == Unknown::Skip { Ok(()) } else { Err(WireError::UnknownField) }
    }

    /// Reads a value in postcard's own encoding.
    fn plain<T: Deserialize<'a>>(&mut self) -> Result<T, WireError> {
        let (value, rest) = postcard::take_from_bytes(self.rest).map_err(|_| WireError::Malformed)?;
        self.rest = rest;
        Ok(value)
    }
}

/// Appends a number or a bool in postcard's own encoding.
fn put_plain<T: Serialize>(number: &T, out: &mut Vec<u8>) {
    out.extend_from_slice(postcard::to_slice(number, &mut [0; MAX_U64_BYTES]).expect("no number takes more bytes"));
}

fn put_length(length: usize, out: &mut Vec<u8>) {
    (length as u32).put(out);
}

/// Appends a nested record, prefixed with its length. Returns the result of `put_fields`.
pub fn put_nested<T>(out: &mut Vec<u8>, put_fields: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    // The length is known only afterwards. It nearly always takes one byte, so room is left for that.
    out.push(0);
    let start = out.len();
    let result = put_fields(out);
    let length = out.len() - start;
    if length < 0x80 {
        out[start - 1] = length as u8;
    } else {
        widen_length(out, start);
    }
    result
}

/// Replaces the byte before `start` by the length of all that follows it.
fn widen_length(out: &mut Vec<u8>, start: usize) {
    let length = out.len() - start;
    let mut buffer = [0; MAX_U32_BYTES];
    let prefix = postcard::to_slice(&(length as u32), &mut buffer).expect("no length takes more bytes");
    out.extend_from_slice(&prefix[1..]);
    out.copy_within(start..start + length, start - 1 + prefix.len());
    out[start - 1..][..prefix.len()].copy_from_slice(prefix);
}

/// A type that can be a field of a record.
pub trait Wire: Sized {
    /// The description of the type, for schemas and JSON.
    const SHAPE: Shape;
    /// Appends the encoded value to `out`.
    fn put(&self, out: &mut Vec<u8>);
    /// Decodes a value from the reader.
    fn take(reader: &mut WireReader<'_>) -> Result<Self, WireError>;
}

/// A struct made by [`record!`](crate::record).
pub trait Record: Sized {
    /// Its fields, in wire order.
    const FIELDS: &'static [FieldInfo];
    /// Appends the fields.
    fn put_fields(&self, out: &mut Vec<u8>);
    /// Reads the fields, up to the reader's end.
    fn take_fields(reader: &mut WireReader<'_>) -> Result<Self, WireError>;

    /// Encodes the record as a whole message.
    fn encode(&self) -> Vec<u8> {
        // Most messages fit this, and so never grow.
        let mut out = Vec::with_capacity(120);
        self.put_fields(&mut out);
        out
    }

    /// Reads a whole message.
    fn decode(bytes: &[u8], unknown: Unknown) -> Result<Self, WireError> {
        Self::take_fields(&mut WireReader::new(bytes, unknown))
    }
}

/// Implements [`Wire`] for types that use postcard's own encoding.
macro_rules! plain_wire {
    ($($type:ty => $shape:expr,)*) => {$(
        impl Wire for $type {
            const SHAPE: Shape = $shape;
            fn put(&self, out: &mut Vec<u8>) {
                put_plain(self, out);
            }
            fn take(reader: &mut WireReader<'_>) -> Result<Self, WireError> {
                reader.plain()
            }
        }
    )*};
}

plain_wire! {
    bool => Shape::Bool,
    i32 => Shape::Signed,
    f64 => Shape::Number,
}

/// Implements [`Wire`] for unsigned numbers. Most are below 128, and so are a single byte in postcard's encoding.
macro_rules! unsigned_wire {
    ($($type:ty),*) => {$(
        impl Wire for $type {
            const SHAPE: Shape = Shape::Unsigned(<$type>::MAX as u64);
            fn put(&self, out: &mut Vec<u8>) {
                if *self < 0x80 { out.push(*self as u8) } else { put_plain(self, out) }
            }
            fn take(reader: &mut WireReader<'_>) -> Result<Self, WireError> {
                reader.plain()
            }
        }
    )*};
}

unsigned_wire!(u32, u64);

impl Wire for String {
    const SHAPE: Shape = Shape::Text;
    fn put(&self, out: &mut Vec<u8>) {
        put_length(self.len(), out);
        out.extend_from_slice(self.as_bytes());
    }
    fn take(reader: &mut WireReader<'_>) -> Result<Self, WireError> {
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
    fn take(reader: &mut WireReader<'_>) -> Result<Self, WireError> {
        let is_some = bool::take(reader)?;
        if is_some { T::take(reader).map(Some) } else { Ok(None) }
    }
}

impl<T: Wire> Wire for Vec<T> {
    const SHAPE: Shape = Shape::List(&T::SHAPE);
    fn put(&self, out: &mut Vec<u8>) {
        put_length(self.len(), out);
        for item in self {
            item.put(out);
        }
    }
    fn take(reader: &mut WireReader<'_>) -> Result<Self, WireError> {
        // The count is not trusted, so no memory is reserved for it. Each item costs the sender at least a byte.
        (0..u32::take(reader)?).map(|_| T::take(reader)).collect()
    }
}

/// A list whose items are kept in their encoding. On the wire it is a `Vec`, but a long one takes a fraction of the
/// memory, in a single allocation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EncodedList<T> {
    count: usize,
    bytes: Vec<u8>,
    item: PhantomData<T>,
}

impl<T: Wire> EncodedList<T> {
    /// The number of items.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether it has no items.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The bytes that it has allocated.
    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// Makes room for this many more bytes.
    pub fn try_reserve(&mut self, bytes: usize) -> Result<(), TryReserveError> {
        self.bytes.try_reserve(bytes)
    }

    /// Appends an item.
    pub fn push(&mut self, item: &T) {
        item.put(&mut self.bytes);
        self.count += 1;
    }

    /// Decodes the items.
    pub fn iter(&self) -> impl Iterator<Item = T> {
        let mut reader = WireReader::new(&self.bytes, Unknown::Skip);
        (0..self.count).map(move |_| T::take(&mut reader).expect("`push` has encoded it"))
    }
}

impl<T: Wire + Default> FromIterator<T> for EncodedList<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut list = Self::default();
        for item in items {
            list.push(&item);
        }
        list
    }
}

impl<T: Wire + Default> Wire for EncodedList<T> {
    const SHAPE: Shape = Shape::List(&T::SHAPE);
    fn put(&self, out: &mut Vec<u8>) {
        put_length(self.count, out);
        out.extend_from_slice(&self.bytes);
    }
    fn take(reader: &mut WireReader<'_>) -> Result<Self, WireError> {
        (0..u32::take(reader)?).map(|_| T::take(reader)).collect()
    }
}

/// A duration in milliseconds, which users give and see as seconds. The Amiga thus needs no floating point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Millis(pub u64);

impl Wire for Millis {
    const SHAPE: Shape = Shape::Seconds;
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
    }
    fn take(reader: &mut WireReader<'_>) -> Result<Self, WireError> {
        u64::take(reader).map(Self)
    }
}

/// A measurement in thousandths, which users see as a decimal fraction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Thousandths(pub u64);

impl Wire for Thousandths {
    const SHAPE: Shape = Shape::Thousandths;
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
    }
    fn take(reader: &mut WireReader<'_>) -> Result<Self, WireError> {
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
    fn take(reader: &mut WireReader<'_>) -> Result<Self, WireError> {
        reader.plain::<&[u8]>().map(|bytes| Self(bytes.to_vec()))
    }
}

/// A nested record that is flattened in JSON: users see its fields as those of the enclosing message. Inside an
/// `Option`, they appear only if it is `Some`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inline<R>(pub R);

impl<R: Record + Wire> Wire for Inline<R> {
    const SHAPE: Shape = Shape::Inline(R::FIELDS);
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
    }
    fn take(reader: &mut WireReader<'_>) -> Result<Self, WireError> {
        R::take(reader).map(Self)
    }
}
