//! What the supervisor and its child say to each other, as lines of JSON.
//!
//! The child's stdin carries a [`Plan`]. Any byte after that interrupts the child, and the end of
//! the stream means that the supervisor is gone. Its stdout carries [`News`].

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::INTERRUPTED;
use crate::output::Status;

/// Starts each piece of news, since drivers and layers print to stdout too. JSON never holds it.
const MARK: u8 = 0x1e;

/// What earlier children found out. Pipelines go by their keys.
#[derive(Default, Serialize, Deserialize)]
pub struct Plan {
    /// For each entry of the archives, once a child has counted them.
    pub fates: Vec<Option<Fate>>,
    /// In flight at a death. Each is compiled with nothing beside it.
    pub suspects: FxHashSet<u64>,
    /// Each fails for this reason, and never reaches the driver.
    pub culprits: FxHashMap<u64, String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    Built,
    Failed,
    Unsupported,
    /// The list of `--first` has the same pipeline under another hash, and it is counted there.
    Listed,
}

#[derive(Serialize, Deserialize)]
pub enum News {
    /// The archives have this many pipeline entries.
    Counted(usize),
    IsOnMetal,
    Began(u64),
    Ended(u64),
    /// An entry's place in the archives, its fate, and the reason if it is unsupported.
    Settled(usize, Fate, Option<String>),
    /// So many more compiles were tried again.
    Retried(u64),
    /// The hand-off came this long ago.
    HandedOff(Duration),
    /// Nothing more will be built, and only saving is left.
    Finished,
    Unusable(String),
}

impl Plan {
    pub fn fate(&self, entry: usize) -> Option<Fate> {
        *self.fates.get(entry)?
    }

    pub fn line(&self) -> serde_json::Result<String> {
        Ok(serde_json::to_string(self)? + "\n")
    }

    /// Reads the plan, and from then on obeys the supervisor on a thread of its own.
    pub fn receive() -> io::Result<Self> {
        let mut line = String::new();
        io::stdin().read_line(&mut line)?;
        thread::Builder::new().stack_size(64 << 10).spawn(|| {
            while io::stdin().read_exact(&mut [0]).is_ok() {
                INTERRUPTED.store(true, Relaxed);
            }
            Status::Interrupted.exit_at_once()
        })?;
        Ok(serde_json::from_str(&line)?)
    }
}

impl News {
    /// In one write, so that it is out before a crash and whole among other output.
    pub fn send(self) {
        let mut line = vec![MARK];
        if serde_json::to_writer(&mut line, &self).is_ok() {
            line.push(b'\n');
            // Only a supervisor that is gone does not listen, and that ends this process.
            let _ = io::stdout().write_all(&line);
        }
    }

    /// Reads a child's stdout to its end. What is not news goes to the log's stream.
    pub fn receive_all(stdout: impl Read, mut take: impl FnMut(Self)) {
        for line in BufReader::new(stdout).split(b'\n').map_while(Result::ok) {
            let mut parts = line.rsplitn(2, |&byte| byte == MARK);
            let (last, before) = (parts.next().unwrap_or_default(), parts.next());
            let _ = match before.zip(serde_json::from_slice(last).ok()) {
                Some((before, news)) => {
                    take(news);
                    io::stderr().write_all(before)
                }
                None => io::stderr().write_all(&[&line[..], b"\n"].concat()),
            };
        }
    }
}

#[test]
fn news_is_found_among_a_drivers_own_output() {
    let stdout = b"{\"Began\":1}\n\x1e{\"Began\":2}\nhalf a line\x1e{\"Began\":3}\n\x1e{\"Beg";
    let mut begun = Vec::new();
    News::receive_all(&stdout[..], |news| {
        if let News::Began(key) = news {
            begun.push(key);
        }
    });
    assert_eq!(begun, [2, 3]);
}
