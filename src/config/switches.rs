//! The table of `RX_VK_*` switches: the only place that reads them.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};

use parking_lot::Mutex;

use super::Config;
use super::values::Value;

/// A switch and the value in force.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Switch {
    /// The environment variable.
    pub name: &'static str,
    /// Its value, or `unset`.
    pub value: String,
    /// Whether the environment gave that value.
    pub from_environment: bool,
}

/// Why a switch was not set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SwitchError {
    /// No switch has this name.
    #[error("there is no switch named {0:?}")]
    Unknown(String),
    /// The switch does not take this value.
    #[error("{name}={value:?} is ignored: it accepts {accepts}")]
    BadValue {
        /// The switch.
        name: &'static str,
        /// What it was given.
        value: OsString,
        /// What it takes.
        accepts: &'static str,
    },
}

struct Row {
    name: &'static str,
    set: fn(&mut Config, &OsStr) -> Result<(), &'static str>,
    show: fn(&Config) -> String,
}

fn set_field<T: Value>(field: &mut T, text: &OsStr) -> Result<(), &'static str> {
    *field = T::parse_os(text).ok_or(T::ACCEPTS)?;
    Ok(())
}

macro_rules! table {
    ($($name:ident => $field:ident,)*) => {
        const TABLE: &[Row] = &[$(Row {
            name: stringify!($name),
            set: |config, text| set_field(&mut config.$field, text),
            show: |config| config.$field.show(),
        }),*];
    };
}

table! {
    RX_VK_WORKERS => workers,
    RX_VK_CONNECTIONS => connections,
    RX_VK_WORKER_CACHES => worker_caches,
    RX_VK_PCACHE_LOAD => saved_cache,
    RX_VK_COMPILER_SERVICE => compiler_service,
    RX_VK_NO_WARM => no_warm,
    RX_VK_LIST_WAIT_S => list_wait,
    RX_VK_KEEP_UNCLAIMED => keep_unclaimed,
    RX_VK_CONTENT_VERSION => content_version,
    RX_VK_PREDICT_S => predict,
    RX_VK_COMPILE_QOS => compile_qos,
    RX_VK_GIANT_COMPILES => giant_compiles,
    RX_VK_GIANT_WORDS => giant_words,
    RX_VK_GIANT_HOLD_PRESENTS => giant_hold_presents,
    RX_VK_GIANT_HOLD_S => giant_hold,
    RX_VK_GIANT_ROOM_MB => giant_room_mb,
    RX_VK_HEAVY_WEIGHT => heavy_weight,
    RX_VK_HEAVY_WORDS => heavy_words,
    RX_VK_ALONE_TRIES => alone_tries,
    RX_VK_STALE_COMPILE_S => stale_compile,
    RX_VK_SLOW_FIRST_S => slow_first,
    RX_VK_SLOW_COMPILE_S => slow_compile,
    RX_VK_PRECOMPILE_STALL_S => stall,
    RX_VK_SKIP_LOG => skip_log,
    RX_VK_LMEM_LOG => private_memory_log,
    RX_VK_LMEM_LOG_MIN => private_memory_log_min,
    RX_VK_GAME_NAME => game_name,
    RX_VK_CRASH_HANDLERS => crash_handlers,
    RX_VK_TRACE => trace,
    RX_VK_METAL_CACHE_DIR => metal_cache_dir,
    RX_VK_METAL_ARCHIVE_DIR => metal_archive_dir,
}

impl Row {
    /// Returns whether there was a value: an empty one counts as unset.
    fn apply(&self, config: &mut Config, value: &OsStr) -> Result<bool, SwitchError> {
        if value.as_encoded_bytes().trim_ascii().is_empty() {
            return Ok(false);
        }
        (self.set)(config, value).map_err(|accepts| SwitchError::BadValue {
            name: self.name,
            value: value.into(),
            accepts,
        })?;
        Ok(true)
    }

