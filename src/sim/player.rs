//! The render thread: it needs pipelines in turn, and stands still while a dispatch is blocked.

use std::time::Duration;

use super::scenario::Use;

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Need(Use),
    FirstFrame,
    /// A loading screen for this area.
    Load(usize),
}

/// A dispatch that had to wait.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stall {
    pub pipeline: usize,
    pub waited: Duration,
}

#[derive(Default)]
pub(super) struct Player<'a> {
    play: &'a [Use],
    /// When play would have begun had nothing blocked it since. `None` before the title.
    origin: Option<Duration>,
    blocked: Option<(usize, Duration)>,
    /// The area that was last loaded, if the host names its scenes.
    scene: Option<usize>,
    loading_since: Option<Duration>,
    /// The time in loading screens after the title.
    pub loading: Duration,
    pub first_frame: Option<Duration>,
    /// The pipelines that were not ready.
    pub late: Vec<usize>,
    pub stalls: Vec<Stall>,
}

impl<'a> Player<'a> {
    pub fn new(play: &'a [Use], names_scenes: bool) -> Self {
        Self {
            play,
            scene: play.first().map(|need| need.area).filter(|_| names_scenes),
            ..Self::default()
        }
    }

    /// The host knows from the saved game where play resumes.
    pub fn first_scene(&self) -> Option<usize> {
        self.scene
    }

    pub fn see_title(&mut self, now: Duration) {
        self.origin = Some(now);
        self.loading_since = self.loading_since.map(|_| now);
    }

    pub fn begin_loading(&mut self, now: Duration) {
        self.loading_since = Some(now);
    }

    pub fn see_loaded(&mut self, now: Duration) {
        if let (Some(since), Some(origin)) = (self.loading_since.take(), &mut self.origin) {
            *origin += now - since;
            self.loading += now - since;
        }
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        let is_playing = self.blocked.is_none() && self.loading_since.is_none();
        let origin = self.origin.filter(|_| is_playing)?;
        match self.first_frame {
            None => Some(origin),
            Some(_) => Some(origin + self.play.first()?.after?),
        }
    }

    pub fn poll(&mut self, now: Duration) -> Option<Action> {
        self.next_deadline().filter(|&due| due <= now)?;
        match self.play.split_first() {
            Some((&need, rest)) if need.after.is_none() || self.first_frame.is_some() => {
                if self.scene.is_some_and(|scene| scene != need.area) {
                    self.scene = Some(need.area);
                    return Some(Action::Load(need.area));
                }
                self.play = rest;
                Some(Action::Need(need))
            }
            _ => {
                self.first_frame = Some(now);
                Some(Action::FirstFrame)
            }
        }
    }

    pub fn block_on(&mut self, pipeline: usize, now: Duration) {
        self.blocked = Some((pipeline, now));
    }

    /// The pipeline was built or has failed. Returns whether play was blocked on it.
    pub fn see_settled(&mut self, pipeline: usize, now: Duration) -> bool {
        let Some((_, since)) = self.blocked.take_if(|(awaited, _)| *awaited == pipeline) else {
            return false;
        };
        self.origin = self.origin.map(|origin| origin + (now - since));
        self.stalls.push(Stall {
            pipeline,
            waited: now - since,
        });
        true
    }
}
