//! Descriptions and archives, through the public API.

mod collisions;
mod copying;
mod creating;
mod describing;
mod ignored_state;
mod linking;
mod merging;
mod reading;
mod recordings;
mod writing;

use testkit as support;
use testkit::{extended, raw, samples};
