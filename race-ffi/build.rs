//! Gives the shared library its SONAME, and a file of that name in Cargo's output directory.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

const SONAME: &str = "librace.so.0";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{SONAME}");
    // An open logger has threads in this code, so dlclose must leave it mapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");

    // A program linked with -L target/release asks the loader for the SONAME.
    let out_dir = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let build_dir = out_dir.ancestors().find(|dir| dir.ends_with("build"));
    let build_dir = build_dir.expect("OUT_DIR is below PROFILE/build");
    match std::os::unix::fs::symlink("librace.so", build_dir.with_file_name(SONAME)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        linked => linked,
    }
}
