//! Keeps the library mapped even if its loader closes it: it has a thread and an exit handler.

fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
