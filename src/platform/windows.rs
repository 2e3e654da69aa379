//! Windows 10 and later.

use std::time::Duration;
use std::{io, ptr};

use windows_sys::Wdk::System::SystemServices::RtlGetVersion;
use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::JobObjects::{
    JOB_OBJECT_LIMIT_JOB_MEMORY, JOB_OBJECT_LIMIT_PROCESS_MEMORY,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    QueryInformationJobObject,
};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::SystemInformation::{
    GlobalMemoryStatusEx, MEMORYSTATUSEX, OSVERSIONINFOW,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThread, GetThreadTimes, SetThreadPriority,
    THREAD_PRIORITY_BELOW_NORMAL, THREAD_PRIORITY_LOWEST, THREAD_PRIORITY_NORMAL,
};
use windows_sys::Win32::System::WindowsProgramming::QueryUnbiasedInterruptTimePrecise;

use super::{Memory, Qos};

pub(super) fn set_thread_qos(qos: Qos) -> io::Result<()> {
    let priority = match qos {
        Qos::Default => THREAD_PRIORITY_NORMAL,
        Qos::Utility => THREAD_PRIORITY_BELOW_NORMAL,
        Qos::Background => THREAD_PRIORITY_LOWEST,
    };
    // SAFETY: the current thread's pseudo handle is always valid.
    match unsafe { SetThreadPriority(GetCurrentThread(), priority) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

pub(super) fn memory() -> Option<Memory> {
    let mut status = MEMORYSTATUSEX {
        dwLength: size_of::<MEMORYSTATUSEX>() as u32,
        ..Default::default()
    };
    // SAFETY: `status` is writable and states its size.
    if unsafe { GlobalMemoryStatusEx(&mut status) } == 0 {
        return None;
    }
    // An allocation also fails when the commit limit or the address space runs out.
    let available = status
        .ullAvailPhys
        .min(status.ullAvailPageFile)
        .min(status.ullAvailVirtual);
    let memory = Memory::new(available, status.ullTotalPhys);
    Some(job_limit().map_or(memory, |limit| memory.within(limit, committed_bytes())))
}

/// The limit that this process's job puts on committed memory.
fn job_limit() -> Option<u64> {
    let mut job = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    let size = size_of_val(&job) as u32;
    // SAFETY: a null handle names this process's job, and `job` is the struct of this class.
    // Outside a job the call fails and leaves the flags clear.
    unsafe {
        QueryInformationJobObject(
            ptr::null_mut(),
            JobObjectExtendedLimitInformation,
            (&raw mut job).cast(),
            size,
            ptr::null_mut(),
        )
    };
    [
        (JOB_OBJECT_LIMIT_PROCESS_MEMORY, job.ProcessMemoryLimit),
        (JOB_OBJECT_LIMIT_JOB_MEMORY, job.JobMemoryLimit),
    ]
    .into_iter()
    .filter(|(flag, _)| job.BasicLimitInformation.LimitFlags & flag != 0)
    .map(|(_, limit)| limit as u64)
    .min()
}

/// This process's share only: Windows documents no way to ask what a whole job holds now.
fn committed_bytes() -> u64 {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let size = size_of_val(&counters) as u32;
    // SAFETY: the pseudo handle is always valid, and `counters` has room for `size` bytes.
    unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, size) };
    counters.PagefileUsage as u64
}

pub(super) fn awake_time() -> Duration {
    let mut ticks = 0;
    // SAFETY: `ticks` is writable. "Unbiased" means without sleep and hibernation.
    unsafe { QueryUnbiasedInterruptTimePrecise(&mut ticks) };
    Duration::from_nanos(ticks.saturating_mul(100))
}

pub(super) fn thread_cpu_time() -> Option<Duration> {
    let [mut created, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the pseudo handle is always valid, and all four times are writable.
    let known = unsafe {
        GetThreadTimes(
            GetCurrentThread(),
            &mut created,
            &mut ended,
            &mut kernel,
            &mut user,
        )
    };
    let ticks =
        |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    (known != 0).then(|| Duration::from_nanos((ticks(kernel) + ticks(user)) * 100))
}

pub(super) fn build() -> Option<String> {
    let mut version = OSVERSIONINFOW {
        dwOSVersionInfoSize: size_of::<OSVERSIONINFOW>() as u32,
        ..Default::default()
    };
    // GetVersionEx would answer by the program's manifest instead.
    // SAFETY: `version` is writable and states its size.
    (unsafe { RtlGetVersion(&mut version) } == 0).then(|| {
        format!(
            "{}.{}.{}",
            version.dwMajorVersion, version.dwMinorVersion, version.dwBuildNumber
        )
    })
}
