use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use ash::vk;
use vk_precompile::description::{Binding, PipelineLayout, SetLayout, Stage};
use vk_precompile::vulkan::Device;
use vk_precompile::{Config, Description, FailureKind, Precompiler, Program, Request};

use crate::generate::Shader;
use crate::support::{self, wait_until};
use crate::{LONG, compute, program, workers};

#[test]
fn a_start_builds_each_pipeline_once_and_leaks_nothing() {
    let device = support::device();
    let precompiler = Precompiler::new(device.share(), workers(3)).unwrap();
    let pipelines: Vec<_> = (0..20)
        .map(|seed| precompiler.submit(compute(program(seed % 10))))
        .collect();
    assert!(precompiler.wait_for_handoff(LONG));

    let progress = precompiler.progress();
    assert_eq!(
        (progress.done, progress.total, progress.fraction),
        (10, 10, 1.0)
    );
    for (first, second) in pipelines.iter().zip(&pipelines[10..]) {
        assert_eq!(first.try_get(), Some(second.get().unwrap()));
        assert!(first.layout().is_some());
    }
    let counters = precompiler.counters();
    assert_eq!((counters.built, counters.ready, counters.late), (10, 10, 0));

    precompiler.shutdown(LONG).unwrap();
    assert_eq!(pipelines[0].try_get(), None);
    assert_eq!(
        pipelines[0].get().unwrap_err().kind(),
        FailureKind::ShutDown
    );
    let too_late = precompiler.submit(compute(program(99)));
    assert_eq!(too_late.get().unwrap_err().kind(), FailureKind::ShutDown);
}

#[test]
fn equal_programs_are_translated_once() {
    let device = support::device();
    let precompiler = Precompiler::new(device.share(), workers(2)).unwrap();
    let translations = Arc::new(AtomicU32::new(0));
    let translated = || {
        let translations = translations.clone();
        Program::translated(7, 1, move || {
            translations.fetch_add(1, SeqCst);
            Ok(Shader::compute(7, 400).spirv())
        })
    };
    precompiler.prepare(translated());
    assert!(precompiler.wait_for_handoff(LONG));
    assert_eq!(translations.load(SeqCst), 1);

    precompiler.submit(compute(translated())).get().unwrap();
    assert_eq!(translations.load(SeqCst), 1);
}

#[test]
fn each_kind_of_bad_pipeline_fails_by_itself_with_its_reason() {
    let device = support::device();
    let precompiler = Precompiler::new(device.share(), workers(2)).unwrap();
    let huge = PipelineLayout::default().push_constants(vk::ShaderStageFlags::COMPUTE, 1 << 20);
    // SAFETY: neither closure returns a pipeline.
    let (panics, refused) = unsafe {
        (
            Request::closure(1, [], |_| panic!("boom")),
            Request::closure(2, [], |_| Err(vk::Result::ERROR_UNKNOWN)),
        )
    };
    let cases = [
        (panics, FailureKind::Panicked, "boom"),
        (refused, FailureKind::Driver, "UNKNOWN"),
        (
            compute(Program::translated(1, 1, || Err("bad opcode".into()))).into(),
            FailureKind::Program,
            "bad opcode",
        ),
        (
            compute(Program::translated(2, 1, || panic!("bang"))).into(),
            FailureKind::Program,
            "bang",
        ),
        (
            compute(Program::new([1, 2, 3])).into(),
            FailureKind::Program,
            "SPIR-V",
        ),
        (
            Description::compute(Stage::compute(program(1)), huge).into(),
            FailureKind::Unsupported,
            "ush",
        ),
    ]
    .map(|(request, kind, text)| (precompiler.submit(request), kind, text));
    let healthy = precompiler.submit(compute(program(1)));
    assert!(precompiler.wait_for_all(LONG));

    for (pipeline, kind, text) in cases {
        let failure = pipeline.get().unwrap_err();
        assert_eq!(failure.kind(), kind, "{failure}");
        assert!(failure.to_string().contains(text), "{failure}");
    }
    healthy.get().unwrap();
    let counters = precompiler.counters();
    assert_eq!(
        (counters.built, counters.failed, counters.unsupported),
        (1, 5, 1)
    );
}

#[test]
fn with_no_warm_a_pipeline_is_built_only_when_asked_for() {
    let device = support::device();
    let config = Config {
        no_warm: true,
        ..workers(2)
    };
    let precompiler = Precompiler::new(device.share(), config).unwrap();
    let [drawn, dispatched, unused] =
        [1, 2, 3].map(|seed| precompiler.submit(compute(program(seed))));
    assert!(precompiler.wait_for_all(LONG));
    assert_eq!(precompiler.counters().built, 0);

    assert_eq!(drawn.try_get(), None);
    wait_until("the draw's pipeline", || drawn.try_get().is_some());
    dispatched.get().unwrap();
    assert_eq!(unused.outcome(), None);
    assert_eq!(precompiler.counters().missed, 2);
}

#[test]
fn the_trace_is_json_whatever_the_names() {
    let device = support::device();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let config = Config {
        trace: Some(path.clone()),
        ..workers(2)
    };
    let precompiler = Precompiler::new(device.share(), config).unwrap();
    let name = "\"]}\n<sky> é";
    let _sky = precompiler.submit(Request::from(compute(program(1))).named(name));
    assert!(precompiler.wait_for_handoff(LONG));
    precompiler.present();
    precompiler.shutdown(Duration::MAX).unwrap();

    let trace: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let event = |name: &str| {
        let mut events = trace["traceEvents"].as_array().unwrap().iter();
        events.find(|event| event["name"] == name).unwrap().clone()
    };
    assert_eq!(event(name)["args"]["class"], "ordinary");
    assert_eq!(event(name)["args"]["waited_for"], "a free worker");
    assert!(event("hand-off")["ts"].as_f64() <= event("first frame")["ts"].as_f64());
}

#[test]
fn a_hosts_driver_decides_what_a_request_may_ask() {
    // With no validation layer, which would object as our own checks do.
    let own = Device::headless().unwrap();
    // SAFETY: the handles belong together, and `own` outlives the precompiler.
    let hosts =
        unsafe { Device::from_host(own.entry(), own.instance(), own.physical(), own.raw()) };
    let buffer = |binding| {
        let (kind, stage) = (
            vk::DescriptorType::STORAGE_BUFFER,
            vk::ShaderStageFlags::COMPUTE,
        );
        Binding::new(binding, kind, stage)
    };
    let layout = PipelineLayout::new([SetLayout::new([buffer(0)])]);
    let too_wide = layout.push_constants(vk::ShaderStageFlags::COMPUTE, 1024);
    let description = Description::compute(Stage::compute(program(1)), too_wide);

    let result_on = |device| {
        let precompiler = Precompiler::new(device, workers(1)).unwrap();
        let result = precompiler.submit(description.clone()).get();
        precompiler.shutdown(LONG).unwrap();
        result.map(drop).map_err(|failure| failure.kind())
    };
    assert_eq!(result_on(hosts), Ok(()));
    assert_eq!(result_on(own.clone()), Err(FailureKind::Unsupported));
}
