//! Shows each stall without the rules that prevent it, and with them. See `docs/stalls.md`.
//!
//! `stalls [--real] [--trace FOLDER] [NAME...]` runs the named stalls, or all of them. It fails if
//! one does not go away.

mod catalogue;
mod game;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use catalogue::{STALLS, Stall};
use game::{Driver, Game, Switches};

const USAGE: &str = "usage: stalls [--real] [--trace FOLDER] [NAME...]";

struct Options {
    driver: Driver,
    traces: Option<PathBuf>,
    stalls: Vec<&'static Stall>,
}

fn main() -> ExitCode {
    match parse().and_then(|options| show_all(&options)) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("stalls: {error}");
            ExitCode::from(2)
        }
    }
}

fn parse() -> Result<Options, Box<dyn Error>> {
    let (mut driver, mut traces, mut names) = (Driver::Model, None, Vec::new());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--real" => driver = Driver::Real,
            "--trace" => traces = Some(arguments.next().ok_or(USAGE)?.into()),
            _ => names.push(argument),
        }
    }
    let offered = || {
        STALLS
            .iter()
            .filter(|stall| stall.on_real_driver || driver == Driver::Model)
    };
    if let Some(name) = names
        .iter()
        .find(|name| offered().all(|stall| stall.name != *name))
    {
        let known: Vec<_> = offered().map(|stall| stall.name).collect();
        return Err(format!("{name:?} is not one of {}\n{USAGE}", known.join(", ")).into());
    }
    let named = |stall: &&Stall| names.is_empty() || names.iter().any(|name| name == stall.name);
    Ok(Options {
        driver,
        traces,
        stalls: offered().filter(named).collect(),
    })
}

fn show_all(options: &Options) -> Result<bool, Box<dyn Error>> {
    println!(
        "{}",
        match options.driver {
            Driver::Model =>
                "On a model of Metal's compiler service, with giants cut from minutes to seconds.",
            Driver::Real => "On this machine's driver, with generated giants.",
        }
    );
    if let Some(folder) = &options.traces {
        std::fs::create_dir_all(folder)?;
    }
    let mut all_cured = true;
    for stall in &options.stalls {
        let run = |label: &str, switches: Switches| {
            let trace = options
                .traces
                .as_ref()
                .map(|folder| folder.join(format!("{}-{label}.json", stall.name)));
            let game = Game::start(options.driver, stall.giant_time, switches, trace)?;
            let figure = (stall.play)(&game);
            game.quit().map(|()| figure)
        };
        println!("\n{}: {}", stall.name, stall.story);
        let (without, with) = (run("without", stall.without)?, run("with", stall.with)?);
        println!("  {:<28}{:>20}{:>20}", "", "without", "with");
        println!(
            "  {:<28}{:>20}{:>20}",
            stall.measure, without.text, with.text
        );
        for (label, switches) in [("without", stall.without), ("with", stall.with)] {
            let settings: Vec<_> = switches
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .collect();
            println!(
                "  {label}: {}",
                if settings.is_empty() {
                    "the defaults".into()
                } else {
                    settings.join(" ")
                }
            );
        }
        if 1.5 * with.badness >= without.badness {
            println!("  The stall did not go away.");
            all_cured = false;
        }
    }
    Ok(all_cured)
}
