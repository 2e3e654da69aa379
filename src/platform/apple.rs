//! macOS and iOS. Type-checked only: this has not run on a Mac.

use std::ffi::CStr;
use std::sync::LazyLock;
use std::time::Duration;
use std::{io, mem, ptr};

use libc::qos_class_t;

use super::memory::MachReading;
use super::{Memory, Qos, unix};

pub(super) fn set_thread_qos(qos: Qos) -> io::Result<()> {
    let class = match qos {
        Qos::Default => qos_class_t::QOS_CLASS_DEFAULT,
        Qos::Utility => qos_class_t::QOS_CLASS_UTILITY,
        Qos::Background => qos_class_t::QOS_CLASS_BACKGROUND,
    };
    // SAFETY: takes no pointers, and 0 is a valid relative priority.
    match unsafe { libc::pthread_set_qos_class_self_np(class, 0) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

pub(super) fn memory() -> Option<Memory> {
    // Each call takes another reference to the port, so it is made once.
    // SAFETY: takes no arguments.
    static HOST: LazyLock<libc::host_t> =
        LazyLock::new(|| unsafe { mach2::mach_init::mach_host_self() });

    // SAFETY: the struct holds only integers.
    let mut pages: libc::vm_statistics64 = unsafe { mem::zeroed() };
    let mut count = libc::HOST_VM_INFO64_COUNT;
    // SAFETY: `pages` has room for `count` integers. An older kernel fills fewer of them.
    let status = unsafe {
        libc::host_statistics64(
            *HOST,
            libc::HOST_VM_INFO64,
            (&raw mut pages).cast(),
            &mut count,
        )
    };
    if status != libc::KERN_SUCCESS {
        return None;
    }
    let reading = MachReading {
        total_bytes: u64::from_ne_bytes(sysctl(c"hw.memsize")?),
        // The counts are in the kernel's pages, which under Rosetta are not the process's.
        // SAFETY: the system sets this before `main` and never again.
        page_bytes: unsafe { mach2::vm_page_size::vm_kernel_page_size } as u64,
        free_pages: pages.free_count,
        speculative_pages: pages.speculative_count,
        file_pages: pages.external_page_count,
        purgeable_pages: pages.purgeable_count,
        pressure_level: sysctl(c"kern.memorystatus_vm_pressure_level").map(u32::from_ne_bytes),
        app_room_bytes: app_room_bytes(),
    };
    Some(reading.into())
}

#[cfg(any(target_os = "macos", target_abi = "macabi"))]
fn app_room_bytes() -> Option<u64> {
    None
}

#[cfg(not(any(target_os = "macos", target_abi = "macabi")))]
fn app_room_bytes() -> Option<u64> {
    // SAFETY: declared as in <os/proc.h>, since iOS 13.
    unsafe extern "C" {
        safe fn os_proc_available_memory() -> usize;
    }
    // A process without a limit gets 0.
    Some(os_proc_available_memory() as u64).filter(|&bytes| bytes > 0)
}

pub(super) fn awake_time() -> Duration {
    // Here CLOCK_MONOTONIC goes on during sleep, and this one does not.
    unix::read_clock(libc::CLOCK_UPTIME_RAW).unwrap_or_default()
}

pub(super) fn build() -> Option<String> {
    let text = |name| {
        let bytes: [u8; 64] = sysctl(name)?;
        Some(
            CStr::from_bytes_until_nul(&bytes)
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
    };
    Some(format!(
        "{} ({})",
        text(c"kern.osproductversion")?,
        text(c"kern.osversion")?
    ))
}

/// A kernel value of up to `N` bytes, padded with zeros.
fn sysctl<const N: usize>(name: &CStr) -> Option<[u8; N]> {
    let (mut value, mut length) = ([0; N], N);
    // SAFETY: `name` ends in NUL, `value` has room for `length` bytes, and nothing is set.
    let status = unsafe {
        libc::sysctlbyname(
            name.as_ptr(),
            value.as_mut_ptr().cast(),
            &mut length,
            ptr::null_mut(),
            0,
        )
    };
    (status == 0).then_some(value)
}
