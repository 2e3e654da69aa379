//! All of the crate's private Apple API, built only with the `apple-private-api` feature.
//! Type-checked only: this has not run on a Mac.

use std::ffi::{CStr, c_void};
use std::mem;
use std::path::PathBuf;

use objc2::rc::autoreleasepool;
use objc2_foundation::NSString;

use super::cache_dir::CachePath;

type Set = unsafe extern "C-unwind" fn(&NSString);
type Get = unsafe extern "C-unwind" fn() -> *const NSString;

pub(super) struct Functions {
    set: Set,
    get: Get,
}

impl Functions {
    /// Looked up by name, so that a program still starts on an OS that lacks them.
    pub fn find() -> Option<Self> {
        // Opened by path in case the linker dropped Metal as unused. It is never closed.
        let path = c"/System/Library/Frameworks/Metal.framework/Metal";
        // SAFETY: `path` ends in NUL.
        let metal = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) };
        if metal.is_null() {
            return None;
        }
        // SAFETY: `metal` is an open library, and `name` ends in NUL.
        let symbol = |name: &CStr| unsafe { libc::dlsym(metal, name.as_ptr()) };
        // SAFETY: no header declares these. The signatures are those that DXMT calls them by.
        unsafe {
            Some(Self {
                set: mem::transmute::<*mut c_void, Option<Set>>(symbol(c"MTLSetShaderCachePath"))?,
                get: mem::transmute::<*mut c_void, Option<Get>>(symbol(c"MTLGetShaderCachePath"))?,
            })
        }
    }
}

impl CachePath for Functions {
    fn set(&self, dir: &str) {
        // Nothing promises that Metal copies the string, so it is never released.
        let dir = mem::ManuallyDrop::new(NSString::from_str(dir));
        // SAFETY: the function takes one string.
        autoreleasepool(|_| unsafe { (self.set)(&dir) });
    }

    fn get(&self) -> Option<PathBuf> {
        // SAFETY: the function returns nil, or a string that outlives the pool's closure.
        autoreleasepool(|_| unsafe { (self.get)().as_ref() }.map(|dir| dir.to_string().into()))
    }
}
