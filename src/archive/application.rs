//! The application info entry, from which Fossilize configures its device.

use ash::vk::{self, StructureType as S};
use serde_json::{Value, json};

use super::container::VERSION;
use super::document;
use crate::description::{Description, Extension, Pass, State};

const ROBUST_BUFFER_ACCESS: &str = "robustBufferAccess";

const MESH: &[&str] = &["taskShader", "meshShader", "multiviewMeshShader"];
const SHADING_RATE: &[&str] = &[
    "pipelineFragmentShadingRate",
    "primitiveFragmentShadingRate",
    "attachmentFragmentShadingRate",
];

/// The features that Fossilize enables only if they are recorded. It reads every member of each.
#[rustfmt::skip]
const FEATURES: &[(S, &[&str])] = &[
    (S::PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT,
        &["robustBufferAccess2", "robustImageAccess2", "nullDescriptor"]),
    (S::PHYSICAL_DEVICE_IMAGE_ROBUSTNESS_FEATURES, &["robustImageAccess"]),
    (S::PHYSICAL_DEVICE_PIPELINE_ROBUSTNESS_FEATURES_EXT, &["pipelineRobustness"]),
    (S::PHYSICAL_DEVICE_FRAGMENT_SHADING_RATE_FEATURES_KHR, SHADING_RATE),
    (S::PHYSICAL_DEVICE_FRAGMENT_SHADING_RATE_ENUMS_FEATURES_NV,
        &["fragmentShadingRateEnums", "supersampleFragmentShadingRates",
          "noInvocationFragmentShadingRates"]),
    (S::PHYSICAL_DEVICE_MESH_SHADER_FEATURES_EXT,
        &["taskShader", "meshShader", "multiviewMeshShader",
          "primitiveFragmentShadingRateMeshShader", "meshShaderQueries"]),
    (S::PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_FEATURES_EXT,
        &["descriptorBuffer", "descriptorBufferCaptureReplay",
          "descriptorBufferImageLayoutIgnored", "descriptorBufferPushDescriptors"]),
    (S::PHYSICAL_DEVICE_SHADER_OBJECT_FEATURES_EXT, &["shaderObject"]),
    (S::PHYSICAL_DEVICE_PRIMITIVES_GENERATED_QUERY_FEATURES_EXT,
        &["primitivesGeneratedQuery", "primitivesGeneratedQueryWithRasterizerDiscard",
          "primitivesGeneratedQueryWithNonZeroStreams"]),
    (S::PHYSICAL_DEVICE_IMAGE_2D_VIEW_OF_3D_FEATURES_EXT, &["image2DViewOf3D", "sampler2DViewOf3D"]),
    (S::from_raw(1_000_574_000), &["maintenance8"]),
];

/// The application that recorded an archive, and the features it had on.
#[derive(Clone, Debug)]
pub struct Application {
    pub(super) hash: u64,
    /// Its `applicationInfo` and `physicalDeviceFeatures` are objects.
    document: Value,
}

impl Application {
    /// The Vulkan version that it asked for.
    pub fn api_version(&self) -> u32 {
        let version = self.document["applicationInfo"]["apiVersion"].as_u64();
        version
            .and_then(|version| version.try_into().ok())
            .unwrap_or(0)
    }

    /// Its name, if it gave one.
    pub fn name(&self) -> Option<&str> {
        self.document["applicationInfo"]["applicationName"].as_str()
    }

    /// Its engine's name, if it gave one.
    pub fn engine(&self) -> Option<&str> {
        self.document["applicationInfo"]["engineName"].as_str()
    }

