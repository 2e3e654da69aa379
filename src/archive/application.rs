//! The application info entry, from which a replay configures its instance and its device.

#[cfg(test)]
mod tests;

use std::ffi::CStr;

use ash::vk::{self, StructureType as S};
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::container::VERSION;
use super::document;
use crate::description::{Description, Extension, Pass, State};

const INFO: &str = "applicationInfo";
const CORE: &str = "physicalDeviceFeatures";
/// Our own member, which Fossilize ignores: the hash of the entry that this one stands in for.
const REPLACES: &str = "replaces";
const ROBUST_BUFFER_ACCESS: &str = "robustBufferAccess";

const ROBUSTNESS_2: &[&str] = &[
    "robustBufferAccess2",
    "robustImageAccess2",
    "nullDescriptor",
];
const MESH: &[&str] = &["taskShader", "meshShader", "multiviewMeshShader"];
const SHADING_RATE: &[&str] = &[
    "pipelineFragmentShadingRate",
    "primitiveFragmentShadingRate",
    "attachmentFragmentShadingRate",
];

/// The features that Fossilize enables only if they are recorded. It reads every member of each.
#[rustfmt::skip]
const FEATURES: &[(S, &[&str])] = &[
    (S::PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT, ROBUSTNESS_2),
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

/// What these engines had on from these versions, before recorders noted it. Fossilize assumes
/// the features if their structure is missing.
const ASSUMED: [(&str, u32, &[&str]); 5] = [
    ("DXVK", 0, ROBUSTNESS_2),
    ("DXVK", vk::make_api_version(0, 3, 0, 0), &["maintenance8"]),
    ("vkd3d", 0, ROBUSTNESS_2),
    ("vkd3d", 0, SHADING_RATE),
    (
        "vkd3d",
        vk::make_api_version(0, 2, 14, 1),
        &["maintenance8"],
    ),
];

/// The application that recorded an archive, and the features it had on.
#[derive(Clone, Debug)]
pub struct Application {
    pub(super) hash: u64,
    /// Its [`INFO`] and [`CORE`] are objects. A host's lacks each that the host did not show us.
    document: Value,
}

impl Application {
    /// The Vulkan version that it asked for.
    pub fn api_version(&self) -> u32 {
        self.number("apiVersion")
    }

    /// Its name, if it gave one.
    pub fn name(&self) -> Option<&str> {
        self.document[INFO]["applicationName"].as_str()
    }

    /// Its engine's name, if it gave one.
    pub fn engine(&self) -> Option<&str> {
        self.document[INFO]["engineName"].as_str()
    }

    /// Its own version and its engine's.
    pub(crate) fn versions(&self) -> [u32; 2] {
        ["applicationVersion", "engineVersion"].map(|member| self.number(member))
    }

    fn number(&self, member: &str) -> u32 {
        let number = self.document[INFO][member].as_u64();
        number.and_then(|it| it.try_into().ok()).unwrap_or(0)
    }

    /// The features that were on, by their Vulkan names, such as `robustBufferAccess`. Archives
    /// record only those that can change generated code. For DXVK and vkd3d it adds what they are
    /// known to enable, where an older recorder left that out.
    pub fn features(&self) -> Vec<String> {
        let is_robust = self.document[CORE][ROBUST_BUFFER_ACCESS] == 1;
        let assumed = self
            .unrecorded()
            .filter(|name| is_robust || !name.starts_with("robust"));
        let recorded = self.members().filter(|(_, value)| **value == 1);
        let recorded = recorded.map(|(name, _)| name.clone());
        recorded.chain(assumed.map(String::from)).collect()
    }

    fn members(&self) -> impl Iterator<Item = (&String, &Value)> {
        let core = &self.document[CORE];
        let structures = core["pNext"].as_array().into_iter().flatten().chain([core]);
        structures.filter_map(Value::as_object).flatten()
    }

    /// The features that are [`ASSUMED`] for its engine, and recorded as neither on nor off.
    fn unrecorded(&self) -> impl Iterator<Item = &'static str> {
        let [_, version] = self.versions();
        (ASSUMED.into_iter())
            .filter(move |&(engine, since, _)| self.engine() == Some(engine) && version >= since)
            .flat_map(|(.., features)| features.iter().copied())
            .filter(|feature| self.members().all(|(name, _)| name != feature))
    }

    /// A host of which nothing is known yet.
    pub(crate) fn unknown() -> Self {
        Self {
            hash: u64::MAX,
            document: json!({}),
        }
    }

    /// The host that created an instance with this info.
    ///
    /// # Safety
    /// `instance` is valid.
    pub(crate) unsafe fn of_instance(instance: &vk::InstanceCreateInfo<'_>) -> Self {
        // SAFETY: the caller's promise.
        let info = unsafe { instance.p_application_info.as_ref() };
        let info = info.copied().unwrap_or_default();
        // SAFETY: the promise covers the names.
        let names = unsafe {
            [
                info.application_name_as_c_str(),
                info.engine_name_as_c_str(),
            ]
        };
        let mut host = Self::unknown();
        host.document[INFO] = json!({
            "applicationVersion": info.application_version,
            "engineVersion": info.engine_version,
        });
        for (member, name) in ["applicationName", "engineName"].into_iter().zip(names) {
            if let Some(name) = name.map(CStr::to_string_lossy) {
                host.document[INFO][member] = name.into();
            }
        }
        host
    }

    /// This host with exactly these features. Those that Fossilize does not record are kept only
    /// if they `change_code`, as members that it ignores.
    pub(crate) fn with_features<'a>(
        mut self,
        enabled: impl IntoIterator<Item = &'a str>,
        change_code: impl Fn(&str) -> bool,
    ) -> Self {
        let mut core = json!({ ROBUST_BUFFER_ACCESS: 0 });
        for feature in enabled {
            if !set(&mut core, feature, true) && change_code(feature) {
                core[feature] = 1.into();
            }
        }
        self.document[CORE] = core;
        for feature in Vec::from_iter(self.unrecorded()) {
            set(&mut self.document[CORE], feature, false);
        }
        self
    }

    pub(super) fn knows_features(&self) -> bool {
        self.document[CORE].is_object()
    }

    /// `None` if it lacks what Fossilize requires of one.
    pub(super) fn read(hash: u64, payload: &[u8]) -> Result<Option<Self>, String> {
        let document: Value = document::parse(payload)?;
        document::check_version(document["version"].as_u64())?;
        let whole =
            document[INFO]["apiVersion"].is_u64() && document[CORE][ROBUST_BUFFER_ACCESS].is_u64();
        Ok(whole.then_some(Self { hash, document }))
    }

    /// One that has no features on and is in no archive.
    pub(super) fn blank() -> Self {
        let document = json!({
            "version": VERSION,
            INFO: { "apiVersion": 0, "applicationVersion": 0, "engineVersion": 0 },
            CORE: { ROBUST_BUFFER_ACCESS: 0 },
        });
        Self {
            hash: u64::MAX,
            document,
        }
    }

    /// This with at least that version and those features, unless it has them already.
    pub(super) fn raised(&self, api_version: u32, features: &[&str]) -> Option<Self> {
        if features.is_empty() && self.api_version() >= api_version {
            return None;
        }
        self.replaced_by(self.clone().raise(api_version, features))
    }

    fn raise(mut self, api_version: u32, features: &[&str]) -> Self {
        self.document[INFO]["apiVersion"] = self.api_version().max(api_version).into();
        let own = self.features();
        if features.iter().any(|new| !own.iter().any(|it| it == new)) {
            // A structure that is added ends what was assumed of its other members.
            for feature in own
                .iter()
                .map(String::as_str)
                .chain(features.iter().copied())
            {
                set(&mut self.document[CORE], feature, true);
            }
        }
        self
    }

    /// This with all that is known of `host` in place of its own, unless it has that already. The
    /// version is not the host's, which may be more than its pipelines need or a replay has.
    pub(super) fn following(&self, host: &Self, api_version: u32) -> Option<Self> {
        let mut next = self.clone();
        for part in [INFO, CORE] {
            if let Some(known) = host.document.get(part) {
                next.document[part] = known.clone();
            }
        }
        self.replaced_by(next.raise(self.api_version().max(api_version), &[]))
    }

    /// The one of `all` that Fossilize obeys, made to allow the pipelines of the others and to
    /// have a name if any does, unless it is so already. `all` is sorted by hash.
    pub(super) fn covering(all: &[Self]) -> Option<Self> {
        let replaced: FxHashSet<_> = all
            .iter()
            .filter_map(|it| it.document[REPLACES].as_u64())
            .collect();
        let current = all.iter().filter(|it| !replaced.contains(&it.hash));
        let features: Vec<_> = current.clone().flat_map(Self::features).collect();
        let features: Vec<_> = features.iter().map(String::as_str).collect();
        let (obeyed, version) = (all.first()?, current.clone().map(Self::api_version).max()?);
        let mut next = obeyed.clone();
        if let Some(named) = current
            .into_iter()
            .find(|it| it.name().or(it.engine()).is_some())
        {
            next.document[INFO] = named.document[INFO].clone();
        }
        obeyed.replaced_by(next.raise(version, &features))
    }

    /// `next` as an entry that stands in for this one, if they differ. Its hash is lower, because
    /// Fossilize obeys the lowest and entries are only ever appended.
    fn replaced_by(&self, next: Self) -> Option<Self> {
        let mut document = next.document;
        if document == self.document {
            return None;
        }
        let is_first = self.hash == u64::MAX;
        if !is_first {
            document[REPLACES] = self.hash.into();
        }
        let content = xxhash_rust::xxh3::xxh3_64(document.to_string().as_bytes());
        // Each patch may take a step, so the steps are small. Nothing is lower than a hash of 1.
        let hash = match self.hash {
            _ if is_first => content % (u64::MAX - 1) + 1,
            0 | 1 => content,
            above => above - 1 - content % (above >> 16).max(1),
        };
        Some(Self { hash, document })
    }

    pub(super) fn payload(&self) -> Vec<u8> {
        self.document.to_string().into_bytes()
    }
}

/// Says whether it is a feature that Fossilize records.
fn set(core: &mut Value, feature: &str, is_on: bool) -> bool {
    if feature == ROBUST_BUFFER_ACCESS {
        core[feature] = u8::from(is_on).into();
        return true;
    }
    let Some((kind, members)) = FEATURES
        .iter()
        .find(|(_, members)| members.contains(&feature))
    else {
        return false;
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
    chain[place][feature] = u8::from(is_on).into();
    core["pNext"] = chain.into();
    true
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
