//! A replay's result.

use std::cmp::Reverse;
use std::time::Duration;

use serde_json::json;
use vk_precompile::Goal;

use super::ledger::Ledger;
use super::wire::Fate;
use crate::output::{Report, Status};

const METAL_NOTE: &str = "Metal keeps a shader cache for each app, so this warmed only the command's \
    own. To warm a game's, run the game itself with Goal::FinishAll and its list.";

/// `was_cut_short` by Ctrl-C, which may come before any entry is known.
pub fn report(ledger: &Ledger, goal: Goal, total: Duration, was_cut_short: bool) -> Report {
    let fates = [Fate::Built, Fate::Failed, Fate::Unsupported];
    let [built, failed, unsupported] = fates.map(|fate| ledger.count(Some(fate)));
    let (pipelines, unfinished) = (built + failed + unsupported, ledger.count(None));
    let (retried, total_s) = (ledger.retried, total.as_secs_f64());
    let handoff_s = ledger.handed_off.map(|time| time.as_secs_f64());
    let commonest = (ledger.reasons.iter()).min_by_key(|&(reason, count)| (Reverse(count), reason));

    let mut line = format!(
        "{pipelines} pipelines in {total_s:.2} s: {built} built, {failed} failed, {unsupported} unsupported"
    );
    if retried > 0 {
        line += &format!("; {retried} compiles retried");
    }
    if let (Goal::GameStart, Some(handoff_s)) = (goal, handoff_s) {
        line += &format!("; hand-off after {handoff_s:.2} s");
    }
    if unfinished > 0 {
        line += &format!("; interrupted with {unfinished} to go");
    }
    let mut lines = vec![line];
    if let Some((reason, count)) = commonest.filter(|_| unsupported == pipelines + unfinished) {
        lines.push(format!(
            "Nothing was built: every pipeline is unsupported. The commonest reason, for {count} of them: {reason:?}"
        ));
    }
    lines.extend(ledger.is_on_metal.then(|| METAL_NOTE.into()));

    let json = json!({
        "pipelines": pipelines,
        "built": built,
        "failed": failed,
        "unsupported": unsupported,
        "unsupported_reason": commonest.map(|(reason, _)| reason),
        "unfinished": unfinished,
        "retried": retried,
        "handoff_s": handoff_s,
        "total_s": total_s,
        "cache_is_per_app": ledger.is_on_metal,
    });
    let status = match failed {
        _ if was_cut_short || unfinished > 0 => Status::Interrupted,
        0 => Status::Success,
        _ => Status::PipelineFailed,
    };
    Report {
        status,
        ..Report::new(json, lines)
    }
}
