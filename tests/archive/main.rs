//! Descriptions and archives, through the public API.

mod copying;
mod creating;
mod describing;
mod merging;
mod reading;
mod writing;

use testkit as support;
use testkit::{raw, samples};
