//! Times descriptions and archives on a generated game, with no driver.
//!
//! `archive_speed OUT.foz [PIPELINES]` leaves the game in `OUT.foz`, for replays.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::time::Instant;

use ash::vk;
use testkit::counting;
use tools::Result;
use vk_precompile::archive::{Archive, Writer, merge};
use vk_precompile::description::*;
use vk_precompile::generate::Shader;

/// Prints the time that `work` takes, and the memory that its result holds.
fn measure<T>(what: &str, pipelines: usize, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let (result, bytes) = counting::heap_growth(|| black_box(work()));
    let seconds = start.elapsed().as_secs_f64();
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

#[global_allocator]
static ALLOCATOR: counting::Counting = counting::Counting;

fn main() -> Result {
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
        // A program that comes round again gets another state.
        (0..count)
            .map(|index| describe(index + index / fragments.len(), programs(index), &layout))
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
    measure("first pipeline and its code", count, || -> Result {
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
    })?;
    let (keys, archive) = measure("index, and every key", count, || {
        open().map(|archive| (archive.keys().count(), archive))
    })?;
    let read = measure("read every description", count, || {
        archive
            .pipelines()
            .map(|found| found.description)
            .collect::<std::result::Result<Vec<_>, _>>()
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
