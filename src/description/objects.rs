//! The table that shares a device's layouts, render passes and samplers between pipelines.

use std::collections::hash_map::Entry;

use ash::vk::{self, Handle};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::commands::Commands;

pub(super) type ObjectId = (vk::ObjectType, u64);

/// References that must each be released once.
pub(super) type Held = SmallVec<[ObjectId; 2]>;

/// One device's shared objects. Each lives while a pipeline or another object refers to it.
/// The default serves only pipelines that need nothing beyond the commands of `ash::Device`.
#[derive(Default)]
pub(crate) struct Objects {
    table: Mutex<FxHashMap<ObjectId, Shared>>,
    pub(super) commands: Commands,
}

struct Shared {
    handle: u64,
    references: usize,
    uses: Held,
}

impl Objects {
    /// # Safety
    /// `device` must be a live device of `instance`.
    pub unsafe fn new(instance: &ash::Instance, device: &ash::Device) -> Self {
        Self {
            table: Mutex::default(),
            // SAFETY: the caller's promise.
            commands: unsafe { Commands::load(instance, device) },
        }
    }

    /// Takes a reference to an object, if it exists.
    pub(super) fn acquire(&self, id: ObjectId) -> Option<u64> {
        let mut table = self.table.lock();
        let shared = table.get_mut(&id)?;
        shared.references += 1;
        Some(shared.handle)
    }

    /// Adds a new object and takes a reference. If another thread was faster, its object wins.
    ///
    /// # Safety
    /// `handle` must be an unused object of `device`, of the type in `id`.
    pub(super) unsafe fn insert(
        &self,
        device: &ash::Device,
        id: ObjectId,
        handle: u64,
        uses: Held,
    ) -> u64 {
        let winner = match self.table.lock().entry(id) {
            Entry::Vacant(slot) => {
                return slot
                    .insert(Shared {
                        handle,
                        references: 1,
                        uses,
                    })
                    .handle;
            }
            Entry::Occupied(mut found) => {
                found.get_mut().references += 1;
                found.get().handle
            }
        };
        // SAFETY: nobody else has seen the loser.
        unsafe { self.destroy(device, id.0, handle, &uses) };
        winner
    }

    /// # Safety
    /// The references must be the caller's, on `device`, and their objects no longer in its use.
    pub(super) unsafe fn release(&self, device: &ash::Device, held: &[ObjectId]) {
        for &id in held {
            let last = match self.table.lock().entry(id) {
                Entry::Occupied(found) if found.get().references == 1 => found.remove(),
                Entry::Occupied(mut found) => {
                    found.get_mut().references -= 1;
                    continue;
                }
                Entry::Vacant(_) => continue,
            };
            // SAFETY: that was the last reference.
            unsafe { self.destroy(device, id.0, last.handle, &last.uses) };
        }
    }

    /// # Safety
    /// Nothing may refer to the object.
    unsafe fn destroy(&self, device: &ash::Device, kind: vk::ObjectType, raw: u64, uses: &Held) {
        // SAFETY: the caller's promise; `kind` is the handle's type.
        unsafe {
            match kind {
                vk::ObjectType::SAMPLER => device.destroy_sampler(Handle::from_raw(raw), None),
                vk::ObjectType::DESCRIPTOR_SET_LAYOUT => {
                    device.destroy_descriptor_set_layout(Handle::from_raw(raw), None);
                }
                vk::ObjectType::PIPELINE_LAYOUT => {
                    device.destroy_pipeline_layout(Handle::from_raw(raw), None);
                }
                vk::ObjectType::SAMPLER_YCBCR_CONVERSION => {
                    self.commands
                        .destroy_conversion(device, Handle::from_raw(raw));
                }
                _ => device.destroy_render_pass(Handle::from_raw(raw), None),
            }
            self.release(device, uses);
        }
    }

    #[cfg(test)]
    pub(crate) fn len(&self) -> usize {
        self.table.lock().len()
    }
}
