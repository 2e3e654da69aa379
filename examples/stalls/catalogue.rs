//! The six stalls: what the game does in each, and the switches that bring it about.

use std::time::{Duration, Instant};

use ash::vk;

use crate::game::{Game, Kind, LONG, Switches, poll};

pub struct Stall {
    pub name: &'static str,
    pub story: &'static str,
    pub measure: &'static str,
    pub without: Switches,
    pub with: Switches,
    pub on_real_driver: bool,
    pub giant_time: Duration,
    pub play: fn(&Game) -> Figure,
}

pub struct Figure {
    pub badness: f64,
    pub text: String,
}

/// No bound on giants, and no knowledge of the service's width.
const UNBOUNDED: [(&str, &str); 2] = [("RX_VK_GIANT_COMPILES", "0"), ("RX_VK_CONNECTIONS", "16")];

pub const STALLS: &[Stall] = &[
    Stall {
        name: "cache-lock",
        story: "one cache's lock serialises 48 compiles",
        measure: "until the hand-off",
        without: &[("RX_VK_WORKER_CACHES", "0")],
        with: &[],
        on_real_driver: false,
        giant_time: Duration::ZERO,
        play: cache_lock,
    },
    Stall {
        name: "title",
        story: "giants hold every worker, and the title waits for them all",
        measure: "until the title",
        without: &[("RX_VK_GIANT_WORDS", "0")],
        with: &[],
        on_real_driver: true,
        giant_time: Duration::from_millis(1500),
        play: title,
    },
    Stall {
        name: "first-frame",
        story: "the driver's own compile for the first frame queues behind giants",
        measure: "the first frame took",
        without: &[
            ("RX_VK_GIANT_HOLD_PRESENTS", "0"),
            UNBOUNDED[0],
            UNBOUNDED[1],
        ],
        with: &[],
        on_real_driver: false,
        giant_time: Duration::from_secs(3),
        play: first_frame,
    },
    Stall {
        name: "service-death",
        story: "giants together kill the service, and take other compiles with them",
        measure: "of 4 giants and 96 others",
        without: &[("RX_VK_COMPILER_SERVICE", "0")],
        with: &[],
        on_real_driver: false,
        giant_time: Duration::from_secs(1),
        play: service_death,
    },
    Stall {
        name: "dispatch",
        story: "a dispatch in play waits behind giants",
        measure: "the dispatch waited",
        without: &UNBOUNDED,
        with: &[],
        on_real_driver: false,
        giant_time: Duration::from_secs(3),
        play: dispatch,
    },
    Stall {
        name: "endless",
        story: "a heavy compile that does not end keeps the other giants back",
        measure: "until the others were built",
        without: &[("RX_VK_STALE_COMPILE_S", "0")],
        with: &[("RX_VK_STALE_COMPILE_S", "0.5")],
        on_real_driver: true,
        giant_time: Duration::from_millis(300),
        play: endless,
    },
];

fn timed(wait: impl FnOnce() -> bool) -> Figure {
    let start = Instant::now();
    let (ended, seconds) = (wait(), start.elapsed().as_secs_f64());
    let text = format!("{}{seconds:.2} s", if ended { "" } else { "not within " });
    Figure {
        badness: if ended { seconds } else { f64::INFINITY },
        text,
    }
}

fn cache_lock(game: &Game) -> Figure {
    let _pipelines = game.submit(48, Kind::Ordinary);
    timed(|| game.precompiler.wait_for_handoff(LONG))
}

fn title(game: &Game) -> Figure {
    let workers = game.precompiler.config().workers.unwrap_or(1);
    let giants = game.requests(workers.max(4), Kind::Giant);
    let requests = giants.into_iter().chain(game.requests(48, Kind::Ordinary));
    let _pipelines: Vec<_> = requests
        .map(|request| game.precompiler.submit(request))
        .collect();
    let figure = timed(|| game.precompiler.wait_for_handoff(LONG));
    game.precompiler.present();
    game.linger();
    figure
}

fn first_frame(game: &Game) -> Figure {
    let _giants = game.submit(16, Kind::Giant);
    game.precompiler.wait_for_handoff(LONG);
    game.let_giants_start();
    let blit = game.program(Kind::Ordinary);
    let figure = timed(|| {
        game.mock
            .iter()
            .all(|mock| mock.compile(vk::PipelineCache::null(), &blit).is_ok())
    });
    game.precompiler.present();
    figure
}

fn service_death(game: &Game) -> Figure {
    game.reach_play();
    let _pipelines = (game.submit(4, Kind::Heavy), game.submit(96, Kind::Ordinary));
    game.precompiler.wait_for_all(LONG);
    let lost = game.precompiler.counters().failed;
    let deaths = game
        .mock
        .as_ref()
        .map_or(0, |mock| mock.compiler().report().tally.service_deaths);
    Figure {
        badness: lost as f64,
        text: format!("lost {lost}, deaths {deaths}"),
    }
}

fn dispatch(game: &Game) -> Figure {
    let _giants = game.submit(16, Kind::Giant);
    game.reach_play();
    game.let_giants_start();
    timed(|| game.submit(1, Kind::Ordinary)[0].get().is_ok())
}

fn endless(game: &Game) -> Figure {
    let _endless = game.submit(1, Kind::Endless);
    game.reach_play();
    let others = game.submit(2, Kind::QuickGiant);
    let patience = if game.mock.is_some() {
        Duration::from_secs(4)
    } else {
        LONG
    };
    // `get` would raise them, and a blocked dispatch goes ahead of every rule.
    let built = || others.iter().all(|giant| giant.outcome() == Some(Ok(())));
    timed(|| poll(patience, built))
}
