//! The saved `VkPipelineCache`.

use memmap2::Mmap;
use serde::{Deserialize, Serialize};

use crate::disk::folder::{self, Lock, StoreError};
use crate::disk::log::Log;
use crate::disk::record::{self, Format, HEADER_BYTES, Record};

/// A cache only grows, so one past this size is dropped and the next start begins anew.
const MAX_BYTES: usize = 512 << 20;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct DriverCache(#[serde(with = "bytes")] pub Vec<u8>);

impl Record for DriverCache {
    const FORMAT: Format = Format {
        kind: *b"VKPC",
        version: 1,
    };
}

/// A cache file, mapped because every compile waits until the driver has taken its copy.
pub(super) struct Saved(Mmap);

impl Saved {
    /// `None` if there is no file for this driver.
    pub fn open(log: &Log<DriverCache>) -> Option<Self> {
        log.is_current().then_some(())?;
        let file = folder::open_to_read(log.path()).ok()?;
        // SAFETY: this file is only ever replaced by a new one, never changed or cut in place.
        unsafe { Mmap::map(&file) }.ok().map(Self)
    }

    /// The data, only if its length and checksum are right. Else empty.
    pub fn data(&self, place: usize) -> &[u8] {
        let mut rest = self.0.get(HEADER_BYTES..).unwrap_or_default();
        let data = std::iter::from_fn(|| record::decode(&mut rest)).nth(place);
        if data.is_none() && !rest.is_empty() {
            tracing::warn!("ignoring a damaged driver cache");
        }
        data.unwrap_or_default()
    }
}

pub(super) fn save(
    log: &mut Log<DriverCache>,
    lock: &Lock,
    caches: &[DriverCache],
) -> Result<(), StoreError> {
    let bytes: usize = caches.iter().map(|cache| cache.0.len()).sum();
    if bytes > MAX_BYTES {
        tracing::warn!(
            bytes,
            limit = MAX_BYTES,
            "dropping an oversized driver cache"
        );
        return log.rewrite(lock, []);
    }
    log.rewrite(lock, caches)
}

/// Copies the data in one piece, where serde would take a `Vec<u8>` byte by byte.
mod bytes {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(bytes)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        <&[u8]>::deserialize(from).map(<[u8]>::to_vec)
    }
}
