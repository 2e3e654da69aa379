//! Turns a [`Config`] into what the calls into Metal need, and keeps a precompiler's archives.

use std::time::Duration;

use crate::Config;
use crate::platform::MetalSettings;
use crate::platform::metal::{ArchiveSession, ArchiveSetup};
use crate::vulkan::{Device, DriverKind, says_service_was_lost};

/// The environment's switches overrule the config, as they do in a precompiler.
impl From<&Config> for MetalSettings {
    fn from(config: &Config) -> Self {
        let config = config.clone().with_environment();
        Self {
            cache_dir: config.metal_cache_dir,
            archive_dir: config.metal_archive_dir,
            bundled_archives: config.bundled_metal_archives,
            compile_qos: config.compile_qos,
        }
    }
}

fn setup(config: &Config) -> ArchiveSetup<'_> {
    let retries = config.compiler_service != Some(false) && config.alone_tries > 0;
    ArchiveSetup {
        own: config.metal_archive_dir.as_deref(),
        bundled: config.bundled_metal_archives.as_deref(),
        stack_bytes: config.stack_bytes,
        is_retried: if retries {
            says_service_was_lost
        } else {
            |_| false
        },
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
        let warn = |reason: &&str| tracing::warn!("Metal archives are not used: {reason}");
        Self(started.inspect_err(warn).ok())
    }

    pub fn are_on(&self) -> bool {
        self.0.is_some()
    }

    /// Runs `compile`, which creates the pipeline `key` on this thread. Without `use_archives` it
    /// goes to Metal unchanged, so that a retry cannot fail of an archive.
    pub fn compile<T>(
        &self,
        key: impl FnOnce() -> u64,
        use_archives: bool,
        compile: impl FnOnce() -> T,
    ) -> T {
        match &self.0 {
            Some(session) if use_archives => session.compile(key(), compile),
            _ => compile(),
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
}
