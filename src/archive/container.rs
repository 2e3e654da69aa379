//! The bytes of an archive: its header, each entry's header, and payloads.

use std::fmt;

use flate2::{Compress, Decompress, DecompressError, FlushCompress, FlushDecompress, Status};
use parking_lot::Mutex;

/// Fossilize's magic, then the version that we write.
pub(super) const FILE_HEADER: [u8; 16] = *b"\x81FOSSILIZEDB\0\0\0\x06";
pub(super) const VERSION: u64 = 6;
pub(super) const VERSIONS_READ: [u64; 2] = [5, 6];

/// Bytes in a shader module, as stored, as inflated and as SPIR-V. Giants have about 4 MiB.
pub(super) const LARGEST_MODULE: usize = 64 << 20;
/// Bytes in any other entry. Pipelines have about 2 KiB.
const LARGEST_DOCUMENT: usize = 4 << 20;
/// Deflate cannot shrink its input by more.
const BEST_DEFLATE_RATIO: usize = 1032;
/// Inflating slows to a byte at a time once the output has less room than the longest match.
const INFLATE_SLACK: usize = 320;
/// Deflate saves a smaller payload some 50 bytes, and has 128 KiB to clear first.
const WORTH_DEFLATING: usize = 512;

/// What an entry's hash is. It is kept in the first eight digits of the entry's name, which
/// Fossilize ignores. A change of keys needs a new mark.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u32)]
pub(super) enum Naming {
    /// Only a name, which another recorder may give to something else.
    Foreign = 0,
    /// The key that version 0.1 gave the pipeline.
    KeyV1 = u32::from_be_bytes(*b"vkp1"),
    /// The pipeline's key, or the hash of the module's words.
    Key = u32::from_be_bytes(*b"vkp2"),
    /// The key of the translated program whose words the module holds.
    Translation = u32::from_be_bytes(*b"vkpt"),
}

const AS_IS: u32 = 1;
const ZLIB: u32 = 2;

/// The kind of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tag(pub u32);

impl Tag {
    pub const APPLICATION: Self = Self(0);
    pub const SAMPLER: Self = Self(1);
    pub const SET_LAYOUT: Self = Self(2);
    pub const PIPELINE_LAYOUT: Self = Self(3);
    pub const MODULE: Self = Self(4);
    pub const RENDER_PASS: Self = Self(5);
    pub const GRAPHICS: Self = Self(6);
    pub const COMPUTE: Self = Self(7);
    pub const RAY_TRACING: Self = Self(9);

    pub fn is_pipeline(self) -> bool {
        matches!(self, Self::GRAPHICS | Self::COMPUTE | Self::RAY_TRACING)
    }

    pub fn largest_payload(self) -> usize {
        if self == Self::MODULE {
            LARGEST_MODULE
        } else {
            LARGEST_DOCUMENT
        }
    }
}

/// What identifies an entry, and how messages call it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Name {
    pub tag: Tag,
    pub hash: u64,
}

impl Name {
    pub fn module(hash: u64) -> Self {
        let tag = Tag::MODULE;
        Self { tag, hash }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.tag {
            Tag::APPLICATION => "application info",
            Tag::SAMPLER => "sampler",
            Tag::SET_LAYOUT => "set layout",
            Tag::PIPELINE_LAYOUT => "pipeline layout",
            Tag::MODULE => "shader module",
            Tag::RENDER_PASS => "render pass",
            Tag::GRAPHICS => "graphics pipeline",
            Tag::COMPUTE => "compute pipeline",
            Tag::RAY_TRACING => "ray tracing pipeline",
            _ => "entry",
        };
        write!(f, "{kind} {:016x}", self.hash)
    }
}

/// The 56 bytes before each payload.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Header {
    pub hash: u64,
    pub tag: Tag,
    pub stored: u32,
    pub decoded: u32,
    encoding: u32,
    crc: u32,
    pub naming: Naming,
}

impl Header {
    pub const SIZE: usize = 56;

    pub fn name(&self) -> Name {
        Name {
            tag: self.tag,
            hash: self.hash,
        }
    }

