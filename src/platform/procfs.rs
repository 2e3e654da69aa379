//! Works out available memory from the text of Linux's `/proc` and cgroup files.

use std::path::{Path, PathBuf};

use super::Memory;

/// Gives a file's text, or an empty one if it cannot be read.
type Read<'a> = &'a dyn Fn(&Path) -> String;

/// The names that one version of cgroups gives to its memory figures.
struct Controller {
    limits: &'static [&'static str],
    usage: &'static str,
    /// Page cache, which the kernel drops before it enforces the limit. Shared memory is not in it.
    reclaimable: [&'static str; 2],
}

const V1: Controller = Controller {
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    reclaimable: ["total_active_file", "total_inactive_file"],
};

const V2: Controller = Controller {
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    reclaimable: ["active_file", "inactive_file"],
};

/// The machine's memory, narrowed by each resource limit and each cgroup above this process.
pub(super) fn memory(read: Read) -> Option<Memory> {
    let proc = |name: &str| read(&Path::new("/proc").join(name));
    let meminfo = proc("meminfo");
    let mut memory = Memory::new(kib(&meminfo, "MemAvailable:")?, kib(&meminfo, "MemTotal:")?);

    let (limits, status) = (proc("self/limits"), proc("self/status"));
    for (limit, used) in [
        ("Max address space", "VmSize:"),
        ("Max data size", "VmData:"),
    ] {
        if let (Some(limit), Some(used)) = (field(&limits, limit), kib(&status, used)) {
            memory = memory.within(limit, used);
        }
    }

    if let Some((controller, mount, group)) =
        find_cgroup(&proc("self/cgroup"), &proc("self/mountinfo"))
    {
        for level in group.ancestors() {
            if let Some((limit, used)) = controller.limit_and_use(read, &mount.join(level)) {
                memory = memory.within(limit, used);
            }
        }
    }
    Some(memory)
}

impl Controller {
    fn limit_and_use(&self, read: Read, dir: &Path) -> Option<(u64, u64)> {
        let number = |name: &str| read(&dir.join(name)).trim().parse::<u64>().ok();
        let limit = self.limits.iter().filter_map(|name| number(name)).min()?;
        let stat = read(&dir.join("memory.stat"));
        let reclaimable = self
            .reclaimable
            .iter()
            .filter_map(|name| field(&stat, name))
            .sum();
        // Version 1 also tells of limits above what a container can see.
        let inherited = field(&stat, "hierarchical_memory_limit").unwrap_or(limit);
        Some((
            limit.min(inherited),
            number(self.usage)?.saturating_sub(reclaimable),
        ))
    }
}

/// The memory controller, where it is mounted, and this process's group below that point.
fn find_cgroup(groups: &str, mounts: &str) -> Option<(&'static Controller, PathBuf, PathBuf)> {
    let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let group = |wanted: &dyn Fn(&str) -> bool| {
        groups.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            wanted(controllers).then_some(Path::new(path))
        })
    };
    // Where both versions are mounted, a controller that version 1 lists is not in version 2.
    let v1_group = group(&has_memory);
    let group = v1_group.or_else(|| group(&str::is_empty))?;

    mounts.lines().find_map(|line| {
        let (mount, filesystem) = line.split_once(" - ")?;
        let controller = match filesystem.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup", _, options] if has_memory(options) => &V1,
            ["cgroup2", ..] if v1_group.is_none() => &V2,
            _ => return None,
        };
        let mut paths = mount
            .split(' ')
            .skip(3)
            .map(|path| path.replace("\\040", " ").replace("\\134", "\\"));
        let (root, point) = (paths.next()?, paths.next()?);
        Some((
            controller,
            point.into(),
            group.strip_prefix(root).ok()?.to_owned(),
        ))
    })
}

/// The number after `name` at the start of a line. Words such as "unlimited" give `None`.
fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        line.strip_prefix(name)?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    })
}

fn kib(text: &str, name: &str) -> Option<u64> {
    field(text, name)?.checked_mul(1024)
}

#[cfg(test)]
mod tests {
    use super::*;

    const V2_MOUNT: &str = "30 24 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

    /// Available and total bytes on a machine with 8,192,000 of 16,384,000 free.
    fn reading(files: &[(&str, &str)]) -> (u64, u64) {
        let meminfo = [(
            "/proc/meminfo",
            "MemTotal:  16000 kB\nMemFree:  10 kB\nMemAvailable:  8000 kB\n",
        )];
        let read = |path: &Path| {
            let file = files
                .iter()
                .chain(&meminfo)
                .find(|(name, _)| Path::new(name) == path);
            file.map_or_else(String::new, |(_, text)| text.to_string())
        };
        let memory = memory(&read).unwrap();
        (memory.available_bytes, memory.total_bytes)
    }

    #[test]
    fn without_limits_the_machine_counts() {
        assert_eq!(reading(&[]), (8_192_000, 16_384_000));
    }

    #[test]
    fn without_proc_nothing_is_known() {
        assert_eq!(memory(&|_| String::new()), None);
    }

    #[test]
    fn a_parents_limit_counts_and_page_cache_does_not() {
        let files = [
            ("/proc/self/cgroup", "0::/games/ours\n"),
            ("/proc/self/mountinfo", V2_MOUNT),
            ("/cg/games/ours/memory.max", "max\n"),
            ("/cg/games/ours/memory.current", "100\n"),
            ("/cg/games/memory.max", "1000\n"),
            ("/cg/games/memory.current", "990\n"),
            (
                "/cg/games/memory.stat",
                "anon 300\nfile 690\nshmem 90\ninactive_file 400\nactive_file 200\n",
            ),
        ];
        assert_eq!(reading(&files), (610, 1000));
    }

    #[test]
    fn a_container_sees_its_limit_at_the_root_and_the_throttling_limit_counts() {
        let files = [
            ("/proc/self/cgroup", "0::/\n"),
            ("/proc/self/mountinfo", V2_MOUNT),
            ("/cg/memory.max", "1000\n"),
            ("/cg/memory.high", "800\n"),
            ("/cg/memory.current", "100\n"),
        ];
        assert_eq!(reading(&files), (700, 800));
    }

    #[test]
    fn version_one_is_found_beside_version_two_and_below_a_mounted_subtree() {
        let mounts = format!(
            "{V2_MOUNT}31 24 0:27 /a\\040b /cpu rw - cgroup cgroup rw,cpu\n\
             32 24 0:28 /a\\040b /mem rw - cgroup cgroup rw,memory\n"
        );
        let files = [
            ("/proc/self/cgroup", "5:cpu:/a b\n4:memory:/a b/c:d\n0::/\n"),
            ("/proc/self/mountinfo", &mounts),
            ("/mem/c:d/memory.limit_in_bytes", "9223372036854771712\n"),
            ("/mem/c:d/memory.usage_in_bytes", "500\n"),
            (
                "/mem/c:d/memory.stat",
                "inactive_file 1\nhierarchical_memory_limit 2000\ntotal_inactive_file 300\n",
            ),
        ];
        assert_eq!(reading(&files), (1800, 2000));
    }

    #[test]
    fn the_soft_limit_on_address_space_counts() {
        let files = [
            (
                "/proc/self/limits",
                "Max data size  unlimited  unlimited  bytes\nMax address space  1024000  unlimited  bytes\n",
            ),
            (
                "/proc/self/status",
                "VmPeak:\t  900 kB\nVmSize:\t  600 kB\nVmData:\t  100 kB\n",
            ),
        ];
        assert_eq!(reading(&files), (409_600, 1_024_000));
    }
}
