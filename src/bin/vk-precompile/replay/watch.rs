//! What goes on beside a replay: its progress, and the frames of a pretended game.

use std::error::Error;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressDrawTarget, ProgressStyle};
use vk_precompile::ash::vk;
use vk_precompile::{Device, Goal, Precompiler};

use super::TICK;
use crate::output::BAR;

const BAR_STEPS: u64 = 1000;
/// Without a terminal, the gaps between lines of progress grow from the first to the second.
const LINE_GAPS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(30)];

pub struct Watch<'a> {
    precompiler: &'a Precompiler,
    device: &'a Device,
    /// Entries that earlier children settled.
    settled: usize,
    unread: usize,
    started: Instant,
    next_tick: Instant,
    next_line: Instant,
}

impl<'a> Watch<'a> {
    pub fn start(
        precompiler: &'a Precompiler,
        device: &'a Device,
        settled: usize,
        unread: usize,
    ) -> Result<Self, Box<dyn Error>> {
        BAR.set_style(ProgressStyle::with_template(
            "{bar:30} {percent:>3}% {wide_msg}",
        )?);
        BAR.set_length(BAR_STEPS);
        // This target draws on a terminal only.
        BAR.set_draw_target(ProgressDrawTarget::stderr());
        let started = Instant::now();
        Ok(Self {
            precompiler,
            device,
            settled,
            unread,
            started,
            next_tick: started + TICK,
            next_line: started + LINE_GAPS[0],
        })
    }

    pub fn note_read(&mut self) {
        self.unread = self.unread.saturating_sub(1);
    }

    /// Does a tick's work if one is due, and says whether it was.
    pub fn tick(&mut self) -> bool {
        let now = Instant::now();
        if now < self.next_tick {
            return false;
        }
        self.next_tick = now + TICK;
        self.present();
        self.free_destroyed_pipelines();
        if !BAR.is_hidden() {
            let (fraction, message) = self.progress();
            BAR.set_position(BAR.position().max((fraction * BAR_STEPS as f32) as u64));
            BAR.set_message(message);
        } else if now >= self.next_line {
            self.next_line = now + (now - self.started).min(LINE_GAPS[1]);
            let (fraction, message) = self.progress();
            tracing::info!("{:.0}% done: {message}", (fraction * 100.0).floor());
        }
        true
    }

    pub fn present(&self) {
        let is_playing = self.precompiler.config().goal == Goal::GameStart;
        if is_playing && self.precompiler.handoff_time().is_some() {
            self.precompiler.present();
        }
    }

    /// Older lavapipes free a destroyed pipeline only at the next submission, so a replay that made
    /// none would keep them all.
    fn free_destroyed_pipelines(&self) {
        let is_lavapipe = self.device.profile().driver.starts_with("llvmpipe");
        if let Some(family) = self.device.queue_family().filter(|_| is_lavapipe) {
            let (device, nothing) = (self.device.raw(), [vk::SubmitInfo::default()]);
            // SAFETY: the device has this queue, and only this thread uses it.
            unsafe {
                let queue = device.get_device_queue(family, 0);
                // A failure only leaves the memory in use.
                let _ = device
                    .queue_submit(queue, &nothing, vk::Fence::null())
                    .and_then(|()| device.queue_wait_idle(queue));
            }
        }
    }

    fn progress(&self) -> (f32, String) {
        let progress = self.precompiler.total_progress();
        let total = self.settled + progress.total + self.unread;
        let done_by_cost = self.settled as f32 + progress.fraction * progress.total as f32;
        let time_left = match self.unread {
            0 => format!(
                "about {} left",
                HumanDuration(progress.time_left.max(Duration::from_secs(1)))
            ),
            _ => "still reading".into(),
        };
        let done = self.settled + progress.done;
        let message = format!("{done} of {total} pipelines, {time_left}");
        (done_by_cost / total.max(1) as f32, message)
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        BAR.finish_and_clear();
    }
}
