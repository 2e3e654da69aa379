//! Random workloads, failures, demands and releases, checked at every start of a task.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;

fn random_rules(rng: &mut Rng) -> Rules {
    let goal = if rng.bool() {
        Goal::GameStart
    } else {
        Goal::FinishAll
    };
    let workers = rng.usize(1..10);
    let base = if rng.u8(..4) == 0 {
        plain(goal, workers)
    } else {
        metal(goal, workers)
    };
    Rules {
        connections: if base.service {
            rng.usize(1..=workers)
        } else {
            workers
        },
        worker_caches: rng.bool(),
        giant_compiles: rng.usize(..5),
        giant_hold_presents: rng.u32(..3),
        alone_tries: rng.u8(..4),
        stale_compile: Duration::from_secs(if rng.bool() { 0 } else { 50 }),
        cache_programs: rng.usize(..8),
        overlap: rng.u8(..8) > 0,
        unclaimed: rng.bool().then(|| rng.usize(..20)),
        optional_programs: rng.bool().then(|| rng.usize(..60)),
        list_wait: match rng.u64(..200) {
            0..50 => ListWait::All,
            seconds => ListWait::AtMost(Duration::from_secs(seconds - 50)),
        },
        ..base
    }
}

/// Of up to 60 entries, at the places from zero on.
fn random_list(rng: &mut Rng) -> Usage {
    let mut usage = Usage::default();
    for _ in 0..rng.usize(..4) {
        let (first, is_upfront) = (rng.u64(..3) * 20, rng.bool());
        let used = |key| FirstUse {
            key,
            at: rng.u32(..100).pow(3),
            is_upfront,
            scene: Some((rng.u64(..3), rng.u32(..5000))),
        };
        usage.add_start(1, &Vec::from_iter((first..first + 20).map(used)));
    }
    usage
}

struct Game {
    rig: Rig,
    rng: Rng,
    programs: BTreeMap<ProgramId, ProgramFacts>,
    held: BTreeSet<JobId>,
    unsettled: BTreeSet<JobId>,
    optional: BTreeSet<JobId>,
    batches: Vec<BatchId>,
}

impl Game {
    fn submit(&mut self) {
        let mut programs = Vec::new();
        for _ in 0..self.rng.usize(..3) {
            let known = self
                .rng
                .choice(self.programs.keys().copied())
                .filter(|_| self.rng.bool());
            programs.push(known.unwrap_or_else(|| {
                let facts = [giant(), giant(), heavy()]
                    .get(self.rng.usize(..16))
                    .copied();
                let facts = facts.unwrap_or(ordinary(self.rng.f32()));
                let program = self.rig.add_program(self.rng.bool().then_some(facts));
                self.programs.insert(program, facts);
                program
            }));
        }
        let needs = [Need::Title, Need::Listed, Need::Later, Need::Predicted];
        let need = needs.get(self.rng.usize(..10)).copied().unwrap_or_default();
        let submission = Submission {
            key: self.rng.u64(..),
            is_unasked: self.rng.u8(..4) == 0,
            place: self.rng.bool().then(|| self.rng.u32(..60)),
            ..asked(need)
        };
        match self.rng.u8(..40) {
            0 => self.rig.set_aside(submission.key),
            deaths @ 1..3 => self.rig.suspect(submission.key, deaths, self.rng.u8(..2)),
            _ => {}
        }
        // The runtime submits a link's libraries in the same way, which has the host adopt ours.
        let is_usable =
            |&job: &JobId| submission.is_unasked || !self.rig.policy.job(job).linkage.is_link;
        let usable = Vec::from_iter(self.held.iter().copied().filter(is_usable));
        let libraries = (0..self.rng.usize(..12).saturating_sub(8))
            .filter_map(|_| self.rng.choice(usable.iter().copied()));
        let libraries = Vec::from_iter(BTreeSet::from_iter(libraries));
        for &library in &libraries {
            let for_link = Submission {
                is_for_link: true,
                place: None,
                ..submission
            };
            self.rig.policy.resubmit(library, for_link);
        }
        let job = self.rig.submit_as(&programs, submission, self.rng.f32());
        if !libraries.is_empty() {
            self.rig.policy.link(job, &libraries);
        }
        self.held.insert(job);
        self.unsettled.insert(job);
        if need == Need::Predicted || submission.is_unasked {
            self.optional.insert(job);
        }
    }

