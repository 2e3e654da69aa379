//! What the precompiler itself costs a Rust host. Run it in release, on a quiet machine, with the
//! driver's disk cache off.
//!
//! `overhead [PART...] [PIPELINES...]` times only those parts, or at other sizes.

mod fake;
mod frame;
mod queue;
mod state;

use std::time::Instant;

use testkit::counting;
use tools::{Result, median};
use vk_precompile::Device;

#[global_allocator]
static ALLOCATOR: counting::Counting = counting::Counting;

type Figures = Vec<(&'static str, f64)>;
type Part = fn(&Device, usize) -> Result<Figures>;

/// A tenth of a large game, its size, and ten times it.
const SIZES: [usize; 3] = [4_200, 42_000, 420_000];
const PARTS: [(&str, Part); 6] = [
    ("submit", queue::submit),
    ("schedule", queue::schedule),
    ("trace", queue::trace),
    ("release", queue::release),
    ("prepare", queue::prepare),
    ("state", state::starts),
];
/// The part that has no size.
const FRAME: &str = "frame";
const ROUNDS: usize = 3;

fn main() -> Result<()> {
    let (mut sizes, mut chosen) = (Vec::new(), Vec::new());
    for argument in std::env::args().skip(1) {
        match argument.parse() {
            Ok(size @ 10..) => sizes.push(size),
            _ if argument == FRAME || PARTS.iter().any(|part| part.0 == argument) => {
                chosen.push(argument)
            }
            _ => return Err(format!("{argument:?} is no part, and no size of 10 or more").into()),
        }
    }
    if sizes.is_empty() {
        sizes = SIZES.into();
    }
    let is_chosen = |name| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name);

    let real = Device::headless()?;
    let device = fake::device(&real);
    println!("{} on {}\n", real.profile().driver, real.profile().device);
    print_row("Pipelines", sizes.iter().map(usize::to_string));
    print_row("---", sizes.iter().map(|_| "--:".into()));
    for (_, part) in PARTS.into_iter().filter(|part| is_chosen(part.0)) {
        let column = |&size| medians(|| part(&device, size));
        let columns = sizes.iter().map(column).collect::<Result<Vec<_>>>()?;
        for (row, (what, _)) in columns[0].iter().enumerate() {
            let cell = |column: &Figures| format!("{:.1}", column[row].1);
            print_row(what, columns.iter().map(cell));
        }
    }
    if is_chosen(FRAME) {
        let nanoseconds = frame::ready_get(&device)?;
        println!("\nGetting a ready pipeline, 8 threads: {nanoseconds:.2} ns of CPU");
        let [median, p99] = frame::blocked_dispatch(&real)?.map(|time| time.as_micros());
        println!(
            "A blocked dispatch under full load, beyond its compile: median {median} µs, p99 {p99} µs"
        );
    }
    Ok(())
}

fn print_row(title: &str, cells: impl Iterator<Item = String>) {
    println!("| {title} | {} |", Vec::from_iter(cells).join(" | "));
}

fn medians(measure: impl Fn() -> Result<Figures>) -> Result<Figures> {
    let runs = (0..ROUNDS).map(|_| measure()).collect::<Result<Vec<_>>>()?;
    let row = |row: usize| (runs[0][row].0, median(runs.iter().map(|run| run[row].1)));
    Ok((0..runs[0].len()).map(row).collect())
}

fn millis(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}