    /// The recorded features that were on, by their Vulkan names, such as `robustBufferAccess`.
    /// Archives record only those that can change generated code.
    pub fn features(&self) -> Vec<String> {
        let core = &self.document["physicalDeviceFeatures"];
        let structures = core["pNext"].as_array().into_iter().flatten().chain([core]);
        let members = structures.filter_map(Value::as_object).flatten();
        members
            .filter(|(_, value)| **value == 1)
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// `None` if it lacks what Fossilize requires of one.
    pub(super) fn read(hash: u64, payload: &[u8]) -> Result<Option<Self>, String> {
        let document: Value = document::parse(payload)?;
        document::check_version(document["version"].as_u64())?;
        let whole = document["applicationInfo"]["apiVersion"].is_u64()
            && document["physicalDeviceFeatures"][ROBUST_BUFFER_ACCESS].is_u64();
        Ok(whole.then_some(Self { hash, document }))
    }

    /// One that has no features on and is in no archive.
    pub(super) fn blank() -> Self {
        let document = json!({
            "version": VERSION,
            "applicationInfo": { "apiVersion": 0, "applicationVersion": 0, "engineVersion": 0 },
            "physicalDeviceFeatures": { ROBUST_BUFFER_ACCESS: 0 },
        });
        Self {
            hash: u64::MAX,
            document,
        }
    }

    /// This with at least that version and those features, unless it has them already.
    /// Its hash is lower, because Fossilize obeys the lowest and entries are only ever appended.
    pub(super) fn raised(&self, api_version: u32, features: &[&str]) -> Option<Self> {
        if features.is_empty() && self.api_version() >= api_version {
            return None;
        }
        let mut document = self.document.clone();
        document["applicationInfo"]["apiVersion"] = self.api_version().max(api_version).into();
        for feature in features {
            enable(&mut document["physicalDeviceFeatures"], feature);
        }
        if document == self.document {
            return None;
        }
        let content = xxhash_rust::xxh3::xxh3_64(document.to_string().as_bytes());
        // Nothing is lower than a hash of 1.
        let hash = content
            .checked_rem(self.hash.saturating_sub(1))
            .map_or(content, |below| below + 1);
        Some(Self { hash, document })
    }

    /// The first, raised to allow the pipelines of all, unless it does already.
    pub(super) fn covering(all: &[Self]) -> Option<Self> {
        let features: Vec<_> = all.iter().flat_map(Self::features).collect();
        let features: Vec<_> = features.iter().map(String::as_str).collect();
        all.first()?
            .raised(all.iter().map(Self::api_version).max()?, &features)
    }

    pub(super) fn payload(&self) -> Vec<u8> {
        self.document.to_string().into_bytes()
    }
}

fn enable(core: &mut Value, feature: &str) {
    if feature == ROBUST_BUFFER_ACCESS {
        core[feature] = 1.into();
    }
    let Some((kind, members)) = FEATURES
        .iter()
        .find(|(_, members)| members.contains(&feature))
    else {
        return;
    };
    let mut chain = core["pNext"].as_array().cloned().unwrap_or_default();
    let place = chain
        .iter()
        .position(|known| known["sType"] == kind.as_raw())
        .unwrap_or_else(|| {
            let off = members.iter().map(|&member| (member, 0));
            chain.push(off.chain([("sType", kind.as_raw())]).collect());
            chain.len() - 1
        });
    chain[place][feature] = 1.into();
    core["pNext"] = chain.into();
}

/// The features that must be recorded for Fossilize to build a pipeline.
pub(super) fn features_needed(description: &Description) -> Vec<&'static str> {
    let mut needed = Vec::new();
    let stages = description.stages();
    let mut chained: Vec<_> = stages
        .iter()
        .flat_map(|stage| &stage.next)
        .chain(description.next())
        .collect();
    if let State::Graphics(state) = description.state() {
        if let Some(Pass::Two(pass)) = state.render_pass.get() {
            chained.extend(pass.subpasses.iter().flat_map(|subpass| &subpass.next));
        }
        if state
            .dynamic_states()
            .contains(&vk::DynamicState::FRAGMENT_SHADING_RATE_KHR)
        {
            needed.extend(SHADING_RATE);
        }
    }
    for extension in chained {
        match extension {
            Extension::Robustness(_) => needed.push("pipelineRobustness"),
            Extension::FragmentShadingRate(_) | Extension::ShadingRateAttachment(_) => {
                needed.extend(SHADING_RATE)
            }
            _ => {}
        }
    }
    if stages
        .iter()
        .any(|stage| stage.stage == vk::ShaderStageFlags::MESH_EXT)
    {
        needed.extend(MESH);
    }
    if description
        .flags()
        .contains(vk::PipelineCreateFlags2KHR::DESCRIPTOR_BUFFER_EXT)
    {
        needed.extend(["descriptorBuffer", "descriptorBufferPushDescriptors"]);
    }
    needed
}
