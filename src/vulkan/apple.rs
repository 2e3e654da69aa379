//! What Metal adds to a device. The calls into Metal are type-checked but have not run on a Mac.

use std::time::Duration;

use serde::Serialize;

use super::{Device, DriverKind, Profile};
use crate::Config;
use crate::platform::metal::{self, ArchiveSession, ArchiveSetup};
use crate::platform::{self, Memory};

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
/// No file is changed.
pub fn findings(device: &Device, config: &Config) -> Vec<Finding> {
    if !device.profile().kind.is_metal() {
        return Vec::new();
    }
    let config = config.clone().with_environment();
    let mut found = system_findings(device.profile(), &config, platform::memory());
    let subset = if device.has("VK_KHR_portability_subset") {
        "in use"
    } else {
        "not in use"
    };
    found.push(("portability subset", subset.into()));
    found.extend(metal::findings(device.gpu_id(), &setup(&config)));
    found
        .into_iter()
        .map(|(name, value)| Finding { name, value })
        .collect()
}

fn system_findings(
    profile: &Profile,
    config: &Config,
    memory: Option<Memory>,
) -> Vec<(&'static str, String)> {
    let memory = memory.map_or("unknown".into(), |memory| {
        let (available, total) = (memory.available_bytes >> 20, memory.total_bytes >> 20);
        format!(
            "{available} of {total} MiB available, pressure {:?}",
            memory.pressure
        )
    });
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
        ("QoS behind the game", format!("{:?}", config.compile_qos)),
        ("compiler service", width),
        ("private API", private_api.into()),
    ]
}

fn setup(config: &Config) -> ArchiveSetup<'_> {
    ArchiveSetup {
        own: config.metal_archive_dir.as_deref(),
        bundled: config.bundled_metal_archives.as_deref(),
        stack_bytes: config.stack_bytes,
    }
}

/// Metal binary archives for one precompiler. Does nothing unless a folder is set.
pub(crate) struct MetalArchives(Option<ArchiveSession>);

impl MetalArchives {
    /// Never fails: what cannot be done is logged, and pipelines are built without archives.
    pub fn start(device: &Device, config: &Config) -> Self {
        let setup = setup(config);
        let started = match device.profile().kind {
            _ if setup.own.or(setup.bundled).is_none() => return Self(None),
            // A host may ship one configuration to every system.
            DriverKind::Other => return Self(None),
            DriverKind::KosmicKrisp => {
                Err("KosmicKrisp compiles through Metal 4, which takes other archives")
            }
            DriverKind::MoltenVk => ArchiveSession::start(device.gpu_id(), &setup),
        };
        Self(
            started
                .inspect_err(|reason| tracing::warn!("Metal archives are not used: {reason}"))
                .ok(),
        )
    }

    /// Runs `compile`, which creates the pipeline `key` on this thread, with the archives.
    pub fn compile<T>(&self, key: u64, compile: impl FnOnce() -> T) -> T {
        match &self.0 {
            Some(session) => session.compile(key, compile),
            None => compile(),
        }
    }

    /// Waits at most `timeout` for open batches to be written. No Vulkan object is involved.
    pub fn stop(&self, timeout: Duration) {
        if let Some(session) = &self.0 {
            session.stop(timeout);
        }
    }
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
        let found = system_findings(&profile, &Config::default(), Some(memory));
        assert!(found.contains(&("compiler service", "14 compiles at once".into())));
        assert!(found.contains(&(
            "memory",
            "3072 of 8192 MiB available, pressure Warning".into()
        )));
    }
}
