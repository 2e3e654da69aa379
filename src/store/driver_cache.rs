//! The saved `VkPipelineCache`.

use std::io::{Read, Seek, SeekFrom};

use serde::{Deserialize, Serialize};

use crate::disk::folder::{self, Lock, StoreError};
use crate::disk::log::Log;
use crate::disk::record::{self, Format, HEADER_BYTES, Record};

/// A cache only grows, so one past this size is dropped and the next start begins anew.
const MAX_BYTES: usize = 512 << 20;
/// A length and a checksum.
const FRAME_HEADER_BYTES: u64 = 8;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct DriverCache(#[serde(with = "bytes")] pub Vec<u8>);

impl Record for DriverCache {
    const FORMAT: Format = Format {
        kind: *b"VKPC",
        version: 1,
    };
}

/// One cache's frame. It is read rather than mapped, since cutting a mapped file kills its reader.
pub(super) struct Saved(Vec<u8>);

impl Saved {
    /// `None` if there is no such cache for this driver.
    pub fn read(log: &Log<DriverCache>, place: usize) -> Option<Self> {
        log.is_current().then_some(())?;
        let mut file = folder::open_to_read(log.path()).ok()?;
        let frame_at = |offset| {
            let mut length = [0; 4];
            let read = folder::read_at(&file, &mut length, offset).ok()?;
            (read == length.len())
                .then(|| FRAME_HEADER_BYTES + u64::from(u32::from_le_bytes(length)))
        };
        let skip = |offset, _| Some(offset + frame_at(offset)?);
        let offset = (0..place).try_fold(HEADER_BYTES as u64, skip)?;
        let bytes = frame_at(offset)?.min(file.metadata().ok()?.len());
        let mut frame = Vec::new();
        frame.try_reserve_exact(bytes as usize).ok()?;
        file.seek(SeekFrom::Start(offset)).ok()?;
        file.take(bytes).read_to_end(&mut frame).ok()?;
        Some(Self(frame))
    }

    /// The data, only if its length and checksum are right.
    pub fn data(&self) -> Option<&[u8]> {
        let data = record::decode(&mut &self.0[..]);
        if data.is_none() {
            tracing::warn!("ignoring a damaged driver cache");
        }
        data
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
