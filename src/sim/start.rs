//! One start in virtual time: the real policy between a modelled game and the modelled service.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::player::{Action, Player};
use super::scenario::Game;
use super::service::{Call, CallError, CallId, Home, Service, Stage};
use crate::policy::{
    BatchId, CacheUse, Control, Estimate, Fate, Forecast, JobId, MemoryReading, Need, Notice,
    Outcome, Policy, Pressure, ProgramId, Rules, Submission, Task, Urgency, Usage, Work, WorkerId,
};

/// How the host behaves.
#[derive(Clone, Copy)]
pub(super) struct Host {
    pub has_list: bool,
    pub plays: bool,
    pub null_cache: bool,
    /// It gives the policy the list with its times, rather than marking all that is on it.
    pub has_times: bool,
    pub names_scenes: bool,
}

/// A task from its start to its end.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub task: Task,
    /// The game's index of the pipeline or program.
    pub subject: usize,
    pub began: Duration,
    pub ended: Duration,
    pub fate: Option<Fate>,
}

pub(super) struct Start<'a> {
    game: &'a Game,
    host: Host,
    policy: Policy,
    worker_caches: bool,
    reads_list: bool,
    /// The policy's name for each pipeline, and the game's for each job and program.
    jobs: Vec<JobId>,
    pipeline_of: Vec<usize>,
    program_of: Vec<usize>,
    caches: FxHashMap<WorkerId, u64>,
    caches_made: u64,
    compiles: FxHashMap<CallId, Span>,
    translations: BinaryHeap<Reverse<(Duration, WorkerId, ProgramId)>>,
    now: Duration,
    batch: Option<BatchId>,
    pub service: Service,
    pub player: Player<'a>,
    /// Whether each pipeline was built, once that is settled.
    pub built: Vec<Option<bool>>,
    pub spans: Vec<Span>,
    pub title: Option<Duration>,
    pub total: Duration,
}

impl<'a> Start<'a> {
    /// Plays the start until nothing more can happen.
    pub fn run(game: &'a Game, rules: Rules, host: Host) -> Self {
        let mut start = Self {
            game,
            host,
            worker_caches: rules.worker_caches,
            reads_list: rules.needed_first,
            policy: Policy::new(rules),
            jobs: vec![JobId(0); game.pipelines.len()],
            pipeline_of: Vec::new(),
            program_of: Vec::new(),
            caches: FxHashMap::default(),
            caches_made: 0,
            compiles: FxHashMap::default(),
            translations: BinaryHeap::new(),
            now: Duration::ZERO,
            batch: None,
            service: Service::new(game.machine),
            player: Player::new(if host.plays { &game.play } else { &[] }, host.names_scenes),
            built: vec![None; game.pipelines.len()],
            spans: Vec::new(),
            title: None,
            total: Duration::ZERO,
        };
        start.submit_all();
        loop {
            while start.step() {}
            let Some(next) = start.next_deadline() else {
                return start;
            };
            start.now = start.now.max(next);
            start.service.advance(start.now);
        }
    }

    /// The list comes first, in its own order, and then the rest in the host's.
    fn submit_all(&mut self) {
        let (game, host) = (self.game, self.host);
        let mut places = FxHashMap::default();
        if host.has_list && host.has_times {
            let forecast;
            (forecast, places) = Forecast::new(game.usage(host.names_scenes), &Usage::default(), 0);
            self.policy.expect(forecast);
        }
        let list = if host.has_list {
            game.list()
        } else {
            Vec::new()
        };
        // A policy that takes no notice of the list is not made to build what is dead on it.
        let listed = list
            .into_iter()
            .filter(|&it| it < game.live || self.reads_list)
            .map(|pipeline| (pipeline, true));
        let all = (0..game.live).map(|pipeline| (pipeline, false));
        let mut submitted = vec![false; game.pipelines.len()];
        let mut ids = vec![None; game.programs.len()];
        for (pipeline, is_listed) in listed.chain(all) {
            let submission = Submission {
                key: pipeline as u64,
                need: match is_listed && !host.has_times {
                    true => Need::Listed,
                    false => Need::Unlisted,
                },
                is_unasked: is_listed && host.has_times,
                place: places.get(&(pipeline as u64)).copied(),
                ..Submission::default()
            };
            if std::mem::replace(&mut submitted[pipeline], true) {
                self.policy.resubmit(self.jobs[pipeline], submission);
                continue;
            }
            let id_of = |&program: &usize| {
                *ids[program].get_or_insert_with(|| {
                    self.program_of.push(program);
                    self.policy.add_program(program as u64, None)
                })
            };
            let programs: SmallVec<[_; 2]> = game.pipelines[pipeline].iter().map(id_of).collect();
            self.jobs[pipeline] = self.policy.submit(&programs, submission);
            self.pipeline_of.push(pipeline);
        }
        self.policy.seal();
        if let Some(area) = self.player.first_scene() {
            self.play(Action::Load(area));
        }
    }

