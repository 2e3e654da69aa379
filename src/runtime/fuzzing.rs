//! A way in for the fuzz targets, which cannot afford a thread switch for each input.

use std::time::Duration;

use ash::vk;
use rustc_hash::FxHashMap;

use crate::Config;
use crate::cost::Analysis;
use crate::description::{Built, Description, Objects};
use crate::policy::{Estimate, Outcome, Policy, ProgramFacts, Submission};
use crate::vulkan::{Device, DriverKind, Scrutiny};

impl Device {
    /// Takes a pipeline and its libraries through each step that a worker would, and destroys them.
    #[doc(hidden)]
    pub fn build_for_fuzzing(&self, description: &Description) -> Option<()> {
        let (objects, mut built) = (Objects::default(), Vec::new());
        let mut by_key = FxHashMap::default();
        let libraries = description.all_libraries().into_iter().map(|it| &**it);
        let outcome = libraries.chain([description]).try_for_each(|part| {
            let made = self.build_part(part, &objects, &by_key)?;
            by_key.insert(part.key(), made.pipeline);
            built.push(made);
            Some(())
        });
        for part in built.into_iter().rev() {
            // SAFETY: the objects are this device's, and a link goes before its libraries.
            unsafe { part.destroy(self.raw(), &objects) };
        }
        outcome
    }

    fn build_part(
        &self,
        description: &Description,
        objects: &Objects,
        built: &FxHashMap<u64, vk::Pipeline>,
    ) -> Option<Built> {
        let mut code = Vec::new();
        for stage in description.stages() {
            let words = stage.program()?.words().ok()?;
            let seconds = Analysis::of(&words).ok()?.seconds(&stage.constants());
            assert!(seconds.is_finite() && seconds > 0.0, "{seconds} s");
            code.push(Some(words));
        }
        self.check(description, &code, Scrutiny::Full).ok()?;
        let libraries = Vec::from_iter(description.libraries().map(|it| built[&it.key()]));
        let cache = vk::PipelineCache::null();
        // SAFETY: the objects and libraries are this device's, and the code is checked.
        unsafe { description.create(self.raw(), objects, cache, &code, &libraries) }.ok()
    }
}

impl Config {
    /// Runs the policy under this configuration, on small and giant pipelines that each end at the
    /// policy's next deadline, so that every switch meets its arithmetic.
    #[doc(hidden)]
    pub fn schedule_for_fuzzing(&self) {
        let mut policy = Policy::new(self.rules(DriverKind::MoltenVk, None));
        for words in [100, 200_000, 200_000, u32::MAX] {
            let program = policy.add_program(
                words.into(),
                Some(ProgramFacts {
                    words,
                    weight: 1.0,
                    seconds: 1.0,
                    specialized_array: false,
                }),
            );
            policy.submit(&[program], Submission::default());
        }
        policy.seal();
        let mut now = Duration::from_secs(1);
        for turn in 0..24 {
            policy.admit(|_| Estimate::default());
            policy.set_memory(None, now);
            while policy.assign(now).is_some() || policy.next_notice().is_some() {}
            policy.total_progress(now);
            let century = Duration::from_secs(100 * 365 * 86_400);
            now = policy
                .next_deadline(now)
                .unwrap_or(now)
                .min(century)
                .max(now);
            let running = policy.in_flight().next().map(|task| task.worker);
            if let Some(worker) = running {
                policy.compiled(worker, [Outcome::Lost, Outcome::Built][turn % 2], now);
            }
        }
    }
}
