//! `doctor`: the driver, the rules and switches in force, and why.

use std::thread;

use serde_json::json;
use vk_precompile::Config;
use vk_precompile::vulkan::probe::{self, ProbeError};
use vk_precompile::vulkan::{Device, DriverKind, Profile, apple};

use crate::GpuChoice;
use crate::output::{Outcome, Report, Status, table};

#[derive(clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    gpu: GpuChoice,
    /// Also measure how the driver compiles in parallel. Takes under a minute.
    #[arg(long)]
    probe: bool,
}

impl Doctor {
    pub fn run(self) -> Outcome {
        let device = self.gpu.headless().create()?;
        let gpus = device.gpus();
        let profile = device.profile();
        let config = Config::default().with_environment().resolved(profile);
        let switches = config.switches();
        let source = |name: &str| {
            let given = switches
                .iter()
                .any(|switch| switch.name == name && switch.from_environment);
            if given { "environment" } else { "default" }
        };

        let mut json = json!({
            "driver": profile.driver,
            "device": profile.device,
            "devices": gpus,
            "cache_control": profile.cache_control,
            "connections": profile.connections,
            "workers": config.workers,
        });
        let mut rules = Vec::new();
        for Rule {
            member,
            title,
            switch,
            on,
            default_because,
        } in rules_of(&config, profile)
        {
            let why = match source(switch) {
                "environment" => format!("{switch} is set"),
                _ => default_because.into(),
            };
            json[member] = on.into();
            json["why"][member] = why.as_str().into();
            rules.push([title.into(), if on { "on" } else { "off" }.into(), why]);
        }
        for switch in &switches {
            json["switches"][switch.name] =
                json!({"value": switch.value, "from": source(switch.name)});
        }

        let mut lines = vec![format!("{} on {}", profile.driver, profile.device)];
        let mut section = |title: &str, body: Vec<String>| {
            if !body.is_empty() {
                lines.extend([String::new(), title.into()].into_iter().chain(body));
            }
        };
        let numbered = gpus.into_iter().enumerate();
        section(
            "Devices",
            table(numbered.map(|(index, name)| [index.to_string(), name])),
        );
        section("Rules", table(rules));
        section(
            "Switches",
            table(
                switches
                    .iter()
                    .map(|s| [s.name.into(), s.value.clone(), source(s.name).into()]),
            ),
        );

        let findings = apple::findings(&device, &config);
        json["metal"] = json!(findings);
        section(
            "Metal",
            table(
                findings
                    .into_iter()
                    .map(|found| [found.name.into(), found.value]),
            ),
        );

        if self.probe {
            tracing::info!("probing the driver, for under a minute");
            let Some(measured) = probe_within_limit(&device)? else {
                tracing::error!("{}", ProbeError::TooSlow(probe::DEFAULT_LIMIT));
                return Ok(Report {
                    status: Status::Unusable,
                    driver_is_busy: true,
                    ..Report::new(json, lines)
                });
            };
            json["probe"] = json!(measured);
            section(
                "Probe",
                measured
                    .to_string()
                    .lines()
                    .map(|line| format!("  {line}"))
                    .collect(),
            );
        }
        Ok(Report::new(json, lines))
    }
}

/// `None` if a compile is still running at the limit. It may never end, so its thread is left
/// behind with a clone of the device.
fn probe_within_limit(device: &Device) -> Result<Option<probe::Report>, ProbeError> {
    let (device, (sender, receiver)) = (device.clone(), crossbeam_channel::bounded(1));
    thread::Builder::new().spawn(move || {
        let measured = probe::run(&device, probe::DEFAULT_LIMIT);
        // The caller's clone is then the last, so the process cannot exit while the device goes.
        drop(device);
        sender.send(measured)
    })?;
    receiver.recv_timeout(probe::DEFAULT_LIMIT).ok().transpose()
}

/// A choice that depends on the driver.
struct Rule {
    member: &'static str,
    title: &'static str,
    switch: &'static str,
    on: bool,
    default_because: &'static str,
}

fn rules_of(config: &Config, profile: &Profile) -> [Rule; 3] {
    let metal = profile.kind.is_metal();
    [
        Rule {
            member: "compiler_service",
            title: "service rules",
            switch: "RX_VK_COMPILER_SERVICE",
            on: config.compiler_service == Some(true),
            default_because: match metal {
                true => "pipelines go through Metal's compiler service",
                false => "this driver compiles inside the process",
            },
        },
        Rule {
            member: "worker_caches",
            title: "a cache for each worker",
            switch: "RX_VK_WORKER_CACHES",
            on: config.worker_caches == Some(true),
            default_because: match profile.kind {
                DriverKind::MoltenVk => "MoltenVK locks a cache while it compiles",
                _ => "only MoltenVK is known to lock a cache while it compiles",
            },
        },
        Rule {
            member: "saved_cache",
            title: "saved pipeline cache",
            switch: "RX_VK_PCACHE_LOAD",
            on: config.saved_cache == Some(true),
            default_because: match metal {
                true => "on Metal it holds no compiled code",
                false => "it holds compiled code, and is kept in the state folder",
            },
        },
    ]
}
