//! What the tests share: validated devices, drivers, the log, sample pipelines and the command.
//!
//! Unit tests in the library cannot use it, because it links a second build of the library.
#![allow(
    missing_docs,
    clippy::new_without_default,
    reason = "only this repository's tests call it"
)]

pub mod counting;
pub mod extended;
pub mod harness;
pub mod raw;
pub mod samples;

use std::ffi::OsString;
use std::io::Write;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use vk_precompile::vulkan::{Device, Headless};

/// A headless device under the Khronos validation layer.
///
/// Dropping it fails the test if the layer reported an error or a leaked object, or if something
/// still holds a clone of the device. So declare it before all that uses it.
pub struct Validated {
    device: Option<Device>,
    errors: Arc<Mutex<Vec<String>>>,
}

/// A validated device on the environment's driver: lavapipe, on a machine with no GPU.
pub fn device() -> Validated {
    Validated::new(Headless::default())
}

impl Validated {
    pub fn new(options: Headless) -> Self {
        let errors = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&errors);
        let options = Headless {
            layers: vec![c"VK_LAYER_KHRONOS_validation".into()],
            on_error: Some(Arc::new(move |text| {
                sink.lock().unwrap().push(text.to_owned())
            })),
            ..options
        };
        let device = options
            .create()
            .expect("the tests need a driver and the validation layer");
        Self {
            device: Some(device),
            errors,
        }
    }

    /// A clone for the code under test.
    pub fn share(&self) -> Device {
        Device::clone(self)
    }

    /// The errors so far, for a test that expects some. They no longer fail it.
    pub fn take_errors(&self) -> Vec<String> {
        std::mem::take(&mut self.errors.lock().unwrap())
    }
}

impl Deref for Validated {
    type Target = Device;

    fn deref(&self) -> &Device {
        self.device.as_ref().unwrap()
    }
}

impl Drop for Validated {
    fn drop(&mut self) {
        self.device = None;
        if !std::thread::panicking() {
            // The handler goes with the instance, after the layer has listed the leaks.
            wait_until("the device's last clone is dropped", || {
                Arc::strong_count(&self.errors) == 1
            });
            let errors = self.take_errors();
            assert!(
                errors.is_empty(),
                "validation errors:\n{}",
                errors.join("\n")
            );
        }
    }
}

/// Polls until `condition` holds, and fails the test if it does not within a minute.
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// A driver to run a test or a command on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// Whatever the environment gives: lavapipe, on a machine with no GPU.
    Default,
    /// AMD's compiler with no GPU, from `VK_PRECOMPILE_RADV_ICD`. It cannot run anything.
    Radv,
    /// A lavapipe with Vulkan 1.4 and mesh shaders, from `VK_PRECOMPILE_MESH_ICD`.
    Mesh,
}

impl Driver {
    /// The environment that selects it.
    pub fn env(self) -> Vec<(&'static str, OsString)> {
        match self {
            Self::Default => vec![],
            Self::Radv => vec![
                (
                    "VK_ICD_FILENAMES",
                    required_path("VK_PRECOMPILE_RADV_ICD").into(),
                ),
                ("RADV_FORCE_FAMILY", "navi21".into()),
            ],
            Self::Mesh => {
                let icd = required_path("VK_PRECOMPILE_MESH_ICD");
                // An older validation layer would report the structures that it does not know.
                let layers = icd.parent().unwrap().with_file_name("explicit_layer.d");
                assert!(
                    layers.is_dir(),
                    "install vulkan-validation-layers beside {icd:?}"
                );
                let libraries = icd.ancestors().nth(4).unwrap().join("lib");
                vec![
                    ("VK_ICD_FILENAMES", icd.into()),
                    ("VK_LAYER_PATH", layers.into()),
                    ("LD_LIBRARY_PATH", libraries.into()),
                ]
            }
        }
    }

    /// Runs the calling test's `body` on this driver. See [`isolated`].
    pub fn run(self, body: impl FnOnce()) {
        isolated(self.env(), body);
    }
}

/// The environment that puts a process under the model of Metal's compiler service.
#[cfg(target_os = "linux")]
pub fn metal_layer() -> [(&'static str, PathBuf); 3] {
    let libraries = test_folder();
    assert!(
        libraries.join("libmetal_layer.so").exists(),
        "Cargo did not build the layer into {libraries:?}"
    );
    let manifests = concat!(env!("CARGO_MANIFEST_DIR"), "/../metal-layer");
    [
        ("LD_LIBRARY_PATH", libraries),
        ("VK_LAYER_PATH", manifests.into()),
        (
            "VK_INSTANCE_LAYERS",
            "VK_LAYER_PRECOMPILE_metal_model".into(),
        ),
    ]
}

/// Where Cargo puts the test binaries and the libraries that they depend on.
fn test_folder() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().into()
}

/// Runs the calling test again in a process of its own with `env` added, and `body` only there.
///
/// Call it once in a test. It is for what a process has only one of: the environment, the choice
/// of driver and the log.
pub fn isolated<V: Into<OsString>>(
    env: impl IntoIterator<Item = (&'static str, V)>,
    body: impl FnOnce(),
) {
    const MARK: &str = "VK_PRECOMPILE_TEST_ISOLATED";
    if std::env::var_os(MARK).is_some() {
        return body();
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args([
            std::thread::current().name().unwrap(),
            "--exact",
            "--include-ignored",
        ])
        .envs(env.into_iter().map(|(name, value)| (name, value.into())))
        .env(MARK, "1")
        .output()
        .unwrap();
    let (out, err) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    assert!(
        output.status.success() && out.contains(" 1 passed"),
        "{}\n{out}\n{err}",
        output.status
    );
}

/// The path in an environment variable that an ignored test needs.
fn required_path(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable).unwrap_or_else(|| panic!("this test needs {variable}"));
    assert!(
        std::fs::exists(&path).unwrap(),
        "{variable} names {path:?}, which is missing"
    );
    path.into()
}

/// A file or folder of the corpus in `VK_PRECOMPILE_CORPUS`.
pub fn corpus(relative: &str) -> PathBuf {
    let path = required_path("VK_PRECOMPILE_CORPUS").join(relative);
    assert!(path.exists(), "the corpus has no {relative}");
    path
}

/// The whole process's log from this call on, since workers log on their own threads.
///
/// Tests beside this one write to it too: look for a name of your own, or use [`isolated`].
pub fn log() -> Log {
    static INSTALLED: OnceLock<()> = OnceLock::new();
    INSTALLED.get_or_init(|| {
        let format = tracing_subscriber::fmt().without_time().with_target(false);
        format
            .with_max_level(tracing::Level::DEBUG)
            .with_writer(|| LogWriter)
            .init();
    });
    Log {
        start: LOGGED.lock().unwrap().len(),
    }
}

static LOGGED: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub struct Log {
    start: usize,
}

impl Log {
    /// Each event so far, as its level and then its text.
    pub fn lines(&self) -> Vec<String> {
        LOGGED.lock().unwrap()[self.start..].to_vec()
    }

    /// The events so far that contain `text`.
    pub fn containing(&self, text: &str) -> Vec<String> {
        self.lines()
            .into_iter()
            .filter(|line| line.contains(text))
            .collect()
    }
}

struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, event: &[u8]) -> std::io::Result<usize> {
        LOGGED
            .lock()
            .unwrap()
            .push(String::from_utf8_lossy(event).trim().to_owned());
        Ok(event.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
