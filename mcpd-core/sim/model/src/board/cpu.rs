//! The processors of the boards.

/// A processor as `GetCPUInfo` describes it. Speeds are in hertz, and sizes in bytes.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each is the tag of the same name")]
pub struct CpuFacts {
    pub count: u32,
    pub family: u32,
    pub model: u32,
    pub model_string: &'static str,
    /// The processor version register, which no tag gives.
    pub pvr: u32,
    pub version: u32,
    pub version_string: &'static str,
    pub processor_speed: u64,
    pub frontside_speed: u64,
    pub time_base_speed: u64,
    pub l1_cache: u32,
    pub l2_cache: u32,
    pub l3_cache: u32,
    pub cache_line: u32,
    pub page_size: u32,
    pub altivec: bool,
}

pub(super) const G4: CpuFacts = CpuFacts {
    count: 1,
    family: 3,
    model: 8,
    model_string: "Motorola MPC 7447/7457 Apollo",
    pvr: 0x8002_0102,
    version: 0x0102,
    version_string: "1.2",
    processor_speed: 1_000_000_000,
    frontside_speed: 133_333_333,
    time_base_speed: 33_333_333,
    l1_cache: 32 << 10,
    l2_cache: 512 << 10,
    l3_cache: 0,
    cache_line: 32,
    page_size: 4096,
    altivec: true,
};
pub(super) const PPC460EX: CpuFacts = CpuFacts {
    family: 4,
    model: 19,
    model_string: "AMCC PPC460EX",
    pvr: 0x1302_18A4,
    processor_speed: 1_150_000_000,
    frontside_speed: 230_000_000,
    time_base_speed: 1_150_000_000,
    l2_cache: 256 << 10,
    altivec: false,
    ..G4
};
pub(super) const P5020: CpuFacts = CpuFacts {
    family: 7,
    model: 21,
    model_string: "Freescale P5020 (E5500 core)",
    pvr: 0x8024_0020,
    version: 0x0200,
    version_string: "2.0",
    processor_speed: 2_000_000_000,
    frontside_speed: 800_000_000,
    time_base_speed: 25_000_000,
    l3_cache: 2 << 20,
    cache_line: 64,
    altivec: false,
    ..G4
};
pub(super) const P1022: CpuFacts = CpuFacts {
    family: 8,
    model: 22,
    model_string: "Freescale P1022 (E500 core)",
    pvr: 0x8021_1151,
    version: 0x0501,
    version_string: "5.1",
    processor_speed: 1_200_000_000,
    frontside_speed: 600_000_000,
    time_base_speed: 75_000_000,
    l2_cache: 256 << 10,
    altivec: false,
    ..G4
};
