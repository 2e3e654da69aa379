//! `inspect`, `merge`, `doctor` and `simulate`.

use vk_precompile::archive::Archive;

use crate::generate::Shader;
use crate::harness::{Folder, compute, graphics, name, small};

#[test]
fn inspect_counts_and_names_the_costliest() {
    let (folder, giant) = (Folder::new(), compute(Shader::giant(1)));
    folder.archive("a.foz", [&small(1), &graphics(2), &giant]);
    let json = folder.run("inspect a.foz --json").json(0);
    let counts =
        ["graphics", "compute", "modules", "giants", "damaged"].map(|member| &json[member]);
    assert_eq!(counts, [1, 2, 4, 1, 0]);
    assert_eq!(
        json["costliest"][0]["pipeline"],
        format!("compute {}", name(&giant))
    );
    assert!(json["predicted_s"].as_f64() > json["costliest"][0]["predicted_s"].as_f64());
    assert_eq!(folder.run("--json inspect a.foz").json(0), json);
    assert!(folder.run("inspect a.foz").stdout.contains(&name(&giant)));
}

#[test]
fn inspect_counts_libraries_and_charges_only_an_optimized_link_for_them() {
    use testkit::extended::{libraries, link};
    use vk_precompile::ash::vk::PipelineCreateFlags as Flags;

    let folder = Folder::new();
    let seconds = [
        ("fast.foz", Flags::empty()),
        ("optimized.foz", Flags::LINK_TIME_OPTIMIZATION_EXT),
    ]
    .map(|(file, flags)| {
        folder.archive(file, [&link(libraries(), flags)]);
        let json = folder.run(&format!("inspect {file} --json")).json(0);
        assert_eq!(
            ["graphics", "libraries", "links"].map(|member| &json[member]),
            [5, 4, 1]
        );
        json["predicted_s"].as_f64().unwrap()
    });
    assert!((seconds[1] / seconds[0] - 2.0).abs() < 0.01, "{seconds:?}");
}

#[test]
fn merge_keeps_the_first_use_of_each_pipeline() {
    let (folder, [a, b, c]) = (Folder::new(), [1, 2, 3].map(small));
    folder.archive("1.foz", [&b, &a]);
    folder.archive("2.foz", [&c, &a]);
    assert_eq!(
        folder.run("merge out.foz 1.foz 2.foz --json").json(0)["pipelines"],
        3
    );
    let merged = Archive::open([folder.path("out.foz")]).unwrap();
    assert_eq!(
        merged.keys().collect::<Vec<_>>(),
        [b.key(), a.key(), c.key()]
    );
}

#[test]
fn doctor_says_what_is_in_force_and_why() {
    let folder = Folder::new();
    let plain = folder.run("doctor --json").json(0);
    assert!(!plain["driver"].as_str().unwrap().is_empty());
    let on_metal = cfg!(target_vendor = "apple");
    assert_eq!(plain["compiler_service"], on_metal);

    let flipped = [(
        "RX_VK_COMPILER_SERVICE",
        if on_metal { "off" } else { "on" },
    )];
    let json = folder.run_with(&flipped, "doctor --json").json(0);
    assert_eq!(json["compiler_service"], !on_metal);
    assert_eq!(
        json["why"]["compiler_service"],
        "RX_VK_COMPILER_SERVICE is set"
    );
    assert_eq!(
        json["switches"]["RX_VK_COMPILER_SERVICE"]["from"],
        "environment"
    );
    assert_eq!(
        json["worker_caches"].as_bool(),
        Some(plain["worker_caches"] == true)
    );
    assert!(
        folder
            .run_with(&flipped, "doctor")
            .stdout
            .contains("RX_VK_COMPILER_SERVICE is set")
    );
}

#[test]
fn simulate_gives_the_models_figures() {
    let folder = Folder::new();
    let command = "simulate --scenario variants --policy fifo";
    let json = folder
        .run(&format!("{command} --json --trace trace.json"))
        .json(0);
    for member in "title_s first_frame_s total_s bound_s lost service_deaths demand_wait_p99_s late library_compiles".split(' ') {
        assert!(json[member].is_number(), "{member}");
    }
    assert!(folder.path("trace.json").metadata().unwrap().len() > 0);
    let text = folder.run(&format!("{command} --seed 2")).stdout;
    assert!(text.contains("from a model"));
    assert!(
        !text.contains(&format!("{:.1} s", json["total_s"].as_f64().unwrap())),
        "the seed is ignored"
    );
}
