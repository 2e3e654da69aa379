//! Pipelines and programs that are refused, or fail.

use super::*;

/// Runs `test` with a precompiler, and then shuts it down.
pub(super) fn with_precompiler(test: impl FnOnce(Option<&VkpPrecompiler>)) {
    let device = Device::headless().unwrap();
    let mut vkp = null_mut();
    assert_eq!(c!(vkp_create(Some(&host(&device)), None, &mut vkp)), VkpOk);
    test(c!(vkp.as_ref()));
    assert_eq!(vkp_shutdown(c!(vkp.as_ref()), u64::MAX), VkpOk);
    c!(vkp_destroy(vkp));
}

/// Blocks for the pipeline's failure, and releases it.
fn failure_of(pipeline: *mut VkpPipeline) -> VkpResult {
    let (handle, mut raw) = (c!(pipeline.as_ref()), vk::Pipeline::from_raw(1));
    let result = c!(vkp_pipeline_get(handle, &mut raw));
    assert!(raw.is_null() && vkp_pipeline_try_get(handle).is_null());
    assert_eq!(vkp_pipeline_outcome(handle), result);
    c!(vkp_pipeline_release(pipeline));
    result
}

unsafe extern "C" fn count(counter: *mut c_void) {
    c!(&*counter.cast::<AtomicU32>()).fetch_add(1, SeqCst);
}

unsafe extern "C" fn refuse(
    _: *mut c_void,
    _: vk::PipelineCache,
    _: *const vk::ShaderModuleCreateInfo<'_>,
    _: *mut vk::Pipeline,
) -> vk::Result {
    vk::Result::ERROR_FEATURE_NOT_PRESENT
}

fn refusing(destroyed: &AtomicU32) -> VkpCallback {
    VkpCallback {
        key: 1,
        create: Some(refuse),
        user_data: ptr::from_ref(destroyed).cast_mut().cast(),
        destroy: Some(count),
        programs: null(),
        program_count: 0,
    }
}

#[test]
fn a_bad_create_info_is_refused_with_its_cause() {
    with_precompiler(|vkp| {
        let (layout, mut program) = (vk::PipelineLayout::from_raw(1), null_mut());
        let empty = vk::PipelineLayoutCreateInfo::default();
        assert_null(c!(vkp_describe_pipeline_layout(vkp, layout, None)), "info");
        assert_null(
            c!(vkp_describe_pipeline_layout(
                vkp,
                Default::default(),
                Some(&empty)
            )),
            "handle",
        );
        assert_eq!(
            c!(vkp_describe_pipeline_layout(vkp, layout, Some(&empty))),
            VkpOk
        );
        let code = POWER.as_ptr().cast();
        assert_eq!(
            c!(vkp_program_create(
                vkp,
                code,
                POWER.len(),
                null(),
                &mut program
            )),
            VkpOk
        );
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(vkp_program_module(c!(program.as_ref())))
            .name(c"main");
        let good = vk::ComputePipelineCreateInfo::default()
            .stage(stage)
            .layout(layout);
        let prewarm = |info| c!(vkp_prewarm_compute(vkp, Some(&info), null(), UNLISTED));

        let s_type = vk::StructureType::GRAPHICS_PIPELINE_CREATE_INFO;
        let result = prewarm(vk::ComputePipelineCreateInfo { s_type, ..good });
        assert_fails(
            result,
            VkpErrorArgument,
            "is GRAPHICS_PIPELINE_CREATE_INFO, not COMPUTE",
        );
        assert_fails(
            prewarm(good.layout(Default::default())),
            VkpErrorInvalid,
            "layout",
        );
        let result = prewarm(good.stage(stage.module(Default::default())));
        assert_fails(result, VkpErrorInvalid, "no shader");
        let result = prewarm(good.stage(vk::PipelineShaderStageCreateInfo {
            p_name: null(),
            ..stage
        }));
        assert_fails(result, VkpErrorInvalid, "");
        let unknown = vk::BaseInStructure {
            s_type: vk::StructureType::from_raw(1_000_999_000),
            ..Default::default()
        };
        let p_next = ptr::from_ref(&unknown).cast();
        let result = prewarm(vk::ComputePipelineCreateInfo { p_next, ..good });
        assert_fails(result, VkpErrorUnsupported, "1000999000");
        let no_stages = vk::GraphicsPipelineCreateInfo::default().layout(layout);
        let result = c!(vkp_prewarm_graphics(
            vkp,
            Some(&no_stages),
            null(),
            UNLISTED
        ));
        assert_fails(result, VkpErrorInvalid, "vkp_prewarm_graphics");
        assert_null(
            c!(vkp_submit_compute(
                vkp,
                Some(&good),
                null(),
                UNLISTED,
                null_mut()
            )),
            "out",
        );

        let mut all = VkpProgress::default();
        assert_eq!(
            (c!(vkp_total_progress(vkp, &mut all)), all.total),
            (VkpOk, 0)
        );
        c!(vkp_program_release(program));
    });
}

