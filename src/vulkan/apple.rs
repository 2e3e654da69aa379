//! What Metal adds to a device. The calls into Metal are type-checked but have not run on a Mac.

use std::time::Duration;

use ash::vk;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::{Device, DriverError, DriverKind, ErrorKind, Profile};
use crate::Config;
use crate::platform::metal::{self, ArchiveSession, ArchiveSetup};
use crate::platform::{self, Memory};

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
    found.extend(HARMFUL_VARIABLES.into_iter().filter_map(|(name, harm)| {
        let value = std::env::var_os(name)?;
        Some((name, format!("{value:?}; unset it, since {harm}")))
    }));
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
    let retries = config.compiler_service != Some(false) && config.alone_tries > 0;
    ArchiveSetup {
        own: config.metal_archive_dir.as_deref(),
        bundled: config.bundled_metal_archives.as_deref(),
        stack_bytes: config.stack_bytes,
        is_retried: if retries { is_service_lost } else { |_| false },
    }
}

fn is_service_lost(words: &str) -> bool {
    let code = vk::Result::ERROR_INITIALIZATION_FAILED;
    DriverError::new(DriverKind::MoltenVk, code, &[words.into()]).kind == ErrorKind::ServiceLost
}

/// Pipelines whose further tries go without archives, in case an archive was the cause.
#[derive(Default)]
struct Failed(Mutex<FxHashSet<u64>>);

impl Failed {
    /// Tells `compile` whether it may use the archives.
    fn run<T, E>(&self, key: u64, compile: impl FnOnce(bool) -> Result<T, E>) -> Result<T, E> {
        let has_failed = self.0.lock().contains(&key);
        compile(!has_failed).inspect_err(|_| _ = self.0.lock().insert(key))
    }
}

/// Metal binary archives for one precompiler. Does nothing unless a folder is set.
pub(crate) struct MetalArchives(Option<(ArchiveSession, Failed)>);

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
                .ok()
                .map(|session| (session, Failed::default())),
        )
    }

    /// Runs `compile`, which creates the pipeline `key` on this thread, with the archives.
    pub fn compile<T, E>(&self, key: u64, compile: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let Some((session, failed)) = &self.0 else {
            return compile();
        };
        failed.run(key, |with_archives| {
            if with_archives {
                session.compile(key, compile)
            } else {
                compile()
            }
        })
    }

    /// Waits at most `timeout` for open batches to be written. No Vulkan object is involved.
    pub fn stop(&self, timeout: Duration) {
        if let Some((session, _)) = &self.0 {
            session.stop(timeout);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::Pressure;

    #[test]
    fn a_lost_service_is_left_to_the_scheduler_only_if_it_tries_again() {
        let lost = "Compiler encountered an internal error";
        let is_retried = |config, words| (setup(&config).is_retried)(words);
        assert!(is_retried(Config::default(), lost));
        assert!(!is_retried(Config::default(), "unexpected element"));
        let no_tries = Config {
            alone_tries: 0,
            ..Config::default()
        };
        let no_service_rules = Config {
            compiler_service: Some(false),
            ..Config::default()
        };
        assert!(!is_retried(no_tries, lost) && !is_retried(no_service_rules, lost));
    }

    #[test]
    fn only_a_pipeline_that_has_failed_goes_without_archives() {
        let failed = Failed::default();
        assert_eq!(failed.run(1, Ok::<_, ()>), Ok(true));
        assert_eq!(failed.run(1, Err::<(), _>), Err(true));
        assert_eq!(failed.run(1, Ok::<_, ()>), Ok(false));
        assert_eq!(failed.run(2, Ok::<_, ()>), Ok(true));
    }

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
