//! Times descriptions and archives on a generated game, with no driver.
//!
//! `cargo run --release --example archive_speed -- OUT.foz [PIPELINES]` leaves the game in
//! `OUT.foz`, for replays.

use std::alloc::{GlobalAlloc, Layout, System};
use std::error::Error;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use ash::vk;
use vk_precompile::archive::{Archive, Writer, merge};
use vk_precompile::description::*;

#[path = "../shaders/generate.rs"]
mod generate;
use generate::Shader;

struct Counting;

static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// CPU time, which other processes disturb less than the wall clock.
#[cfg(unix)]
fn cpu_seconds() -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid to write.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

#[cfg(not(unix))]
fn cpu_seconds() -> f64 {
    std::time::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs_f64()
}

/// Prints the time that `work` takes, and the memory that its result holds.
fn measure<T>(what: &str, pipelines: usize, work: impl FnOnce() -> T) -> T {
    let (start, before) = (cpu_seconds(), LIVE_BYTES.load(Relaxed));
    let result = black_box(work());
    let (seconds, bytes) = (cpu_seconds() - start, LIVE_BYTES.load(Relaxed) - before);
    println!(
        "{what:<28}{:>10.1} ms{:>10.2} µs{:>8} bytes a pipeline",
        seconds * 1e3,
        seconds * 1e6 / pipelines as f64,
        bytes.max(0) as usize / pipelines
    );
    result
}

/// One of 500 states.
fn describe(index: usize, programs: [&Program; 2], layout: &Object<PipelineLayout>) -> Description {
    let state = Graphics::rendering(&[vk::Format::R8G8B8A8_UNORM])
        .vertex_buffer(
            16 + 4 * (index % 500) as u32,
            &[(vk::Format::R32G32B32A32_SFLOAT, 0)],
        )
        .depth(vk::Format::D32_SFLOAT, vk::CompareOp::LESS);
    Description::graphics(
        [Stage::vertex(programs[0]), Stage::fragment(programs[1])],
        layout,
        state,
    )
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments
        .next()
        .ok_or("usage: archive_speed OUT.foz [PIPELINES]")?;
    let count = arguments
        .next()
        .map_or(Ok(42_000), |count| count.parse::<usize>())?
        .max(20);

    // Nine programs for every ten pipelines, as in a large game.
    let programs = |count: usize, make: fn(u64) -> Shader| -> Vec<_> {
        (0..count as u64)
            .map(|seed| Program::new(make(seed).spirv()))
            .collect()
    };
    let vertices = programs(count / 10, |seed| Shader::vertex(seed, 800));
    let fragments = programs(count * 8 / 10, |seed| Shader::fragment(seed, 2000));
    let layout = Object::from(PipelineLayout::default());
    let game: Vec<_> = measure("describe, with the key", count, || {
        let programs = |index| {
            [
                &vertices[index % vertices.len()],
                &fragments[index % fragments.len()],
            ]
        };
        (0..count)
            .map(|index| describe(index, programs(index), &layout))
            .collect()
    });

    let mut writer = Writer::new(BufWriter::new(File::create_new(&path)?))?;
    measure("write", count, || {
        game.iter()
            .try_for_each(|each| writer.write(each).map(drop))
    })?;
    writer.into_inner().flush()?;
    println!(
        "{count} pipelines in {} MB",
        fs::metadata(&path)?.len() / 1_000_000
    );

    let open = || Archive::open([&path]);
    measure(
        "first pipeline and its code",
        count,
        || -> Result<_, Box<dyn Error>> {
            let first = open()?
                .pipelines()
                .next()
                .ok_or("no pipeline")?
                .description?;
            Ok(first
                .stages()
                .iter()
                .filter_map(Stage::program)
                .try_for_each(|program| program.words().map(drop))?)
        },
    )?;
    let (keys, archive) = measure("index, and every key", count, || {
        open().map(|archive| (archive.keys().count(), archive))
    })?;
    let read = measure("read every description", count, || {
        archive
            .pipelines()
            .map(|found| found.description)
            .collect::<Result<Vec<_>, _>>()
    })?;
    measure("read every program", count, || {
        archive
            .programs()
            .try_for_each(|program| program.words().map(drop))
    })?;
    let merged = measure("merge", count, || merge(&path, [&path, &path]))?;
    assert_eq!([keys, read.len(), merged.pipelines], [count; 3]);
    Ok(())
}
