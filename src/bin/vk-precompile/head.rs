//! The first pipelines of an archive, read while the driver loads.

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use spirv::{Capability, Op};
use vk_precompile::Description;
use vk_precompile::archive::{Archive, Recorded};
use vk_precompile::ash::vk::{DescriptorType, ShaderStageFlags};
use vk_precompile::description::PipelineLayout;

/// A larger archive is not searched for rays. It runs for long enough not to notice their set-up.
const SEARCH_MODULES: usize = 1000;

pub struct Head {
    read: Vec<Recorded>,
    rest: Box<dyn Iterator<Item = Recorded> + Send>,
    searched_programs: FxHashSet<u64>,
    may_trace_rays: bool,
}

impl Head {
    /// Indexes the whole archive.
    pub fn new(archive: &Archive) -> Self {
        let counts = archive.counts();
        Self {
            read: Vec::new(),
            rest: Box::new(archive.pipelines()),
            searched_programs: FxHashSet::default(),
            may_trace_rays: !counts.is_ok_and(|counts| counts.modules <= SEARCH_MODULES),
        }
    }

    /// False at the archive's end. The search also leaves the code inflated for its analysis.
    pub fn read_one(&mut self) -> bool {
        let Some(recorded) = self.rest.next() else {
            return false;
        };
        if let (Ok(description), false) = (&recorded.description, self.may_trace_rays) {
            self.may_trace_rays = self.has_rays(description);
        }
        self.read.push(recorded);
        true
    }

    /// Reads on for up to `limit` to find out.
    pub fn surely_traces_no_rays(&mut self, limit: Duration) -> bool {
        let start = Instant::now();
        while !self.may_trace_rays && start.elapsed() < limit {
            if !self.read_one() {
                return true;
            }
        }
        false
    }

    /// Every pipeline of the archive, in file order.
    pub fn into_all(self) -> impl Iterator<Item = Recorded> {
        self.read.into_iter().chain(self.rest)
    }

    fn has_rays(&mut self, description: &Description) -> bool {
        let stages = description.stages().iter();
        let mut unseen = stages
            .filter_map(|stage| stage.program())
            .filter(|program| self.searched_programs.insert(program.key()));
        description.layout().get().is_some_and(layout_has_rays)
            || unseen.any(|program| program.words().is_ok_and(|words| code_has_rays(&words)))
    }
}

fn layout_has_rays(layout: &PipelineLayout) -> bool {
    use ShaderStageFlags as Stage;
    let plain = Stage::ALL_GRAPHICS | Stage::COMPUTE | Stage::TASK_EXT | Stage::MESH_EXT;
    let has_ray_stage = |stages| stages != Stage::ALL && !plain.contains(stages);
    let ray_types = [
        DescriptorType::ACCELERATION_STRUCTURE_KHR,
        DescriptorType::ACCELERATION_STRUCTURE_NV,
        DescriptorType::MUTABLE_EXT,
    ];
    let mut bindings = layout
        .set_layouts
        .iter()
        .filter_map(|set| set.get())
        .flat_map(|set| &set.bindings);
    bindings.any(|binding| {
        ray_types.contains(&binding.descriptor_type) || has_ray_stage(binding.stage_flags)
    }) || layout
        .push_constant_ranges
        .iter()
        .any(|range| has_ray_stage(range.stage_flags))
}

/// A module's capabilities come straight after its header.
fn code_has_rays(words: &[u32]) -> bool {
    let instructions = words.get(5..).unwrap_or_default().chunks_exact(2);
    let mut capabilities =
        instructions.take_while(|words| words[0] == 2 << 16 | Op::Capability as u32);
    capabilities.any(|words| {
        Capability::from_u32(words[1]).is_none_or(|known| format!("{known:?}").starts_with("Ray"))
    })
}

#[cfg(test)]
mod tests {
    use vk_precompile::Program;
    use vk_precompile::archive::Writer;
    use vk_precompile::description::{Binding, SetLayout};

    use super::*;

    fn is_plain(capability: Capability, descriptor: DescriptorType, limit: Duration) -> bool {
        let declare = 2 << 16 | Op::Capability as u32;
        let words = [
            spirv::MAGIC_NUMBER,
            0x10400,
            0,
            1,
            0,
            declare,
            1,
            declare,
            capability as u32,
        ];
        let layout = PipelineLayout::new([SetLayout::new([Binding::new(
            0,
            descriptor,
            ShaderStageFlags::ALL,
        )])]);
        let file = tempfile::Builder::new().suffix(".foz").tempfile().unwrap();
        let mut writer = Writer::new(file.as_file()).unwrap();
        writer
            .write(&Description::compute(Program::new(words), layout))
            .unwrap();
        let mut head = Head::new(&Archive::open([file.path()]).unwrap());
        let is_plain = head.surely_traces_no_rays(limit);
        assert_eq!(head.into_all().count(), 1);
        is_plain
    }

    #[test]
    fn ray_tracing_stays_on_unless_the_whole_archive_is_seen_not_to_need_it() {
        let (buffer, long) = (DescriptorType::STORAGE_BUFFER, Duration::MAX);
        assert!(is_plain(Capability::Int64, buffer, long));
        assert!(!is_plain(Capability::Int64, buffer, Duration::ZERO));
        assert!(!is_plain(Capability::RayQueryKHR, buffer, long));
        assert!(!is_plain(
            Capability::Int64,
            DescriptorType::ACCELERATION_STRUCTURE_KHR,
            long
        ));
    }
}
