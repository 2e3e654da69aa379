use super::*;

fn recorded(hash: u64, engine: Option<&str>, version: u32, core: Value) -> Application {
    let info = json!({ "apiVersion": 0, "engineName": engine, "engineVersion": version });
    let document = json!({ "version": VERSION, INFO: info, CORE: core });
    Application { hash, document }
}

fn robust(is_on: u8) -> Value {
    json!({ ROBUST_BUFFER_ACCESS: is_on })
}

fn has(application: &Application, feature: &str) -> bool {
    application.features().iter().any(|it| it == feature)
}

#[test]
fn translation_layers_are_assumed_to_have_what_was_not_recorded() {
    let version = |major, minor, patch| vk::make_api_version(0, major, minor, patch);
    for (engine, version, is_robust, feature, is_assumed) in [
        ("DXVK", 0, 1, "robustImageAccess2", true),
        ("DXVK", 0, 0, "robustImageAccess2", false),
        ("DXVK", 0, 0, "nullDescriptor", true),
        ("dxvk", 0, 0, "nullDescriptor", false),
        ("DXVK", 0, 0, "pipelineFragmentShadingRate", false),
        ("vkd3d", 0, 0, "pipelineFragmentShadingRate", true),
        ("DXVK", version(2, 14, 1), 0, "maintenance8", false),
        ("DXVK", version(3, 0, 0), 0, "maintenance8", true),
        ("vkd3d", version(2, 14, 0), 0, "maintenance8", false),
        ("vkd3d", version(2, 14, 1), 0, "maintenance8", true),
    ] {
        let application = recorded(9, Some(engine), version, robust(is_robust));
        assert_eq!(has(&application, feature), is_assumed, "{engine} {feature}");
    }
    let mut core = robust(1);
    set(&mut core, "nullDescriptor", false);
    assert_eq!(
        recorded(9, Some("DXVK"), 0, core).features(),
        [ROBUST_BUFFER_ACCESS]
    );
}

#[test]
fn covering_keeps_what_was_assumed_and_takes_a_name() {
    let dxvk = recorded(9, Some("DXVK"), 0, robust(1));
    assert!(Application::covering(std::slice::from_ref(&dxvk)).is_none());
    let both = Application::covering(&[recorded(5, None, 0, robust(0)), dxvk]).unwrap();
    assert!(both.hash < 5 && both.engine() == Some("DXVK"));
    assert!(has(&both, "nullDescriptor") && has(&both, "robustBufferAccess2"));
}

#[test]
fn the_latest_of_many_patches_is_obeyed() {
    let mut all = vec![Application::blank()];
    for version in 0..1000 {
        let host = recorded(0, Some("Gravel"), version, robust(u8::from(version < 500)));
        let next = all[0].following(&host, vk::API_VERSION_1_3).unwrap();
        assert!(next.hash < all[0].hash);
        all.insert(0, next);
    }
    assert!(Application::covering(&all).is_none() && all[0].features().is_empty());
}

#[test]
fn a_feature_that_only_we_record_is_read_back() {
    let enabled = ["wideLines", "protectedMemory", "meshShader"];
    let host = Application::unknown().with_features(enabled, |it| it == "protectedMemory");
    let entry = Application::blank().following(&host, 0).unwrap();
    let read = Application::read(entry.hash, &entry.payload())
        .unwrap()
        .unwrap();
    assert_eq!(read.features(), ["meshShader", "protectedMemory"]);
}
