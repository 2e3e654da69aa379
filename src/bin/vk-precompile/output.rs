//! A command's result on stdout, and the log and the progress bar on stderr.

use std::error::Error;
use std::io::{self, Write};
use std::sync::LazyLock;

use indicatif::{ProgressBar, ProgressDrawTarget};
use vk_precompile::archive::{Kind, Recorded};

/// An error is one line for the user, and means [`Status::Unusable`].
pub type Outcome = Result<Report, Box<dyn Error>>;

/// Hidden until a command shows it. The log is written around it.
pub static BAR: LazyLock<ProgressBar> =
    LazyLock::new(|| ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden()));

/// The exit status.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    PipelineFailed = 1,
    Unusable = 2,
    Interrupted = 130,
}

impl Status {
    /// A normal exit would run the driver's destructors under a compile that is still running.
    pub fn exit_at_once(self) -> ! {
        #[cfg(unix)]
        // SAFETY: it only ends the process.
        unsafe {
            libc::_exit(self as i32)
        }
        #[cfg(windows)]
        {
            use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};
            // SAFETY: it only ends the process.
            unsafe { TerminateProcess(GetCurrentProcess(), self as u32) };
            std::process::exit(self as i32)
        }
    }
}

pub struct Report {
    pub json: serde_json::Value,
    pub lines: Vec<String>,
    pub status: Status,
    /// A compile is still running, so the driver must not be unloaded.
    pub driver_is_busy: bool,
}

impl Report {
    pub fn new(json: serde_json::Value, lines: Vec<String>) -> Self {
        Self {
            json,
            lines,
            status: Status::Success,
            driver_is_busy: false,
        }
    }

    pub fn print(self, as_json: bool) -> Result<Status, Box<dyn Error>> {
        let text = if as_json {
            self.json.to_string()
        } else {
            self.lines.join("\n")
        };
        match writeln!(io::stdout(), "{text}") {
            // A reader such as `head` may have seen enough.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(format!("the result could not be written: {error}").into())
            }
            _ => Ok(self.status),
        }
    }
}

/// Lines of cells, with the columns aligned.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Vec<String> {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("  {cell:width$}"));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

pub fn start_log() {
    let log = tracing_subscriber::fmt().without_time().with_target(false);
    log.log_internal_errors(false)
        .with_writer(|| AroundBar)
        .init();
}

struct AroundBar;

impl Write for AroundBar {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        BAR.suspend(|| io::stderr().write_all(event))
            .map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The kind and the entry's hash, by which Fossilize's tools find it too.
pub fn pipeline_name(recorded: &Recorded) -> String {
    let kind = match recorded.kind {
        Kind::Graphics => "graphics",
        Kind::Compute => "compute",
        Kind::RayTracing => "ray tracing",
    };
    format!("{kind} {:016x}", recorded.hash)
}
