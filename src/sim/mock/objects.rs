//! The mock driver's ledger of live objects, and of every misuse of one.

use ash::vk::{self, Handle};
use rustc_hash::FxHashMap;

struct Object {
    /// Calls that are using it now.
    users: u32,
    one_user: bool,
}

#[derive(Default)]
pub(super) struct Ledger {
    live: FxHashMap<Used, Object>,
    /// Handles are never used again, so a stale one is always seen.
    last_handle: u64,
    created: FxHashMap<vk::ObjectType, usize>,
    pub misuses: Vec<String>,
}

/// An object that a call needs for as long as it runs.
pub(super) type Used = (vk::ObjectType, u64);

pub(super) fn used<H: Handle>(handle: H) -> Used {
    (H::TYPE, handle.as_raw())
}

impl Ledger {
    pub fn create<H: Handle>(&mut self, one_user: bool) -> H {
        self.last_handle += 1;
        let object = Object { users: 0, one_user };
        self.live.insert((H::TYPE, self.last_handle), object);
        *self.created.entry(H::TYPE).or_default() += 1;
        H::from_raw(self.last_handle)
    }

    pub fn destroy(&mut self, (kind, handle): Used) {
        if self.find((kind, handle), "destroyed").is_some()
            && let Some(Object { users: 1.., .. }) = self.live.remove(&(kind, handle))
        {
            self.misuses
                .push(format!("{kind:?} {handle} was destroyed while in use"));
        }
    }

    pub fn begin_use(&mut self, (kind, handle): Used) {
        if let Some(object) = self.find((kind, handle), "used") {
            object.users += 1;
            if object.one_user && object.users > 1 {
                self.misuses.push(format!(
                    "one-user {kind:?} {handle} was used by two calls at once"
                ));
            }
        }
    }

    pub fn end_use(&mut self, object: Used) {
        if let Some(object) = self.live.get_mut(&object) {
            object.users = object.users.saturating_sub(1);
        }
    }

    pub fn is_live(&self, object: Used) -> bool {
        self.live.contains_key(&object)
    }

    pub fn live(&self) -> impl Iterator<Item = vk::ObjectType> {
        self.live.keys().map(|&(kind, _)| kind)
    }

    pub fn created(&self, kind: vk::ObjectType) -> usize {
        self.created.get(&kind).copied().unwrap_or(0)
    }

    /// A null handle is no object and no misuse.
    fn find(&mut self, (kind, handle): Used, action: &str) -> Option<&mut Object> {
        let object = self.live.get_mut(&(kind, handle));
        if object.is_none() && handle != 0 {
            self.misuses.push(format!(
                "{kind:?} {handle} was {action} when it did not exist"
            ));
        }
        object
    }
}
