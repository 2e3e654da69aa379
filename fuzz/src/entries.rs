//! An archive as bare entries, with no lengths, checksums or zlib for a mutation to break.

use std::io::Read;

use fastrand::Rng;
use serde_json::{Value, json};
use testkit::raw::HEADER;

const SEPARATOR: &[u8] = b"\n---\n";
/// A digit for the tag, and sixteen for the hash.
const NAME_BYTES: usize = 17;

fn split(mut input: &[u8]) -> Vec<&[u8]> {
    let mut entries = Vec::new();
    while let Some(end) = input.windows(SEPARATOR.len()).position(|w| w == SEPARATOR) {
        entries.push(&input[..end]);
        input = &input[end + SEPARATOR.len()..];
    }
    entries.push(input);
    entries
}

/// The archive that holds these entries.
pub fn pack(input: &[u8]) -> Vec<u8> {
    let mut archive = HEADER.to_vec();
    let named = split(input).into_iter();
    for (name, payload) in named.filter_map(|entry| entry.split_at_checked(NAME_BYTES)) {
        let size = payload.len() as u32;
        archive.extend([b'0'; 40 - NAME_BYTES]);
        archive.extend(name);
        archive.extend([size, 1, 0, size].map(u32::to_le_bytes).as_flattened());
        archive.extend(payload);
    }
    archive
}

/// The entries of a sound archive.
pub fn unpack(archive: &[u8]) -> Vec<u8> {
    let (mut rest, mut entries) = (&archive[HEADER.len()..], Vec::new());
    while let Some((header, after)) = rest.split_at_checked(56) {
        let (mut stored, mut entry);
        let size: u32 = bytemuck::pod_read_unaligned(&header[40..44]);
        (stored, rest) = after.split_at(size as usize);
        entry = header[40 - NAME_BYTES..40].to_vec();
        match header[44] {
            1 => stored.read_to_end(&mut entry),
            _ => flate2::read::ZlibDecoder::new(stored).read_to_end(&mut entry),
        }
        .unwrap();
        entries.push(entry);
    }
    entries.join(SEPARATOR)
}

/// Changes one value in one entry's JSON, and leaves it well formed.
pub fn mutate_json(input: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let mut entries = split(input);
    let chosen = rng.usize(..entries.len());
    let (name, payload) = entries[chosen].split_at_checked(NAME_BYTES)?;
    let text_bytes = payload.iter().position(|&byte| byte == 0);
    let (text, binary) = payload.split_at(text_bytes.unwrap_or(payload.len()));
    let mut document: Value = serde_json::from_slice(text).ok()?;
    for _ in 0..rng.usize(1..4) {
        let donor = pick(&mut document, rng).clone();
        change(pick(&mut document, rng), donor, rng);
    }
    let changed = [name, document.to_string().as_bytes(), binary].concat();
    entries[chosen] = &changed;
    Some(entries.join(SEPARATOR))
}

fn pick<'a>(value: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let mut pointers = Vec::new();
    list(value, String::new(), &mut pointers);
    let pointer = rng.choice(pointers).unwrap();
    value.pointer_mut(&pointer).unwrap()
}

fn list(value: &Value, pointer: String, pointers: &mut Vec<String>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        list(item, format!("{pointer}/{index}"), pointers);
    }
    for (name, member) in value.as_object().into_iter().flatten() {
        let name = name.replace('~', "~0").replace('/', "~1");
        list(member, format!("{pointer}/{name}"), pointers);
    }
    pointers.push(pointer);
}

fn change(value: &mut Value, donor: Value, rng: &mut Rng) {
    match (rng.u8(..8), &mut *value) {
        (0, _) => *value = donor,
        (1, _) => *value = Value::Null,
        (2..5, Value::Array(items)) if !items.is_empty() => {
            let item = items[rng.usize(..items.len())].clone();
            items.extend(vec![item; 1 << rng.u8(..6)]);
        }
        (_, Value::Array(items)) => drop(items.pop()),
        (_, Value::Object(members)) => {
            let name = rng.choice(members.keys()).cloned();
            members.remove(&name.unwrap_or_default());
        }
        (2..5, _) => *value = json!(rng.u8(..40)),
        (5, _) => *value = json!(1_u64 << rng.u8(..34)),
        (6, _) => *value = json!((1_u64 << rng.u8(..34)) - 1),
        _ => *value = json!(value.as_i64().unwrap_or(0).wrapping_add(rng.i64(-2..3))),
    }
}
