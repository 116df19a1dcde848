//! Archives and images.

use amiga_media::{CallbackFailed, MediaEntryKind, MediaFormat, MediaSource, extract, list};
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

pub fn image(input: &[u8]) {
    read(&[&[0; SYSTEM_AREA], input].concat(), MediaFormat::Iso);
}
