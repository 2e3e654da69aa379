//! The error paths. The paths that work are tested from C, in `tests/ffi`.

use std::ffi::{CStr, CString, c_void};
use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::ptr::{self, null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use ash::vk::{self, Handle};

use super::boundary::call;
use super::error::VkpResult::{self, *};
use super::error::vkp_last_error;
use super::{config::*, describe::*, log::*, pipeline::*, precompiler::*};
use super::{program::*, reports::*, setup::*, submit::*};
use crate::{Config, Counters, Device, Goal};

const UNLISTED: MaybeUninit<VkpNeed> = MaybeUninit::new(VkpNeed::VkpNeedUnlisted);
const POWER: &[u8] = include_bytes!("../../../shaders/power.comp.spv");

/// Each call is given pointers that are null or valid, as the header asks.
macro_rules! c {
    ($($call:tt)*) => {{
        // SAFETY: see above.
        unsafe { $($call)* }
    }};
}

mod libraries;
mod requests;

fn last_error() -> String {
    c!(CStr::from_ptr(vkp_last_error()))
        .to_str()
        .unwrap()
        .into()
}

#[track_caller]
fn assert_fails(result: VkpResult, code: VkpResult, text: &str) {
    let error = last_error();
    assert!(
        result == code && error.contains(text),
        "{result:?}: {error}"
    );
}

#[track_caller]
fn assert_null(result: VkpResult, argument: &str) {
    assert_fails(result, VkpErrorArgument, &format!("`{argument}` is null"));
}

fn host(device: &Device) -> VkpHost<'static> {
    VkpHost {
        get_instance_proc_addr: Some(device.entry().static_fn().get_instance_proc_addr),
        instance: device.instance().handle(),
        physical_device: device.physical(),
        device: device.raw().handle(),
        instance_info: None,
        device_info: None,
    }
}

#[test]
fn a_null_handle_is_an_error_that_clears_the_output() {
    let mut pipeline = ptr::dangling_mut();
    let mut program = ptr::dangling_mut();
    let mut progress = VkpProgress {
        total: 9,
        ..Default::default()
    };
    let mut raw = vk::Pipeline::from_raw(1);
    assert_null(
        c!(vkp_submit_graphics(
            None,
            None,
            null(),
            UNLISTED,
            &mut pipeline
        )),
        "precompiler",
    );
    assert_null(
        c!(vkp_prewarm_compute(None, None, null(), UNLISTED)),
        "precompiler",
    );
    assert_null(
        c!(vkp_program_create(None, null(), 0, null(), &mut program)),
        "precompiler",
    );
    assert_null(
        c!(vkp_describe_sampler(None, vk::Sampler::null(), None)),
        "precompiler",
    );
    assert_null(c!(vkp_progress(None, &mut progress)), "precompiler");
    assert_null(vkp_wait_for_handoff(None, u64::MAX), "precompiler");
    assert_null(vkp_shutdown(None, u64::MAX), "precompiler");
    assert_null(c!(vkp_pipeline_get(None, &mut raw)), "pipeline");
    assert_null(vkp_pipeline_outcome(None), "pipeline");
    assert_null(c!(vkp_translation_fail(None, null())), "translation");
    assert!(pipeline.is_null() && program.is_null() && raw.is_null() && progress.total == 0);

    assert!(vkp_pipeline_try_get(None).is_null());
    assert_eq!(last_error(), "vkp_pipeline_try_get: `pipeline` is null");
    assert!(vkp_pipeline_layout(None).is_null() && vkp_program_module(None).is_null());
    assert!(c!(vkp_pipeline_retain(null_mut())).is_null());
    c!(vkp_pipeline_release(null_mut()));
    c!(vkp_program_release(null_mut()));
    c!(vkp_setup_destroy(null_mut()));
    c!(vkp_destroy(null_mut()));
    assert_eq!(last_error(), "vkp_program_module: `program` is null");
    assert_eq!(std::thread::spawn(last_error).join().unwrap(), "");
}

#[test]
fn a_host_with_a_part_missing_is_refused() {
    unsafe extern "system" fn knows_nothing(
        _: vk::Instance,
        _: *const std::ffi::c_char,
    ) -> vk::PFN_vkVoidFunction {
        None
    }
    let device = Device::headless().unwrap();
    let create = |change: fn(&mut VkpHost<'static>)| {
        let (mut host, mut vkp) = (host(&device), ptr::dangling_mut());
        change(&mut host);
        let result = c!(vkp_create(Some(&host), None, &mut vkp));
        assert!(vkp.is_null());
        result
    };
    assert_null(
        create(|host| host.instance = vk::Instance::null()),
        "instance",
    );
    assert_null(
        create(|host| host.physical_device = Default::default()),
        "physical_device",
    );
    assert_null(create(|host| host.device = vk::Device::null()), "device");
    assert_null(
        create(|host| host.get_instance_proc_addr = None),
        "get_instance_proc_addr",
    );
    let result = create(|host| host.get_instance_proc_addr = Some(knows_nothing));
    assert_fails(result, VkpErrorArgument, "does not know vkCreateInstance");
    assert_null(c!(vkp_create(None, None, &mut null_mut())), "host");
    assert_null(
        c!(vkp_create(Some(&host(&device)), None, null_mut())),
        "out",
    );
}

