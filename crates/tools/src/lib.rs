//! What the benchmarks and tools share. Run one from the repository's root with
//! `cargo run --release -p tools --example NAME -- ARGUMENTS`. Each one's first lines say what it
//! does, and the table in `docs/architecture.md` lists them.

pub mod trace;

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;

/// A tool reports any error and ends.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A timeout that no measurement reaches.
pub const NO_LIMIT: Duration = Duration::from_secs(86_400);

/// The environment in which Mesa and NVIDIA's driver remember nothing from an earlier run.
pub const NO_DISK_CACHES: [(&str, &str); 2] = [
    ("MESA_SHADER_CACHE_DISABLE", "true"),
    ("__GL_SHADER_DISK_CACHE", "0"),
];

/// The middle value, or the mean of the middle two. There must be at least one.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// Reads a file of JSON. The error names the file.
pub fn read_json<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<T> {
    let path = path.as_ref();
    let read = || -> Result<T> { Ok(serde_json::from_reader(BufReader::new(File::open(path)?))?) };
    read().map_err(|error| format!("{}: {error}", path.display()).into())
}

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
