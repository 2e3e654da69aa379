//! Input past each stated limit is refused within a second of CPU time, under a memory cap.

use std::io::{BufWriter, Write};
use std::time::Duration;

use serde_json::json;
use vk_precompile::archive::{ArchiveError, Unreadable};
use vk_precompile::cost::Analysis;

use crate::raw::{self, Folder};
use crate::support::isolated;
use crate::{Shader, limit_memory};

const MIB: u32 = 1 << 20;

fn cpu_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for the call.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    assert_eq!(status, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

#[track_caller]
fn within<T>(seconds: u64, work: impl FnOnce() -> T) -> T {
    let began = cpu_time();
    let result = work();
    let took = cpu_time() - began;
    println!("{took:.1?}");
    assert!(took < Duration::from_secs(seconds), "{took:?}");
    result
}

fn capped(mib: u32, test: impl FnOnce()) {
    isolated([("MALLOC_ARENA_MAX", "1")], || {
        limit_memory((mib * MIB).into()).unwrap();
        test();
    });
}

#[test]
fn an_entry_past_a_limit_costs_only_its_own_pipeline() {
    capped(256, || {
        let zeros = vec![0; 8 * MIB as usize];
        let code_size = |bytes: u64| {
            let body = json!({ "codeSize": bytes, "varintOffset": 0, "varintSize": 0 });
            raw::document(4, "shaderModules", 2, body)
        };
        let uses_it = || raw::compute(9, 2, 1);
        let cases = [
            (
                vec![raw::deflated(4, 2, &zeros, u32::MAX), uses_it()],
                "limit of 64 MiB",
            ),
            (
                vec![raw::deflated(4, 2, &zeros, 100), uses_it()],
                "does not inflate",
            ),
            (vec![code_size(1 << 40), uses_it()], "limit of 64 MiB"),
            (
                vec![code_size((64 * MIB).into()), uses_it()],
                "does not hold",
            ),
            (vec![raw::deflated(7, 9, &zeros, 8 * MIB)], "limit of 4 MiB"),
            (vec![raw::entry(7, 9, &zeros)], "limit of 4 MiB"),
            (
                vec![raw::entry(7, 9, &[b'['; MIB as usize])],
                "recursion limit",
            ),
        ];
        let folder = Folder::new();
        for (mut entries, reason) in cases {
            entries.extend([raw::module(1), raw::layout(1), raw::compute(1, 1, 1)]);
            let path = folder.archive("past.foz", &entries);
            let outcomes = within(1, || raw::outcomes(&raw::open(&path)));
            let is_refused = matches!(&outcomes[..],
                [(9, Err(Unreadable::Damaged(why))), (1, Ok(()))] if why.contains(reason));
            assert!(is_refused, "{reason}: {outcomes:?}");
        }
    });
}

#[test]
fn a_module_past_a_limit_is_refused() {
    capped(512, || {
        let mut words = Shader::compute(1, 300).spirv();
        let mut too_long = vec![0; (1 << 26) + 1];
        too_long[..words.len()].copy_from_slice(&words);
        words[3] = u32::MAX;
        for words in [words, too_long] {
            let error = within(1, || Analysis::of(&words)).unwrap_err().to_string();
            assert!(error.contains("limit"), "{error}");
        }
    });
}

#[test]
#[ignore = "needs 224 MB of disk"]
fn an_archive_with_too_many_entries_is_refused() {
    capped(1024, || {
        let folder = Folder::new();
        let path = folder.path("many.foz");
        let mut file = BufWriter::new(std::fs::File::create(&path).unwrap());
        file.write_all(raw::HEADER).unwrap();
        (0..=4_000_000).for_each(|hash| file.write_all(&raw::entry(7, hash, b"")).unwrap());
        file.flush().unwrap();
        let seconds = if cfg!(debug_assertions) { 60 } else { 1 };
        let refusal = within(seconds, || raw::open(&path).counts());
        assert!(
            matches!(refusal, Err(ArchiveError::PastLimit(_))),
            "{refusal:?}"
        );
    });
}
