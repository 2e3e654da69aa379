//! Whether a device can build a pipeline. A driver that is asked for what it lacks may crash.

mod chain;
mod crashes;
mod graphics;
mod layout;
mod pass;
mod program;
mod ray_tracing;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::sync::Arc;

use ash::vk;

use super::registry::{REGISTRY, in_words};
use super::support::Support;
use super::{Device, DriverKind};
use crate::description::{Description, Flags2, State, Unreadable};

type Checked = Result<(), Unreadable>;
/// The words of each stage that holds a program.
type Code = [Option<Arc<[u32]>>];

/// Numbers from here on belong to extensions.
const FIRST_EXTENSION_VALUE: i32 = 1_000_000_000;

/// How closely a pipeline is checked before the driver sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scrutiny {
    /// For work that nobody asked for, which may come from another GPU and must not harm the game.
    /// A refusal is no proof that the driver would fail.
    Full,
    /// For a host's own request, which the host would otherwise have given to the driver itself.
    CrashesOnly,
}

impl Device {
    /// Why a pipeline must not go to the driver, if it must not. A headless device has no game
    /// behind it that is known to work, so there every check applies.
    pub(crate) fn check(
        &self,
        description: &Description,
        code: &Code,
        scrutiny: Scrutiny,
    ) -> Checked {
        let checker = Checker::new(self, self.support());
        match checker.on_moltenvk {
            true => description.validate_structure()?,
            false => description.validate()?,
        }
        match scrutiny {
            Scrutiny::CrashesOnly if !self.is_headless() => checker.crashes(description, code),
            _ => checker.pipeline(description, code),
        }
    }
}

struct Checker<'a> {
    device: &'a Device,
    support: &'a Support,
    limits: &'a vk::PhysicalDeviceLimits,
    /// Whether to apply the rules that games break and drivers do not mind, too.
    strict: bool,
    /// Whether to allow what MoltenVK builds although it does not offer it. Games rely on that, and
    /// would otherwise lose their prewarming.
    on_moltenvk: bool,
}

impl<'a> Checker<'a> {
    fn new(device: &'a Device, support: &'a Support) -> Self {
        Self {
            device,
            support,
            limits: &support.properties.limits,
            strict: device.is_headless(),
            on_moltenvk: !device.is_headless() && device.profile().kind == DriverKind::MoltenVk,
        }
    }

    fn pipeline(&self, description: &Description, code: &Code) -> Checked {
        self.pipeline_flags(description.flags())?;
        self.chain(description.next())?;
        for (index, stage) in description.stages().iter().enumerate() {
            self.stage(stage, code.get(index).and_then(Option::as_deref))?;
        }
        if let Some(layout) = description.layout().get() {
            self.pipeline_layout(layout)?;
        }
        match description.state() {
            State::Graphics(state) => self.graphics(state),
            State::Compute(_) => Ok(()),
            State::RayTracing(state) => self.ray_tracing(state),
        }
    }

    fn pipeline_flags(&self, flags: vk::PipelineCreateFlags2KHR) -> Checked {
        // The narrow flags mean the same, and the registry says more exactly what they need.
        let narrow = flags.as_raw() & i32::MAX as u64;
        self.flags("VkPipelineCreateFlagBits", narrow)?;
        self.flags("VkPipelineCreateFlagBits2", flags.as_raw() - narrow)?;
        self.need_if(
            flags.contains(Flags2::DESCRIPTOR_HEAP),
            "a descriptor heap",
            "descriptorHeap",
        )?;
        let descriptor_buffer = flags.contains(vk::PipelineCreateFlags2KHR::DESCRIPTOR_BUFFER_EXT);
        self.need_if(descriptor_buffer, "a descriptor buffer", "descriptorBuffer")
    }

    /// `needs` is an expression as in the registry table.
    fn need(&self, what: impl Display, needs: &str) -> Checked {
        if needs == "VK_VERSION_1_0" || self.support.names.meet(needs) {
            return Ok(());
        }
        Err(Unreadable::Unsupported(format!(
            "{what} needs {}",
            in_words(needs)
        )))
    }

    fn need_if(&self, used: bool, what: &str, needs: &str) -> Checked {
        if used { self.need(what, needs) } else { Ok(()) }
    }

    /// A value that may be newer than the table.
    fn known_value(&self, enumeration: &'static str, number: u64) -> Checked {
        match REGISTRY.values.get(&(enumeration, number)) {
            Some(value) => self.need(value.name, value.needs),
            None => unknown(format_args!("{enumeration} {number}")),
        }
    }

    fn value(&self, enumeration: &'static str, number: i32) -> Checked {
        if REGISTRY.everywhere(enumeration).has(number as u64) {
            return Ok(());
        }
        if number < FIRST_EXTENSION_VALUE
            && !REGISTRY.values.contains_key(&(enumeration, number as u64))
        {
            return Err(Unreadable::Damaged(format!("{number} is no {enumeration}")));
        }
        self.known_value(enumeration, number as u64)
    }

    fn flags(&self, enumeration: &'static str, bits: impl Into<u64>) -> Checked {
        let bits = match bits.into() {
            0 => return Ok(()),
            bits => bits & !REGISTRY.everywhere(enumeration).bits,
        };
        let all = (0..u64::BITS - bits.leading_zeros()).map(|position| 1 << position);
        all.filter(|bit| bits & bit != 0)
            .try_for_each(|bit| self.known_value(enumeration, bit))
    }

    /// `usable` says whether the format's properties allow the `usage`.
    fn format(
        &self,
        format: vk::Format,
        usage: &str,
        usable: impl Fn(vk::FormatProperties) -> bool,
    ) -> Checked {
        self.value("VkFormat", format.as_raw())?;
        let (instance, physical) = (self.device.instance(), self.device.physical());
        // SAFETY: the handles are alive, and the device knows the format.
        let properties =
            || unsafe { instance.get_physical_device_format_properties(physical, format) };
        if format == vk::Format::UNDEFINED || usable(properties()) {
            return Ok(());
        }
        Err(Unreadable::Unsupported(format!(
            "the device cannot use {format:?} as {usage}"
        )))
    }

    fn color_format(&self, format: vk::Format) -> Checked {
        self.format(format, "a colour attachment", |properties| {
            let features = properties.optimal_tiling_features | properties.linear_tiling_features;
            // NVIDIA's extension reports its formats in a wider set of flags.
            features.contains(vk::FormatFeatureFlags::COLOR_ATTACHMENT)
                || !self.strict && self.support.names.has("linearColorAttachment")
        })
    }

    fn depth_format(&self, format: vk::Format) -> Checked {
        self.format(format, "a depth or stencil attachment", |properties| {
            let features = properties.optimal_tiling_features | properties.linear_tiling_features;
            features.contains(vk::FormatFeatureFlags::DEPTH_STENCIL_ATTACHMENT)
                // MoltenVK puts a wider format in its place.
                || self.on_moltenvk && format == vk::Format::D24_UNORM_S8_UINT
        })
    }
}

/// What is newer than the registry table cannot be shown to be safe.
fn unknown(what: impl Display) -> Checked {
    Err(Unreadable::Unsupported(format!("{what} is unknown")))
}

/// `limit` is the limit's name in Vulkan.
fn within(what: &str, amount: impl TryInto<u64>, limit: &str, most: u32) -> Checked {
    match amount.try_into().unwrap_or(u64::MAX) {
        amount if amount <= most.into() => Ok(()),
        amount => Err(Unreadable::Unsupported(format!(
            "it has {amount} {what}, and {limit} is {most}"
        ))),
    }
}