#[test]
fn zeros_are_the_default_configuration_and_each_member_is_read() {
    let config = |given: &VkpConfig| c!(read(Some(given))).ok().unwrap();
    assert_eq!(config(&VkpConfig::default()), Config::default());
    let lists = [c"a.foz".as_ptr(), c"b.foz".as_ptr()];
    let switch = VkpSwitch {
        name: c"RX_VK_GIANT_COMPILES".as_ptr(),
        value: c"2".as_ptr(),
    };
    let given = VkpConfig {
        state_dir: c"état".as_ptr(),
        seed_lists: lists.as_ptr(),
        seed_list_count: 2,
        switches: &switch,
        switch_count: 1,
        bundled_metal_archives: c"metal".as_ptr(),
        stack_bytes: 1 << 24,
        finish_all: true,
        discard_pipelines: true,
    };
    let expected = Config {
        state_dir: Some("état".into()),
        seed_lists: ["a.foz", "b.foz"].map(PathBuf::from).into(),
        giant_compiles: 2,
        bundled_metal_archives: Some("metal".into()),
        stack_bytes: 1 << 24,
        goal: Goal::FinishAll,
        keep_pipelines: false,
        ..Config::default()
    };
    assert_eq!(config(&given), expected);
}

#[test]
fn a_bad_configuration_names_its_fault() {
    let apply = |config| c!(vkp_set_metal_cache_dir(Some(&config)));
    let set = |name: &CStr, value: Option<&CStr>| {
        let switch = VkpSwitch {
            name: name.as_ptr(),
            value: value.map_or(null(), CStr::as_ptr),
        };
        apply(VkpConfig {
            switches: &switch,
            switch_count: 1,
            ..Default::default()
        })
    };
    assert_fails(
        set(c"WORKERS", Some(c"2")),
        VkpErrorArgument,
        "no switch named \"WORKERS\"",
    );
    assert_fails(
        set(c"RX_VK_WORKERS", Some(c"many")),
        VkpErrorArgument,
        "a whole number",
    );
    assert_null(set(c"RX_VK_WORKERS", None), "switches[i].value");
    let lists = |seed_lists, seed_list_count| {
        apply(VkpConfig {
            seed_lists,
            seed_list_count,
            ..Default::default()
        })
    };
    assert_null(lists(null(), 1), "seed_lists");
    assert_null(lists(&null(), 1), "seed_lists[i]");
    assert_fails(lists(&null(), usize::MAX), VkpErrorArgument, "cannot have");
}

#[test]
fn the_setup_gives_vulkans_own_results() {
    let entry = crate::vulkan::load_entry().unwrap();
    let loader = Some(entry.static_fn().get_instance_proc_addr);
    let (mut instance, mut setup) = (vk::Instance::null(), null_mut());
    let mut create = |info| c!(vkp_setup_instance(loader, info, &mut instance, &mut setup));
    let missing = [c"VK_EXT_no_such_thing".as_ptr()];
    let plain = vk::InstanceCreateInfo::default();
    let greedy = plain.enabled_extension_names(&missing);
    assert_eq!(create(None), vk::Result::ERROR_INITIALIZATION_FAILED);
    assert_eq!(last_error(), "vkp_setup_instance: `info` is null");
    assert_eq!(
        create(Some(&greedy)),
        vk::Result::ERROR_EXTENSION_NOT_PRESENT
    );
    assert_eq!(create(Some(&plain)), vk::Result::SUCCESS);

    let foreign = vk::Device::from_raw(1);
    let result = c!(vkp_create_from_setup(
        setup.as_ref(),
        foreign,
        None,
        &mut null_mut()
    ));
    assert_fails(result, VkpErrorArgument, "not made with this `setup`");
    c!(vkp_setup_destroy(setup));
    c!(ash::Instance::load(entry.static_fn(), instance).destroy_instance(None));
}

#[test]
fn c_has_every_counter() {
    assert_eq!(
        size_of::<VkpCounters>(),
        size_of::<Counters>(),
        "add it to VkpCounters"
    );
}

/// In a process of its own, which has the only log and panic hook, and a stderr to look at.
#[test]
fn our_panics_are_logged_and_others_keep_their_hook() {
    unsafe extern "C" fn print(_: *mut c_void, level: VkpLogLevel, line: *const std::ffi::c_char) {
        println!("{level:?} {:?}", CString::from(c!(CStr::from_ptr(line))));
    }
    if std::env::var_os("VK_PRECOMPILE_TEST_ISOLATED").is_some() {
        assert_eq!(c!(vkp_set_log(Some(print), null_mut())), VkpOk);
        assert_fails(
            call("f", || panic!("in a\0call")),
            VkpErrorInternal,
            "in a\\0call",
        );
        for name in ["vk-worker", "the host's"] {
            let thread = std::thread::Builder::new().name(name.into());
            let panicked = thread.spawn(move || panic!("on {name}")).unwrap().join();
            assert!(panicked.is_err());
        }
        return;
    }
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args([
            std::thread::current().name().unwrap(),
            "--exact",
            "--nocapture",
        ])
        .env("VK_PRECOMPILE_TEST_ISOLATED", "1")
        .output()
        .unwrap();
    let [log, printed] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success(), "{log}{printed}");
    assert_eq!(log.matches("VkpLogError").count(), 2, "{log}");
    assert!(
        log.contains("on vk-worker") && log.contains("mod.rs"),
        "{log}"
    );
    assert_eq!(printed.matches("panicked").count(), 1, "{printed}");
    assert!(printed.contains("on the host's"), "{printed}");
}