    fn apply_environment(&self, config: &mut Config) -> bool {
        // The environment is read more than once a start, and one warning is enough.
        static WARNED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let value = std::env::var_os(self.name).unwrap_or_default();
        self.apply(config, &value).unwrap_or_else(|error| {
            if WARNED.lock().insert(self.name) {
                tracing::warn!("{error}");
            }
            false
        })
    }
}

impl Config {
    /// Sets a switch by name, as the environment would. An empty value changes nothing.
    ///
    /// # Errors
    /// If the name or the value is wrong. The configuration is then unchanged.
    pub fn set(&mut self, switch: &str, value: impl AsRef<OsStr>) -> Result<(), SwitchError> {
        let row = TABLE.iter().find(|row| row.name == switch);
        let row = row.ok_or_else(|| SwitchError::Unknown(switch.into()))?;
        row.apply(self, value.as_ref()).map(drop)
    }

    /// Applies the switches in the environment, as [`Precompiler::new`](crate::Precompiler::new)
    /// does. A bad value is logged once and changes nothing.
    #[must_use]
    pub fn with_environment(mut self) -> Self {
        for row in TABLE {
            row.apply_environment(&mut self);
        }
        self
    }

    /// Every switch with its value here.
    pub fn switches(&self) -> Vec<Switch> {
        let mut overridden = self.clone();
        let describe = |row: &Row| {
            let set = row.apply_environment(&mut overridden);
            let value = (row.show)(self);
            Switch {
                name: row.name,
                from_environment: set && value == (row.show)(&overridden),
                value,
            }
        };
        TABLE.iter().map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::platform::Qos;

    fn with(switch: &str, value: &str) -> Config {
        let mut config = Config::default();
        config.set(switch, value).unwrap();
        config
    }

    #[test]
    fn values_are_read_as_people_type_them() {
        for yes in ["1", "true", "ON", " Yes ", "True\r"] {
            assert_eq!(with("RX_VK_WORKER_CACHES", yes).worker_caches, Some(true));
        }
        for no in ["0", "FALSE", "off ", "no"] {
            assert_eq!(with("RX_VK_WORKER_CACHES", no).worker_caches, Some(false));
        }
        assert_eq!(
            with("RX_VK_GIANT_HOLD_S", " 0.5").giant_hold,
            Duration::from_millis(500)
        );
        assert_eq!(with("RX_VK_WORKERS", " 3 ").workers, Some(3));
        assert_eq!(
            with("RX_VK_COMPILE_QOS", "Background").compile_qos,
            Qos::Background
        );
        assert_eq!(
            with("RX_VK_TRACE", "é t.json ").trace,
            Some("é t.json".into())
        );
    }

    #[test]
    fn an_empty_value_is_unset() {
        for row in TABLE {
            assert_eq!(with(row.name, ""), Config::default());
            assert_eq!(with(row.name, "  "), Config::default());
        }
    }

    #[test]
    fn a_bad_value_names_the_switch_and_changes_nothing() {
        for (switch, value) in [
            ("RX_VK_WORKERS", "0"),
            ("RX_VK_WORKERS", "257"),
            ("RX_VK_GIANT_HOLD_S", "-1"),
            ("RX_VK_GIANT_HOLD_S", "nan"),
            ("RX_VK_GIANT_HOLD_S", "1e99"),
            ("RX_VK_GIANT_WORDS", "1.5"),
            ("RX_VK_NO_WARM", "maybe\nnot"),
        ] {
            let mut config = Config::default();
            let message = config.set(switch, value).unwrap_err().to_string();
            assert!(
                message.contains(switch) && message.contains("accepts"),
                "{message}"
            );
            assert_eq!(message.lines().count(), 1);
            assert_eq!(config, Config::default());
        }
        let unknown = Config::default().set("RX_VK_NOPE", "1");
        assert_eq!(unknown, Err(SwitchError::Unknown("RX_VK_NOPE".into())));
    }
}
