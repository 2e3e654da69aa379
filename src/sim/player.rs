//! The render thread: it needs pipelines in turn, and stands still while a dispatch is blocked.

use std::time::Duration;

use super::scenario::Use;

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Need(Use),
    FirstFrame,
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
    pub first_frame: Option<Duration>,
    pub late: usize,
    pub stalls: Vec<Stall>,
}

impl<'a> Player<'a> {
    pub fn new(play: &'a [Use]) -> Self {
        Self {
            play,
            ..Self::default()
        }
    }

    pub fn see_title(&mut self, now: Duration) {
        self.origin = Some(now);
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        let origin = self.origin.filter(|_| self.blocked.is_none())?;
        match self.first_frame {
            None => Some(origin),
            Some(_) => Some(origin + self.play.first()?.after?),
        }
    }

    pub fn poll(&mut self, now: Duration) -> Option<Action> {
        self.next_deadline().filter(|&due| due <= now)?;
        match self.play.split_first() {
            Some((&need, rest)) if need.after.is_none() || self.first_frame.is_some() => {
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

    /// The pipeline was built or has failed.
    pub fn see_settled(&mut self, pipeline: usize, now: Duration) {
        if let Some((_, since)) = self.blocked.take_if(|(awaited, _)| *awaited == pipeline) {
            self.origin = self.origin.map(|origin| origin + (now - since));
            self.stalls.push(Stall {
                pipeline,
                waited: now - since,
            });
        }
    }
}
