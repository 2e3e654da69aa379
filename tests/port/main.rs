//! A renderer that knows nothing of this crate, before and after its port, under validation.
//!
//! Only `ported.rs` and these tests name the crate.

mod factory;
mod ported;
mod renderer;
mod state;
mod target;

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use vk_precompile::description::Registry;
use vk_precompile::{Config, Counters, Device, Precompiler};

use factory::{Factory, Original};
use ported::Ported;
use renderer::{Renderer, Sprite};
use state::{Blend, Key};
use target::Gpu;

const LONG: Duration = Duration::from_secs(120);
const VERTEX: &[u8] = include_bytes!("shaders/sprite.vert.spv");
const TEXTURED: &[u8] = include_bytes!("shaders/sprite.frag.spv");
const GREEN: &[u8] = include_bytes!("../../shaders/solid.frag.spv");
/// The slot that a shader is overwritten in.
const EFFECT: usize = 2;
/// How many pipelines the original makes for [`Script::whole`]: each key, and the second effect.
const PIPELINES: u64 = 9;

/// A plain key, then one for each way to differ from it.
fn keys() -> [Key; 8] {
    let plain = Key {
        fragment: 1,
        ..Key::default()
    };
    [
        plain,
        Key {
            blend: Blend::Alpha,
            ..plain
        },
        Key {
            blend: Blend::Add,
            ..plain
        },
        Key {
            alpha_test: true,
            ..plain
        },
        Key {
            keep_red: true,
            ..plain
        },
        Key {
            smooth: true,
            ..plain
        },
        Key {
            packed_vertices: true,
            ..plain
        },
        Key {
            fragment: EFFECT,
            blend: Blend::Add,
            keep_red: true,
            ..plain
        },
    ]
}

fn sprite(key: Key, place: usize) -> Sprite {
    let [x, y] = [place % 3, place / 3].map(|step| -1.0 + 0.55 * step as f32);
    Sprite {
        key,
        constants: [x, y, 0.9, 0.9, 0.9, 1.0, 0.8, 0.9],
    }
}

struct Script {
    /// Each frame's layers.
    frames: Vec<Vec<Vec<Sprite>>>,
    /// The last frame comes after the effect's shader is overwritten.
    overwrites: bool,
    capacity: usize,
    immutable_samplers: bool,
}

#[derive(Debug, PartialEq)]
struct Played {
    frames: Vec<Vec<u32>>,
    pipelines_made: u64,
}

impl Script {
    /// Two keys differ only in their sampler, and share a pipeline unless it is immutable.
    fn different_pipelines(&self) -> u64 {
        PIPELINES - u64::from(!self.immutable_samplers)
    }

    /// Each key by itself, and then all together in two layers, twice.
    fn whole(capacity: usize) -> Self {
        let mut frames = Vec::from(keys().map(|key| vec![vec![sprite(key, 0)]]));
        let all = Vec::from_iter(keys().into_iter().zip(0..).map(|(key, at)| sprite(key, at)));
        frames.extend(vec![Vec::from_iter(all.chunks(4).map(Vec::from)); 2]);
        Self {
            frames,
            overwrites: true,
            immutable_samplers: false,
            capacity,
        }
    }

    fn play(&self, device: &Device, factory: impl Factory, presented: impl Fn()) -> Played {
        // SAFETY: the physical device belongs to the instance.
        let memory = unsafe {
            device
                .instance()
                .get_physical_device_memory_properties(device.physical())
        };
        let gpu = Gpu {
            raw: device.raw(),
            memory_types: memory.memory_types_as_slice(),
            family: device.queue_family().unwrap(),
        };
        let words = bytemuck::pod_collect_to_vec::<u8, u32>;
        let mut renderer = Renderer::new(gpu, factory, self.capacity);
        renderer.immutable_samplers = self.immutable_samplers;
        for (slot, code) in [VERTEX, TEXTURED, TEXTURED].into_iter().enumerate() {
            renderer.upload_shader(slot, &words(code));
        }
        let mut frames = Vec::new();
        for layers in &self.frames {
            if self.overwrites && frames.len() + 1 == self.frames.len() {
                renderer.upload_shader(EFFECT, &words(GREEN));
            }
            frames.push(renderer.frame(layers));
            presented();
        }
        Played {
            frames,
            pipelines_made: renderer.pipelines_made,
        }
    }

