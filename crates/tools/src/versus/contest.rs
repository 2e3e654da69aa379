//! The two replayers on one workload: their commands, and what is read from their runs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use serde::Deserialize;
use tools::{Result, trace};
use vk_precompile::archive::Archive;

use crate::Options;
use crate::process::{Run, run};

pub struct Contest<'a> {
    pub options: &'a Options,
    pub files: Vec<PathBuf>,
    pub workers: usize,
    pub environment: Vec<(&'static str, OsString)>,
}

/// What `replay --json` prints.
#[derive(Deserialize)]
struct Tally {
    pipelines: usize,
    built: usize,
    handoff_s: f64,
}

/// What a traced replay shows.
pub struct Survey {
    /// The work spread evenly over the workers, or the longest compile if that is more.
    pub bound_s: f64,
    /// From the start of `replay` to its device being ready, and to the first compile.
    pub device_s: f64,
    pub first_compile_s: f64,
}

impl Contest<'_> {
    pub fn ours(&self) -> Command {
        self.command(
            &self.options.ours,
            &["replay", "--json", "--workers"],
            &self.files,
        )
    }

    pub fn fossilize(&self, files: &[PathBuf]) -> Command {
        self.command(&self.options.fossilize, &["--num-threads"], files)
    }

    fn command(&self, program: &Path, before_workers: &[&str], files: &[PathBuf]) -> Command {
        let mut command = Command::new(program);
        command
            .args(before_workers)
            .arg(self.workers.to_string())
            .args(files)
            .envs(self.environment.clone());
        command
    }

    /// Takes each side in turn, starting each round with the next, until the rounds or the time
    /// run out. Returns the results of each side.
    pub fn interleave<T, const SIDES: usize>(
        &self,
        sides: [&dyn Fn() -> Result<T>; SIDES],
    ) -> Result<[Vec<T>; SIDES]> {
        let (start, mut results) = (Instant::now(), std::array::from_fn(|_| Vec::new()));
        for round in 0..self.options.rounds as usize {
            for side in (round..round + SIDES).map(|side| side % SIDES) {
                results[side].push(sides[side]()?);
            }
            if start.elapsed().as_secs() >= self.options.seconds {
                break;
            }
        }
        Ok(results)
    }

    /// A run of its own, since tracing takes time and memory. It also warms the file cache.
    pub fn survey(&self) -> Result<Survey> {
        let file = tempfile::NamedTempFile::new()?;
        let traced = run(self.ours().arg("--trace").arg(file.path()), None)?;
        let tally: Tally = serde_json::from_str(&traced.output)?;
        let events = trace::read(file.path())?;
        let handoff = events.iter().find(|event| event.name == "hand-off");
        let device_s = tally.handoff_s - handoff.ok_or("the trace has no hand-off")?.ts / 1e6;
        let compiles = || {
            events
                .iter()
                .filter(|event| event.dur > 0.0 && event.cat != "preparation")
        };
        let first = compiles().map(|event| event.ts).reduce(f64::min);
        Ok(Survey {
            bound_s: trace::bound_s(compiles(), self.workers),
            device_s,
            first_compile_s: device_s + first.ok_or("nothing was built")? / 1e6,
        })
    }

    /// How many pipelines both sides built. It is an error if one built any that the other did not.
    pub fn built_by_both(&self, ours: &[Run], theirs: &[Run]) -> Result<usize> {
        let tallies = ours.iter().map(|run| serde_json::from_str(&run.output));
        let tallies: Vec<Tally> = tallies.collect::<serde_json::Result<_>>()?;
        let counts = tallies.iter().map(|tally| tally.built);
        let counts: Vec<_> = counts
            .chain(theirs.iter().map(built_by_fossilize))
            .collect();
        if counts.iter().any(|&count| count != counts[0]) {
            return Err(format!("the runs built different numbers, ours first: {counts:?}").into());
        }
        // With equal counts, the sets are equal if Fossilize cannot build what we left out.
        let left_out: Vec<_> = ours[0]
            .log
            .iter()
            .filter_map(|line| unsupported_hash(&line.1))
            .collect();
        if counts[0] + left_out.len() != tallies[0].pipelines {
            return Err("our log does not name all that we left out".into());
        }
        for hash in left_out {
            let alone = run(
                self.fossilize(&self.files).args(["--pipeline-hash", hash]),
                None,
            )?;
            if built_by_fossilize(&alone) > 0 {
                return Err(format!("only Fossilize builds {hash}").into());
            }
        }
        Ok(counts[0])
    }

    pub fn archive(&self) -> Result<Archive> {
        Ok(Archive::open(&self.files)?)
    }
}

fn unsupported_hash(line: &str) -> Option<&str> {
    line.split_once("\" is unsupported")?.0.rsplit(' ').next()
}

/// Its summary has a line such as `Playing back 80 compute pipelines took ...` for each kind.
fn built_by_fossilize(run: &Run) -> usize {
    let count = |line: &str| {
        let (count, rest) = line.split_once("Playing back ")?.1.split_once(' ')?;
        count
            .parse::<usize>()
            .ok()
            .filter(|_| rest.contains("pipelines"))
    };
    run.log.iter().filter_map(|line| count(&line.1)).sum()
}
