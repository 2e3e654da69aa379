//! Runs a program cold, and times it from outside, so that both sides are timed alike.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use tools::{NO_DISK_CACHES, Result};

pub struct Run {
    /// From the spawn to the exit.
    pub seconds: f64,
    /// Of the largest process, plus what a supervisor holds of its own.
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
    let (mut log, mut killed, mut supervisor_mib) = (Vec::new(), false, 0.0);
    for line in BufReader::new(stderr).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        let is_enough = until.is_some_and(|until| line.contains(until));
        log.push((start.elapsed().as_secs_f64(), line));
        if log.len() == 1 {
            supervisor_mib = own_memory_if_supervisor(&child).unwrap_or(0.0);
        }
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
        peak_mib: peak_mib.map(|peak| peak + supervisor_mib),
        output,
        log,
    })
}

/// The MiB of a process that has a child, less the pages of files, which the two share.
fn own_memory_if_supervisor(process: &Child) -> Option<f64> {
    let read = |file| std::fs::read_to_string(format!("/proc/{0}/task/{0}/{file}", process.id()));
    read("children").ok().filter(|ids| !ids.is_empty())?;
    let status = read("status").ok()?;
    let kib = status.split_once("RssAnon:")?.1.split_whitespace().next()?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}

/// Whether it succeeded, and the peak resident memory of it or of a child, whichever is more.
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
