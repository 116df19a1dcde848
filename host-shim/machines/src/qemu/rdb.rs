//! The Rigid Disk Block, the Amiga's partition table. Its fields are big-endian words.

pub const BLOCK: usize = 512;
/// The table begins in one of this many blocks.
pub const SEARCHED_BLOCKS: usize = 16;
/// How many words of each block that we write are covered by its checksum.
const SUMMED_WORDS: u32 = 64;
const HEADS: u32 = 16;
const SECTORS: u32 = 32;
/// The blocks per cylinder.
const CYLINDER: u32 = HEADS * SECTORS;
const RESERVED_CYLINDERS: u32 = 2;
/// The block number that ends a list.
const NONE: u32 = u32::MAX;

/// The one partition of a new disk.
pub struct Partition<'a> {
    /// Up to 31 ASCII characters.
    pub name: &'a str,
    pub dos_type: u32,
    pub is_bootable: bool,
}

/// The wrapping sum of big-endian words. A valid block sums to 0.
fn sum(words: &[u8]) -> u32 {
    words.as_chunks().0.iter().fold(0, |sum: u32, word| sum.wrapping_add(u32::from_be_bytes(*word)))
}

/// Whether these first blocks of a disk hold an RDSK block with a valid checksum.
pub fn is_in(start: &[u8]) -> bool {
    start.as_chunks::<BLOCK>().0.iter().take(SEARCHED_BLOCKS).any(|block| {
        let word_count = u32::from_be_bytes([block[4], block[5], block[6], block[7]]);
        let summed = block.get(..(word_count as usize).saturating_mul(4));
        block.starts_with(b"RDSK") && summed.is_some_and(|words| words.len() > 8 && sum(words) == 0)
    })
}

/// Builds a block with its header and checksum. `fields` holds byte offsets and their values.
fn block(id: &[u8; 4], fields: &[(usize, u32)], name: &[u8]) -> [u8; BLOCK] {
    const HOST_ID: u32 = 7;
    const CHECKSUM: usize = 8;
    const NAME: usize = 36;
    let mut block = [0; BLOCK];
    for (offset, value) in [(0, u32::from_be_bytes(*id)), (4, SUMMED_WORDS), (12, HOST_ID)].iter().chain(fields) {
        block[*offset..][..4].copy_from_slice(&value.to_be_bytes());
    }
    block[NAME..][..name.len()].copy_from_slice(name);
    let checksum = sum(&block).wrapping_neg();
    block[CHECKSUM..][..4].copy_from_slice(&checksum.to_be_bytes());
    block
}

/// The first two blocks of a disk that has one partition over all of it.
pub fn table(size_mb: u32, partition: &Partition<'_>) -> Vec<u8> {
    let cylinders = size_mb * ((1 << 20) / BLOCK as u32 / CYLINDER);
    let mut disk = vec![
        (16, BLOCK as u32),
        (20, 7),    // flags
        (24, NONE), // bad blocks
        (28, 1),    // the first partition's block
        (64, cylinders),
        (68, SECTORS),
        (72, HEADS),
        (76, 1),                                  // interleave
        (80, cylinders),                          // where to park
        (96, cylinders),                          // precompensation
        (100, cylinders),                         // reduced write current
        (104, 3),                                 // step rate
        (132, RESERVED_CYLINDERS * CYLINDER - 1), // the table's last block
        (136, RESERVED_CYLINDERS),
        (140, cylinders - 1),
        (144, CYLINDER),
        (152, 1), // its highest block in use
    ];
    // No file systems, no drive code, and six reserved words.
    disk.extend((32..=60).step_by(4).map(|offset| (offset, NONE)));
    let part = [
        (16, NONE), // the next partition
        (20, partition.is_bootable.into()),
        (128, 16), // the words that follow
        (132, BLOCK as u32 / 4),
        (140, HEADS),
        (144, 1), // sectors in a block
        (148, SECTORS),
        (152, 2), // reserved blocks
        (164, RESERVED_CYLINDERS),
        (168, cylinders - 1),
        (172, 600),         // buffers
        (176, 1),           // their kind of memory
        (180, 0x7fff_ffff), // the longest transfer
        (184, 0xffff_fffe), // the address mask
        (192, partition.dos_type),
    ];
    let name = [&[partition.name.len() as u8], partition.name.as_bytes()].concat();
    [block(b"RDSK", &disk, &[]), block(b"PART", &part, &name)].concat()
}
