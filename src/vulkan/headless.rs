//! An instance and a device of our own, for tools and tests.

use std::any::Any;
use std::ffi::CString;
use std::ptr::null;
use std::sync::Arc;

use ash::{khr, vk};

use super::enabling::Wishes;
use super::messages::Messenger;
use super::setup::APPLE_SILICON;
use super::support::NEWEST_VERSION;
use super::{Device, Profile, Setup, SetupError, gpus};
use crate::archive::Application;

/// Where a Mac may have a loader, or MoltenVK without one, that the system does not search.
const MAC_LIBRARIES: [&str; 6] = [
    "libvulkan.1.dylib",
    "/opt/homebrew/lib/libvulkan.1.dylib",
    "/usr/local/lib/libvulkan.1.dylib",
    "libMoltenVK.dylib",
    "/opt/homebrew/lib/libMoltenVK.dylib",
    "/usr/local/lib/libMoltenVK.dylib",
];

/// Loads the Vulkan loader. On a Mac it also looks where Homebrew and the Vulkan SDK put it, and
/// settles for MoltenVK by itself.
pub fn load_entry() -> Result<ash::Entry, SetupError> {
    let elsewhere: &[&str] = if cfg!(target_os = "macos") {
        &MAC_LIBRARIES
    } else {
        &[]
    };
    // SAFETY: these are the system's Vulkan libraries, and each user of the entry keeps a clone.
    unsafe {
        ash::Entry::load().or_else(|error| {
            let found = elsewhere
                .iter()
                .find_map(|path| ash::Entry::load_from(path).ok());
            found.ok_or_else(|| SetupError::NoLoader(error.to_string().replace('\n', " ")))
        })
    }
}

pub(super) type OnCompile = Arc<dyn Fn(u64) -> Result<Box<dyn Any>, String> + Send + Sync>;

/// How to make a device with no window, on the best GPU, with nearly all that it offers enabled.
#[derive(Clone, Default)]
pub struct Headless {
    /// The loader to use in place of [`load_entry`]'s.
    pub entry: Option<ash::Entry>,
    /// A GPU's index in [`Device::gpus`], or a part of its name in any case. `None` takes the best.
    pub gpu: Option<String>,
    /// The game to stand in for. Drivers choose options by its names and versions.
    pub application: Option<Application>,
    /// The features that a game had on, such as `robustBufferAccess`, in place of `application`'s.
    /// Those that change the code of every pipeline are on only if the game had them.
    pub recorded_features: Option<Vec<String>>,
    /// Leaves acceleration structures off, and all that needs them, which can save set-up time.
    pub without_ray_tracing: bool,
    /// Instance layers to enable.
    pub layers: Vec<CString>,
    /// Is given each error that the driver or a layer reports, in place of the log. It must not
    /// panic or call Vulkan.
    #[allow(clippy::type_complexity)]
    pub on_error: Option<Arc<dyn Fn(&str) + Send + Sync>>,
    /// Is given a description's key on the worker that is about to compile it, for a tool that
    /// supervises the driver. An error fails the pipeline with that reason. Otherwise the value is
    /// dropped when the compile ends.
    pub on_compile: Option<OnCompile>,
}

impl Device {
    /// A device of its own, as [`Headless`] makes it by default.
    pub fn headless() -> Result<Self, SetupError> {
        Headless::default().create()
    }
}

impl Headless {
    /// Creates the instance and the device. Both are destroyed with the device's last clone.
    pub fn create(self) -> Result<Device, SetupError> {
        self.create_after(|_, _| ())
    }

    /// As [`Self::create`], but calls `decide` once the driver is known, and before the features
    /// and extensions are chosen.
    pub fn create_after(
        mut self,
        decide: impl FnOnce(&mut Self, &Profile),
    ) -> Result<Device, SetupError> {
        let entry = self.entry.clone().map_or_else(load_entry, Ok)?;
        let setup = self.create_instance(&entry)?;
        // A messenger silences the validation layer's own output, so its errors go to the log.
        let log = || Arc::new(|text: &str| tracing::warn!("Vulkan reports: {text:?}")) as _;
        let handler = self.on_error.clone().unwrap_or_else(log);
        // SAFETY: `owned` drops the messenger before it destroys the instance.
        let messenger = unsafe { Messenger::new(&entry, setup.instance(), Some(handler)) };
        let mut owned = Owned {
            instance: setup.instance().clone(),
            messenger,
            device: None,
        };

        let (physical, family) = gpus::choose(setup.instance(), self.gpu.as_deref())?;
        // SAFETY: the instance listed it.
        let gpu = unsafe { setup.physical(physical) };
        decide(&mut self, &Profile::of(&gpu));
        let mut names = setup.instance_names(&gpu);
        let wishes = Wishes {
            recorded_features: self
                .recorded_features
                .or_else(|| self.application.as_ref().map(Application::features)),
            without_ray_tracing: self.without_ray_tracing,
        };
        let extensions = wishes.extensions(&gpu, &names);
        names.add_extensions(&extensions);
        let mut features = gpu.features(&names);
        features.retain(|feature| wishes.has_feature(feature));

        let queue = vk::DeviceQueueCreateInfo::default().queue_family_index(family);
        let queues = [queue.queue_priorities(&[1.0])];
        let extensions: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
        let info = vk::DeviceCreateInfo {
            p_next: features.head().cast(),
            ..vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions)
        };
        // SAFETY: the info holds only what the device offers, in a writable chain.
        let mut shared = unsafe { setup.create_shared(physical, &info)? };
        owned.device = Some(shared.raw.clone());
        shared.owned = Some(owned);
        shared.on_compile = self.on_compile;
        Ok(shared.share())
    }

    fn create_instance(&self, entry: &ash::Entry) -> Result<Setup, SetupError> {
        // SAFETY: it has no preconditions.
        let version = unsafe { entry.try_enumerate_instance_version() };
        let version = version
            .map_err(SetupError::Instance)?
            .unwrap_or(vk::API_VERSION_1_0);
        let game = self.application.as_ref();
        let [name, engine] = game
            .map_or([Some("vk-precompile"), None], |game| {
                [game.name(), game.engine()]
            })
            .map(|name| CString::new(name?).ok());
        let pointer = |name: &Option<CString>| name.as_ref().map_or(null(), |name| name.as_ptr());
        let [application_version, engine_version] = game.map_or([0; 2], Application::versions);
        let application = vk::ApplicationInfo {
            p_application_name: pointer(&name),
            application_version,
            p_engine_name: pointer(&engine),
            engine_version,
            api_version: version.min(NEWEST_VERSION),
            ..Default::default()
        };
        let layers: Vec<_> = self.layers.iter().map(|name| name.as_ptr()).collect();
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        // Recorded render passes end in the layout for presenting, which needs a swapchain's
        // extension, which needs this one.
        let wanted = [khr::surface::NAME];
        // SAFETY: the info is valid.
        unsafe {
            Setup::create_instance_with(
                entry,
                &info.enabled_layer_names(&layers),
                &wanted,
                APPLE_SILICON,
            )
        }
    }
}

/// The handles of a headless device.
pub(super) struct Owned {
    instance: ash::Instance,
    messenger: Messenger,
    device: Option<ash::Device>,
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the last clone of the device is going, and all that uses the handles holds one.
        unsafe {
            if let Some(device) = &self.device {
                device.destroy_device(None);
            }
            // Only now, so that it hears of objects that the device still had.
            self.messenger = Messenger::default();
            self.instance.destroy_instance(None);
        }
    }
}
