//! The chained structures that descriptions do not hold, and why.
//!
//! A test checks that these and the ones that are held make up all that Vulkan's registry allows.

use ash::vk::StructureType as T;

use super::Unreadable;

/// These change nothing in the pipeline, and are passed over. A stage's module is read elsewhere.
pub(super) const NOT_STATE: [T; 7] = [
    T::PIPELINE_CREATION_FEEDBACK_CREATE_INFO,
    T::RENDER_PASS_CREATION_FEEDBACK_CREATE_INFO_EXT,
    T::RENDER_PASS_SUBPASS_FEEDBACK_CREATE_INFO_EXT,
    T::DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
    T::SHADER_MODULE_CREATE_INFO,
    T::SHADER_MODULE_VALIDATION_CACHE_CREATE_INFO_EXT,
    T::VALIDATION_FEATURES_EXT,
];

const EXTERNAL_FORMAT: &str = "an external format, whose number only one driver knows";

/// These make a pipeline unsupported.
#[rustfmt::skip]
pub(super) const REFUSED: [(T, &str); 11] = [
    (T::PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT,
        "a module identifier, which has no code to compile"),
    (T::from_raw(1_000_483_002), "pipeline binaries, which are compiled already"),
    (T::COMPUTE_PIPELINE_INDIRECT_BUFFER_INFO_NV,
        "an indirect buffer, whose address lasts for one run"),
    (T::OPAQUE_CAPTURE_DESCRIPTOR_DATA_CREATE_INFO_EXT,
        "captured descriptor data, which serves one object in one capture"),
    (T::from_raw(1_000_135_011), "a registered border colour, whose index lasts for one run"),
    (T::EXTERNAL_FORMAT_ANDROID, EXTERNAL_FORMAT),
    (T::EXTERNAL_FORMAT_QNX, EXTERNAL_FORMAT),
    (T::from_raw(1_000_452_005), EXTERNAL_FORMAT),
    (T::GRAPHICS_PIPELINE_SHADER_GROUPS_CREATE_INFO_NV,
        "graphics shader groups, which make several pipelines into one"),
    (T::SUBPASS_SHADING_PIPELINE_CREATE_INFO_HUAWEI,
        "subpass shading, which is a kind of pipeline that archives do not have"),
    (T::PIPELINE_SHADER_STAGE_NODE_CREATE_INFO_AMDX,
        "a node of an execution graph, which is a kind of pipeline that archives do not have"),
];

/// The error for a structure that is not held.
pub(crate) fn refusal(kind: T) -> Unreadable {
    let number = kind.as_raw();
    Unreadable::Unsupported(match REFUSED.iter().find(|(known, _)| *known == kind) {
        Some((_, reason)) => format!("{reason} (sType {number})"),
        None => format!("a chained structure with sType {number} ({kind:?})"),
    })
}
