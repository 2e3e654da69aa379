//! Frame times from the title on, and their graph.

use std::time::Duration;

use crate::canvas::Canvas;
use crate::game::{AMBER, GREEN, GREY, RED, TRACK, WHITE};

const BARS: usize = 280;

/// In milliseconds.
#[derive(Default)]
pub struct FrameTimes {
    in_order: Vec<f32>,
    sorted: Vec<f32>,
}

impl FrameTimes {
    pub fn push(&mut self, time: Duration) {
        let time = time.as_secs_f32() * 1000.0;
        self.in_order.push(time);
        self.sorted
            .insert(self.sorted.partition_point(|&other| other <= time), time);
    }

    pub fn summary(&self) -> String {
        let at = |rank: usize| self.sorted.get(rank).copied().unwrap_or_default();
        let count = self.sorted.len();
        format!(
            "worst {:.1} ms  median {:.1} ms",
            at(count.saturating_sub(1)),
            at(count / 2)
        )
    }

    /// The latest frames, on a logarithmic scale.
    pub fn draw(&self, canvas: &mut Canvas) {
        let level = |time: f32| 516.0 - 24.0 * time.clamp(1.0, 5000.0).log10();
        canvas.text([30.0, 402.0], 9.0, GREY, "frame time");
        canvas.text([147.0, 402.0], 9.0, WHITE, &self.summary());
        for (time, label) in [
            (1.0, "  1 ms"),
            (10.0, " 10 ms"),
            (100.0, "100 ms"),
            (1000.0, "  1 s"),
        ] {
            canvas.line([94.0, level(time)], [656.0, level(time)], 0.6, TRACK);
            canvas.text([30.0, level(time) - 4.5], 9.0, GREY, label);
        }
        let latest = &self.in_order[self.in_order.len().saturating_sub(BARS)..];
        for (index, &time) in latest.iter().enumerate() {
            let color = match time {
                ..34.0 => GREEN,
                ..200.0 => AMBER,
                _ => RED,
            };
            let x = 95.5 + 2.0 * index as f32;
            canvas.line([x, level(1.0)], [x, level(time)], 0.7, color);
        }
    }
}
