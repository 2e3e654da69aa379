//! The context in which one of a host's structures is copied.

use super::member::Member;
use super::usage::Usage;
use super::{Registry, Unreadable};

/// What a copy needs to know beyond the structure at hand.
pub(crate) struct Copying<'a> {
    pub registry: &'a Registry,
    pub usage: Usage,
}

impl Copying<'_> {
    /// # Safety
    /// `first` must be null, or point to `count` valid items.
    pub unsafe fn array<T: Member>(
        &self,
        first: *const T::Raw,
        count: usize,
    ) -> Result<Vec<T>, Unreadable> {
        if first.is_null() || count == 0 {
            return Ok(Vec::new());
        }
        let mut items = Vec::with_capacity(count);
        for index in 0..count {
            // SAFETY: the caller's promise.
            items.push(unsafe { T::copy(&*first.add(index), self) }?);
        }
        Ok(items)
    }
}
