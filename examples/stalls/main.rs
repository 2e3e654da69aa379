//! The stalls.

fn main() {}
