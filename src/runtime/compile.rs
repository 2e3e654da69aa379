//! One compile on a worker: its code, its cache, its controls and its place in the crash journal.

use std::sync::Arc;

use ash::vk;

use super::code;
use super::control;
use super::factory::{BuildError, Code, Created};
use super::failure::FailureKind;
use super::request::Recipe;
use super::saved;
use super::slot::Slot;
use super::table::CodeEstimate;
use super::worker::Worker;
use crate::description::{Program, Stage};
use crate::policy::{Activity, Control, Outcome, Task, Witness};
use crate::vulkan::{Cache, Scrutiny};

/// What a worker is given for one pipeline.
pub(super) struct Compile {
    pub slot: Arc<Slot>,
    /// For each of the recipe's programs, the equal one that was prepared.
    pub prepared: Vec<Option<Program>>,
    /// The pipelines that it links. Each share must go back through [`Factory::let_go`].
    ///
    /// [`Factory::let_go`]: super::factory::Factory::let_go
    pub libraries: Vec<Arc<Created>>,
    /// Its own copies of its libraries' translated programs, each with the one that was prepared.
    /// The list needs their words.
    pub translations: Vec<(Program, Program)>,
    pub code_estimate: CodeEstimate,
    /// `None` if there is no journal.
    pub witness: Option<Witness>,
}

impl Worker {
    /// `None` for a pipeline that was built and is not to be kept.
    pub fn compile(&self, task: &Task, compile: &Compile) -> Result<Option<Created>, BuildError> {
        if self.shared.is_closed() {
            return Err(BuildError::permanent(FailureKind::ShutDown, "shut down"));
        }
        let _supervised = (self.factory.device.begin_compile(compile.slot.recipe.key()))
            .map_err(|reason| BuildError::permanent(FailureKind::Driver, reason))?;
        let mut witness = compile.witness.clone().unwrap_or_default();
        if task.control == Control::Before {
            let (result, may_go_on) = self.control(compile);
            witness.is_controlled &= result.is_ok();
            if let (Err(error), false) = (result, may_go_on) {
                let outcome = Outcome::Untried;
                return Err(BuildError { outcome, ..error });
            }
        }
        let created = self.build(task, compile, witness).inspect_err(|error| {
            if task.control != Control::None && error.outcome.may_pass() {
                let _ = self.control(compile);
            }
        })?;
        let is_library = (compile.slot.recipe.description()).is_some_and(|own| own.is_library());
        if self.shared.config.keep_pipelines || is_library {
            return Ok(Some(created));
        }
        self.factory.destroy(created);
        Ok(None)
    }

    fn build(
        &self,
        task: &Task,
        compile: &Compile,
        mut witness: Witness,
    ) -> Result<Created, BuildError> {
        let (shared, factory, recipe) = (&*self.shared, &*self.factory, &compile.slot.recipe);
        let code = self.fetch_code(task, compile)?;
        let has_saved_code = recipe.programs().flatten().any(code::is_from_a_file);
        // The game would have called the driver itself, so its own request is hardly ever refused.
        let scrutiny = match task.is_unasked && !saved::has_built(shared, compile) {
            true => Scrutiny::Full,
            false => Scrutiny::CrashesOnly,
        };
        (factory.check(recipe, &code, scrutiny))
            .map_err(|error| error.blaming_saved_state(has_saved_code))?;

        let lent = self.cache.lend(shared, &factory.device, task.cache);
        witness.uses_saved_cache = lent.is_saved;
        let uses_archives = factory.archives.are_on() && !task.from_scratch;
        let created = saved::timed(shared, task, compile, || {
            let detours = self.detours.get();
            let create = || {
                factory.create(
                    recipe,
                    &code,
                    &compile.libraries,
                    raw(&lent.cache),
                    uses_archives,
                )
            };
            let created = shared.saved.store.journaled(witness, create);
            let is_own_time = created.is_ok() && self.detours.get() == detours;
            (created, is_own_time)
        });
        #[cfg(unix)]
        crate::platform::exit::stay_first();
        created.map_err(|error| {
            self.cache.note_failure(task.cache);
            error.blaming_saved_state(has_saved_code || lent.is_saved || uses_archives)
        })
    }

    fn fetch_code(&self, task: &Task, compile: &Compile) -> Result<Code, BuildError> {
        for (own, prepared) in &compile.translations {
            // Its library is built, so a failure here only keeps the link off the list.
            let _ = code::fetch(&self.shared.saved.store, own, prepared, false);
        }
        // Only the host's programs have translators.
        let from_scratch = task.from_scratch && !task.is_unasked;
        let fetch = |(own, prepared): (Option<&Program>, &Option<Program>)| {
            let (own, prepared) = own.zip(prepared.as_ref())?;
            Some(code::fetch(
                &self.shared.saved.store,
                own,
                prepared,
                from_scratch,
            ))
        };
        let programs = compile.slot.recipe.programs().zip(&compile.prepared);
        let code = programs.map(|pair| fetch(pair).transpose());
        code.collect::<Result<_, _>>()
            .map_err(|reason| BuildError::permanent(FailureKind::Program, reason))
    }

    /// Compiles a control and tells the policy, which says whether the pipeline is worth a try.
    fn control(&self, compile: &Compile) -> (Result<(), BuildError>, bool) {
        let (shared, factory) = (&*self.shared, &*self.factory);
        let description = compile.slot.recipe.description();
        let control = control::pipeline(description.is_none_or(|own| own.is_compute()));
        let words = |stage: &Stage| stage.program()?.kept_words();
        let code = control.stages().iter().map(words).collect();
        let recipe = Recipe::Described(Arc::new(control));
        let witness = Witness {
            activity: Activity::Control,
            ..compile.witness.clone().unwrap_or_default()
        };
        let result = shared.saved.store.journaled(witness, || {
            let cache = factory.device.create_cache(&[], true).ok().map(Arc::new);
            let created = factory.create(&recipe, &code, &[], raw(&cache), false)?;
            factory.destroy(created);
            Ok::<_, BuildError>(())
        });
        let outcome = (result.as_ref()).map_or_else(|error| error.outcome, |()| Outcome::Built);
        let (mut state, now) = (shared.state.lock(), shared.now());
        let may_go_on = state.policy.controlled(self.id, outcome, now);
        state.step(shared, now);
        (result, may_go_on)
    }
}

fn raw(cache: &Option<Arc<Cache>>) -> vk::PipelineCache {
    (cache.as_ref()).map_or(vk::PipelineCache::null(), |cache| cache.raw())
}
