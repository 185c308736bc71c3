//! `make fuzz` builds and runs this.
#![no_main]

static HOOK: std::sync::Once = std::sync::Once::new();

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // libFuzzer's hook aborts even on a foreign parser's panic that we catch. Any other panic still unwinds to it.
    HOOK.call_once(|| drop(std::panic::take_hook()));
    nodeadm_fuzz::judge(input);
});
