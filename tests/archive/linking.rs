//! Libraries and links: their keys, their rules, and how archives keep them.

use std::sync::Arc;

use ash::vk::{self, DynamicState as D, PipelineCreateFlags as Flags};
use serde_json::json;
use vk_precompile::archive::merge;
use vk_precompile::description::*;

use crate::extended::{PARTS, libraries, library, link, linked_rays, on_heap, rays};
use crate::raw::{Folder, document, hex, open, outcomes};
use crate::samples::{self, COLOR, triangle};

#[test]
fn a_change_reaches_only_the_keys_of_the_parts_that_own_it() {
    let keys = |change: fn(&mut Graphics)| {
        let mut state = Graphics::rendering(&[COLOR]);
        change(&mut state);
        PARTS.map(|part| library(part, state.clone()).key())
    };
    type Case = (&'static [usize], fn(&mut Graphics));
    #[rustfmt::skip]
    let cases: [Case; 9] = [
        (&[0], |it| *it = it.clone().vertex_buffer(4, &[(COLOR, 0)])),
        (&[1], |it| it.rasterization.as_mut().unwrap().cull_mode = vk::CullModeFlags::BACK),
        (&[1], |it| it.dynamic.as_mut().unwrap().states.push(D::LINE_WIDTH)),
        (&[2], |it| it.depth_stencil.as_mut().unwrap().depth_test_enable = true),
        (&[2], |it| it.dynamic.as_mut().unwrap().states.push(D::STENCIL_REFERENCE)),
        (&[2, 3], |it| it.multisample.as_mut().unwrap().sample_shading_enable = true),
        (&[3], |it| *it = Graphics::rendering(&[vk::Format::R8_UNORM])),
        (&[3], |it| it.next.push(AttachmentLocations::default().into())),
        (&[1, 2, 3], |it| *it = Graphics::in_pass(samples::render_pass(), 0, 1)),
    ];
    let plain = keys(|_| {});
    for (case, (owners, change)) in cases.into_iter().enumerate() {
        let changed = keys(change);
        let differing = Vec::from_iter((0..4).filter(|&part| changed[part] != plain[part]));
        assert_eq!(differing, owners, "case {case}");
    }
}

#[test]
fn an_empty_list_or_all_parts_of_a_whole_pipeline_change_nothing() {
    let flags = PARTS.into_iter().reduce(|a, b| a | b).unwrap();
    for odd in [Libraries::default().into(), LibraryParts { flags }.into()] {
        let odd = triangle(|state| state.next.push(odd));
        assert_eq!(
            (odd.key(), odd.validate()),
            (triangle(|_| {}).key(), Ok(()))
        );
    }
    assert_eq!(
        rays(|it| it.library_info = Some(Libraries::default())).key(),
        rays(|_| {}).key()
    );
}

#[test]
fn a_links_key_covers_its_libraries_programs() {
    let whole = link(libraries(), Flags::empty());
    assert!(whole.stages().is_empty());
    let mut others = Vec::from_iter(whole.libraries().cloned());
    assert_eq!(whole.with_libraries(&others).key(), whole.key());
    others[2] = Arc::new(others[2].with_programs(&[samples::power()]));
    assert_ne!(whole.with_libraries(&others).key(), whole.key());
}

#[test]
fn a_link_keeps_its_own_libraries_beside_an_equal_one() {
    let named = |name| {
        let mut all = libraries();
        all[1] = all[1].with_programs(&[all[1].stages()[0].program().unwrap().named(name)]);
        link(all, Flags::empty())
    };
    let (first, second) = (named("first"), named("second"));
    assert_eq!(first.key(), second.key());
    let vertex = &second.libraries().nth(1).unwrap().stages()[0];
    assert_eq!(vertex.program().unwrap().name(), Some("second"));
}

#[test]
fn libraries_that_do_not_fit_together_are_refused() {
    let [input, vertex, fragment, output] = libraries();
    let nest = |inner, _| link([inner], Flags::LIBRARY_KHR);
    let mut astray = Stage::compute(samples::power());
    astray.next.push(Libraries::new([input.clone()]).into());
    #[rustfmt::skip]
    let cases = [
        ("given twice", link([input.clone(), input.clone()], Flags::LIBRARY_KHR)),
        ("lacks the part FRAGMENT_OUTPUT", link([input.clone(), vertex.clone(), fragment.clone()], Flags::empty())),
        ("lacks the part VERTEX_INPUT", link([vertex, fragment, output], Flags::empty())),
        ("no library of its own kind", link([triangle(|_| {})], Flags::empty())),
        ("no library of its own kind", link([Description::clone(linked_rays().libraries().next().unwrap())], Flags::empty())),
        ("a library is null", Description::link([Library::default()], PipelineLayout::default(), Flags::empty())),
        ("where none can be linked", Description::compute(astray, PipelineLayout::default())),
        ("more than 8 levels", (0..9).fold(input.clone(), nest)),
        ("stage 2 is named", rays(|it| it.groups[1].closest_hit_shader = 2)),
        ("wrong kind", rays(|it| it.groups[0].general_shader = 1)),
        ("no library interface", rays(|it| it.flags = Flags::LIBRARY_KHR)),
    ];
    for (reason, description) in cases {
        let refusal = description.validate().unwrap_err().to_string();
        assert!(refusal.contains(reason), "{reason}: {refusal}");
    }
    assert_eq!((0..8).fold(input, nest).validate(), Ok(()));
}

#[test]
fn links_are_written_after_their_libraries_and_share_them_when_read() {
    let links = [Flags::empty(), Flags::LINK_TIME_OPTIMIZATION_EXT].map(|it| link(libraries(), it));
    let folder = Folder::new();
    let archive = open(&folder.list("links.foz", &links));
    let read = Vec::from_iter(archive.pipelines().map(|found| found.description.unwrap()));
    let keys = libraries().into_iter().chain(links).map(|it| it.key());
    assert_eq!(crate::raw::keys(&read), Vec::from_iter(keys));
    let pairs = Vec::from_iter(read[4].libraries().zip(read[5].libraries()));
    assert!(pairs.len() == 4 && pairs.iter().all(|(a, b)| Arc::ptr_eq(a, b)));
}

#[test]
fn shader_record_mappings_keep_their_key_in_a_list() {
    let index = ShaderRecordIndex {
        shader_record_offset: 4,
        sampler_heap_offset: 8,
        ..Default::default()
    };
    let sources = [
        MappingSource::ShaderRecordIndex(index),
        MappingSource::ShaderRecordData(16),
        MappingSource::ShaderRecordAddress(16),
    ];
    let descriptions = sources.map(|source| on_heap(vec![source], &[]));
    let folder = Folder::new();
    let archive = open(&folder.list("heap.foz", &descriptions));
    let read = archive
        .pipelines()
        .map(|found| found.description.unwrap().key());
    assert_eq!(Vec::from_iter(read), crate::raw::keys(&descriptions));
}

/// Another recorder's library that has no parts of its own.
fn recorded(hash: u64, flags: u32, libraries: &[u64]) -> Vec<u8> {
    let libraries = Vec::from_iter(libraries.iter().map(|&it| hex(it)));
    let next = json!([{ "sType": 1_000_290_000, "libraries": libraries }]);
    let body = json!({ "flags": flags, "layout": hex(0), "renderPass": hex(0), "subpass": 0, "pNext": next });
    document(6, "graphicsPipelines", hash, body)
}

#[test]
fn a_missing_library_a_cycle_and_deep_nesting_cost_only_their_own_links() {
    let mut entries = vec![
        recorded(101, 0x800, &[404]),
        recorded(102, 0x800, &[103, 103]),
        recorded(103, 0x800, &[102, 102]),
    ];
    // Each level names the next many times, which must not multiply the work.
    entries.extend((1..=12).rev().map(|level| {
        recorded(
            level,
            0x800,
            &[level - 1; 40][..40 * usize::from(level > 1)],
        )
    }));
    let folder = Folder::new();
    let all = outcomes(&open(&folder.archive("odd.foz", &entries)));
    assert_eq!(all.len(), 15);
    for (hash, outcome) in all {
        let text = format!("{outcome:?}");
        let expected = match hash {
            1..=9 => "Ok",
            101 => "0000000000000194 is in none of the archives",
            _ => "link each other, or lie more than 8 levels deep",
        };
        assert!(text.contains(expected), "{hash}: {text}");
    }
}

#[test]
fn a_merged_library_still_serves_the_links_of_a_later_archive() {
    let folder = Folder::new();
    let base = folder.archive("base.foz", &[recorded(1, 0x800, &[])]);
    let sibling = folder.archive("sibling.foz", &[recorded(2, 0x801, &[1])]);
    let out = folder.path("out.foz");
    assert_eq!(merge(&out, [base]).unwrap().pipelines, 1);
    assert_eq!(merge(&out, [sibling]).unwrap().pipelines, 2);
    assert_eq!(outcomes(&open(&out)), [(2, Ok(())), (1, Ok(()))]);
}
