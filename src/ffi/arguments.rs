//! Reads and checks what C passes.

use std::borrow::Cow;
use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::mem::MaybeUninit;

use ash::vk::{self, Handle, TaggedStructure};

use super::error::Error;

/// Frees your `user_data`. It is called exactly once, on any thread, when the last use is over. A
/// call that fails has already called it.
pub type VkpDestroyFn = Option<unsafe extern "C" fn(user_data: *mut c_void)>;

/// A callback's user data, owned.
pub(super) struct UserData {
    pointer: *mut c_void,
    destroy: VkpDestroyFn,
}

// SAFETY: the header says that callbacks and their destructors run on any thread.
unsafe impl Send for UserData {}
// SAFETY: as for `Send`.
unsafe impl Sync for UserData {}

impl UserData {
    /// # Safety
    /// `destroy` may be called once with `pointer`, on any thread.
    pub unsafe fn new(pointer: *mut c_void, destroy: VkpDestroyFn) -> Self {
        Self { pointer, destroy }
    }

    pub fn get(&self) -> *mut c_void {
        self.pointer
    }
}

impl Drop for UserData {
    fn drop(&mut self) {
        if let Some(destroy) = self.destroy {
            // SAFETY: promised to `new`.
            unsafe { destroy(self.pointer) }
        }
    }
}

pub(super) fn required<T>(argument: Option<T>, name: &str) -> Result<T, Error> {
    argument.ok_or_else(|| Error::null(name))
}

pub(super) fn handle<H: Handle + Copy>(handle: H, name: &str) -> Result<H, Error> {
    required((!handle.is_null()).then_some(handle), name)
}

/// A create info whose `sType` is right. A wrong one means another structure, or an unset one.
pub(super) fn tagged<'a, T: TaggedStructure>(
    info: Option<&'a T>,
    name: &str,
) -> Result<&'a T, Error> {
    let info = required(info, name)?;
    // SAFETY: a tagged structure starts with its `sType`.
    let found = unsafe { *std::ptr::from_ref(info).cast::<vk::StructureType>() };
    if found != T::STRUCTURE_TYPE {
        return Err(Error::argument(format_args!(
            "the sType of `{name}` is {found:?}, not {:?}",
            T::STRUCTURE_TYPE
        )));
    }
    Ok(info)
}

/// Sets an output to `empty`, which it stays if the call then fails.
///
/// # Safety
/// `pointer` is null or writable for `'a`.
pub(super) unsafe fn output<'a, T>(
    pointer: *mut T,
    name: &str,
    empty: T,
) -> Result<&'a mut T, Error> {
    // SAFETY: the caller's promise.
    let place = unsafe { pointer.cast::<MaybeUninit<T>>().as_mut() };
    Ok(required(place, name)?.write(empty))
}

/// # Safety
/// `first` is null, or points to `count` items for `'a`.
pub(super) unsafe fn array<'a, T>(
    first: *const T,
    count: usize,
    name: &str,
) -> Result<&'a [T], Error> {
    match count {
        0 => Ok(&[]),
        _ if first.is_null() => Err(Error::null(name)),
        _ if count > isize::MAX as usize / size_of::<T>() => Err(Error::argument(format_args!(
            "`{name}` cannot have {count} items"
        ))),
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, count) }),
    }
}

/// What a C enumeration's value stands for. C may pass any number, which no Rust enum may hold.
///
/// # Safety
/// `E` is a `repr(i32)` enum, and `value` holds some number.
pub(super) unsafe fn choice<E: Copy, T: Copy>(
    value: MaybeUninit<E>,
    name: &str,
    choices: &[(E, T)],
) -> Result<T, Error> {
    // SAFETY: the caller's promise.
    let number = |of: *const E| unsafe { *of.cast::<i32>() };
    let given = number(value.as_ptr());
    let found = choices.iter().find(|(known, _)| number(known) == given);
    let unknown = || Error::argument(format_args!("`{name}` is {given}, which has no meaning"));
    found.map(|&(_, meaning)| meaning).ok_or_else(unknown)
}

/// # Safety
/// `text` is null, or a C string for `'a`.
unsafe fn c_str<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

/// Text that is only shown or looked up, so bytes that are not UTF-8 are replaced.
///
/// # Safety
/// `text` is null, or a C string for `'a`.
pub(super) unsafe fn text<'a>(text: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: the caller's promise.
    unsafe { c_str(text) }.map(CStr::to_string_lossy)
}

/// Text that may be a path, and so is never altered.
///
/// # Safety
/// `text` is null, or a C string for `'a`.
pub(super) unsafe fn os_text<'a>(text: *const c_char) -> Result<Option<&'a OsStr>, Error> {
    #[cfg(unix)]
    let convert = |text: &'a CStr| Ok(std::os::unix::ffi::OsStrExt::from_bytes(text.to_bytes()));
    #[cfg(not(unix))]
    let convert = |text: &'a CStr| {
        let not_utf8 = |_| Error::argument(format_args!("{text:?} is not UTF-8"));
        text.to_str().map(OsStr::new).map_err(not_utf8)
    };
    // SAFETY: the caller's promise.
    unsafe { c_str(text) }.map(convert).transpose()
}

/// Spells out any NUL, which would cut the text short.
pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}
