#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tool_guardian_fuzz::checks::envelopes(input));
