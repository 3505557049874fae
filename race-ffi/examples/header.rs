//! Prints race.h. `make header` stores it, and `make lint` fails if the stored one differs.

use std::error::Error;
use std::io::{Write, stdout};
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut header = Vec::new();
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file(root.join("cbindgen.toml"))?)
        .with_src(root.join("src/lib.rs"))
        .generate()?
        .write(&mut header);

    // Rust's `&` means shared. C's `const` would claim that an append changes nothing.
    let header = String::from_utf8(header)?.replace("const race_logger *", "race_logger *");
    Ok(stdout().write_all(header.as_bytes())?)
}
