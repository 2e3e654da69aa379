//! Runs `vk-precompile replay` and Valve's `fossilize-replay` side by side, and prints the figures
//! as Markdown tables. The environment picks the driver.

mod contest;
mod process;
mod workloads;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use tools::{Result, archives_in, median, read_json};

use contest::Contest;
use process::{Run, run};

type Generate = fn(&Path, u64) -> Result<()>;

/// Compares two replayers: interleaved, with cold caches and the same number of threads.
#[derive(Parser)]
struct Options {
    /// The path of fossilize-replay.
    #[arg(long)]
    fossilize: PathBuf,
    /// The path of vk-precompile, built with --release.
    #[arg(long)]
    ours: PathBuf,
    /// Each is a workload: an archive, or a folder of archives that are replayed together.
    archives: Vec<PathBuf>,
    /// Add a generated game of this many pipelines, such as 42000.
    #[arg(long, value_name = "PIPELINES")]
    game: Option<u64>,
    /// Add this many generated pipelines that come in eights with the same programs.
    #[arg(long, value_name = "PIPELINES")]
    materials: Option<u64>,
    /// Add a run under the model of Metal's compiler service, with the libmetal_layer.so that is in
    /// this folder.
    #[arg(long, value_name = "DIR")]
    layer: Option<PathBuf>,
    /// Threads of each side [default: one for each CPU]. The model always gets 16.
    #[arg(long)]
    workers: Option<usize>,
    /// The most runs of each side for one figure, which is their median.
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Begin no further round for a figure after this long.
    #[arg(long, default_value_t = 20)]
    seconds: u64,
}

const TOTAL: &str = "
| Workload | Built by both | Rounds | Ours | Fossilize | Speed-up | Bound | Over the bound | Device ready | First compile | Our memory | Fossilize's memory |
|---|---|---|---|---|---|---|---|---|---|---|---|";
const TENTH: &str = "
| A random tenth of | Rounds | Ours, `--first` | Fossilize, in the whole archive | Speed-up | Fossilize, the tenth alone |
|---|---|---|---|---|---|";
const MODEL: &str = "
| Under the model of Metal's service | Built by both | Rounds | Ours | Fossilize | Speed-up | Bound | Over the bound | Our library compiles a program | Fossilize's |
|---|---|---|---|---|---|---|---|---|---|";

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let scratch = tempfile::tempdir()?;
    let mut workloads = options.archives.clone();
    let generated: [(_, _, Generate); 2] = [
        ("materials", options.materials, workloads::materials),
        ("game", options.game, workloads::game),
    ];
    for (name, pipelines, generate) in generated {
        if let Some(pipelines) = pipelines {
            let path = scratch.path().join(format!("{name}-{pipelines}.foz"));
            generate(&path, pipelines)?;
            workloads.push(path);
        }
    }
    let workers = options
        .workers
        .unwrap_or(std::thread::available_parallelism()?.get());
    println!("{workers} threads each.");

    // A workload that fails is named in its row, and the others go on.
    let mut status = ExitCode::SUCCESS;
    let mut print = |name: &str, row: Result<String>| match row {
        Ok(row) => println!("| {name} | {row} |"),
        Err(error) => {
            println!(
                "| {name} | failed: {} |",
                error.to_string().replace('\n', " ")
            );
            status = ExitCode::FAILURE;
        }
    };
    let tables: [(_, fn(&Contest) -> _); 2] = [(TOTAL, total), (TENTH, tenth)];
    for (heading, row) in tables.into_iter().filter(|_| !workloads.is_empty()) {
        println!("{heading}");
        for path in &workloads {
            let contest = Contest {
                options: &options,
                // Fossilize would take a folder for another format.
                files: archives_in(path)?,
                workers,
                environment: vec![],
            };
            print(
                &path.file_stem().unwrap_or_default().to_string_lossy(),
                row(&contest),
            );
        }
    }
    if let Some(layer) = &options.layer {
        println!("{MODEL}");
        print(
            "80 programs in 20 states, 12 giants",
            model(&options, layer, scratch.path()),
        );
    }
    Ok(status)
}

/// The columns from `Rounds` to `Over the bound`.
fn race(ours: &[Run], theirs: &[Run], bound: f64) -> String {
    let [our_s, their_s] = [ours, theirs].map(|runs| median(runs.iter().map(|run| run.seconds)));
    let (speed_up, over) = (their_s / our_s, 100.0 * (our_s / bound - 1.0));
    format!(
        "{} | {our_s:.3} s | {their_s:.3} s | {speed_up:.2}x | {bound:.3} s | {over:.1}%",
        ours.len()
    )
}

