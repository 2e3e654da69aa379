//! Turns a panic around a call into Metal into an error. Type-checked only: this has not run on a
//! Mac.

use std::panic::{AssertUnwindSafe, catch_unwind};

use objc2::rc::{Retained, autoreleasepool};
use objc2::runtime::AnyObject;
use objc2_foundation::{NSDictionary, NSError, NSString};

/// Runs `call` in an autorelease pool. A panic, which is how objc2 answers an unexpected nil,
/// becomes an error like Metal's own.
pub(super) fn catch_panic<T>(
    call: impl FnOnce() -> Result<T, Retained<NSError>>,
) -> Result<T, Retained<NSError>> {
    autoreleasepool(|_| {
        catch_unwind(AssertUnwindSafe(call))
            .unwrap_or_else(|_| Err(error("a call into Metal was cut short")))
    })
}

pub(super) fn error(text: &str) -> Retained<NSError> {
    let text: &AnyObject = &NSString::from_str(text);
    let info = NSDictionary::from_slices(&[NSError::NSLocalizedDescriptionKey()], &[text]);
    // SAFETY: the value for this key is a string.
    unsafe {
        NSError::errorWithDomain_code_userInfo(&NSString::from_str("vk-precompile"), 1, Some(&info))
    }
}
