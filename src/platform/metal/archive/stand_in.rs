//! A stand-in for Metal that writes real files and can be told to misbehave.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;

use super::Metal;
use super::batches::SLOW;

pub const LOST: &str = "the service died";

/// A pipeline is a number, and an archive is a list of them.
#[derive(Default)]
pub struct StandIn {
    /// No archive takes these.
    pub unaddable: Vec<u64>,
    /// These spoil the archive that they are in.
    pub unsavable: Vec<u64>,
    /// These never compile.
    pub broken: Vec<u64>,
    /// These take the service down.
    pub killers: Vec<u64>,
    pub slow: Vec<u64>,
    pub opens_nothing: bool,
    pub compiled: Mutex<Vec<u64>>,
    pub seconds: AtomicU64,
    /// Held by a test to keep a save from ending.
    pub disk: Mutex<()>,
    /// Has one more owner for each open archive.
    pub open_archives: Arc<()>,
}

impl StandIn {
    fn compile(&self, pipeline: u64) -> Result<u64, String> {
        self.compiled.lock().push(pipeline);
        if self.slow.contains(&pipeline) {
            self.seconds.fetch_add(SLOW.as_secs(), SeqCst);
        }
        if self.killers.contains(&pipeline) {
            Err(LOST.into())
        } else if self.broken.contains(&pipeline) {
            Err("too many registers".into())
        } else {
            Ok(pipeline)
        }
    }
}

impl Metal for StandIn {
    type Archive = (Vec<u64>, Arc<()>);
    type Pipeline = u64;
    type State = u64;
    type Error = String;

    fn open(&self, file: Option<&Path>) -> Result<Self::Archive, String> {
        if self.opens_nothing {
            return Err("unsupported".into());
        }
        // Panics on a damaged file, as Metal might.
        let held = file.map(|file| serde_json::from_slice(&fs::read(file).unwrap()).unwrap());
        Ok((held.unwrap_or_default(), self.open_archives.clone()))
    }

    fn add(&self, archive: &mut Self::Archive, pipeline: &u64) -> Result<(), String> {
        if self.unaddable.contains(pipeline) {
            return Err("unexpected element".into());
        }
        if self.broken.contains(pipeline) {
            return Err("compilation failure".into());
        }
        archive.0.push(self.compile(*pipeline)?);
        Ok(())
    }

    fn save(&self, archive: &mut Self::Archive, file: &Path) -> Result<(), String> {
        let _disk = self.disk.lock();
        if archive
            .0
            .iter()
            .any(|pipeline| self.unsavable.contains(pipeline))
        {
            return Err("internal error".into());
        }
        fs::write(file, serde_json::to_vec(&archive.0).unwrap()).map_err(|error| error.to_string())
    }

    fn create(&self, pipeline: &u64, from: Option<&Self::Archive>) -> Result<u64, String> {
        match from {
            Some(archive) if archive.0.contains(pipeline) => Ok(*pipeline),
            Some(_) => Err("archive miss".into()),
            None => self.compile(*pipeline),
        }
    }

    fn now(&self) -> Duration {
        Duration::from_secs(self.seconds.load(SeqCst))
    }
}
