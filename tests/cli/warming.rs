//! A game records its list, and `replay` of that list fills the driver's cache for it.

use std::ffi::CStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ash::vk;
use vk_precompile::archive::{Application, Archive};
use vk_precompile::vulkan::{Device, Setup, load_entry};
use vk_precompile::{Config, Precompiler};

use crate::harness::{Folder, Ran, graphics, small};
use crate::support::{self, Driver};

#[derive(Clone, Copy)]
struct Game {
    name: &'static CStr,
    engine: &'static CStr,
    is_robust: bool,
    shows_its_infos: bool,
}

const GAME: Game = Game {
    name: c"Quarry",
    engine: c"Gravel",
    is_robust: true,
    shows_its_infos: true,
};

impl Game {
    /// One start, in which play uses two pipelines.
    fn play(self, state_dir: PathBuf) {
        let application = vk::ApplicationInfo::default()
            .application_name(self.name)
            .engine_name(self.engine)
            .engine_version(7)
            .api_version(vk::API_VERSION_1_3);
        let instance_info = vk::InstanceCreateInfo::default().application_info(&application);
        let core = vk::PhysicalDeviceFeatures::default().robust_buffer_access(self.is_robust);
        let mut newer = vk::PhysicalDeviceVulkan13Features::default().dynamic_rendering(true);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_features(&core)
            .push_next(&mut newer);
        let config = Config {
            state_dir: Some(state_dir),
            saved_cache: Some(false),
            predict: Duration::ZERO,
            ..Config::default()
        };
        let entry = load_entry().unwrap();
        // SAFETY: the infos are valid, and each handle is destroyed after its last use.
        unsafe {
            let setup = Setup::create_instance(&entry, &instance_info).unwrap();
            let physical = setup.instance().enumerate_physical_devices().unwrap()[0];
            let told = setup.create_device(physical, &info).unwrap();
            let device = match self.shows_its_infos {
                true => told.clone(),
                false => Device::from_host(&entry, setup.instance(), physical, told.raw()),
            };
            let precompiler = Precompiler::new(device, config).unwrap();
            precompiler.present();
            let pipelines = [small(1), graphics(1)].map(|it| precompiler.submit(it));
            pipelines.iter().for_each(|it| _ = it.get().unwrap());
            precompiler.shutdown(Duration::from_secs(60)).unwrap();
            told.raw().destroy_device(None);
            setup.instance().destroy_instance(None);
        }
    }
}

fn recorded_after(game: Game, folder: &Folder) -> Application {
    game.play(folder.path("state"));
    let list = Archive::open([folder.path("state/list.foz")]).unwrap();
    list.application().unwrap()
}

#[test]
fn the_list_follows_the_hosts_names_and_features_through_patches() {
    let folder = Folder::new();
    let untold = Game {
        shows_its_infos: false,
        ..GAME
    };
    let patched = Game {
        name: c"Quarry II",
        is_robust: false,
        ..GAME
    };
    let robust = &["robustBufferAccess"][..];
    for (game, name, features) in [
        (untold, None, &[][..]),
        (GAME, Some("Quarry"), robust),
        (untold, Some("Quarry"), robust),
        (patched, Some("Quarry II"), &[]),
        // Nothing is assumed of an engine whose features we saw for ourselves.
        (
            Game {
                engine: c"vkd3d",
                ..GAME
            },
            Some("Quarry"),
            robust,
        ),
    ] {
        let recorded = recorded_after(game, &folder);
        assert_eq!(recorded.name(), name);
        assert_eq!(recorded.features(), features);
    }
}

#[test]
fn a_host_that_has_not_changed_adds_nothing_to_its_list() {
    let folder = Folder::new();
    let [first, second] = [(); 2].map(|()| {
        assert_eq!(recorded_after(GAME, &folder).engine(), Some("Gravel"));
        fs::read(folder.path("state/list.foz")).unwrap()
    });
    assert!(first == second);
}

/// Mesa keeps a file for each entry, in folders by the entry's hash.
fn entries_in(cache: &Path) -> usize {
    let count = |file: std::io::Result<fs::DirEntry>| match file.unwrap().path() {
        folder if folder.is_dir() => entries_in(&folder),
        file => usize::from(!file.ends_with("index")),
    };
    fs::read_dir(cache).unwrap().map(count).sum()
}

/// Options that change RADV's code, for the application and for the engine in one version.
const DRIVER_OPTIONS: &str = r#"<driconf><device driver="radv">
    <application name="a" application_name_match="^Quarry$">
        <option name="radv_invariant_geom" value="true"/>
    </application>
    <engine engine_name_match="^Gravel$" engine_versions="7:7">
        <option name="radv_split_fma" value="true"/>
    </engine>
</device></driconf>"#;

#[test]
#[ignore = "needs VK_PRECOMPILE_RADV_ICD"]
fn after_a_replay_the_game_adds_nothing_to_radvs_disk_cache() {
    let home = Folder::new();
    fs::write(home.path(".drirc"), DRIVER_OPTIONS).unwrap();
    let mut env = Driver::Radv.env();
    env.extend([
        ("HOME", home.path("").into()),
        ("MESA_SHADER_CACHE_DIR", home.path("cache").into()),
        ("MESA_SHADER_CACHE_DISABLE", "false".into()),
        ("MESA_DISK_CACHE_MULTI_FILE", "true".into()),
    ]);
    support::isolated(env, || {
        let cache = PathBuf::from(std::env::var_os("MESA_SHADER_CACHE_DIR").unwrap());
        let folder = Folder::new();
        GAME.play(folder.path("state"));
        let added_by = |game: Game| {
            fs::remove_dir_all(&cache).unwrap();
            let mut replay = folder.command("replay state/list.foz --json");
            let ran = Ran::of(replay.env("MESA_SHADER_CACHE_DISABLE", "false"));
            assert_eq!(ran.tally(), [2, 0, 0]);
            let warmed = entries_in(&cache);
            game.play(Folder::new().path("state"));
            entries_in(&cache) - warmed
        };
        assert_eq!(added_by(GAME), 0);
        // Each of these matters to the driver, so the replay had them all right.
        assert!(
            added_by(Game {
                name: c"Other",
                ..GAME
            }) > 0
        );
        assert!(
            added_by(Game {
                engine: c"Other",
                ..GAME
            }) > 0
        );
        assert!(
            added_by(Game {
                is_robust: false,
                ..GAME
            }) > 0
        );
    });
}
