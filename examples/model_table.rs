//! Output of the model.

fn main() {}