    fn adopt(&mut self, job: JobId, need: Need) {
        let mut all = vec![(job, false)];
        while let Some((job, is_for_link)) = all.pop() {
            let policy = &mut self.rig.policy;
            all.extend(policy.libraries_of(job).into_iter().map(|it| (it, true)));
            let submission = Submission {
                is_for_link,
                ..asked(need)
            };
            policy.resubmit(job, submission);
        }
    }

    fn end_a_task(&mut self) {
        let Some(task) = self.rng.choice(&self.rig.running).copied() else {
            return;
        };
        match task.work {
            Work::Prepare(program) => {
                let facts = (self.rng.u8(..30) > 0).then_some(self.programs[&program]);
                let worker = self.rig.take(task.work);
                self.rig.policy.prepared(worker, facts, self.rig.now);
            }
            Work::Compile(job) => {
                use Outcome::*;
                let bad =
                    [Lost, Lost, Lost, Unclear, OutOfMemory, Failed].get(self.rng.usize(..16));
                let control = [Lost, Failed].get(self.rng.usize(..5));
                let [outcome, control] = [bad, control].map(|end| end.copied().unwrap_or(Built));
                let fate = failures::end_with(&mut self.rig, job, outcome, control);
                if !matches!(fate, Fate::Retried(_) | Fate::Released) {
                    assert!(self.unsettled.remove(&job), "{job:?} ended twice");
                }
            }
        }
    }

    fn play(&mut self) {
        let job = self.rng.choice(self.held.iter().copied());
        let batch = self.rng.choice(self.batches.iter().copied());
        match (self.rng.u8(..48), job) {
            (40, _) => {
                let scene = self.rng.bool().then(|| self.rng.u64(..3));
                let batch = self.rig.policy.open_batch(scene, self.rig.now);
                self.batches.push(batch);
            }
            (41..44, Some(job)) if batch.is_some() && !self.optional.contains(&job) => {
                self.rig.policy.add_to_batch(batch.unwrap(), job);
            }
            (44, _) if batch.is_some() => {
                self.batches.retain(|&open| Some(open) != batch);
                self.rig.policy.close_batch(batch.unwrap());
            }
            (45, _) => batch
                .into_iter()
                .for_each(|it| self.rig.policy.seal_batch(it)),
            (46.., Some(job)) => self.rig.policy.note_first_use(job, self.rig.now),
            (0..14, _) => self.submit(),
            (14..16, Some(job)) => {
                // Only the host's handle can ask.
                self.adopt(job, Need::Predicted);
                self.rig.policy.ask(
                    job,
                    if self.rng.bool() {
                        Urgency::Draw
                    } else {
                        Urgency::Dispatch
                    },
                );
                self.optional.remove(&job);
            }
            (16, Some(job)) => {
                self.rig.policy.release(job);
                self.held.remove(&job);
                self.optional.insert(job);
            }
            (17, Some(job)) => {
                self.adopt(job, Need::Unlisted);
                self.optional.remove(&job);
            }
            (18, _) if self.rng.u8(..4) == 0 => self.rig.policy.present(self.rig.now),
            (19, _) => self.rig.policy.seal(),
            (20, _) => self.rig.memory.available = self.rng.u64(..32) * GIB,
            (21, _) => {
                self.rig.memory.pressure = [Pressure::Warning, Pressure::Critical]
                    .get(self.rng.usize(..6))
                    .copied()
                    .unwrap_or_default()
            }
            (22..26, _) => self.rig.now += Duration::from_millis(self.rng.u64(..20_000)),
            _ => self.end_a_task(),
        }
        self.step();
    }

    fn step(&mut self) {
        self.rig.step_with(check_bounds);
        for notice in self.rig.notices.drain(..) {
            match notice {
                Notice::Refused(job, _) => assert!(self.unsettled.remove(&job)),
                Notice::Evicted(job) => assert!(self.unsettled.insert(job)),
                Notice::JobGone(job) => {
                    _ = (self.unsettled.remove(&job), self.optional.remove(&job))
                }
                Notice::ProgramGone(program) => assert!(self.programs.remove(&program).is_some()),
                _ => {}
            }
        }
        let deadline = self.rig.policy.next_deadline(self.rig.now);
        assert!(deadline.is_none_or(|deadline| deadline > self.rig.now));
    }
}

