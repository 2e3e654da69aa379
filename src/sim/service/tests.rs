use super::*;
use crate::sim::Scenario;
use crate::sim::constants::GIB;

const SECOND: Duration = Duration::from_secs(1);

/// One second of library and one of state compile.
fn cost() -> ProgramCost {
    ProgramCost {
        library: SECOND,
        state: SECOND,
        ..ProgramCost::default()
    }
}

fn call(program: u64, cache: u64, cost: ProgramCost) -> Call {
    Call {
        stages: [Stage {
            program,
            cost,
            home: Home::Cache(cache),
        }]
        .into_iter()
        .collect(),
        fault: None,
    }
}

/// Starts the calls together. Returns the second at which each ended, and how.
fn run(service: &mut Service, calls: &[Call]) -> Vec<(f64, Result<(), CallError>)> {
    let start = service.now;
    let ids: Vec<_> = calls
        .iter()
        .map(|call| service.begin(start, call.clone()))
        .collect();
    let mut ends = FxHashMap::default();
    loop {
        while let Some((id, result)) = service.poll_finished() {
            ends.insert(id, ((service.now - start).as_secs_f64(), result));
        }
        let Some(next) = service.next_deadline() else {
            return ids.iter().map(|id| ends[id]).collect();
        };
        service.advance(next);
    }
}

fn ends(machine: Machine, calls: &[Call]) -> Vec<f64> {
    let results = run(&mut Service::new(machine), calls);
    results
        .into_iter()
        .map(|(end, result)| result.map(|()| end).unwrap())
        .collect()
}

/// Compiles a second for the open world's ordinary pipelines on 16 workers.
fn rate(cache_of: impl Fn(usize) -> u64) -> f64 {
    let game = Scenario::OpenWorld.game(1, 1);
    let mut service = Service::new(game.machine);
    let mut work = (0..game.pipelines.len()).filter(|&pipeline| !game.is_giant(pipeline));
    let mut idle: Vec<usize> = (0..game.cpus).collect();
    let mut workers = FxHashMap::default();
    loop {
        for (worker, pipeline) in idle.drain(..).zip(&mut work) {
            let program = game.pipelines[pipeline][0];
            let call = call(
                program as u64,
                cache_of(worker),
                game.programs[program].cost,
            );
            workers.insert(service.begin(service.now, call), worker);
        }
        let Some(next) = service.next_deadline() else {
            return service.tally().pipelines as f64 / service.now.as_secs_f64();
        };
        service.advance(next);
        idle.extend(std::iter::from_fn(|| service.poll_finished()).map(|(id, _)| workers[&id]));
    }
}

#[test]
fn it_gives_the_fields_rates_within_15_percent() {
    let (shared, per_worker) = (rate(|_| 0), rate(|worker| worker as u64));
    println!("shared {shared:.2}/s, per worker {per_worker:.2}/s");
    assert!((shared / 10.35 - 1.0).abs() < 0.15);
    assert!((per_worker / 45.41 - 1.0).abs() < 0.15);
}

#[test]
fn a_caches_lock_covers_the_library_but_not_the_state() {
    let calls = [call(1, 0, cost()), call(2, 0, cost()), call(1, 0, cost())];
    assert_eq!(
        ends(Machine::default(), &calls),
        [2.0, 3.0, 3.0],
        "even a hit waits"
    );
    assert_eq!(
        ends(
            Machine {
                locks: false,
                ..Machine::default()
            },
            &calls
        ),
        [2.0; 3]
    );
}

#[test]
fn requests_take_connections_in_the_order_that_they_came() {
    let calls = [call(1, 1, cost()), call(2, 2, cost())];
    assert_eq!(
        ends(
            Machine {
                connections: 1,
                ..Machine::default()
            },
            &calls
        ),
        [3.0, 4.0]
    );
}

#[test]
fn specialization_is_serial_across_caches() {
    let cost = ProgramCost {
        specialization: SECOND,
        ..cost()
    };
    assert_eq!(
        ends(Machine::default(), &[call(1, 1, cost), call(2, 2, cost)]),
        [3.0, 4.0]
    );
}

#[test]
fn another_cache_repeats_the_library_at_the_machines_price() {
    for (repeats, expected) in [(Repeats::Costly, 2.0), (Repeats::Cheap, 1.02)] {
        let service = &mut Service::new(Machine {
            repeats,
            ..Machine::default()
        });
        run(service, &[call(1, 1, cost())]);
        assert_eq!(
            run(service, &[call(1, 1, cost()), call(1, 2, cost())]),
            [(1.0, Ok(())), (expected, Ok(()))]
        );
        assert_eq!(service.tally().library_compiles, 2);
    }
}

#[test]
fn too_much_memory_fails_all_that_runs_and_the_libraries_stay_failed() {
    let giant = cost().holding(40 * GIB);
    let service = &mut Service::new(Machine::default());
    let lost = (0.0, Err(CallError::Lost(Step::Library)));
    assert_eq!(
        run(
            service,
            &[call(1, 1, cost()), call(2, 2, giant), call(3, 3, giant)]
        ),
        [lost; 3]
    );
    assert_eq!(service.tally().service_deaths, 1);

    let again = run(service, &[call(1, 1, cost()), call(1, 4, cost())]);
    assert_eq!(again, [(0.0, Err(CallError::FailedLibrary)), (2.0, Ok(()))]);
}

#[test]
fn a_hung_request_keeps_its_connection_until_the_service_dies() {
    let mut service = Service::new(Machine {
        connections: 1,
        ..Machine::default()
    });
    let hung = service.begin(
        Duration::ZERO,
        Call {
            fault: Some(Fault::Hangs),
            ..call(1, 1, cost())
        },
    );
    service.begin(Duration::ZERO, call(2, 2, cost()));
    assert_eq!(service.next_deadline(), None);
    service.crash(100 * SECOND);
    assert_eq!(
        service.poll_finished(),
        Some((hung, Err(CallError::Lost(Step::Library))))
    );
    assert_eq!(service.next_deadline(), Some(101 * SECOND));
}
