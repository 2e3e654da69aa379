//! The thread that runs the host's log subscriber, which may be slow, block or panic.

use super::failure::contain;
use super::shared::Shared;
use super::sync::channel;

pub(super) enum Line {
    Info(String),
    Warning(String),
    /// With the name of the pipeline that was being compiled.
    DeviceLost(String),
    /// The last that is heard.
    End,
}

pub(super) fn run(shared: &Shared, lines: channel::Receiver<Line>) {
    for line in lines {
        let _ = match line {
            Line::Info(text) => contain(|| tracing::info!("{text}")),
            Line::Warning(text) => contain(|| tracing::warn!("{text}")),
            Line::DeviceLost(label) => contain(|| report_lost_device(shared, &label)),
            Line::End => return,
        };
    }
}

fn report_lost_device(shared: &Shared, label: &str) {
    let memory = (shared.hooks.memory)().map_or("unknown".into(), |memory| memory.to_string());
    tracing::error!("the device was lost while compiling {label:?}; system memory: {memory}");
}
