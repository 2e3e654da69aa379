//! Hears what the driver says about a failure. It speaks on the thread that made the call.

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::Arc;

use ash::{ext, vk};
use parking_lot::Mutex;

use super::support::has_command;

/// Is given every error that a driver or a layer reports.
pub(super) type ErrorHandler = Arc<dyn Fn(&str) + Send + Sync>;

/// MoltenVK may remark on every vertex attribute and attachment before it names the cause.
const MESSAGES_KEPT: usize = 64;

thread_local! {
    static HEARD: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Runs `call`, and returns the errors that were reported on this thread meanwhile.
pub(super) fn collect<T>(call: impl FnOnce() -> T) -> (T, Vec<String>) {
    /// Restores the outer call's messages, since a host's closure may nest a call, or panic.
    struct Outer(Option<Vec<String>>);
    impl Drop for Outer {
        fn drop(&mut self) {
            HEARD.set(self.0.take());
        }
    }
    let _outer = Outer(HEARD.replace(Some(Vec::new())));
    (call(), HEARD.take().unwrap_or_default())
}

fn note(text: &str) {
    // This fails only while the thread ends, when nothing is collecting.
    let _ = HEARD.try_with(|heard| match &mut *heard.borrow_mut() {
        Some(heard) if heard.len() < MESSAGES_KEPT => heard.push(text.to_owned()),
        _ => {}
    });
}

/// The messenger on each host's instance, with the number of its listeners.
///
/// Vulkan forbids creating or destroying a messenger while other calls run on the instance. So
/// precompilers share one: it is made before the first of them compiles, and goes after the last.
static SHARED: Mutex<Vec<(vk::Instance, usize, Messenger)>> = Mutex::new(Vec::new());

/// A share of the messenger on a host's instance, or nothing. Drop it before the instance.
#[derive(Default)]
pub(crate) struct Listener(Option<vk::Instance>);

impl Listener {
    /// # Safety
    /// `instance` outlives the listener.
    pub(super) unsafe fn new(entry: &ash::Entry, instance: &ash::Instance) -> Self {
        let handle = instance.handle();
        let mut shared = SHARED.lock();
        match shared.iter_mut().find(|(known, ..)| *known == handle) {
            Some((_, listeners, _)) => *listeners += 1,
            // SAFETY: the messenger goes with the last listener, which the instance outlives.
            None => shared.push((handle, 1, unsafe { Messenger::new(entry, instance, None) })),
        }
        Self(Some(handle))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some(handle) = self.0 {
            SHARED.lock().retain_mut(|(known, listeners, _)| {
                *listeners -= usize::from(*known == handle);
                *listeners > 0
            });
        }
    }
}

/// Whether a validation layer is active, be it by the host's choice or by the environment's.
///
/// # Safety
/// `physical` belongs to `instance`, which is alive.
pub(super) unsafe fn is_validated(
    entry: &ash::Entry,
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
) -> bool {
    if !has_command(entry, instance, c"vkEnumerateDeviceLayerProperties") {
        return false;
    }
    // SAFETY: the caller's promise. A device's layers are those that its instance has active.
    let layers = unsafe { instance.enumerate_device_layer_properties(physical) };
    layers.unwrap_or_default().iter().any(|layer| {
        let name = layer.layer_name_as_c_str().unwrap_or_default();
        // Vulkan Configurator turns validation on through a layer that stands for others.
        name == c"VK_LAYER_KHRONOS_validation" || name == c"VK_LAYER_LUNARG_override"
    })
}

/// A debug messenger, or nothing where none is possible. Drop it before the instance.
#[derive(Default)]
pub(super) struct Messenger {
    messenger: Option<(ext::debug_utils::Instance, vk::DebugUtilsMessengerEXT)>,
    _handler: Option<Arc<ErrorHandler>>,
}

impl Messenger {
    /// # Safety
    /// `instance` outlives the messenger.
    pub(super) unsafe fn new(
        entry: &ash::Entry,
        instance: &ash::Instance,
        handler: Option<ErrorHandler>,
    ) -> Self {
        if !has_command(entry, instance, c"vkCreateDebugUtilsMessengerEXT") {
            return Self::default();
        }
        // Vulkan takes a thin pointer, so the handler is put behind a second `Arc`.
        let handler = handler.map(Arc::new);
        let user_data = handler.as_ref().map_or(std::ptr::null(), Arc::as_ptr);
        // Errors only: MoltenVK's warnings about a good compile look like a bad one's errors.
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
            .message_type(
                vk::DebugUtilsMessageTypeFlagsEXT::GENERAL
                    | vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION,
            )
            .pfn_user_callback(Some(hear))
            .user_data(user_data.cast_mut().cast());
        let utils = ext::debug_utils::Instance::new(entry, instance);
        // SAFETY: the extension is enabled, and `handler` lives as long as the messenger.
        let messenger = unsafe { utils.create_debug_utils_messenger(&info, None) };
        Self {
            messenger: messenger.ok().map(|messenger| (utils, messenger)),
            _handler: handler,
        }
    }
}

impl Drop for Messenger {
    fn drop(&mut self) {
        if let Some((utils, messenger)) = &self.messenger {
            // SAFETY: the instance is alive, as `new` was promised.
            unsafe { utils.destroy_debug_utils_messenger(*messenger, None) };
        }
    }
}

unsafe extern "system" fn hear(
    severity: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    handler: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: Vulkan passes valid data, and the user data that `Messenger::new` gave it.
    let (text, handler) = unsafe {
        let text = data.as_ref().and_then(|data| data.message_as_c_str());
        (
            text.unwrap_or_default().to_string_lossy(),
            handler.cast::<ErrorHandler>().as_ref(),
        )
    };
    if severity.contains(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR) {
        note(&text);
        if let Some(handler) = handler {
            handler(&text);
        }
    }
    vk::FALSE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_hears_only_its_own_messages() {
        note("before");
        let (inner, outer) = collect(|| {
            note("first");
            std::thread::spawn(|| note("another thread"))
                .join()
                .unwrap();
            let ((), inner) = collect(|| note("inner"));
            std::panic::catch_unwind(|| collect(|| panic!("a host's closure"))).unwrap_err();
            note("last");
            inner
        });
        assert_eq!(
            (inner, outer),
            (vec!["inner".into()], vec!["first".into(), "last".into()])
        );
    }
}
