//! What goes on beside a replay: the progress bar, Ctrl-C and the frames of a pretended game.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressDrawTarget, ProgressStyle};
use vk_precompile::ash::vk;
use vk_precompile::{Device, Goal, Precompiler};

use crate::output::BAR;

/// A frame of the bar and of the game, and the longest that Ctrl-C goes unnoticed.
pub const TICK: Duration = Duration::from_millis(50);
const BAR_STEPS: u64 = 1000;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub struct Watch<'a> {
    precompiler: &'a Precompiler,
    device: &'a Device,
    entries: usize,
    read: usize,
    next_tick: Instant,
}

impl<'a> Watch<'a> {
    pub fn start(
        precompiler: &'a Precompiler,
        device: &'a Device,
        entries: usize,
    ) -> Result<Self, Box<dyn Error>> {
        ctrlc::set_handler(|| INTERRUPTED.store(true, Relaxed))?;
        BAR.set_style(ProgressStyle::with_template(
            "{bar:30} {percent:>3}% {wide_msg}",
        )?);
        BAR.set_length(BAR_STEPS);
        // This target draws on a terminal only.
        BAR.set_draw_target(ProgressDrawTarget::stderr());
        Ok(Self {
            precompiler,
            device,
            entries,
            read: 0,
            next_tick: Instant::now() + TICK,
        })
    }

    pub fn unread(&self) -> usize {
        self.entries.saturating_sub(self.read)
    }

    /// Notes how many entries have been read. Returns false once the user has interrupted.
    pub fn tick(&mut self, read: usize) -> bool {
        self.read = read;
        if Instant::now() >= self.next_tick {
            self.next_tick = Instant::now() + TICK;
            self.present();
            self.free_destroyed_pipelines();
            self.draw();
        }
        !INTERRUPTED.load(Relaxed)
    }

    /// Calls `done`, which waits up to a tick, until it says so. Returns false if interrupted.
    pub fn until(&mut self, done: impl Fn() -> bool) -> bool {
        while !done() {
            if !self.tick(self.read) {
                return false;
            }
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

    fn draw(&self) {
        if BAR.is_hidden() {
            return;
        }
        let progress = self.precompiler.total_progress();
        let total = progress.total + self.unread();
        let fraction = progress.fraction * progress.total as f32 / total.max(1) as f32;
        BAR.set_position(BAR.position().max((fraction * BAR_STEPS as f32) as u64));
        let time_left = match self.unread() {
            0 => format!(
                "about {} left",
                HumanDuration(progress.time_left.max(Duration::from_secs(1)))
            ),
            _ => "still reading".into(),
        };
        BAR.set_message(format!(
            "{} of {total} pipelines, {time_left}",
            progress.done
        ));
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        BAR.finish_and_clear();
    }
}
