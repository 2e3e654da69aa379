//! The fuzzer's way in.

use super::driver_cache::DriverCache;
use super::history::{History, Sample, Timing};
use super::incidents::{Incidents, News};
use crate::disk::record::{self, Record};
use crate::list::programs::{Kept, Place};
use crate::list::{Entry, Origins, Times};
use crate::policy::{Forecast, Usage};

/// Reads `bytes` as each kind of stored file, and as a program that prediction looks at.
pub fn fuzz_stored(bytes: &[u8]) {
    let timings = records::<Timing>(bytes);
    let history = History::new(&timings);
    for Timing {
        pipeline, seconds, ..
    } in timings
    {
        history.lesson(
            pipeline,
            None,
            Sample {
                least_s: 0.0,
                most_s: seconds,
            },
        );
    }
    let deaths = Vec::from_iter(super::journal::death_in(bytes, 0));
    let launch = Default::default();
    let mut incidents = Incidents::of(records(bytes));
    incidents.add(&News {
        version_1: super::journal::version_1_in(bytes, 0).collect(),
        incidents: vec![crate::policy::Incident::Started { launch, deaths }],
        claimed: Vec::new(),
    });
    for case in incidents.docket.cases() {
        incidents.docket.standing(&case.subject, false);
    }
    let entries = records::<Entry>(bytes);
    let (own, mut seeds) = (Times::of(&entries), Usage::default());
    seeds.join(&own.usage);
    Forecast::new(own.usage, &seeds, 0);
    let origins = Origins::new(&entries);
    for origin in origins.translations.values() {
        origins.successors.current(origin.version);
    }
    records::<Place>(bytes);
    records::<Kept>(bytes);
    records::<DriverCache>(bytes);
    crate::predict::Interface::of(&bytemuck::pod_collect_to_vec(&bytes[..bytes.len() & !3]));
}

/// Also as bare payloads, since a fuzzer does not get past a checksum.
fn records<R: Record>(bytes: &[u8]) -> Vec<R> {
    R::FORMAT.check(bytes, 0);
    R::upgrade(1, bytes);
    let (mut framed, mut bare) = (bytes, bytes);
    let payloads = std::iter::from_fn(|| {
        let record;
        (record, bare) = postcard::take_from_bytes(bare).ok()?;
        Some(record)
    });
    std::iter::from_fn(|| record::decode(&mut framed))
        .chain(payloads)
        .collect()
}
