//! The saved `VkPipelineCache`.

use serde::{Deserialize, Serialize};

use super::folder::{Lock, StoreError};
use super::log::Log;
use super::record::{Format, Record};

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

/// The data, only if its stamp, length and checksum are right. Else empty.
pub(super) fn load(log: &Log<DriverCache>, place: usize) -> Vec<u8> {
    let contents = log.load();
    if contents.has_torn_tail && place == 0 {
        tracing::warn!(file = ?log.path(), "ignoring a damaged driver cache");
    }
    let cache = contents.records.into_iter().nth(place);
    cache.map(|cache| cache.0).unwrap_or_default()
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
