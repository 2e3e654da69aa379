//! The size and shared memory of a workgroup, which a device sets limits on.

use spirv::{BuiltIn, ExecutionMode};

use super::error::SpirvError;
use super::formula::Term;
use super::scan::Scan;

/// What an entry point asks of the device. What cannot be worked out is underestimated.
#[derive(Debug, PartialEq)]
pub(crate) struct Workgroup {
    pub extents: [u32; 3],
    /// The id and bytes of each `Workgroup` variable of the module, without padding.
    pub shared: Vec<(u32, u64)>,
}

/// Reads only the declarations. `entry` is the id of the entry point's function.
pub(crate) fn workgroup(
    words: &[u32],
    entry: u32,
    constants: &[(u32, u64)],
) -> Result<Workgroup, SpirvError> {
    let scan = Scan::declarations(words, constants)?;
    Ok(Workgroup {
        extents: scan.extents(entry).map(|extent| extent.default as u32),
        shared: scan.workgroups.shared,
    })
}

/// What a module declares about its workgroups.
#[derive(Default)]
pub(super) struct Declared {
    /// Entry point, whether the extents are ids, and the extents.
    sizes: Vec<(u32, bool, [u32; 3])>,
    built_in: Option<u32>,
    pub shared: Vec<(u32, u64)>,
}

impl Declared {
    pub fn execution_mode(&mut self, operands: &[u32]) {
        if let &[entry, mode, x, y, z] = operands {
            let are_ids = mode == ExecutionMode::LocalSizeId as u32;
            if are_ids || mode == ExecutionMode::LocalSize as u32 {
                self.sizes.push((entry, are_ids, [x, y, z]));
            }
        }
    }

    pub fn built_in(&mut self, target: u32, which: u32) {
        if which == BuiltIn::WorkgroupSize as u32 {
            self.built_in = Some(target);
        }
    }
}

impl Scan<'_> {
    /// The built-in constant overrides every execution mode.
    fn extents(&self, entry: u32) -> [Term; 3] {
        let known = |id| self.ids.known(id).unwrap_or(1.0.into());
        if let Some(&[x, y, z]) = self.workgroups.built_in.and_then(|id| self.members(id)) {
            return [x, y, z].map(known);
        }
        match self.workgroups.sizes.iter().find(|size| size.0 == entry) {
            Some((_, true, ids)) => ids.map(known),
            Some((_, false, extents)) => extents.map(|extent| f64::from(extent).into()),
            None => [1.0.into(); 3],
        }
    }
}
