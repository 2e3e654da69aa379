//! Moves Metal's own shader cache.

use std::path::{Path, PathBuf};

use super::MetalSettings;

/// Why Metal's shader cache stays where it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CacheDirError {
    /// The crate was built without the `apple-private-api` feature.
    #[error("it needs the `apple-private-api` feature, which this build leaves out")]
    PrivateApiOff,
    /// This version of the OS lacks Metal's private functions.
    #[error("this OS lacks Metal's private function for it")]
    Missing,
    /// Metal had already chosen its folder.
    #[error("the call came too late: make it before any window or Vulkan instance")]
    TooLate,
    /// The folder cannot be made or written to.
    #[error("the folder cannot be used: {0}")]
    Folder(String),
}

/// Gives Metal's shader cache the folder in `RX_VK_METAL_CACHE_DIR` or `Config::metal_cache_dir`.
///
/// Pass a `&Config`, at the top of `main`, before any window or Vulkan instance. It does nothing
/// when no folder is set, and on systems without Metal. It has not run on a Mac.
///
/// # Errors
/// Each is also logged, and Metal then uses its usual folder, so a host may ignore the result.
pub fn set_metal_cache_dir(settings: impl Into<MetalSettings>) -> Result<(), CacheDirError> {
    match settings.into().cache_dir {
        Some(dir) if cfg!(target_vendor = "apple") => {
            apply(&dir, private_api()).inspect_err(|error| {
                tracing::warn!("RX_VK_METAL_CACHE_DIR={dir:?} is ignored: {error}")
            })
        }
        _ => Ok(()),
    }
}

/// The folder that Metal uses. Asking settles it for the rest of the process.
#[cfg(target_vendor = "apple")]
pub(super) fn current() -> Result<Option<PathBuf>, CacheDirError> {
    Ok(private_api()?.get())
}

pub(super) trait CachePath {
    /// Silently ignored once anything has used Metal.
    fn set(&self, dir: &str);
    fn get(&self) -> Option<PathBuf>;
}

fn private_api() -> Result<Box<dyn CachePath>, CacheDirError> {
    #[cfg(all(target_vendor = "apple", feature = "apple-private-api"))]
    return Ok(Box::new(
        super::private::Functions::find().ok_or(CacheDirError::Missing)?,
    ));
    #[cfg(not(all(target_vendor = "apple", feature = "apple-private-api")))]
    Err(CacheDirError::PrivateApiOff)
}

fn apply(
    dir: &Path,
    metal: Result<Box<dyn CachePath>, CacheDirError>,
) -> Result<(), CacheDirError> {
    let metal = metal?;
    // In a folder that it cannot write to, Metal would lose its cache or fail its compiles.
    let dir = std::fs::create_dir_all(dir)
        .and_then(|()| tempfile::tempfile_in(dir))
        .and_then(|_| dir.canonicalize())
        .map_err(|error| CacheDirError::Folder(error.to_string()))?;
    metal.set(
        dir.to_str()
            .ok_or_else(|| CacheDirError::Folder("its name is not UTF-8".into()))?,
    );
    match metal.get().and_then(|used| used.canonicalize().ok()) {
        Some(used) if used == dir => Ok(()),
        _ => Err(CacheDirError::TooLate),
    }
}

#[cfg(test)]
mod tests {
    use std::cell::OnceCell;

    use super::*;

    /// Like Metal, keeps the first folder that it gets.
    impl CachePath for OnceCell<PathBuf> {
        fn set(&self, dir: &str) {
            self.get_or_init(|| dir.into());
        }

        fn get(&self) -> Option<PathBuf> {
            OnceCell::get(self).cloned()
        }
    }

    fn metal(chosen: Option<&Path>) -> Result<Box<dyn CachePath>, CacheDirError> {
        Ok(Box::new(chosen.map_or_else(OnceCell::new, |dir| {
            OnceCell::from(dir.to_owned())
        })))
    }

    #[test]
    fn an_early_call_makes_the_folder_and_a_late_one_says_so() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("jeu vidéo/metal");
        assert_eq!(apply(&dir, metal(None)), Ok(()));
        assert_eq!(dir.read_dir().unwrap().count(), 0);
        assert_eq!(apply(&dir, metal(Some(&dir))), Ok(()));
        assert_eq!(
            apply(&dir, metal(Some(root.path()))),
            Err(CacheDirError::TooLate)
        );
    }

    #[test]
    fn a_missing_function_or_an_unusable_folder_is_named() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(
            apply(file.path(), Err(CacheDirError::Missing)),
            Err(CacheDirError::Missing)
        );
        assert!(matches!(
            apply(file.path(), metal(None)),
            Err(CacheDirError::Folder(_))
        ));
    }
}
