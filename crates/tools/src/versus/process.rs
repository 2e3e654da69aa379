//! Runs a program cold, and times it from outside, so that both sides are timed alike.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use tools::{NO_DISK_CACHES, Result};

pub struct Run {
    /// From the spawn to the exit.
    pub seconds: f64,
    pub peak_mib: Option<f64>,
    pub output: String,
    /// Each line of the log, with the seconds from the spawn to its arrival.
    pub log: Vec<(f64, String)>,
}

impl Run {
    pub fn time_of(&self, text: &str) -> Result<f64> {
        let line = self.log.iter().find(|line| line.1.contains(text));
        Ok(line.ok_or(format!("the log lacks {text:?}"))?.0)
    }
}

/// Runs to the end, or is killed once it logs `until`.
pub fn run(command: &mut Command, until: Option<&str>) -> Result<Run> {
    command.envs(NO_DISK_CACHES);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let start = Instant::now();
    let mut child = command
        .spawn()
        .map_err(|error| format!("{command:?}: {error}"))?;
    let (stdout, stderr) = child
        .stdout
        .take()
        .zip(child.stderr.take())
        .ok_or("no pipes")?;
    let (mut log, mut killed) = (Vec::new(), false);
    for line in BufReader::new(stderr).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        let is_enough = until.is_some_and(|until| line.contains(until));
        log.push((start.elapsed().as_secs_f64(), line));
        if is_enough {
            child.kill()?;
            killed = true;
            break;
        }
    }
    // At most one line of JSON, which the pipe held meanwhile.
    let output = std::io::read_to_string(stdout)?;
    let (succeeded, peak_mib) = wait(child)?;
    let seconds = start.elapsed().as_secs_f64();
    if !succeeded && !killed {
        let last: Vec<_> = log.iter().rev().take(5).rev().map(|line| &line.1).collect();
        return Err(format!("{command:?} failed: {last:#?}").into());
    }
    Ok(Run {
        seconds,
        peak_mib,
        output,
        log,
    })
}

/// Whether it succeeded, and its peak resident memory.
#[cfg(target_os = "linux")]
fn wait(child: Child) -> Result<(bool, Option<f64>)> {
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, the pointers are writable, and the child is not reaped.
    let (its, ours) = unsafe {
        let (mut its, mut ours) = std::mem::zeroed::<(libc::rusage, libc::rusage)>();
        if libc::wait4(child.id() as i32, &mut status, 0, &mut its) < 0 {
            return Err(std::io::Error::last_os_error().into());
        }
        libc::getrusage(libc::RUSAGE_SELF, &mut ours);
        (its.ru_maxrss, ours.ru_maxrss)
    };
    // A child starts out with its parent's peak, so only a higher one is its own.
    Ok((status == 0, (its > ours).then_some(its as f64 / 1024.0)))
}

#[cfg(not(target_os = "linux"))]
fn wait(mut child: Child) -> Result<(bool, Option<f64>)> {
    Ok((child.wait()?.success(), None))
}
