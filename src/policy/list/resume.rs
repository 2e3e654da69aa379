//! When play needs the last start's pipelines again: from its opening, or from where it stopped.

use std::ops::Range;

use super::{Place, Usage};

/// The less likely of the two ways for a start to begin is prepared for this much later.
const SECOND_GUESS: u64 = 60_000;
/// Play has arrived somewhere new when this many first uses come that much faster than as many before.
const WINDOW: usize = 16;
const FASTER: u64 = 6;
/// Differences of less than this are noise, in milliseconds.
const JITTER: u64 = 30;

/// The entries that the last start used, soonest first. Whichever way play begins, it is taken to
/// need new pipelines at the same pace, so that a longer list does not mean a longer wait.
pub(super) fn as_last_start(usage: &Usage) -> Vec<(u64, Place)> {
    let (summary, entry) = (&usage.summary, |place| &usage.entries[place as usize]);
    let mut used = Vec::from_iter(
        (usage.entries.iter().zip(0..)).filter_map(|(entry, place)| {
            let at = entry.last?.checked_sub(summary.last_began)?;
            Some((at.min(u32::MAX.into()), place))
        }),
    );
    used.sort();
    let (mut all, local): (Vec<_>, Vec<_>) = used.iter().partition(|it| entry(it.1).is_habit());

    let resumes = summary.resumes > 0;
    let times = Vec::from_iter(local.iter().map(|(at, _)| *at));
    let later = |is_likely: bool| SECOND_GUESS * u64::from(!is_likely);
    for (resumed, index) in times.iter().zip(resumed_order(&times)) {
        let (opening, place) = local[index];
        let is_opening_likely = !resumes || entry(place).may_be_habit(summary);
        let due = (opening + later(is_opening_likely)).min(resumed + later(resumes));
        all.push((due, place));
    }
    all.sort_by_key(|(due, _)| *due);
    all
}

/// Indices into `times`, which are sorted: the place where play stopped, and then those before it.
fn resumed_order(times: &[u64]) -> Vec<usize> {
    let mut order = Vec::with_capacity(times.len());
    for stay in stays(times).into_iter().rev() {
        let (began, ended) = (times[stay.start], times[stay.end - 1]);
        let middle = times[stay.start.midpoint(stay.end)];
        // First uses that thin out are one place, and come again as they came. A steady flow is a
        // journey, whose end is needed first.
        if stay.start > 0 || 3 * (middle - began) <= ended - began {
            order.extend(stay);
        } else {
            order.extend(stay.rev());
        }
    }
    order
}

/// Cuts the first uses at each arrival.
fn stays(times: &[u64]) -> Vec<Range<usize>> {
    let speed_up = |at: usize| {
        (times[at] - times[at - WINDOW]) / (times[at + WINDOW - 1] - times[at] + JITTER)
    };
    let (mut stays, mut began, mut at) = (Vec::new(), 0, WINDOW);
    let end = (times.len() + 1).saturating_sub(WINDOW);
    while at < end {
        if speed_up(at) >= FASTER {
            // The earliest of equals, since the pause before an arrival shows for a whole window.
            let sharpest = (at..end.min(at + WINDOW))
                .rev()
                .max_by_key(|&it| speed_up(it));
            at = sharpest.unwrap_or(at);
            stays.push(std::mem::replace(&mut began, at)..at);
            at += WINDOW;
        } else {
            at += 1;
        }
    }
    stays.extend((began < times.len()).then_some(began..times.len()));
    stays
}
