// The temporary files of saves. They are removed on a failure, on exit and on Ctrl-C. One that outlives its process
// even so, as after SIGKILL or a power cut, is removed by a later save to its folder.

import { randomUUID } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";

const NAME = /^\.stridewise-[\da-f-]{36}\.tmp$/;
/** Another process may be saving to the same folder, so a file counts as abandoned only after so long with no write. */
const ABANDONED_MILLISECONDS = 60 * 60 * 1000;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

const unfinished = new Set<string>();
/** Listing a folder at every save would make filling it quadratic. */
const sweptFolders = new Set<string>();

function remove(path: string): void {
  try {
    rmSync(path, { force: true });
  } catch {
    // A later save will try again.
  }
}

function removeUnfinished(): void {
  unfinished.forEach(remove);
}

/** Listening for a signal keeps it from ending the process, so it is raised again, unless the program handles it. */
function onSignal(signal: NodeJS.Signals): void {
  process.off(signal, onSignal);
  if (process.listenerCount(signal) > 0) return;
  removeUnfinished();
  process.kill(process.pid, signal);
}

function track(path: string): void {
  if (unfinished.add(path).size > 1) return;
  process.on("exit", removeUnfinished);
  // First in line, so that the program's own handlers find the listeners as they left them.
  for (const signal of SIGNALS) process.prependListener(signal, onSignal);
}

async function untrack(path: string): Promise<void> {
  // A signal that has been caught but not yet delivered would be lost with its listener.
  await setImmediate();
  unfinished.delete(path);
  if (unfinished.size > 0) return;
  process.off("exit", removeUnfinished);
  for (const signal of SIGNALS) process.off(signal, onSignal);
}

async function sweep(folder: string): Promise<void> {
  sweptFolders.add(folder);
  const paths = (await readdir(folder)).filter((name) => NAME.test(name)).map((name) => join(folder, name));
  await Promise.allSettled(
    paths.map(async (path) => Date.now() - (await stat(path)).mtimeMs > ABANDONED_MILLISECONDS && rm(path)),
  );
}

/** Calls `use` with the path of a new, empty file in `folder`, which is gone afterwards. */
export async function withTemporary(folder: string, use: (path: string) => Promise<void>): Promise<void> {
  // A folder may allow writing and not listing.
  if (!sweptFolders.has(folder)) await sweep(folder).catch(() => {});
  const path = join(folder, `.stridewise-${randomUUID()}.tmp`);
  track(path);
  try {
    // At once, so that it cannot appear just after a signal's handler has looked for it.
    writeFileSync(path, "", { flag: "wx" });
    await use(path);
  } finally {
    remove(path);
    await untrack(path);
  }
}