    fn original(&self) -> Played {
        let device = testkit::device();
        self.play(&device, Original(device.raw().clone()), || ())
    }

    /// One start of the ported game, on a device of its own. The counters are those at the
    /// hand-off and at the end.
    fn ported(&self, state_dir: Option<&Path>) -> (Played, [Counters; 2]) {
        let device = testkit::device();
        let config = Config {
            state_dir: state_dir.map(Path::to_owned),
            ..Config::default()
        };
        let precompiler = Precompiler::new(device.share(), config).unwrap();
        assert!(precompiler.wait_for_handoff(LONG));
        let at_handoff = precompiler.counters();
        let factory = Ported {
            original: Original(device.raw().clone()),
            registry: Registry::new(),
            precompiler: &precompiler,
        };
        let played = self.play(&device, factory, || precompiler.present());
        precompiler.shutdown(LONG).unwrap();
        (played, [at_handoff, precompiler.counters()])
    }
}

#[test]
fn the_port_draws_the_same_pixels() {
    let script = Script::whole(100);
    let original = script.original();
    let different = HashSet::<&Vec<u32>>::from_iter(&original.frames);
    assert_eq!(
        different.len(),
        script.frames.len(),
        "a wrong pipeline must show"
    );
    assert_eq!(original.pipelines_made, PIPELINES);

    let (ported, [_, counters]) = script.ported(None);
    assert!(ported == original);
    assert_eq!(
        (counters.built, counters.failed),
        (script.different_pipelines(), 0)
    );
}

#[test]
fn eviction_works_as_before() {
    let script = Script::whole(3);
    let original = script.original();
    assert_eq!(original.pipelines_made, 24, "every draw evicts");
    let (ported, [_, counters]) = script.ported(None);
    assert!(ported == original);
    // What is released is built again. What the frame still holds is shared.
    assert!(
        (PIPELINES + 1..24).contains(&counters.built),
        "{counters:?}"
    );
}

fn start_twice(script: &Script) {
    let state = tempfile::tempdir().unwrap();
    let (first, [at_handoff, _]) = script.ported(Some(state.path()));
    assert_eq!(at_handoff.built, 0);

    let (second, [at_handoff, at_end]) = script.ported(Some(state.path()));
    assert!(second == first && first == script.original());
    let all = script.different_pipelines();
    assert!(at_handoff.built >= all, "{at_handoff:?}");
    assert_eq!((at_end.ready, at_end.late, at_end.missed), (all, 0, 0));
}

#[test]
fn a_second_start_has_every_pipeline_before_its_first_draw() {
    start_twice(&Script::whole(100));
}

/// Pipelines get identically defined copies of the samplers. Older layers compare the handles.
#[test]
#[ignore = "needs a recent validation layer, from VK_PRECOMPILE_MESH_ICD"]
fn immutable_samplers_work_at_both_starts() {
    testkit::Driver::Mesh.run(|| {
        start_twice(&Script {
            immutable_samplers: true,
            ..Script::whole(100)
        })
    });
}

/// The renderer makes a pipeline for whichever of its compatible passes it is first drawn in.
#[test]
fn a_second_start_may_first_draw_in_another_pass() {
    let state = tempfile::tempdir().unwrap();
    let script = |layer: usize| {
        let mut layers = vec![Vec::new(); 2];
        layers[layer].push(sprite(keys()[0], 0));
        Script {
            frames: vec![layers],
            overwrites: false,
            ..Script::whole(1)
        }
    };
    let (first, _) = script(0).ported(Some(state.path()));
    let (second, [_, at_end]) = script(1).ported(Some(state.path()));
    assert!(second == first);
    assert_eq!((at_end.ready, at_end.late, at_end.missed), (1, 0, 0));
}
