//! The file that keeps the policy's docket for this driver.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::disk::folder::{Lock, StoreError};
use crate::disk::log::Log;
use crate::disk::record::{Format, Record};
use crate::policy::{Case, Cause, Docket, Incident, Launch, Subject};

const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// Looking up old keys costs time at each submit, so records that nothing claims go after this.
const STARTS_TO_CLAIM: u8 = 8;
/// Version 1's key for loading the saved cache, plus the cache's number.
const CACHE_LOAD_V1: u64 = u64::from_le_bytes(*b"VKPCACHE");

/// The file's one record. Version 1 had many, each of which is read as one of these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Incidents {
    pub docket: Docket,
    pub unclaimed: Unclaimed,
}

/// Records of version 1. They name pipelines by keys that have since changed, so each waits here
/// until its pipeline is submitted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unclaimed {
    records: Vec<Version1>,
    starts: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Version1 {
    Interrupted { key: u64 },
    Crashed { key: u64, run: u64 },
    Cleared { key: u64 },
    GiantBound { bound: u32 },
    GivenUp { key: u64 },
}

impl Record for Incidents {
    const FORMAT: Format = Format {
        kind: *b"INCD",
        version: 2,
    };

    fn upgrade(_version: u32, payload: &[u8]) -> Option<Self> {
        let mut incidents = Self::default();
        incidents.add_version_1(&[postcard::from_bytes(payload).ok()?]);
        Some(incidents)
    }
}

/// What is to be added to the file.
#[derive(Default)]
pub(super) struct News {
    pub version_1: Vec<Version1>,
    pub incidents: Vec<Incident>,
    /// Old keys whose records are now among the incidents.
    pub claimed: Vec<u64>,
}

impl Incidents {
    pub fn of(records: Vec<Self>) -> Self {
        let join = |mut all: Self, next: Self| {
            all.unclaimed.records.extend(next.unclaimed.records);
            let bound = next.docket.giant_bound().map(Incident::GiantBound);
            bound.iter().for_each(|bound| all.docket.apply(bound));
            all
        };
        records.into_iter().reduce(join).unwrap_or_default()
    }

    pub fn is_blank(&self) -> bool {
        self.docket.is_blank() && self.unclaimed.is_empty()
    }

    pub fn add(&mut self, news: &News) {
        self.add_version_1(&news.version_1);
        let unclaimed = &mut self.unclaimed;
        for incident in &news.incidents {
            self.docket.apply(incident);
            let is_start = matches!(incident, Incident::Started { .. });
            let counts = is_start && !unclaimed.is_empty();
            unclaimed.starts = unclaimed.starts.saturating_add(counts.into());
            if unclaimed.starts > STARTS_TO_CLAIM || *incident == Incident::Cleared {
                *unclaimed = Unclaimed::default();
            }
        }
        let is_claimed = |key| news.claimed.contains(&key);
        (unclaimed.records).retain(|record| !record.key().is_some_and(is_claimed));
    }

    fn add_version_1(&mut self, records: &[Version1]) {
        for &record in records {
            match record {
                Version1::GiantBound { bound } => self.docket.apply(&Incident::GiantBound(bound)),
                _ => self.unclaimed.records.push(record),
            }
        }
    }
}

impl Version1 {
    fn key(self) -> Option<u64> {
        match self {
            Self::Interrupted { key }
            | Self::Crashed { key, .. }
            | Self::Cleared { key }
            | Self::GivenUp { key } => Some(key),
            Self::GiantBound { .. } => None,
        }
    }
}

impl Unclaimed {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// Takes the case that version 1 had under `old_key`, for the pipeline that now has `key`.
    /// That version ran no control, so what it set aside is now only withheld.
    pub fn claim(&mut self, old_key: u64, key: u64) -> Option<Case> {
        let mut case = None;
        for record in (self.records).extract_if(.., |record| record.key() == Some(old_key)) {
            let found: &mut Case = case.get_or_insert_default();
            match record {
                Version1::Interrupted { .. } => found.deaths = found.deaths.max(1),
                Version1::Crashed { .. } => {
                    (found.deaths, found.crashes) = (1, 1);
                    found.withheld = Some(Cause::Crashed);
                }
                Version1::GivenUp { .. } => found.withheld = Some(Cause::KilledService),
                Version1::Cleared { .. } | Version1::GiantBound { .. } => case = None,
            }
        }
        case.map(|case| Case {
            subject: Subject {
                key,
                ..Subject::default()
            },
            ..case
        })
    }

    /// The key under which version 1 noted a death while it loaded the saved cache.
    pub(super) fn cache_load(&self) -> Option<u64> {
        let mut keys = self.records.iter().filter_map(|record| record.key());
        keys.find(|key| key.wrapping_sub(CACHE_LOAD_V1) < 512)
    }
}

/// This build of the game, and today. A patch changes the executable's size or its date.
pub(super) fn this_launch(content_version: Option<&str>) -> Launch {
    let since_epoch = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).ok();
    let build = std::env::current_exe().and_then(std::fs::metadata).ok();
    let game = build.and_then(|file| {
        let modified = since_epoch(file.modified().ok()?)?.as_nanos() as u64;
        Some(modified ^ file.len().rotate_left(32))
    });
    let now = since_epoch(SystemTime::now()).unwrap_or_default();
    let content = content_version.map(|version| xxhash_rust::xxh3::xxh3_64(version.as_bytes()));
    Launch {
        game: game.unwrap_or_default() ^ content.unwrap_or_default(),
        week: (now.as_secs() / WEEK.as_secs()) as u32,
    }
}

/// The file is small and seldom changes, so it is rewritten every time.
pub(super) fn save(log: &mut Log<Incidents>, lock: &Lock, news: &News) -> Result<(), StoreError> {
    let mut incidents = Incidents::of(log.read()?.records);
    incidents.add(news);
    log.rewrite(lock, [&incidents])
}
