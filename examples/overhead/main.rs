//! What the precompiler itself costs a Rust host, at a tenth of a large game, at its size and at
//! ten times it. Run it in release, on a quiet machine, with the driver's disk cache off.

#[path = "../shaders/generate.rs"]
mod generate;

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use ash::vk::{self, Handle};
use generate::Shader;
use vk_precompile::description::{Binding, Graphics, Object, PipelineLayout, SetLayout, Stage};
use vk_precompile::{Config, Description, Device, Goal, Pipeline, Precompiler, Program, Request};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SIZES: [usize; 3] = [4_200, 42_000, 420_000];
const STATES_PER_PROGRAM: usize = 10;
const LONG: Duration = Duration::from_secs(600);

struct Counting;

static COUNTING: AtomicBool = AtomicBool::new(false);
static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.realloc(pointer, layout, size) }
    }
}

fn count(bytes: isize) {
    if COUNTING.load(Relaxed) {
        LIVE_BYTES.fetch_add(bytes, Relaxed);
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn main() -> Result<()> {
    let real = Device::headless()?;
    let device = without_destroy(&real);
    println!("{} on {}\n", real.profile().driver, real.profile().device);
    println!(
        "| Pipelines | Submit, µs | Submit all, ms | Bytes | Schedule, µs | Traced, µs | Prepare, µs | Quit, ms |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let folder = tempfile::tempdir()?;
    for size in SIZES {
        let each = |time: Duration| time.as_secs_f64() * 1e6 / size as f64;
        let [submit, quit] = medians(|| queue(&device, size, false))?;
        queue(&device, size, true)?;
        // The description itself moves from the list of them to the precompiler.
        let bytes = LIVE_BYTES.swap(0, Relaxed) / size as isize - size_of::<Description>() as isize;
        let [plain, traced, prepare] = medians(|| {
            let traced = schedule(&device, size, Some(folder.path().join("trace.json")))?;
            Ok([
                schedule(&device, size, None)?,
                traced,
                prepare(&device, size)?,
            ])
        })?;
        println!(
            "| {size} | {:.2} | {:.1} | {bytes} | {:.2} | {:.2} | {:.1} | {:.1} |",
            each(submit),
            submit.as_secs_f64() * 1e3,
            each(plain),
            each(traced),
            each(prepare),
            quit.as_secs_f64() * 1e3,
        );
    }
    println!(
        "\nGetting a ready pipeline, 8 threads: {:.2} ns of CPU",
        ready_get(&device)?
    );
    let [median, p99] = blocked_dispatch(&real)?;
    println!(
        "A blocked dispatch under full load, beyond its compile: median {median:.0?}, p99 {p99:.0?}"
    );
    Ok(())
}

fn medians<const N: usize>(
    mut measure: impl FnMut() -> Result<[Duration; N]>,
) -> Result<[Duration; N]> {
    let mut runs = [measure()?, measure()?, measure()?];
    Ok(std::array::from_fn(|at| {
        runs.sort_by_key(|run| run[at]);
        runs[1][at]
    }))
}

/// The same device, but destroying a pipeline does nothing, so closures can make handles up.
fn without_destroy(device: &Device) -> Device {
    extern "system" fn ignore(_: vk::Device, _: vk::Pipeline, _: *const vk::AllocationCallbacks) {}
    let (instance, handle) = (device.instance(), device.raw().handle());
    // SAFETY: each name gets the device's own function or one of the same type, and `main` keeps
    // the device alive.
    unsafe {
        let load =
            |name: &std::ffi::CStr| match instance.get_device_proc_addr(handle, name.as_ptr()) {
                _ if name == c"vkDestroyPipeline" => ignore as *const _,
                function => function.map_or(std::ptr::null(), |function| function as *const _),
            };
        Device::from_host(
            device.entry(),
            instance,
            device.physical(),
            &ash::Device::load_with(load, handle),
        )
    }
}

fn made_up(
    key: usize,
    program: Option<Program>,
    work: impl Fn() + Send + Sync + 'static,
) -> Request {
    let create = move |_| {
        work();
        Ok(vk::Pipeline::from_raw(1))
    };
    // SAFETY: it goes only to the device that ignores `vkDestroyPipeline`.
    unsafe { Request::closure(key as u64, program, create) }
}

fn programs(count: usize, shader: fn(u64, usize) -> Shader) -> Vec<Program> {
    (0..count as u64)
        .map(|seed| Program::new(shader(seed, 400).spirv()))
        .collect()
}

/// Times submitting graphics descriptions while every worker waits, as for Metal, and then quitting
/// with all of them queued.
fn queue(device: &Device, size: usize, count_bytes: bool) -> Result<[Duration; 2]> {
    let (vertex, fragments) = (
        programs(1, Shader::vertex),
        programs(size / STATES_PER_PROGRAM, Shader::fragment),
    );
    let layout = Object::from(PipelineLayout::default());
    let describe = |at: usize| {
        let stages = [
            Stage::vertex(vertex[0].clone()),
            Stage::fragment(fragments[at / STATES_PER_PROGRAM].clone()),
        ];
        let stride = 4 * (1 + at % STATES_PER_PROGRAM) as u32;
        let state = Graphics::rendering(&[vk::Format::R8G8B8A8_UNORM]).vertex_buffer(stride, &[]);
        Description::graphics(stages, &layout, state)
    };
    let mut descriptions: Vec<_> = (0..size).map(describe).collect();
    let mut pipelines: Vec<Pipeline> = Vec::with_capacity(size);

    let precompiler = Precompiler::new(device.clone(), Config::default())?;
    vertex
        .iter()
        .chain(&fragments)
        .for_each(|program| precompiler.prepare(program.clone()));
    while !precompiler.wait_for_handoff(LONG) {}
    let gate = Arc::new(RwLock::new(()));
    let closed = gate.write();
    for key in 0..precompiler.config().workers.unwrap_or(1) {
        let gate = gate.clone();
        precompiler.prewarm(made_up(key, None, move || drop(gate.read())));
    }

    COUNTING.store(count_bytes, Relaxed);
    let start = Instant::now();
    pipelines.extend(
        descriptions
            .drain(..)
            .map(|description| precompiler.submit(description)),
    );
    let submit = start.elapsed();
    COUNTING.store(false, Relaxed);

    let start = Instant::now();
    // This drops the queue before the workers are let go.
    let _ = precompiler.shutdown(Duration::ZERO);
    drop(closed);
    precompiler.shutdown(LONG)?;
    Ok([submit, start.elapsed()])
}

/// From the first submit to the last result, of compiles that take no time.
fn schedule(device: &Device, size: usize, trace: Option<std::path::PathBuf>) -> Result<Duration> {
    let programs = programs(size / STATES_PER_PROGRAM, Shader::fragment);
    let request = |at: usize| made_up(at, Some(programs[at / STATES_PER_PROGRAM].clone()), || {});
    let requests: Vec<_> = (0..size).map(request).collect();
    let precompiler = Precompiler::new(
        device.clone(),
        Config {
            goal: Goal::FinishAll,
            trace,
            ..Config::default()
        },
    )?;
    programs
        .iter()
        .for_each(|program| precompiler.prepare(program.clone()));
    while !precompiler.wait_for_all(LONG) {}

    let start = Instant::now();
    requests
        .into_iter()
        .for_each(|request| precompiler.prewarm(request));
    while !precompiler.wait_for_all(LONG) {}
    Ok(start.elapsed())
}

/// Preparing as many 400-word programs, with a translator that only copies.
fn prepare(device: &Device, size: usize) -> Result<Duration> {
    let words = Arc::new(Shader::fragment(1, 400).spirv());
    let precompiler = Precompiler::new(device.clone(), Config::default())?;
    let start = Instant::now();
    for source in 0..size as u64 {
        let words = words.clone();
        precompiler.prepare(Program::translated(source, 1, move || Ok(words.to_vec())));
    }
    while !precompiler.wait_for_handoff(LONG) {}
    Ok(start.elapsed())
}

/// Nanoseconds of one CPU for each call, with 8 threads going round the same 1,000 pipelines.
fn ready_get(device: &Device) -> Result<f64> {
    const THREADS: usize = 8;
    const ROUNDS: usize = 50_000;
    let precompiler = Precompiler::new(device.clone(), Config::default())?;
    let pipelines: Vec<_> = (0..1_000)
        .map(|key| precompiler.submit(made_up(key, None, || {})))
        .collect();
    pipelines
        .iter()
        .try_for_each(|pipeline| pipeline.get().map(drop))?;
    let read = || {
        (0..ROUNDS).for_each(|_| {
            pipelines
                .iter()
                .for_each(|pipeline| _ = black_box(pipeline.try_get()))
        })
    };
    let start = Instant::now();
    std::thread::scope(|scope| (0..THREADS).for_each(|_| drop(scope.spawn(read))));
    let cpus = std::thread::available_parallelism()?.get().min(THREADS);
    Ok(start.elapsed().as_secs_f64() * 1e9 * cpus as f64
        / (THREADS * ROUNDS * pipelines.len()) as f64)
}

/// The median and the 99th percentile of a blocking get's time less that of its own real compile,
/// while real compiles go on behind the game.
fn blocked_dispatch(device: &Device) -> Result<[Duration; 2]> {
    const DISPATCHES: usize = 1_000;
    let buffer = Binding::new(
        0,
        vk::DescriptorType::STORAGE_BUFFER,
        vk::ShaderStageFlags::COMPUTE,
    );
    let layout = Object::from(PipelineLayout::new([SetLayout::new([buffer])]));
    let precompiler = Precompiler::new(device.clone(), Config::default())?;
    precompiler.present();
    let compute = |seed, words| {
        let program =
            Program::translated(seed, 1, move || Ok(Shader::compute(seed, words).spirv()));
        Description::compute(program, &layout)
    };
    let first = precompiler.submit(compute(0, 400));
    first.get()?;
    let raw_layout = first.layout().ok_or("no layout")?;
    let background = 2_000 * precompiler.config().workers.unwrap_or(1) as u64;
    (1..background).for_each(|seed| precompiler.prewarm(compute(seed, 30_000)));

    let (times, own_time) = std::sync::mpsc::channel();
    let mut overheads = Vec::new();
    for key in 0..DISPATCHES as u64 {
        let program = Program::new(Shader::compute(background + key, 400).spirv());
        let (device, times, code) = (device.clone(), times.clone(), program.words()?);
        let create = move |cache| {
            let start = Instant::now();
            let pipeline = compile(device.raw(), cache, raw_layout, &code);
            let _ = times.send(start.elapsed());
            pipeline
        };
        // SAFETY: it returns a new pipeline of this device.
        let pipeline = precompiler.submit(unsafe { Request::closure(key, [program], create) });
        let start = Instant::now();
        pipeline.get()?;
        overheads.push(start.elapsed().saturating_sub(own_time.recv()?));
        std::thread::sleep(Duration::from_millis(2));
    }
    if precompiler.wait_for_all(Duration::ZERO) {
        return Err("the load ran out before the dispatches did".into());
    }
    overheads.sort();
    Ok([overheads[DISPATCHES / 2], overheads[DISPATCHES * 99 / 100]])
}

fn compile(
    device: &ash::Device,
    cache: vk::PipelineCache,
    layout: vk::PipelineLayout,
    code: &[u32],
) -> ash::prelude::VkResult<vk::Pipeline> {
    // SAFETY: the code is a valid compute program for the layout, and all is of this device.
    unsafe {
        let module =
            device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None)?;
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(c"main");
        let info = vk::ComputePipelineCreateInfo::default()
            .stage(stage)
            .layout(layout);
        let pipelines = device.create_compute_pipelines(cache, &[info], None);
        device.destroy_shader_module(module, None);
        pipelines
            .map(|pipelines| pipelines[0])
            .map_err(|(_, error)| error)
    }
}
