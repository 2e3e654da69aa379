//! Sets switches, each given as a byte that picks it, its value and a zero, and schedules with them.
#![no_main]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use vk_precompile::{Config, Switch};
use vk_precompile_fuzz::write_seeds;

static SWITCHES: LazyLock<Vec<Switch>> = LazyLock::new(|| Config::default().switches());

fuzz_target!(init: write_seeds(seeds), |input: &[u8]| {
    let mut config = Config::default();
    let lines = input.split(|&byte| byte == 0);
    for (&pick, value) in lines.filter_map(<[u8]>::split_first) {
        let name = SWITCHES[usize::from(pick) % SWITCHES.len()].name;
        let before = config.clone();
        if let Err(error) = config.set(name, OsStr::from_bytes(value)) {
            let message = error.to_string();
            assert!(message.starts_with(name) && !message.contains('\n'), "{message}");
            assert_eq!(config, before);
        }
    }
    assert!(config.switches().iter().all(|switch| !switch.value.contains('\n')));
    config.schedule_for_fuzzing();
});

fn seeds() -> Vec<Vec<u8>> {
    let values = [
        "1",
        "0",
        " ON ",
        "0.5",
        "1e19",
        "4294967295",
        "Utility",
        "/é b",
    ];
    let every_switch = |value: &str| {
        let picks = SWITCHES.len() as u8..2 * SWITCHES.len() as u8;
        picks
            .flat_map(|pick| [&[pick], value.as_bytes(), &[0]].concat())
            .collect()
    };
    values.map(every_switch).into()
}
