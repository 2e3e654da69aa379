//! Which of a driver's extensions and features a headless device enables.

use std::ffi::CStr;

use super::registry::REGISTRY;
use super::support::{Names, Physical, extension_names};

/// Parts of the names of extensions that stay off: they exclude a newer one, turn the driver's
/// cache off, or load libraries that no pipeline needs.
const EXTENSIONS_OFF: &str = "AMD_negative_viewport_height AMD_shader_info NV_shading_rate_image \
    _video_ binary_import image_view_handle _present_ _display_ _diagnostic _debug_ _performance_ \
    _fault _report _validation optical_flow low_latency anti_lag data_graph external_compute_queue";

/// The same for the extensions that all others for ray tracing depend on.
const RAY_TRACING: &str = "acceleration_structure NV_ray_tracing";

/// Extensions, each with what Vulkan forbids beside it.
const RIVALS: [(&str, &str); 3] = [
    ("VK_AMD_shader_fragment_mask", "VK_EXT_descriptor_buffer"),
    (
        "VK_EXT_fragment_density_map",
        "VK_KHR_fragment_shading_rate",
    ),
    (
        "VK_EXT_buffer_device_address",
        "VK_VERSION_1_2,VK_KHR_buffer_device_address",
    ),
];

/// Parts of the names of features that change every pipeline's code or its key in the driver's
/// cache. They are on only if recorded, so that a replay warms the entries that the game will use.
const ONLY_IF_RECORDED: &str = "robustBufferAccess robustImageAccess RobustBufferAccess \
    nullDescriptor CaptureReplay protectedMemory meshShaderQueries primitivesGeneratedQuery \
    2DViewOf3D shaderObject maintenance8 vertexAttributeRobustness legacyVertexAttributes \
    descriptorBufferImageLayoutIgnored";

/// The same for features that some pipelines need: without a recording to follow they are on.
const UNLESS_RECORDED_OFF: &str = "FragmentShadingRate fragmentShadingRate descriptorBuffer";

/// Whether a replay must have the feature as the game had it.
pub(super) fn changes_code(feature: &str) -> bool {
    has_part(feature, ONLY_IF_RECORDED) || has_part(feature, UNLESS_RECORDED_OFF)
}

pub(super) struct Wishes {
    pub recorded_features: Option<Vec<String>>,
    pub without_ray_tracing: bool,
}

impl Wishes {
    pub fn has_feature(&self, feature: &str) -> bool {
        match &self.recorded_features {
            Some(recorded) => !changes_code(feature) || recorded.iter().any(|it| it == feature),
            None => !has_part(feature, ONLY_IF_RECORDED),
        }
    }

    /// The device's extensions that the registry table knows and that can be on together.
    /// `of_instance` has the versions and the instance's extensions.
    pub fn extensions<'a>(&self, gpu: &'a Physical, of_instance: &Names) -> Vec<&'a CStr> {
        let featureless = self.featureless_extensions();
        let is_wanted = |name: &&str| {
            !(has_part(name, EXTENSIONS_OFF)
                || (self.without_ray_tracing && has_part(name, RAY_TRACING))
                || featureless.contains(name))
        };
        let mut usable: Vec<_> = extension_names(&gpu.extensions)
            .filter_map(|name| {
                let text = name.to_str().ok().filter(is_wanted)?;
                let rival = RIVALS.iter().find(|(own, _)| *own == text);
                Some((name, *REGISTRY.extensions.get(text)?, rival))
            })
            .collect();
        loop {
            let mut names = of_instance.clone();
            names.add_extensions(usable.iter().map(|(name, ..)| name));
            let before = usable.len();
            usable.retain(|(_, needs, rival)| {
                names.meet(needs) && !rival.is_some_and(|(_, rival)| names.meet(rival))
            });
            if usable.len() == before {
                return usable.into_iter().map(|(name, ..)| name).collect();
            }
        }
    }

    /// Those with all their features off. Some drivers key their cache by the extension alone.
    fn featureless_extensions(&self) -> Vec<&'static str> {
        (REGISTRY.feature_structures.iter())
            .filter(|structure| !structure.fields().any(|field| self.has_feature(field)))
            .flat_map(|structure| structure.needs.split(','))
            .collect()
    }
}

fn has_part(name: &str, parts: &str) -> bool {
    parts.split(' ').any(|part| name.contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recorded(feature: Option<&str>) -> Wishes {
        Wishes {
            recorded_features: feature.map(|name| vec![name.to_owned()]),
            without_ray_tracing: false,
        }
    }

    #[test]
    fn features_that_change_code_follow_the_recording() {
        let on = |recording, feature| recorded(recording).has_feature(feature);
        assert!(!on(None, "robustBufferAccess"));
        assert!(on(Some("robustBufferAccess"), "robustBufferAccess"));
        assert!(!on(Some("robustBufferAccess"), "robustBufferAccess2"));
        assert!(on(None, "descriptorBuffer"));
        assert!(!on(Some("robustBufferAccess"), "descriptorBuffer"));
        assert!(on(Some("robustBufferAccess"), "meshShader"));
    }

    #[test]
    fn an_extension_is_off_with_the_last_of_its_features() {
        let off = |recording| recorded(recording).featureless_extensions();
        assert!(off(None).contains(&"VK_EXT_robustness2"));
        assert!(!off(Some("nullDescriptor")).contains(&"VK_EXT_robustness2"));
        assert!(off(Some("nullDescriptor")).contains(&"VK_KHR_fragment_shading_rate"));
    }

    #[test]
    fn each_listed_part_names_something() {
        let rivals = RIVALS.map(|(own, _)| own);
        for part in EXTENSIONS_OFF.split(' ').chain(rivals) {
            assert!(
                REGISTRY.extensions.keys().any(|name| name.contains(part)),
                "{part}"
            );
        }
        for part in ONLY_IF_RECORDED
            .split(' ')
            .chain(UNLESS_RECORDED_OFF.split(' '))
        {
            let mut fields = REGISTRY.feature_structures.iter().flat_map(|s| s.fields());
            assert!(fields.any(|name| name.contains(part)), "{part}");
        }
    }
}
