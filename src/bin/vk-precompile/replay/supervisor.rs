//! Starts children until one finishes, and kills each that is overdue.

use std::error::Error;
use std::io::{self, IsTerminal, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{env, thread};

use crossbeam_channel::{RecvTimeoutError, bounded};
use parking_lot::Mutex;

use super::ledger::{Death, Ledger};
use super::wire::{Fate, News};
use super::{INTERRUPTED, Replay, TICK, tally};
use crate::output::Outcome;

/// An interrupted child has a second for its compiles, and this in all.
const TIME_TO_OBEY: Duration = Duration::from_secs(3);
/// A longer gap between two looks means that we were suspended, and the child most likely too.
const LONGEST_GAP: Duration = Duration::from_secs(1);
/// A child that has closed its stdout is about to be gone.
const LAST_MOMENT: Duration = Duration::from_micros(100);

struct Supervisor {
    command: Command,
    timeout: Duration,
    launch: Instant,
    ledger: Arc<Mutex<Ledger>>,
}

/// Never outlives this value.
struct Running(Child);

pub fn run(replay: &Replay) -> Outcome {
    let mut supervisor = Supervisor {
        launch: Instant::now(),
        command: child_command(replay)?,
        timeout: replay.timeout,
        ledger: Arc::default(),
    };
    super::catch_interruptions()?;
    let ended = supervisor.run_children();
    let mut ledger = supervisor.ledger.lock();
    if let Err(error) = ended {
        if ledger.count(None) == ledger.plan.fates.len() {
            return Err(error);
        }
        let left = ledger.count(None);
        tracing::error!("{error}; the {left} pipelines that are left count as failed");
        for fate in &mut ledger.plan.fates {
            fate.get_or_insert(Fate::Failed);
        }
    }
    let total = (ledger.finished).unwrap_or_else(|| supervisor.launch.elapsed());
    let was_cut_short = ledger.finished.is_none() && INTERRUPTED.load(Relaxed);
    Ok(tally::report(&ledger, replay.goal(), total, was_cut_short))
}

fn child_command(replay: &Replay) -> Result<Command, String> {
    let program = env::current_exe();
    let program = program.map_err(|error| format!("this program's file is not found: {error}"))?;
    let mut command = Command::new(program);
    command.arg("--supervised").args(env::args_os().skip(1));
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    // A switch would override the flag.
    if replay.workers.is_some() {
        command.env_remove("RX_VK_WORKERS");
    }
    if replay.trace.is_some() {
        command.env_remove("RX_VK_TRACE");
    }
    Ok(command)
}

impl Supervisor {
    fn run_children(&mut self) -> Result<(), Box<dyn Error>> {
        while !INTERRUPTED.load(Relaxed) {
            let status = self.run_child();
            let status = status.map_err(|error| format!("cannot run a child process: {error}"))?;
            let mut ledger = self.ledger.lock();
            if let Some(reason) = ledger.unusable.take() {
                return Err(reason.into());
            }
            let has_ended_well = status.is_some_and(|status| status.success());
            if !has_ended_well && io::stderr().is_terminal() {
                // The child's bar is still there.
                let _ = writeln!(io::stderr());
            }
            if ledger.finished.is_some() || INTERRUPTED.load(Relaxed) {
                if !has_ended_well {
                    tracing::warn!("the driver did not shut down, so its caches may be incomplete");
                }
                break;
            }
            let crash = |status: ExitStatus| Death::Crash(status.to_string());
            let what = ledger.blame(status.map_or(Death::Hang(self.timeout), crash))?;
            let left = ledger.count(None);
            tracing::warn!("{what}; starting again with {left} pipelines to go");
        }
        Ok(())
    }

    /// `None` if it had to be killed.
    fn run_child(&mut self) -> io::Result<Option<ExitStatus>> {
        let mut child = Running(self.command.spawn()?);
        let pipes = child.0.stdin.take().zip(child.0.stdout.take());
        let (mut stdin, stdout) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        // A child that has died already is dealt with below.
        let _ = stdin.write_all(self.ledger.lock().plan.line()?.as_bytes());

        let (is_listening, listening) = bounded::<()>(0);
        let (ledger, launch) = (self.ledger.clone(), self.launch);
        thread::Builder::new().spawn(move || {
            News::receive_all(stdout, |news| ledger.lock().hear(news, launch.elapsed()));
            drop(is_listening);
        })?;

        let (mut last_look, mut interrupted) = (Instant::now(), None);
        let status = loop {
            if listening.recv_timeout(TICK) == Err(RecvTimeoutError::Disconnected) {
                thread::sleep(LAST_MOMENT);
            }
            if let Some(status) = child.0.try_wait()? {
                break Some(status);
            }
            if INTERRUPTED.load(Relaxed) && interrupted.is_none() {
                interrupted = Some(Instant::now());
                let _ = stdin.write_all(b"\n");
            }
            let passed = last_look.elapsed();
            last_look += passed;
            if (self.ledger.lock()).is_overdue_after(passed.min(LONGEST_GAP), self.timeout)
                || interrupted.is_some_and(|since| since.elapsed() > TIME_TO_OBEY)
            {
                break None;
            }
        };
        drop(child);
        // Its last words say what was in flight. A process that the driver started may hold the pipe.
        let _ = listening.recv_timeout(LONGEST_GAP);
        Ok(status)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both do nothing to a child that has been waited for.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
