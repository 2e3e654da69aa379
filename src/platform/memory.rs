//! Memory readings, and the arithmetic that every system shares.

pub use crate::policy::Pressure;

const MIB: u64 = 1 << 20;

/// One reading of the memory that compiles can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// What can still be taken without swapping or meeting a limit.
    pub available_bytes: u64,
    /// The machine's memory, or the lowest limit on this process.
    pub total_bytes: u64,
    /// How short memory is.
    pub pressure: Pressure,
}

impl std::fmt::Display for Memory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (available, total) = (self.available_bytes / MIB, self.total_bytes / MIB);
        write!(
            f,
            "{available} of {total} MiB available, pressure {:?}",
            self.pressure
        )
    }
}

impl Memory {
    pub(super) fn new(available_bytes: u64, total_bytes: u64) -> Self {
        let available_bytes = available_bytes.min(total_bytes);
        let pressure = if available_bytes < (total_bytes / 32).min(256 * MIB) {
            Pressure::Critical
        } else if available_bytes < (total_bytes / 10).min(1024 * MIB) {
            Pressure::Warning
        } else {
            Pressure::Normal
        };
        Self {
            available_bytes,
            total_bytes,
            pressure,
        }
    }

    /// Narrows the reading to a limit of which `used` bytes are taken.
    #[cfg(any(not(target_vendor = "apple"), test))]
    pub(super) fn within(self, limit: u64, used: u64) -> Self {
        Self::new(
            self.available_bytes.min(limit.saturating_sub(used)),
            self.total_bytes.min(limit),
        )
    }
}

/// What Apple's kernel says of the whole system, which is what counts: Metal compiles in
/// another process.
#[cfg(any(target_vendor = "apple", test))]
#[derive(Clone, Copy)]
pub(super) struct MachReading {
    pub total_bytes: u64,
    pub page_bytes: u64,
    pub free_pages: u32,
    /// Read ahead from files, and counted in both `free_pages` and `file_pages`.
    pub speculative_pages: u32,
    pub file_pages: u32,
    pub purgeable_pages: u32,
    /// `kern.memorystatus_vm_pressure_level`, which iOS keeps from apps.
    pub pressure_level: Option<u32>,
    /// What iOS lets this app still take before it ends it.
    pub app_room_bytes: Option<u64>,
}

#[cfg(any(target_vendor = "apple", test))]
impl From<MachReading> for Memory {
    fn from(reading: MachReading) -> Self {
        let pages = u64::from(reading.free_pages.saturating_sub(reading.speculative_pages))
            + u64::from(reading.file_pages)
            + u64::from(reading.purgeable_pages);
        let available =
            (pages * reading.page_bytes).min(reading.app_room_bytes.unwrap_or(u64::MAX));
        let judged = Self::new(available, reading.total_bytes);
        let pressure = match reading.pressure_level {
            Some(1) => Pressure::Normal,
            Some(2) => Pressure::Warning,
            Some(4) => Pressure::Critical,
            _ => judged.pressure,
        };
        Self { pressure, ..judged }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAC: MachReading = MachReading {
        total_bytes: 8192 * MIB,
        page_bytes: 16384,
        free_pages: 64 * 300,
        speculative_pages: 64 * 100,
        file_pages: 64 * 1000,
        purgeable_pages: 64 * 50,
        pressure_level: Some(1),
        app_room_bytes: None,
    };

    #[test]
    fn pressure_needs_both_a_small_share_and_a_small_amount() {
        let pressure = |available, total| Memory::new(available * MIB, total * MIB).pressure;
        assert_eq!(pressure(2000, 65536), Pressure::Normal);
        assert_eq!(pressure(900, 65536), Pressure::Warning);
        assert_eq!(pressure(200, 65536), Pressure::Critical);
        assert_eq!(pressure(200, 1024), Pressure::Normal);
        assert_eq!(pressure(100, 1024), Pressure::Warning);
        assert_eq!(pressure(30, 1024), Pressure::Critical);
    }

    #[test]
    fn use_past_a_limit_leaves_nothing() {
        let memory = Memory::new(8000 * MIB, 16000 * MIB).within(1000 * MIB, 1001 * MIB);
        assert_eq!(
            memory,
            Memory {
                available_bytes: 0,
                total_bytes: 1000 * MIB,
                pressure: Pressure::Critical
            }
        );
    }

    #[test]
    fn a_mac_counts_speculative_pages_once() {
        assert_eq!(Memory::from(MAC).available_bytes, 1250 * MIB);
    }

    #[test]
    fn a_mac_takes_the_kernels_word_on_pressure() {
        let pressure = |level| {
            Memory::from(MachReading {
                pressure_level: Some(level),
                ..MAC
            })
            .pressure
        };
        assert_eq!(
            [1, 2, 4].map(pressure),
            [Pressure::Normal, Pressure::Warning, Pressure::Critical]
        );
    }

    #[test]
    fn an_iphone_is_held_to_the_apps_room() {
        let phone = MachReading {
            pressure_level: None,
            app_room_bytes: Some(100 * MIB),
            ..MAC
        };
        let memory = Memory::from(phone);
        assert_eq!(
            (memory.available_bytes, memory.pressure),
            (100 * MIB, Pressure::Critical)
        );
    }
}
