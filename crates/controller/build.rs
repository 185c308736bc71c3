//! Has the linker pack the table of relocations. Unpacked it takes 1 MiB, which is read at the start and stays resident.

use std::env;
use std::process::Command;

/// The first glibc that can load a packed table.
const NEEDED_GLIBC: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET").unwrap_or_default();
    let is_for_this_system = target.ends_with("-linux-gnu") && env::var("HOST").is_ok_and(|host| host == target);
    if is_for_this_system && glibc().is_some_and(|version| version >= NEEDED_GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc() -> Option<(u32, u32)> {
    let answer = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = answer.trim().strip_prefix("glibc ")?.split('.').map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}
