//! SPIR-V words as the payload of a shader module's entry.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;

use super::container::{Tag, check_size};
use super::document;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    version: u64,
    shader_modules: BTreeMap<String, Body>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body {
    code_size: usize,
    varint_offset: Option<usize>,
    varint_size: Option<usize>,
    code: Option<String>,
}

pub(super) fn decode(hash: u64, payload: &[u8]) -> Result<Arc<[u32]>, String> {
    let document: Document = document::parse(payload)?;
    let binary = document::split(payload).1;
    document::check_version(Some(document.version))?;
    let body = document::body_of(hash, &document.shader_modules).ok_or(document::NO_BODY)?;
    check_size(Tag::MODULE, body.code_size)?;
    let words = match (body.varint_offset.zip(body.varint_size), &body.code) {
        (Some((offset, size)), _) => binary
            .get(offset..)
            .and_then(|rest| rest.get(..size))
            .and_then(|bytes| from_varints(bytes, body.code_size / 4)),
        (None, code) => code.as_ref().and_then(|code| from_base64(code)),
    };
    words
        .filter(|words| size_of_val(&**words) == body.code_size)
        .ok_or_else(|| {
            format!(
                "it does not hold the {} bytes of code it states",
                body.code_size
            )
        })
}

fn from_base64(code: &str) -> Option<Arc<[u32]>> {
    let bytes = BASE64_STANDARD.decode(code).ok()?;
    let (words, rest) = bytes.as_chunks();
    rest.is_empty()
        .then(|| words.iter().map(|word| u32::from_le_bytes(*word)).collect())
}

/// Postcard's integers are LEB128, as Fossilize's are.
fn from_varints(mut bytes: &[u8], count: usize) -> Option<Arc<[u32]>> {
    if count > bytes.len() {
        return None;
    }
    let mut is_whole = true;
    let next = |_| match postcard::take_from_bytes(bytes) {
        Ok((word, rest)) => {
            bytes = rest;
            word
        }
        Err(_) => {
            is_whole = false;
            0
        }
    };
    // An iterator of known length fills the `Arc` in place.
    let words = (0..count).map(next).collect();
    (is_whole && bytes.is_empty()).then_some(words)
}

pub(super) fn encode(hash: u64, words: &[u32]) -> Result<Vec<u8>, String> {
    check_size(Tag::MODULE, size_of_val(words))?;
    let counted = postcard::to_stdvec(words).map_err(|error| error.to_string())?;
    let (_count, varints) =
        postcard::take_from_bytes::<usize>(&counted).map_err(|error| error.to_string())?;
    let body = json!({
        "flags": 0,
        "codeSize": size_of_val(words),
        "varintOffset": 0,
        "varintSize": varints.len(),
    });
    let mut payload = document::wrap("shaderModules", hash, body);
    payload.push(0);
    payload.extend(varints);
    Ok(payload)
}