    fn next_deadline(&self) -> Option<Duration> {
        let translation = self.translations.peek().map(|Reverse((ends, ..))| *ends);
        let deadlines = [
            translation,
            self.service.next_deadline(),
            self.player.next_deadline(),
            self.policy.next_deadline(self.now),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// Does one thing that is due now, if there is one.
    fn step(&mut self) -> bool {
        let now = self.now;
        if let Some((call, result)) = self.service.poll_finished() {
            self.end_compile(call, result);
        } else if self
            .translations
            .peek()
            .is_some_and(|Reverse((ends, ..))| *ends <= now)
        {
            self.end_translation();
        } else if let Some(notice) = self.policy.next_notice() {
            self.act_on(notice);
        } else if let Some(action) = self.player.poll(now) {
            self.play(action);
        } else if self.policy.wants_memory(now) {
            let reading = MemoryReading {
                available: self.service.available_bytes(),
                pressure: Pressure::Normal,
            };
            self.policy.set_memory(Some(reading), now);
        } else if let Some(task) = self.policy.assign(now) {
            self.begin(task);
        } else if let Some(notice) = self.policy.next_notice() {
            self.act_on(notice);
        } else {
            return false;
        }
        true
    }

    fn act_on(&mut self, notice: Notice) {
        match notice {
            Notice::HandOff => {
                self.title = Some(self.now);
                self.player.see_title(self.now);
            }
            Notice::BatchReady => {
                if let Some(batch) = self.batch.take() {
                    self.policy.close_batch(batch);
                }
                self.player.see_loaded(self.now);
            }
            Notice::Refused(job, _) => self.settle(self.pipeline_of[job.0 as usize], false),
            Notice::WorkerWanted => self.policy.add_worker(),
            _ => {}
        }
    }

    fn play(&mut self, action: Action) {
        let need = match action {
            Action::Need(need) => need,
            Action::FirstFrame => return self.policy.present(self.now),
            Action::Load(area) => {
                self.player.begin_loading(self.now);
                let batch = self.policy.open_batch(Some(area as u64), self.now);
                self.batch = Some(batch);
                return self.policy.seal_batch(batch);
            }
        };
        (self.policy).note_first_use(self.jobs[need.pipeline], self.now);
        let is_late = self.built[need.pipeline] != Some(true);
        self.player.late.extend(is_late.then_some(need.pipeline));
        if self.built[need.pipeline].is_none() {
            if need.blocks {
                self.player.block_on(need.pipeline, self.now);
                self.policy.set_blocked(true, self.now);
            }
            let urgency = if need.blocks {
                Urgency::Dispatch
            } else {
                Urgency::Draw
            };
            self.policy.ask(self.jobs[need.pipeline], urgency);
        }
    }

    fn begin(&mut self, task: Task) {
        let mut span = Span {
            task,
            subject: 0,
            began: self.now,
            ended: self.now,
            fate: None,
        };
        match task.work {
            Work::Prepare(id) => {
                span.subject = self.program_of[id.0 as usize];
                span.ended += self.game.programs[span.subject].translation;
                self.translations
                    .push(Reverse((span.ended, task.worker, id)));
                self.spans.push(span);
            }
            Work::Compile(id) => {
                span.subject = self.pipeline_of[id.0 as usize];
                let cache = self.cache_for(&task);
                let stage = |&program: &usize| Stage {
                    program: program as u64,
                    cost: self.game.programs[program].cost,
                    home: if self.host.null_cache {
                        Home::Module(program as u64)
                    } else {
                        Home::Cache(cache)
                    },
                };
                let call = Call {
                    stages: self.game.pipelines[span.subject]
                        .iter()
                        .map(stage)
                        .collect(),
                    fault: None,
                };
                self.compiles
                    .insert(self.service.begin(self.now, call), span);
            }
        }
    }

    fn cache_for(&mut self, task: &Task) -> u64 {
        self.caches_made += 1;
        let fresh = self.caches_made;
        let owner = if self.worker_caches { task.worker } else { 0 };
        match task.cache {
            CacheUse::Kept => *self.caches.entry(owner).or_insert(fresh),
            CacheUse::Renewed => {
                self.caches.insert(owner, fresh);
                fresh
            }
            CacheUse::Private => fresh,
        }
    }

    fn end_translation(&mut self) {
        let Some(Reverse((_, worker, id))) = self.translations.pop() else {
            return;
        };
        let facts = self.game.programs[self.program_of[id.0 as usize]].facts;
        self.policy.prepared(worker, Some(facts), self.now);
        self.policy.admit(|job| {
            let pipeline = self.pipeline_of[job.0 as usize];
            let programs = self.game.programs_of(pipeline);
            let measured = self.game.measured(pipeline).filter(|_| self.host.has_list);
            Estimate {
                from_code: programs.map(|program| program.facts.seconds).sum(),
                measured: measured.map(|took| took.as_secs_f32()),
            }
        });
    }

    fn end_compile(&mut self, call: CallId, result: Result<(), CallError>) {
        let Some(span) = self.compiles.remove(&call) else {
            return;
        };
        let outcome = match result {
            Ok(()) => Outcome::Built,
            Err(CallError::Lost(_)) => Outcome::Lost,
            Err(CallError::FailedLibrary) => Outcome::Unclear,
        };
        // The modelled service is back at once, so a control always passes.
        if span.task.control != Control::None && outcome.may_pass() {
            (self.policy).controlled(span.task.worker, Outcome::Built, self.now);
        }
        let fate = self.policy.compiled(span.task.worker, outcome, self.now);
        self.spans.push(Span {
            ended: self.now,
            fate: Some(fate),
            ..span
        });
        if !matches!(fate, Fate::Retried(_)) {
            self.settle(span.subject, fate == Fate::Built);
        }
    }

    fn settle(&mut self, pipeline: usize, built: bool) {
        self.built[pipeline] = Some(built);
        self.total = self.now;
        if self.player.see_settled(pipeline, self.now) {
            self.policy.set_blocked(false, self.now);
        }
    }
}