fn total(contest: &Contest) -> Result<String> {
    let survey = contest.survey()?;
    let [ours, theirs] = contest.interleave([&|| run(&mut contest.ours(), None), &|| {
        run(&mut contest.fossilize(&contest.files), None)
    }])?;
    let built = contest.built_by_both(&ours, &theirs)?;
    let [our_memory, their_memory] = [&ours, &theirs].map(|runs| {
        let peaks: Option<Vec<_>> = runs.iter().map(|run| run.peak_mib).collect();
        peaks.map_or("not measured".into(), |peaks| {
            format!("{:.1} MiB", median(peaks))
        })
    });
    let [device, first] = [survey.device_s, survey.first_compile_s].map(|seconds| seconds * 1e3);
    let race = race(&ours, &theirs, survey.bound_s);
    Ok(format!(
        "{built} | {race} | {device:.0} ms | {first:.0} ms | {our_memory} | {their_memory}"
    ))
}

fn tenth(contest: &Contest) -> Result<String> {
    const HAND_OFF: &str = "hand-off after";
    // The first line that Fossilize logs once its workers are done, before it tears anything down.
    const REPLAYED: &str = "Total binary size for Shader Module";
    let folder = tempfile::tempdir()?;
    let list = [folder.path().join("tenth.foz")];
    let [graphics, compute] =
        workloads::tenth(&contest.archive()?, &list[0])?.map(|count| count.to_string());
    let ranges = [
        "--graphics-pipeline-range",
        "0",
        &graphics,
        "--compute-pipeline-range",
        "0",
        &compute,
    ];
    let until = |command: &mut _, line| run(command, Some(line))?.time_of(line);
    let results = contest.interleave([
        &|| until(contest.ours().arg("--first").args(&list), HAND_OFF),
        &|| until(contest.fossilize(&contest.files).args(ranges), REPLAYED),
        &|| until(&mut contest.fossilize(&list), REPLAYED),
    ])?;
    let rounds = results[0].len();
    let [ours, whole, alone] = results.map(median);
    Ok(format!(
        "{rounds} | {ours:.3} s | {whole:.3} s | {:.1}x | {alone:.3} s",
        whole / ours
    ))
}

/// What the layer writes when its process ends.
#[derive(serde::Deserialize)]
struct ModelReport {
    programs: f64,
    library_compiles: f64,
    bound_s: f64,
}

fn model(options: &Options, layer: &Path, scratch: &Path) -> Result<String> {
    let (archive, report) = (scratch.join("variants.foz"), scratch.join("report.json"));
    workloads::variants(&archive)?;
    let manifest = include_str!("../../../metal-layer/VK_LAYER_PRECOMPILE_metal_model.json");
    let mut manifest: serde_json::Value = serde_json::from_str(manifest)?;
    let library = manifest["layer"]["library_path"]
        .as_str()
        .ok_or("the layer names no library")?;
    let library = layer.join(library);
    manifest["layer"]["library_path"] = library
        .canonicalize()
        .map_err(|error| format!("{library:?}: {error}"))?
        .to_str()
        .into();
    let layers = scratch.join("layers");
    std::fs::create_dir(&layers)?;
    std::fs::write(layers.join("layer.json"), manifest.to_string())?;

    let environment = vec![
        ("VK_LAYER_PATH", layers.into()),
        (
            "VK_INSTANCE_LAYERS",
            "VK_LAYER_PRECOMPILE_metal_model".into(),
        ),
        ("METAL_MODEL_CONNECTIONS", "8".into()),
        ("METAL_MODEL_SPEED", "4".into()),
        ("METAL_MODEL_GIANT_S", "1".into()),
        ("METAL_MODEL_GIANT_MB", "50".into()),
        ("METAL_MODEL_HOLLOW", "1".into()),
        ("METAL_MODEL_REPORT", report.clone().into()),
    ];
    let contest = Contest {
        options,
        files: vec![archive],
        workers: 16,
        environment,
    };
    let reported = |mut command| -> Result<(Run, ModelReport)> {
        let both = (run(&mut command, None)?, read_json(&report)?);
        std::fs::remove_file(&report)?;
        Ok(both)
    };
    let [(ours, our_reports), (theirs, their_reports)]: [(Vec<_>, Vec<_>); 2] = contest
        .interleave([&|| reported(contest.ours()), &|| {
            reported(contest.fossilize(&contest.files))
        }])?
        .map(|results| results.into_iter().unzip());
    let built = contest.built_by_both(&ours, &theirs)?;
    let race = race(&ours, &theirs, our_reports[0].bound_s);
    let [our_libraries, their_libraries] = [our_reports, their_reports].map(|reports| {
        median(
            reports
                .iter()
                .map(|report| report.library_compiles / report.programs),
        )
    });
    Ok(format!(
        "{built} | {race} | {our_libraries:.2} | {their_libraries:.2}"
    ))
}
