//! The one codec for stored records: a versioned header, then checksummed frames.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const MAGIC: [u8; 8] = *b"VKPRECMP";
pub(crate) const HEADER_BYTES: usize = 24;

/// What a file holds, and in which version of that format.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub kind: [u8; 4],
    pub version: u32,
}

/// A value that is stored one to a frame.
pub(crate) trait Record: Serialize + DeserializeOwned {
    const FORMAT: Format;

    /// Reads a frame of a file that an earlier version of the format wrote. `None` drops that
    /// record and no other. The default suits a format whose versions only add variants.
    fn upgrade(_version: u32, payload: &[u8]) -> Option<Self> {
        postcard::from_bytes(payload).ok()
    }
}

/// What a file's header says to this version of the library, on this driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Header {
    Current,
    /// Written for another driver, device or OS build.
    Stale,
    /// Not ours to read or to replace.
    Newer,
    Damaged,
}

impl Format {
    pub fn header(self, stamp: u64) -> Vec<u8> {
        let version = self.version.to_le_bytes();
        [&MAGIC[..], &self.kind, &version, &stamp.to_le_bytes()].concat()
    }

    /// Any earlier version of the format counts as current, since it can be upgraded.
    pub fn check(self, bytes: &[u8], stamp: u64) -> Header {
        // Only the magic and the version are fixed for good, so they are judged first.
        let Some(version) = version_in(bytes).filter(|&version| version > 0) else {
            return Header::Damaged;
        };
        let expected = Self { version, ..self }.header(stamp);
        if version > self.version {
            Header::Newer
        } else if bytes.starts_with(&expected) {
            Header::Current
        } else if bytes.len() >= HEADER_BYTES && bytes.starts_with(&expected[..16]) {
            Header::Stale
        } else {
            Header::Damaged
        }
    }
}

/// The version of the format that a file's header names.
pub(crate) fn version_in(header: &[u8]) -> Option<u32> {
    let version = header.strip_prefix(&MAGIC)?.get(4..)?.first_chunk()?;
    Some(u32::from_le_bytes(*version))
}

/// Appends `record` to `out` as one frame: length, CRC-32, payload.
pub(crate) fn encode(record: &impl Serialize, out: &mut Vec<u8>) -> std::io::Result<()> {
    let payload = postcard::to_stdvec(record).map_err(std::io::Error::other)?;
    let length = u32::try_from(payload.len()).map_err(std::io::Error::other)?;
    out.extend_from_slice(&length.to_le_bytes());
    out.extend_from_slice(&crc32fast::hash(&payload).to_le_bytes());
    out.extend_from_slice(&payload);
    Ok(())
}

/// Takes one whole frame off the front of `bytes`, or leaves them as they are.
pub(crate) fn decode<'a, R: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Option<R> {
    decode_with(bytes, |payload| postcard::from_bytes(payload).ok())
}

/// As [`decode`], with `read` in place of the current version's codec.
pub(super) fn decode_with<'a, R>(
    bytes: &mut &'a [u8],
    read: impl FnOnce(&'a [u8]) -> Option<R>,
) -> Option<R> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    let (payload, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    // A run of zeros would pass as empty frames with a correct checksum.
    if payload.is_empty() || crc32fast::hash(payload) != u32::from_le_bytes(*checksum) {
        return None;
    }
    let record = read(payload)?;
    *bytes = rest;
    Some(record)
}
