//! Stamps the daemon with its build time, which `SOURCE_DATE_EPOCH` can fix.

use chrono::{DateTime, Utc};

fn main() {
    let fixed = std::env::var("SOURCE_DATE_EPOCH").ok().and_then(|seconds| seconds.parse().ok());
    let time = fixed.and_then(DateTime::from_timestamp_secs).unwrap_or_else(Utc::now);
    println!("cargo::rerun-if-env-changed=SOURCE_DATE_EPOCH");
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=MCPD_BUILD_DATE={}", time.format("%d.%m.%Y"));
    println!("cargo::rustc-env=MCPD_BUILD_TIME={}", time.format("%H:%M:%S"));
}
