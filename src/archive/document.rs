//! The frame that every entry's JSON has: a version, and a body under the entry's hash.

use std::ffi::CStr;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::container::{Name, Tag, VERSION, VERSIONS_READ};
use crate::description::json::{format_hash, parse_hash};

pub(super) const NO_BODY: &str = "it holds nothing under its own hash";

/// The JSON text, and the binary part after it.
pub(super) fn split(payload: &[u8]) -> (&[u8], &[u8]) {
    match CStr::from_bytes_until_nul(payload) {
        Ok(text) => (text.to_bytes(), &payload[text.count_bytes() + 1..]),
        Err(_) => (payload, &[]),
    }
}

/// Checks UTF-8 once for the whole text, which is faster than once for each string.
pub(super) fn parse<'a, T: Deserialize<'a>>(payload: &'a [u8]) -> Result<T, String> {
    let text = str::from_utf8(split(payload).0).map_err(|error| error.to_string())?;
    serde_json::from_str(text).map_err(|error| error.to_string())
}

pub(super) fn check_version(version: Option<u64>) -> Result<(), String> {
    match version {
        Some(version) if VERSIONS_READ.contains(&version) => Ok(()),
        Some(version) => Err(format!("its version is {version}, not 5 or 6")),
        None => Err("it has no version".into()),
    }
}

pub(super) fn body_of<'a, T>(
    hash: u64,
    bodies: impl IntoIterator<Item = (impl AsRef<str>, &'a T)>,
) -> Option<&'a T> {
    let found = bodies
        .into_iter()
        .find(|(key, _)| parse_hash(key.as_ref()) == Some(hash));
    found.map(|(_, body)| body)
}

/// The member of a pipeline's document that holds its body.
pub(super) fn pipelines_member(tag: Tag) -> &'static str {
    match tag {
        Tag::COMPUTE => "computePipelines",
        Tag::RAY_TRACING => "raytracingPipelines",
        _ => "graphicsPipelines",
    }
}

pub(super) fn wrap(member: &str, hash: u64, body: Value) -> Vec<u8> {
    let bodies = Map::from_iter([(format_hash(hash), body)]);
    let document = [
        ("version".into(), VERSION.into()),
        (member.into(), bodies.into()),
    ];
    Value::Object(Map::from_iter(document))
        .to_string()
        .into_bytes()
}

pub(super) fn missing(name: Name) -> String {
    format!("{name} is in none of the archives")
}
