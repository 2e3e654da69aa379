//! The archives that the benchmark makes for itself.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use ash::vk;
use testkit::harness;
use tools::Result;
use vk_precompile::archive::{Archive, Kind, Writer};
use vk_precompile::description::{Graphics, PipelineLayout, Stage};
use vk_precompile::generate::Shader;
use vk_precompile::{Description, Program};

fn write(
    path: &Path,
    features: &[String],
    pipelines: impl Iterator<Item = Description>,
) -> Result<()> {
    let mut writer = Writer::new(BufWriter::new(File::create(path)?))?;
    writer.features(&features.iter().map(String::as_str).collect::<Vec<_>>())?;
    for description in pipelines {
        writer.write(&description)?;
    }
    writer.into_inner().into_inner()?;
    Ok(())
}

/// Each state has another range of push constants.
fn compute(shader: Shader, state: u32) -> Description {
    let layout = harness::layout().push_constants(vk::ShaderStageFlags::COMPUTE, 4 + 4 * state);
    Description::compute(Program::new(shader.spirv()), layout)
}

fn colour() -> Graphics {
    Graphics::rendering(&[vk::Format::R8G8B8A8_UNORM])
}

fn graphics(vertex: Shader, fragment: Shader, state: Graphics) -> Description {
    let [vertex, fragment] = [vertex, fragment].map(|shader| Program::new(shader.spirv()));
    let stages = [Stage::vertex(vertex), Stage::fragment(fragment)];
    Description::graphics(stages, PipelineLayout::default(), state)
}

/// 80 programs in 20 states each and 12 giants, in a seeded random order.
pub fn variants(path: &Path) -> Result<()> {
    let states =
        (0..80).flat_map(|seed| (0..20).map(move |state| (Shader::compute(seed, 1000), state)));
    let mut all: Vec<_> = states
        .chain((80..92).map(|seed| (Shader::giant(seed), 0)))
        .collect();
    fastrand::Rng::with_seed(1).shuffle(&mut all);
    write(
        path,
        &[],
        all.into_iter()
            .map(|(shader, state)| compute(shader, state)),
    )
}

/// One pipeline in 1,750 is a giant, and one in 20 an ordinary compute pipeline. The rest have a
/// fragment program of their own and share vertex programs. Sizes have a long tail.
pub fn game(path: &Path, pipelines: u64) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let pipeline = |seed| {
        let words = (400.0 / random.f64().max(1e-4).powf(0.4)) as usize;
        if seed % 1750 == 875 {
            return compute(Shader::giant(seed).with_calls(2), 0);
        }
        if seed % 20 == 0 {
            return compute(Shader::compute(seed, words), 0);
        }
        let vertex = Shader::vertex(random.u64(..=pipelines / 40), 500);
        graphics(vertex, Shader::fragment(seed, words), colour())
    };
    write(path, &[], (0..pipelines).map(pipeline))
}

/// Each material's states follow one another, as a game creates them. They differ in the depth test
/// alone, so a driver's cache can give all of them the code of the first.
pub fn materials(path: &Path, pipelines: u64) -> Result<()> {
    const STATES: u64 = 8;
    let pipeline = |at| {
        let (material, state) = (at / STATES, at % STATES);
        let fragment = Shader::fragment(material, 1000 + (material * 37 % 4000) as usize);
        let test = vk::CompareOp::from_raw(state as i32);
        let state = colour().depth(vk::Format::D32_SFLOAT, test);
        graphics(Shader::vertex(material % 20, 500), fragment, state)
    };
    write(path, &[], (0..pipelines).map(pipeline))
}

/// Writes a random tenth of an archive as a list. Returns how many graphics and compute pipelines
/// Fossilize has to get through for it: it takes graphics first, and each kind by ascending hash.
pub fn tenth(archive: &Archive, path: &Path) -> Result<[usize; 2]> {
    let mut order: Vec<_> = archive
        .pipelines()
        .filter(|recorded| recorded.kind != Kind::RayTracing)
        .map(|recorded| (recorded.kind == Kind::Compute, recorded.hash))
        .collect();
    order.sort_unstable();
    let mut places: Vec<_> = (0..order.len()).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut places);
    places.truncate(order.len().div_ceil(10));

    let features = archive
        .application()
        .map(|application| application.features());
    let chosen = places
        .iter()
        .filter_map(|&place| archive.pipeline(order[place].1)?.description.ok());
    write(path, &features.unwrap_or_default(), chosen)?;
    let reached = &order[..places.iter().max().map_or(0, |last| last + 1)];
    let graphics = reached.partition_point(|&(is_compute, _)| !is_compute);
    Ok([graphics, reached.len() - graphics])
}
