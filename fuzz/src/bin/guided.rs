//! libFuzzer, on the target that `TARGET` names.

#![no_main]

use std::sync::LazyLock;

use proofrange_fuzz::{Target, named};

static TARGET: LazyLock<Target> = LazyLock::new(|| named(&std::env::var("TARGET").unwrap_or_default()));

libfuzzer_sys::fuzz_target!(init: sandbox::run_if_helper(), |bytes: &[u8]| TARGET(bytes));