/// Only a blocked dispatch and the stale rule may pass a bound.
fn check_bounds(rig: &Rig, task: &Task) {
    let (policy, rules) = (&rig.policy, &rig.policy.rules);
    assert!(
        rig.running
            .iter()
            .all(|other| other.worker != task.worker && other.work != task.work)
    );
    if task.urgency == Urgency::Dispatch {
        return;
    }
    let fresh = policy
        .flights
        .iter()
        .filter(|flight| !flight.stale && flight.task != *task);
    let others: Vec<_> = fresh.map(|flight| flight.task).collect();
    let is_giant = |task: &Task| task.class != Class::Ordinary;
    let is_suspect =
        |task: &Task| matches!(task.work, Work::Compile(id) if policy.job(id).is_mere_suspect());
    // A suspect keeps no draw waiting, and waits for no giant.
    let is_excused = |other: &Task| is_suspect(other) && task.urgency == Urgency::Draw;
    let is_alone = |other: &Task| {
        other.class == Class::Heavy || (other.attempt >= Attempt::Alone && !is_excused(other))
    };
    if is_suspect(task) && task.attempt == Attempt::ByItself && !is_giant(task) {
        return assert!(others.iter().all(is_giant));
    }
    assert!(
        others
            .iter()
            .filter(|other| other.urgency != Urgency::Dispatch)
            .count()
            < rules.workers
            || policy.spare_workers > 0
    );
    if is_giant(task) {
        let giants = others.iter().filter(|other| is_giant(other)).count();
        assert!(policy.giant_bound().is_none_or(|bound| giants < bound));
        assert!(!rules.service || giants + 1 < rules.workers.max(2));
        assert!(
            !others
                .iter()
                .any(|other| is_alone(other) || other.urgency == Urgency::Dispatch)
        );
        let Work::Compile(job) = task.work else {
            unreachable!()
        };
        assert!(!policy.is_holding_giants() || policy.job(job).need == Need::Title);
    }
    if is_alone(task) {
        assert!(
            !others
                .iter()
                .any(|other| is_giant(other) || is_alone(other))
        );
    }
    assert!(task.attempt != Attempt::ByItself || others.is_empty());
    if task.behind && !policy.is_loading() && matches!(task.work, Work::Compile(_)) {
        let compiles = others
            .iter()
            .filter(|other| matches!(other.work, Work::Compile(_)))
            .count();
        assert!(compiles + 1 < rules.connections.max(2));
    }
}

fn run(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let mut game = Game {
        rig: Rig::new(random_rules(&mut rng)),
        rng,
        programs: BTreeMap::new(),
        held: BTreeSet::new(),
        unsettled: BTreeSet::new(),
        optional: BTreeSet::new(),
        batches: Vec::new(),
    };
    let (forecast, _) = Forecast::new(random_list(&mut game.rng), &Usage::default(), 1);
    game.rig.policy.expect(forecast);
    (0..game.rng.usize(..300)).for_each(|_| game.play());

    game.rig.policy.seal();
    (game.batches.iter()).for_each(|&batch| game.rig.policy.seal_batch(batch));
    game.step();
    for _ in 0..10_000 {
        if game.rig.policy.is_finished() {
            break;
        }
        if game.rig.running.is_empty() {
            game.rig.now = game
                .rig
                .policy
                .next_deadline(game.rig.now)
                .expect("stuck with work left");
        }
        game.end_a_task();
        game.step();
    }
    assert!(game.rig.policy.is_finished() && game.rig.policy.is_handed_off());
    assert!(
        game.unsettled.is_subset(&game.optional),
        "{:?} never ended",
        game.unsettled
    );
    assert!((game.batches.iter()).all(|&batch| game.rig.policy.is_batch_ready(batch)));
    let progress = game.rig.policy.total_progress(game.rig.now);
    assert_eq!(progress.done, progress.total);

    std::mem::take(&mut game.held)
        .into_iter()
        .for_each(|job| game.rig.policy.release(job));
    game.step();
    let policy = &game.rig.policy;
    assert!(policy.jobs.is_empty() && policy.programs.is_empty() && policy.waits.is_empty());
    assert!(policy.preparations.is_empty() && policy.lanes.iter().all(Queue::is_empty));
}

#[test]
fn every_pipeline_ends_and_no_bound_is_passed() {
    for seed in 0..2_000 {
        assert!(
            std::panic::catch_unwind(|| run(seed)).is_ok(),
            "seed {seed}"
        );
    }
}
