//! A windowed game.

fn main() {}
