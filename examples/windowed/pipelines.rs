//! The integration: where each pipeline is compiled, with the scheduler and without.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use ash::vk;
use vk_precompile::{Batch, Config, Device, Need, Pipeline, Precompiler, Request};

use crate::recipe::Recipe;
use crate::{Options, Result};

#[derive(Clone, Copy)]
pub struct Id(usize);

struct Entry {
    recipe: Arc<Recipe>,
    need: Need,
    scheduled: Option<Pipeline>,
    /// Made on the render thread, and ours to destroy.
    own: Option<vk::Pipeline>,
}

pub struct Pipelines {
    device: Device,
    precompiler: Option<Precompiler>,
    entries: Vec<Entry>,
    /// The first entry of the level that was loaded last, and its batch while it is loading.
    level_begins: usize,
    batch: Option<Batch>,
    presents: Arc<AtomicU32>,
    hold_frames: u32,
    /// Pipelines that a frame of play made itself.
    pub compiled_in_frames: u32,
    /// Dispatches that found their pipeline still being built.
    pub dispatches_waited: u32,
}

impl Pipelines {
    pub fn new(device: &Device, options: &Options) -> Result<Self> {
        let start = || Precompiler::new(device.clone(), Config::default());
        Ok(Self {
            device: device.clone(),
            precompiler: options.scheduler.then(start).transpose()?,
            entries: Vec::new(),
            level_begins: 0,
            batch: None,
            presents: Arc::default(),
            hold_frames: options.hold_frames,
            compiled_in_frames: 0,
            dispatches_waited: 0,
        })
    }

    /// Makes a pipeline known. Only the scheduler starts on it.
    pub fn add(&mut self, recipe: Recipe, need: Need) -> Id {
        let id = self.add_own(recipe, need);
        let entry = &mut self.entries[id.0];
        if let Some(precompiler) = &self.precompiler {
            let (recipe, presents) = (entry.recipe.clone(), self.presents.clone());
            let key = xxhash_rust::xxh3::xxh3_64(recipe.name.as_bytes());
            let hold_frames = if need == Need::Later {
                self.hold_frames
            } else {
                0
            };
            let create = move |cache| {
                let until = presents.load(Relaxed).saturating_add(hold_frames);
                while presents.load(Relaxed) < until {
                    std::thread::sleep(Duration::from_millis(2));
                }
                recipe.create(cache)
            };
            // SAFETY: `create` returns a new pipeline of the precompiler's device.
            let request = unsafe { Request::closure(key, entry.recipe.programs.clone(), create) };
            let request = request.named(&*entry.recipe.name).need(need);
            entry.scheduled = Some(match &self.batch {
                Some(batch) => batch.submit(request),
                None => precompiler.submit(request),
            });
        }
        id
    }

    /// Makes a pipeline known that the scheduler never sees, such as the loading screen's own.
    pub fn add_own(&mut self, recipe: Recipe, need: Need) -> Id {
        self.entries.push(Entry {
            recipe: Arc::new(recipe),
            need,
            scheduled: None,
            own: None,
        });
        Id(self.entries.len() - 1)
    }

    /// What is added from here on belongs to the level's loading screen.
    pub fn begin_level(&mut self, name: &str) {
        self.level_begins = self.entries.len();
        self.batch = (self.precompiler.as_ref()).map(|it| it.open_batch(Some(name)));
    }

    /// One frame of a loading screen: the share that is done, or `None` once it is over.
    pub fn load(&mut self) -> Result<Option<f32>> {
        if self.batch.is_some() {
            self.batch.take_if(|batch| batch.wait(Duration::ZERO));
            return Ok(self.batch.as_ref().map(|batch| batch.progress().fraction));
        }
        if let Some(precompiler) = &self.precompiler {
            let handed_off = precompiler.wait_for_handoff(Duration::ZERO);
            return Ok((!handed_off).then(|| precompiler.progress().fraction));
        }
        let needed = |&index: &usize| self.entries[index].need <= Need::Listed;
        let needed = Vec::from_iter((self.level_begins..self.entries.len()).filter(needed));
        let Some(done) = needed.iter().position(|&index| !self.is_built(Id(index))) else {
            return Ok(None);
        };
        self.build_here(Id(needed[done]))?;
        Ok(Some(done as f32 / needed.len() as f32))
    }

    /// A draw can be left out, so with the scheduler it never waits.
    pub fn for_draw(&mut self, id: Id) -> Result<Option<vk::Pipeline>> {
        match &self.entries[id.0].scheduled {
            Some(pipeline) => {
                pipeline.outcome().transpose()?;
                Ok(pipeline.try_get())
            }
            None => self.build_here(id).map(Some),
        }
    }

    /// A dispatch cannot be left out, so it waits while its pipeline goes ahead of all others.
    pub fn for_dispatch(&mut self, id: Id) -> Result<vk::Pipeline> {
        match &self.entries[id.0].scheduled {
            Some(pipeline) => {
                self.dispatches_waited += u32::from(pipeline.outcome().is_none());
                Ok(pipeline.get()?)
            }
            None => self.build_here(id),
        }
    }

    /// For what a later level needs. The scheduler is at it already.
    pub fn build_ahead(&mut self, id: Id) -> Result<()> {
        match &self.entries[id.0].scheduled {
            Some(pipeline) => Ok(pipeline.outcome().unwrap_or(Ok(()))?),
            None => self.build_here(id).map(drop),
        }
    }

    pub fn build_here(&mut self, id: Id) -> Result<vk::Pipeline> {
        let entry = &mut self.entries[id.0];
        if let Some(pipeline) = entry.own {
            return Ok(pipeline);
        }
        self.compiled_in_frames += u32::from(entry.need > Need::Listed);
        Ok(*entry
            .own
            .insert(entry.recipe.create(vk::PipelineCache::null())?))
    }

    pub fn recipe(&self, id: Id) -> &Recipe {
        &self.entries[id.0].recipe
    }

    pub fn is_built(&self, id: Id) -> bool {
        let entry = &self.entries[id.0];
        entry.own.is_some() || entry.scheduled.as_ref().and_then(Pipeline::outcome) == Some(Ok(()))
    }

    /// Reports a frame of the title or a level, but not of a loading screen.
    pub fn presented(&self) {
        self.presents.fetch_add(1, Relaxed);
        if let Some(precompiler) = &self.precompiler {
            precompiler.present();
        }
    }

    /// Destroys every pipeline, and says whether the device may be destroyed too.
    ///
    /// # Safety
    /// The GPU is done with them.
    pub unsafe fn shut_down(self) -> bool {
        self.presents.store(u32::MAX, Relaxed);
        for pipeline in self.entries.iter().filter_map(|entry| entry.own) {
            // SAFETY: the caller's promise.
            unsafe { self.device.raw().destroy_pipeline(pipeline, None) };
        }
        let deadline = Duration::from_millis(500);
        let busy = self
            .precompiler
            .as_ref()
            .and_then(|it| it.shutdown(deadline).err());
        busy.inspect(|busy| eprintln!("{busy}")).is_none()
    }
}
