//! Descriptions and archives, through the public API.

mod copying;
mod creating;
mod describing;
mod merging;
mod raw;
mod reading;
mod samples;
#[path = "../support/mod.rs"]
mod support;
mod writing;
