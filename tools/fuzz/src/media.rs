//! Archives and images.

use amiga_bulk::lzh::{self, Method};
use amiga_media::{CallbackFailed, MediaEntryKind, MediaFormat, MediaSource, extract, list};
use delharc::decode::{Decoder, Lh5Decoder, Lh7Decoder};
use protocol::amiga::charset::Charset;

/// What comes before an image's first descriptor, which the fuzzer need not find.
const SYSTEM_AREA: usize = 32 << 10;
const MOST_UNPACKED: usize = 1 << 20;

struct Bytes<'a>(&'a [u8]);

impl MediaSource for Bytes<'_> {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<(), CallbackFailed> {
        buffer.copy_from_slice(&self.0[offset as usize..][..buffer.len()]);
        Ok(())
    }
}

/// No path leaves the drawer that it is unpacked into.
fn read(bytes: &[u8], format: MediaFormat) {
    let mut entries = Vec::new();
    let _ = list(&mut Bytes(bytes), format, Charset::LATIN_1, &mut |entry| {
        (entries.len() < 100).then(|| entries.push(entry)).ok_or(CallbackFailed)
    });
    let mut unpacked = 0;
    for entry in entries {
        let is_plain = |name: &[u8]| !matches!(name, b"" | b"." | b"..") && !name.contains(&b':') && !name.contains(&0);
        assert!(entry.path.split(|byte| *byte == b'/').all(is_plain) && entry.comment.len() <= 79, "{entry:?}");
        if let MediaEntryKind::File(content) = entry.kind {
            let before = unpacked;
            let outcome = extract(&mut Bytes(bytes), content, &mut |piece| {
                unpacked += piece.len();
                (unpacked < MOST_UNPACKED).then_some(()).ok_or(CallbackFailed)
            });
            assert!(outcome.is_err() || (unpacked - before) as u64 == content.size);
        }
    }
}

pub fn archive(input: &[u8]) {
    read(input, MediaFormat::Lha);
}

/// Whatever our decoder makes of the data after a header of level 0, `delharc` makes the same of it.
pub fn decompression(input: &[u8]) {
    /// The offset in the header of the size, whose low 16 bits are used here.
    const SIZE: usize = 11;
    let Some(&[low, high]) = input.get(SIZE..SIZE + 2) else { return };
    let Some(data) = input.get(2 + usize::from(input[0])..) else { return };
    let size = u16::from_le_bytes([low, high]);
    for method in [Method::Lh5, Method::Lh7] {
        let mut unread = data;
        let mut source = |buffer: &mut [u8]| {
            buffer.copy_from_slice(unread.split_off(..buffer.len()).expect("it reads no more than there is"));
            Ok(())
        };
        let mut decoder = lzh::Decoder::new(method, &mut source, data.len() as u64, size.into());
        let Ok(Some(ours)) = decoder.next_piece() else { continue };
        let mut theirs = vec![0; size.into()];
        let outcome = match method {
            Method::Lh5 => Lh5Decoder::new(data).fill_buffer(&mut theirs),
            Method::Lh7 => Lh7Decoder::new(data).fill_buffer(&mut theirs),
        };
        assert!(outcome.is_ok() && ours == theirs);
    }
}

pub fn image(input: &[u8]) {
    read(&[&[0; SYSTEM_AREA], input].concat(), MediaFormat::Iso);
}
