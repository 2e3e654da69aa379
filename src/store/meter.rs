//! Tells how much of a compile's time was its own.

use std::time::Duration;

use parking_lot::Mutex;

use super::history::Sample;

/// Under this share of the elapsed time, the calling thread did not do the compiling.
const LEAST_CPU_SHARE: f32 = 1.0 / 8.0;

/// A reading of the calling thread's clocks.
#[derive(Clone, Copy)]
pub(crate) struct Clocks {
    /// Stands still while the machine sleeps.
    pub awake: Duration,
    /// `None` where the work is known to be done elsewhere.
    pub thread_cpu: Option<Duration>,
}

#[derive(Default)]
pub(crate) struct Meter {
    flights: Mutex<Flights>,
}

#[derive(Default)]
struct Flights {
    started: u64,
    /// Oldest first: each compile's number, and when one that was ahead of it last ended.
    running: Vec<(u64, Duration)>,
}

/// A compile that is being timed.
pub(crate) struct Lap {
    number: u64,
    start: Clocks,
    may_wait: bool,
}

impl Meter {
    /// `width` is how many such compiles the driver serves at once; further ones queue in it.
    pub fn start(&self, now: Clocks, width: usize) -> Lap {
        let mut flights = self.flights.lock();
        flights.started += 1;
        let number = flights.started;
        flights.running.push((number, now.awake));
        Lap {
            number,
            start: now,
            may_wait: flights.running.len() > width,
        }
    }

    pub fn stop(&self, lap: &Lap, now: Clocks) -> Sample {
        let mut last_wait_end = lap.start.awake;
        self.flights.lock().running.retain_mut(|(number, waited)| {
            if *number > lap.number {
                *waited = now.awake;
            } else if *number == lap.number && lap.may_wait {
                last_wait_end = *waited;
            }
            *number != lap.number
        });
        let since = |start| now.awake.saturating_sub(start).as_secs_f32();
        let elapsed = since(lap.start.awake);
        let cpu = now.thread_cpu.zip(lap.start.thread_cpu);
        match cpu.map(|(end, start)| end.saturating_sub(start).as_secs_f32()) {
            // CPU time leaves out locks, and a game that wants the same cores.
            Some(cpu) if cpu >= elapsed * LEAST_CPU_SHARE => Sample {
                least_s: cpu.min(elapsed),
                most_s: cpu.min(elapsed),
            },
            _ => Sample {
                least_s: since(last_wait_end),
                most_s: elapsed,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Clocks {
        Clocks {
            awake: Duration::from_secs(seconds),
            thread_cpu: None,
        }
    }

    fn second_of_two(width: usize) -> (f32, f32) {
        let meter = Meter::default();
        let (first, second) = (meter.start(at(0), width), meter.start(at(1), width));
        assert_eq!(meter.stop(&first, at(100)).least_s, 100.0);
        let sample = meter.stop(&second, at(102));
        (sample.least_s, sample.most_s)
    }

    #[test]
    fn time_behind_an_earlier_compile_is_in_doubt_only_past_the_width() {
        assert_eq!(second_of_two(1), (2.0, 101.0));
        assert_eq!(second_of_two(2), (101.0, 101.0));
    }

    #[test]
    fn cpu_time_is_the_measure_when_the_thread_did_the_work() {
        let with_cpu = |awake, cpu| Clocks {
            thread_cpu: Some(Duration::from_secs(cpu)),
            ..at(awake)
        };
        let meter = Meter::default();
        let lap = meter.start(with_cpu(0, 0), 1);
        assert_eq!(meter.stop(&lap, with_cpu(30, 10)).most_s, 10.0);
        let lap = meter.start(with_cpu(30, 10), 1);
        assert_eq!(meter.stop(&lap, with_cpu(60, 11)).most_s, 30.0);
    }
}
