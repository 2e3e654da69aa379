//! Descriptions and archives, through the public API.

mod collisions;
mod copying;
mod creating;
mod describing;
mod ignored_state;
mod merging;
mod reading;
mod writing;

use testkit as support;
use testkit::{raw, samples};
