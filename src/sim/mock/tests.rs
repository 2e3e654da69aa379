use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use super::*;
use crate::description::Program;
use crate::sim::{Fault, Persona, ProgramCost};
use crate::vulkan::{DriverKind, ErrorKind};

const WORDS: &[u32] = &[0x0723_0203, 0x0001_0000, 0, 1, 0];
const NO_CACHE: vk::PipelineCache = vk::PipelineCache::null();

fn first_compile(persona: Persona, fault: Fault) -> MockDriver {
    MockDriver::new(
        Model::new(persona).faults(move |compile| (compile.index == 0).then_some(fault)),
    )
}

fn wait_for_in_flight(mock: &MockDriver, count: usize) {
    while mock.compiler().in_flight() < count {
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn it_reports_its_persona() {
    for (persona, kind) in [
        (Persona::MoltenVk, DriverKind::MoltenVk),
        (Persona::Plain, DriverKind::Other),
    ] {
        let mock = MockDriver::new(Model::new(persona));
        let device = mock.device();
        assert_eq!(
            (device.profile().kind, device.profile().cache_control),
            (kind, true)
        );
        assert_eq!(
            device
                .create_cache(&[], true)
                .unwrap()
                .data()
                .unwrap()
                .len(),
            32
        );
        drop(device);
        assert_eq!(mock.misuses_and_leaks(), [""; 0]);
    }
}

#[test]
fn a_lost_library_stays_failed_in_its_cache_and_is_told_in_moltenvks_words() {
    let mock = first_compile(Persona::MoltenVk, Fault::ServiceDies);
    let device = mock.device();
    let _listener = device.listen();
    let (cache, fresh) = (
        device.create_cache(&[], true).unwrap(),
        device.create_cache(&[], true).unwrap(),
    );
    let compile = |cache| device.diagnose(|| mock.compile(cache, WORDS));
    assert_eq!(
        compile(cache.raw()).unwrap_err().kind,
        ErrorKind::ServiceLost
    );
    assert!(
        compile(cache.raw())
            .unwrap_err()
            .message
            .contains("could not be compiled into pipeline")
    );
    assert!(compile(fresh.raw()).is_ok());
}

#[test]
fn a_plain_driver_keeps_no_failure() {
    let mock = first_compile(Persona::Plain, Fault::ServiceDies);
    let cache = mock.device().create_cache(&[], false).unwrap();
    assert_eq!(
        mock.compile(cache.raw(), WORDS),
        Err(vk::Result::ERROR_UNKNOWN)
    );
    assert!(mock.compile(cache.raw(), WORDS).is_ok());
}

#[test]
fn a_refusal_is_permanent_and_faults_see_the_programs_key() {
    let key = Program::new(WORDS).key();
    let model = Model::new(Persona::MoltenVk)
        .faults(move |compile| (compile.programs == [key]).then_some(Fault::Refused));
    let mock = MockDriver::new(model);
    let _listener = mock.device().listen();
    let error = mock
        .device()
        .diagnose(|| mock.compile(NO_CACHE, WORDS))
        .unwrap_err();
    assert_eq!(error.kind, ErrorKind::Permanent);
}

#[test]
fn it_sees_leaks_and_stale_handles() {
    let mock = MockDriver::new(Model::new(Persona::MoltenVk));
    let destroyed = mock.device().create_cache(&[], true).unwrap().raw();
    let pipeline = mock.compile(destroyed, WORDS).unwrap();
    assert_eq!(
        mock.misuses_and_leaks(),
        [
            "PIPELINE_CACHE 1 was used when it did not exist",
            "a PIPELINE leaked"
        ]
    );
    for _ in 0..2 {
        // SAFETY: the mock checks handles rather than trust them.
        unsafe { mock.raw.destroy_pipeline(pipeline, None) };
    }
    assert_eq!(
        mock.misuses()[1],
        "PIPELINE 3 was destroyed when it did not exist"
    );
}

#[test]
fn it_sees_a_one_user_cache_shared_and_destroyed_in_use() {
    let mock = first_compile(Persona::MoltenVk, Fault::Hangs);
    let cache = mock.device().create_cache(&[], true).unwrap();
    let raw = cache.raw();
    thread::scope(|scope| {
        for count in 1..=2 {
            scope.spawn(|| assert!(mock.compile(raw, WORDS).is_err()));
            wait_for_in_flight(&mock, count);
        }
        mock.compiler().kill_service();
    });
    assert!(mock.misuses()[0].contains("by two calls at once"));

    let mock = first_compile(Persona::MoltenVk, Fault::Hangs);
    let cache = mock.device().create_cache(&[], false).unwrap();
    let raw = cache.raw();
    thread::scope(|scope| {
        scope.spawn(|| mock.compile(raw, WORDS));
        wait_for_in_flight(&mock, 1);
        drop(cache);
        mock.compiler().kill_service();
    });
    assert!(mock.misuses()[0].contains("destroyed while in use"));
}

#[test]
fn many_threads_all_wake_and_never_beat_the_bound() {
    let model = Model::new(Persona::MoltenVk)
        .speed(200.0)
        .costs(|key, _| ProgramCost::drawn(key).specialized());
    let mock = MockDriver::new(model);
    let (cache, start) = (
        mock.device().create_cache(&[], false).unwrap(),
        Barrier::new(16),
    );
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                start.wait();
                for program in 0..20 {
                    mock.compile(cache.raw(), &[program]).unwrap();
                }
            });
        }
    });
    let report = mock.compiler().report();
    assert_eq!(
        (
            report.tally.pipelines,
            report.tally.library_compiles,
            report.programs
        ),
        (320, 20, 20)
    );
    assert!(report.busy_s >= report.bound_s && report.bound_s > 0.0);
}
