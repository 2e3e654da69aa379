//! Lists the archives that a path stands for.

use std::io;
use std::path::{Path, PathBuf};

/// The path itself, or the `.foz` files in it if it is a folder.
pub fn archives_in(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = path.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut files = entries.collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension() == Some("foz".as_ref()));
    files.sort();
    Ok(files)
}