    /// `None` if the bytes do not start with an entry's name.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (name, numbers) = bytes.get(..Self::SIZE)?.split_at(40);
        let tag = Tag(u32::try_from(hex(&name[8..24])?).ok()?);
        let [stored, encoding, crc, decoded] =
            std::array::from_fn(|index| u32::from_le_bytes(numbers.as_chunks().0[index]));
        let mark = hex(&name[..8]);
        let naming = [Naming::Key, Naming::Translation, Naming::KeyV1]
            .into_iter()
            .find(|&naming| mark == Some(naming as u64))
            .unwrap_or(Naming::Foreign);
        Some(Self {
            hash: hex(&name[24..])?,
            tag,
            stored,
            decoded,
            encoding,
            crc,
            naming,
        })
    }

    /// Stricter than [`parse`](Self::parse), to find a header among other bytes.
    pub fn is_likely(bytes: &[u8]) -> bool {
        bytes.get(8..22) == Some(&[b'0'; 14])
            && Self::parse(bytes).is_some_and(|header| matches!(header.encoding, AS_IS | ZLIB))
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let mark = self.naming as u32;
        let mut bytes = format!("{mark:08x}{:016x}{:016x}", self.tag.0, self.hash).into_bytes();
        let numbers = [self.stored, self.encoding, self.crc, self.decoded];
        bytes.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
        bytes
    }

    /// Refuses sizes past the limit before anything is allocated for them.
    pub fn check_size(&self) -> Result<(), String> {
        check_size(self.tag, self.stored.max(self.decoded) as usize)
    }

    pub fn has_checksum(&self) -> bool {
        self.crc != 0
    }

    pub fn verify(&self, stored: &[u8]) -> Result<(), String> {
        if self.has_checksum() && self.crc != crc32fast::hash(stored) {
            return Err("its checksum is wrong".into());
        }
        Ok(())
    }

    pub fn decode(&self, stored: Vec<u8>) -> Result<Vec<u8>, String> {
        let size = self.decoded as usize;
        let decoded = match self.encoding {
            AS_IS => stored,
            ZLIB => {
                let room = size.min(stored.len().saturating_mul(BEST_DEFLATE_RATIO));
                let mut decoded = Vec::with_capacity(room + INFLATE_SLACK);
                match inflate(&stored, &mut decoded) {
                    Ok(Status::StreamEnd) => decoded,
                    _ => return Err(format!("it does not inflate to the {size} bytes it states")),
                }
            }
            other => return Err(format!("its encoding {other} is unknown")),
        };
        if decoded.len() != size {
            return Err(format!(
                "it has {} bytes, not the {size} it states",
                decoded.len()
            ));
        }
        Ok(decoded)
    }

    /// The header and stored bytes for a payload, deflated if that makes it smaller.
    pub fn encode(
        name: Name,
        naming: Naming,
        payload: Vec<u8>,
        deflate: &mut Compress,
    ) -> Result<(Self, Vec<u8>), String> {
        check_size(name.tag, payload.len())?;
        let decoded = payload.len() as u32;
        let deflated = (payload.len() >= WORTH_DEFLATING).then(|| shrunk(&payload, deflate));
        let (encoding, stored) = match deflated.flatten() {
            Some(deflated) => (ZLIB, deflated),
            None => (AS_IS, payload),
        };
        let header = Self {
            hash: name.hash,
            tag: name.tag,
            stored: stored.len() as u32,
            decoded,
            encoding,
            crc: crc32fast::hash(&stored),
            naming,
        };
        Ok((header, stored))
    }
}

/// Has no branch for each digit, since digits and letters come in no order.
fn hex(digits: &[u8]) -> Option<u64> {
    let (mut number, mut valid) = (0, true);
    for &digit in digits {
        valid &= digit.is_ascii_hexdigit();
        number = number << 4 | u64::from((digit & 0xf) + 9 * (digit >> 6));
    }
    valid.then_some(number)
}

/// `None` if deflate does not make it smaller.
fn shrunk(payload: &[u8], deflate: &mut Compress) -> Option<Vec<u8>> {
    let mut deflated = Vec::with_capacity(payload.len());
    deflate.reset();
    let status = deflate.compress_vec(payload, &mut deflated, FlushCompress::Finish);
    matches!(status, Ok(Status::StreamEnd)).then_some(deflated)
}

/// Inflaters are used again. Each is a large aligned block, and one for each entry leaves glibc's
/// heap ten times the size of what it holds.
fn inflate(stored: &[u8], decoded: &mut Vec<u8>) -> Result<Status, DecompressError> {
    static IDLE: Mutex<Vec<Decompress>> = Mutex::new(Vec::new());
    let idle = IDLE.lock().pop();
    let mut inflater = idle.unwrap_or_else(|| Decompress::new(true));
    inflater.reset(true);
    let status = inflater.decompress_vec(stored, decoded, FlushDecompress::Finish);
    IDLE.lock().push(inflater);
    status
}

pub(super) fn check_size(tag: Tag, bytes: usize) -> Result<(), String> {
    match tag.largest_payload() {
        limit if bytes > limit => Err(format!(
            "its {bytes} bytes are past the limit of {} MiB",
            limit >> 20
        )),
        _ => Ok(()),
    }
}
