//! The layer's environment variables. `docs/model.md` lists them.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use vk_precompile::cost::Analysis;
use vk_precompile::sim::{Fault, Machine, Model, Persona, ProgramCost, Repeats};

pub struct Settings {
    /// Pipelines never reach the real driver, so its CPU time cannot drown the model.
    pub fakes_pipelines: bool,
    pub report: Option<PathBuf>,
}

/// Reads the environment. The error names the variable that is wrong.
pub fn read() -> Result<(Settings, Model), String> {
    let mebibytes = |text: &str| number::<u32>(text).map(|count| u64::from(count) << 20);
    let key = |text: &str| u64::from_str_radix(text, 16).ok();
    let usual = Machine::default();
    let machine = Machine {
        connections: variable("CONNECTIONS", "a count", number)?.unwrap_or(usual.connections),
        memory_bytes: variable("MEMORY_MB", "a count", mebibytes)?.unwrap_or(usual.memory_bytes),
        repeats: choice(
            "REPEATS",
            [("costly", Repeats::Costly), ("cheap", Repeats::Cheap)],
        )?,
        ..usual
    };
    let within = |low: f64, high: f64| {
        move |text: &str| number(text).filter(|value| (low..=high).contains(value))
    };
    let speed = variable("SPEED", "0.001 to 1000000", within(1e-3, 1e6))?.unwrap_or(1.0);
    let giant_s = variable("GIANT_S", "0 to 86400 seconds", within(0.0, 86400.0))?;
    let giant_bytes = variable("GIANT_MB", "a count", mebibytes)?;
    let drawn = choice("COSTS", [("drawn", true), ("mean", false)])?;
    let killer = variable("KILLER", "a program's key in hex", key)?;
    let crasher = variable("CRASHER", "a program's key in hex", key)?;
    let refused = variable("REFUSED", "a program's key in hex", key)?;

    let costs = move |key, words: &[u32]| {
        let cost = if words.len() >= ProgramCost::GIANT_WORDS as usize {
            let giant = ProgramCost::drawn_giant(key);
            let timed = giant_s.map_or(giant, |real_s| {
                ProgramCost::of(Duration::from_secs_f64(real_s * speed))
            });
            timed.holding(giant_bytes.unwrap_or(giant.memory_bytes))
        } else if drawn {
            ProgramCost::drawn(key)
        } else {
            ProgramCost::mean()
        };
        let is_specialized = Analysis::of(words).is_ok_and(|analysis| analysis.is_specialized());
        if is_specialized {
            cost.specialized()
        } else {
            cost
        }
    };
    let model = Model::new(Persona::MoltenVk)
        .machine(machine)
        .speed(speed)
        .costs(costs)
        .faults(move |compile| {
            let has = |key: Option<u64>| key.is_some_and(|key| compile.programs.contains(&key));
            if has(crasher) {
                std::process::abort();
            }
            has(killer)
                .then_some(Fault::ServiceDies)
                .or(has(refused).then_some(Fault::Refused))
        });
    let settings = Settings {
        fakes_pipelines: choice("HOLLOW", [("0", false), ("1", true)])?,
        report: std::env::var_os("METAL_MODEL_REPORT").map(PathBuf::from),
    };
    Ok((settings, model))
}

fn number<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

/// One of two named values. The first is the default.
fn choice<T: Copy>(name: &str, values: [(&str, T); 2]) -> Result<T, String> {
    let accepted = format!("{} or {}", values[0].0, values[1].0);
    let parse = |text: &str| {
        values
            .iter()
            .find(|(word, _)| *word == text)
            .map(|&(_, value)| value)
    };
    Ok(variable(name, &accepted, parse)?.unwrap_or(values[0].1))
}

fn variable<T>(
    name: &str,
    accepted: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, String> {
    let name = format!("METAL_MODEL_{name}");
    let read = |value: std::ffi::OsString| {
        value
            .to_str()
            .and_then(&parse)
            .ok_or_else(|| format!("{name} is {value:?}, but takes {accepted}"))
    };
    std::env::var_os(&name).map(read).transpose()
}
