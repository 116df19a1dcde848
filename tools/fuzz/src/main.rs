//! libFuzzer over all the checks. It starts from their samples, which it writes into the folder `$FUZZ_CORPUS`.

#![no_main]

libfuzzer_sys::fuzz_target!(
    init: if let Some(corpus) = std::env::var_os("FUZZ_CORPUS") {
        for (number, sample) in amiga_fuzz::samples().iter().enumerate() {
            std::fs::write(std::path::Path::new(&corpus).join(format!("sample-{number}")), sample).unwrap();
        }
    },
    |input: &[u8]| amiga_fuzz::check(input)
);