#[test]
fn user_data_is_destroyed_once_however_a_callback_fails() {
    let destroyed = AtomicU32::new(0);
    let (good, mut pipeline) = (refusing(&destroyed), null_mut());
    with_precompiler(|vkp| {
        let prewarm =
            |vkp, callback, need| c!(vkp_prewarm_callback(vkp, Some(&callback), null(), need));
        assert_null(
            prewarm(None, VkpCallback { ..good }, UNLISTED),
            "precompiler",
        );
        assert_null(
            prewarm(
                vkp,
                VkpCallback {
                    create: None,
                    ..good
                },
                UNLISTED,
            ),
            "create",
        );
        assert_null(
            prewarm(
                vkp,
                VkpCallback {
                    program_count: 1,
                    ..good
                },
                UNLISTED,
            ),
            "programs",
        );
        let with_null = VkpCallback {
            programs: &null_mut(),
            program_count: 1,
            ..good
        };
        assert_null(prewarm(vkp, with_null, UNLISTED), "programs[i]");
        let no_need = c!(std::mem::transmute::<i32, MaybeUninit<VkpNeed>>(77));
        assert_fails(
            prewarm(vkp, VkpCallback { ..good }, no_need),
            VkpErrorArgument,
            "`need` is 77",
        );
        let submit = |out| {
            c!(vkp_submit_callback(
                vkp,
                Some(&good),
                c"\xff".as_ptr(),
                UNLISTED,
                out
            ))
        };
        assert_null(submit(null_mut()), "out");
        assert_eq!(destroyed.load(SeqCst), 6);

        assert_eq!(submit(&raw mut pipeline), VkpOk);
        assert_fails(failure_of(pipeline), VkpErrorDriver, "FEATURE_NOT_PRESENT");
        assert_eq!(vkp_shutdown(vkp, u64::MAX), VkpOk);
        assert_eq!(submit(&raw mut pipeline), VkpOk);
        assert_fails(failure_of(pipeline), VkpErrorShutDown, "has shut down");
    });
    assert_eq!(destroyed.load(SeqCst), 8);
}

#[test]
fn a_translator_that_makes_no_program_fails_its_pipelines() {
    unsafe extern "C" fn silent(_: *mut c_void, _: *mut VkpTranslation) {}
    unsafe extern "C" fn garbled(_: *mut c_void, result: *mut VkpTranslation) {
        c!(vkp_translation_succeed(
            result.as_mut(),
            POWER[1..].as_ptr().cast(),
            8
        ));
    }
    unsafe extern "C" fn failing(_: *mut c_void, result: *mut VkpTranslation) {
        c!(vkp_translation_fail(
            result.as_mut(),
            c"no such opcode".as_ptr()
        ));
    }
    let cases: [(VkpTranslateFn, _); 3] = [
        (Some(silent), "without a result"),
        (Some(garbled), "not SPIR-V"),
        (Some(failing), "no such opcode"),
    ];
    let destroyed = AtomicU32::new(0);
    let VkpCallback {
        user_data, destroy, ..
    } = refusing(&destroyed);
    with_precompiler(|vkp| {
        let (mut program, mut pipeline) = (null_mut(), null_mut());
        let create = |source_key, translate, out| {
            let translator = VkpTranslator {
                source_key,
                translator_version: 1,
                translate,
                user_data,
                destroy,
            };
            c!(vkp_program_create_translated(
                vkp,
                Some(&translator),
                null(),
                out
            ))
        };
        assert_null(create(9, None, &raw mut program), "translate");
        for (key, (translate, text)) in (0..).zip(cases) {
            assert_eq!(create(key, translate, &raw mut program), VkpOk);
            let programs = &raw const program;
            let callback = VkpCallback {
                key,
                programs,
                program_count: 1,
                ..refusing(&destroyed)
            };
            c!(vkp_submit_callback(
                vkp,
                Some(&callback),
                null(),
                UNLISTED,
                &mut pipeline
            ));
            assert_fails(failure_of(pipeline), VkpErrorProgram, text);
            let result = c!(vkp_program_code(program.as_ref(), &mut Default::default()));
            assert_fails(result, VkpErrorProgram, text);
            c!(vkp_program_release(program));
        }
        for size in [0, 7] {
            let result = c!(vkp_program_create(
                vkp,
                POWER.as_ptr().cast(),
                size,
                null(),
                &mut program
            ));
            assert_fails(result, VkpErrorProgram, "not SPIR-V");
        }
    });
    assert_eq!(destroyed.load(SeqCst), 7);
}
