//! What Metal adds to a device. The calls into Metal are type-checked but have not run on a Mac.

use serde::Serialize;

use super::{Device, Profile};
use crate::platform::{self, Memory, MetalSettings, Qos, metal};

/// Variables that are best left unset, and why.
const HARMFUL_VARIABLES: [(&str, &str); 2] = [
    (
        "MVK_CONFIG_METAL_COMPILE_TIMEOUT",
        "it fails slow pipelines while their compiles go on",
    ),
    (
        "MTL_SHADER_CACHE_SIZE",
        "it can only shrink Metal's cache or turn it off",
    ),
];

/// One fact about this Mac, for a person to read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What was looked at.
    pub name: &'static str,
    /// What was found.
    pub value: String,
}

/// What the OS and Metal say about this device. Empty unless its driver runs on Metal.
///
/// Pass a `&Config` as `settings`. No file is changed.
pub fn findings(device: &Device, settings: impl Into<MetalSettings>) -> Vec<Finding> {
    if !device.profile().kind.is_metal() {
        return Vec::new();
    }
    let settings = settings.into();
    let mut found = system_findings(device.profile(), settings.compile_qos, platform::memory());
    let subset = if device.has("VK_KHR_portability_subset") {
        "in use"
    } else {
        "not in use"
    };
    found.push(("portability subset", subset.into()));
    found.extend(HARMFUL_VARIABLES.into_iter().filter_map(|(name, harm)| {
        let value = std::env::var_os(name)?;
        Some((name, format!("{value:?}; unset it, since {harm}")))
    }));
    found.extend(metal::findings(device.gpu_id(), &settings));
    found
        .into_iter()
        .map(|(name, value)| Finding { name, value })
        .collect()
}

fn system_findings(
    profile: &Profile,
    qos: Qos,
    memory: Option<Memory>,
) -> Vec<(&'static str, String)> {
    let memory = memory.map_or("unknown".into(), |memory| memory.to_string());
    let width = profile.connections.map_or("unknown".into(), |width| {
        format!("{width} compiles at once")
    });
    let private_api = if cfg!(feature = "apple-private-api") {
        "built in"
    } else {
        "left out"
    };
    vec![
        (
            "OS",
            format!("{} on {}", platform::os_build(), std::env::consts::ARCH),
        ),
        ("memory", memory),
        ("QoS behind the game", format!("{qos:?}")),
        ("compiler service", width),
        ("private API", private_api.into()),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::Pressure;

    #[test]
    fn findings_give_the_width_and_the_memory_as_read() {
        let profile = Profile {
            connections: Some(14),
            ..Profile::default()
        };
        let memory = Memory {
            available_bytes: 3 << 30,
            total_bytes: 8 << 30,
            pressure: Pressure::Warning,
        };
        let found = system_findings(&profile, Qos::Utility, Some(memory));
        assert!(found.contains(&("compiler service", "14 compiles at once".into())));
        assert!(found.contains(&(
            "memory",
            "3072 of 8192 MiB available, pressure Warning".into()
        )));
    }
}
