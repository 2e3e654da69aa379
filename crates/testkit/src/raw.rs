//! Archives put together byte by byte, independently of the crate's writer.

use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;
use vk_precompile::archive::{Archive, Unreadable, Writer};
use vk_precompile::description::Description;

pub const HEADER: &[u8] = b"\x81FOSSILIZEDB\0\0\0\x06";

pub fn hex(hash: u64) -> String {
    format!("{hash:016x}")
}

/// An entry whose header holds these numbers: stored size, encoding, checksum and decoded size.
pub fn entry_with(tag: u32, hash: u64, numbers: [u32; 4], stored: &[u8]) -> Vec<u8> {
    let mut bytes = format!("{tag:024x}{hash:016x}").into_bytes();
    bytes.extend(numbers.map(u32::to_le_bytes).as_flattened());
    bytes.extend(stored);
    bytes
}

pub fn entry(tag: u32, hash: u64, payload: &[u8]) -> Vec<u8> {
    let size = payload.len() as u32;
    entry_with(
        tag,
        hash,
        [size, 1, crc32fast::hash(payload), size],
        payload,
    )
}

pub fn deflated(tag: u32, hash: u64, payload: &[u8], stated_size: u32) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(payload).unwrap();
    let stored = encoder.finish().unwrap();
    entry_with(tag, hash, [stored.len() as u32, 2, 0, stated_size], &stored)
}

pub fn document(tag: u32, member: &str, hash: u64, body: Value) -> Vec<u8> {
    entry(
        tag,
        hash,
        json!({ "version": 6, member: { hex(hash): body } })
            .to_string()
            .as_bytes(),
    )
}

/// Holds the words 0x07230203 and 1.
pub fn module(hash: u64) -> Vec<u8> {
    document(
        4,
        "shaderModules",
        hash,
        json!({ "flags": 0, "codeSize": 8, "code": "AwIjBwEAAAA=" }),
    )
}

pub fn layout(hash: u64) -> Vec<u8> {
    document(3, "pipelineLayouts", hash, json!({ "flags": 0 }))
}

fn compute_body(module: u64, layout: u64) -> Value {
    json!({
        "flags": 0, "layout": hex(layout), "basePipelineHandle": hex(0), "basePipelineIndex": -1,
        "stage": { "flags": 0, "stage": 32, "module": hex(module), "name": "main" },
    })
}

pub fn compute(hash: u64, module: u64, layout: u64) -> Vec<u8> {
    document(7, "computePipelines", hash, compute_body(module, layout))
}

/// A pipeline of module 1 and layout 1, with its JSON changed.
pub fn compute_with(hash: u64, change: impl FnOnce(&mut Value)) -> Vec<u8> {
    let mut body = compute_body(1, 1);
    change(&mut body);
    document(7, "computePipelines", hash, body)
}

pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn archive(&self, name: &str, entries: &[Vec<u8>]) -> PathBuf {
        self.file(name, &[HEADER, &entries.concat()].concat())
    }

    pub fn list(&self, name: &str, descriptions: &[Description]) -> PathBuf {
        self.file(name, &written(descriptions))
    }
}

pub fn written(descriptions: &[Description]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new()).unwrap();
    for description in descriptions {
        writer.write(description).unwrap();
    }
    writer.into_inner()
}

pub fn open(path: &PathBuf) -> Archive {
    Archive::open([path]).unwrap()
}

pub fn keys(descriptions: &[Description]) -> Vec<u64> {
    descriptions.iter().map(Description::key).collect()
}

/// Each pipeline's hash, and why it or one of its programs cannot be read.
pub fn outcomes(archive: &Archive) -> Vec<(u64, Result<(), Unreadable>)> {
    let with_words = |description: Description| {
        let mut programs = description
            .stages()
            .iter()
            .map(|stage| stage.program().unwrap());
        programs.try_for_each(|program| program.words().map(drop).map_err(Unreadable::Damaged))
    };
    archive
        .pipelines()
        .map(|found| (found.hash, found.description.and_then(with_words)))
        .collect()
}

/// The hashes of the pipelines that can be read whole.
pub fn sound(archive: &Archive) -> Vec<u64> {
    outcomes(archive)
        .into_iter()
        .filter_map(|(hash, outcome)| outcome.is_ok().then_some(hash))
        .collect()
}
