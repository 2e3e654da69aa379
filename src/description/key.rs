//! Keys: hashes of content. Lists store them, so they are the same on every machine.

use std::hash::{BuildHasher, RandomState};

use smallvec::SmallVec;

use super::member::Member;

/// Gathers a value's bytes, to hash them in one call.
#[derive(Default)]
pub(crate) struct Hasher {
    bytes: SmallVec<[u8; 512]>,
    holds_host_handle: bool,
}

/// A key, and whether it means anything outside this process.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Identity {
    pub key: u64,
    pub recordable: bool,
}

impl Hasher {
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn identity(&mut self, identity: Identity) {
        identity.key.hash(self);
        self.holds_host_handle |= !identity.recordable;
    }

    pub fn finish(&self) -> Identity {
        Identity {
            // In an archive, zero is the null handle.
            key: xxhash_rust::xxh3::xxh3_64(&self.bytes).max(1),
            recordable: !self.holds_host_handle,
        }
    }
}

impl Identity {
    pub fn of(value: &impl Member) -> Self {
        let mut hasher = Hasher::default();
        value.hash(&mut hasher);
        hasher.finish()
    }

    /// For a host's handle. Its value will not do: drivers reuse it for other objects.
    pub fn unique() -> Self {
        Self {
            key: RandomState::new().hash_one(()),
            recordable: false,
        }
    }
}

/// The key of a program with these words.
pub(crate) fn hash_words(words: &[u32]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(words)).max(1)
}

/// Fossilize's hash of a module, which was a program's key in version 0.1. It is weak: shaders
/// that differ in a few constants can share it.
pub(crate) fn hash_words_v1(words: &[u32]) -> u64 {
    let module_flags = 0;
    let all = words.iter().chain([&module_flags]);
    all.fold(0xcbf2_9ce4_8422_2325, |hash: u64, &word| {
        hash.wrapping_mul(0x100_0000_01b3) ^ u64::from(word)
    })
}
