//! Tests of the readers, with archives from our own packer, hand-built images, damaged media and other programs'
//! output. This file has the shared helpers.

mod archives;
mod images;
#[cfg(feature = "powerpc-tests")]
mod witnesses;

use amiga_media::{CallbackFailed, Error, MediaEntry, MediaEntryKind, MediaFormat, MediaSource};
use protocol::amiga::charset::Charset;

/// The most that is extracted from one file. Damage can make a few bytes expand to gigabytes.
const MAX_FILE_BYTES: usize = 4 << 20;

/// A source in memory that counts its reads.
struct MemorySource<'a> {
    bytes: &'a [u8],
    reads: usize,
}

impl MediaSource for MemorySource<'_> {
    fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<(), CallbackFailed> {
        self.reads += 1;
        buffer.copy_from_slice(&self.bytes[offset as usize..][..buffer.len()]);
        Ok(())
    }
}

/// All that was read from a medium.
#[derive(Debug)]
struct ReadMedium {
    /// Each entry, with its content if it is a file.
    entries: Vec<(MediaEntry, Vec<u8>)>,
    warnings: Vec<String>,
    reads: usize,
}

impl ReadMedium {
    /// A line for each entry: `drawer/`, `file=content` or `link>target`.
    fn summary(&self) -> Vec<String> {
        let line = |(entry, content): &(MediaEntry, Vec<u8>)| match &entry.kind {
            MediaEntryKind::Drawer => format!("{}/", text(&entry.path)),
            MediaEntryKind::File(_) => format!("{}={}", text(&entry.path), text(content)),
            MediaEntryKind::Link(target) => format!("{}>{}", text(&entry.path), text(target)),
        };
        self.entries.iter().map(line).collect()
    }
}

fn text(latin1: &[u8]) -> String {
    latin1.iter().copied().map(char::from).collect()
}

/// Lists and extracts a whole medium, and asserts that every entry is valid.
fn read(bytes: &[u8], format: MediaFormat) -> Result<ReadMedium, Error> {
    let mut source = MemorySource { bytes, reads: 0 };
    let mut entries = Vec::new();
    let warnings = amiga_media::list(&mut source, format, Charset::LATIN_1, &mut |entry| {
        entries.push((entry, Vec::new()));
        Ok(())
    })?;
    for (entry, bytes) in &mut entries {
        assert!(!entry.path.contains(&b':') && !entry.path.contains(&0) && entry.comment.len() < 80);
        assert!(entry.path.split(|byte| *byte == b'/').all(|name| !matches!(name, b"" | b"." | b"..")));
        if let MediaEntryKind::File(content) = entry.kind {
            amiga_media::extract(&mut source, content, &mut |piece| {
                bytes.extend(piece);
                if bytes.len() > MAX_FILE_BYTES { Err(CallbackFailed) } else { Ok(()) }
            })?;
            assert_eq!(bytes.len() as u64, content.size);
        }
    }
    Ok(ReadMedium { entries, warnings, reads: source.reads })
}

/// Asserts that reading fails with a message that has all these words.
#[track_caller]
fn assert_refused(bytes: &[u8], format: MediaFormat, words: &[&str]) {
    match read(bytes, format) {
        Err(Error::Bad(problem)) => assert!(words.iter().all(|word| problem.contains(word)), "{problem}"),
        other => panic!("expected {words:?}, got {other:?}"),
    }
}

/// A linear congruential generator, so that every run sees the same data.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }
}

/// File contents that exercise each path of the compressor.
fn sample_contents() -> Vec<Vec<u8>> {
    let mut random = Random(1);
    let words = ["Kickstart/", "MODULE ", "library", ".kmod\n", "é", "device "];
    let prose = (0..90_000).flat_map(|_| words[random.below(words.len())].bytes()).collect();
    let noise: Vec<u8> = (0..130_000).map(|_| random.below(256) as u8).collect();
    let skewed = (0..200_000).map(|_| (random.below(1 << 30) | 1 << 30).trailing_zeros() as u8 * 8).collect();
    let far = [8190, 8191, 8192].iter().flat_map(|period| noise[..*period].repeat(3)).collect();
    vec![vec![], vec![0], vec![1; 2], vec![b' '; 700_000], (0..=255).collect(), prose, noise, skewed, far]
}

/// Damages up to three of the bytes at `offsets`, `rounds` times over. Returns how many of the results could be read.
fn readable_after_damage(intact: &[u8], format: MediaFormat, offsets: &[usize], rounds: usize) -> usize {
    let mut random = Random(7);
    let mut readable = 0;
    for _ in 0..rounds {
        let mut bytes = intact.to_vec();
        for _ in 0..=random.below(3) {
            let values = [0, 1, 0xFF, b'/', b':', b'.', random.below(32) as u8, random.below(256) as u8];
            bytes[offsets[random.below(offsets.len())]] = values[random.below(values.len())];
        }
        if read(&bytes, format).is_ok() {
            readable += 1;
        }
    }
    readable
}
