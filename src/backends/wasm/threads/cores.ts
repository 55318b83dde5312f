// How many threads can run at once. A container sees all of its host's cores, but may have the time of only a few.

/** The cores' worth of time that Linux's control groups allow this process. `read` gives "" for a missing file. */
export function cpuQuota(read: (path: string) => string): number {
  let least = Infinity;
  // Version 2 has one line with no controllers. A group is bound by those above it, the container's being the root.
  for (const [, controllers, path] of read("/proc/self/cgroup").matchAll(/^\d+:(|(?:.*,)?cpu(?:,.*?)?):(.*)/gm)) {
    for (const groups = path.split("/"); groups.length > 0; groups.pop()) {
      const field = (name: string): string => read(`/sys/fs/cgroup/${controllers}${groups.join("/")}/cpu.${name}`);
      const [quota, period] = controllers ? [field("cfs_quota_us"), field("cfs_period_us")] : field("max").split(" ");
      // No limit is spelled "max" or −1.
      if (Number(quota) > 0 && Number(period) > 0) least = Math.min(least, Number(quota) / Number(period));
    }
  }
  return least;
}

function readOrEmpty(path: string): string {
  try {
    return process.getBuiltinModule("node:fs").readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

export function coreCount(): number {
  const os = globalThis.process?.getBuiltinModule?.("node:os");
  const cores = os?.availableParallelism() ?? globalThis.navigator?.hardwareConcurrency ?? 1;
  // Deno would ask its user for permission to read.
  return "Deno" in globalThis ? cores : Math.max(1, Math.min(cores, Math.floor(cpuQuota(readOrEmpty))));
}
