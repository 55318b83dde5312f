// Saving in Node. A file is written beside its path and renamed once it is whole, so a failure spoils nothing.

import { access, constants, open, readlink, realpath, rename, stat } from "node:fs/promises";
import { dirname, isAbsolute, resolve, sep } from "node:path";
import { refusal } from "./disk.js";
import { withTemporary } from "./temporaries.js";
import type { Parts } from "./writing.js";

/** Where writing to `path` would land. Unlike `realpath`, it also follows a link whose target is yet to be made. */
async function followLinks(path: string): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
  }
  const target = await readlink(path).catch(() => undefined);
  if (target === undefined) return path;
  // Not `join`, which would cancel a `..` against a folder that is itself a link.
  return followLinks(isAbsolute(target) ? target : dirname(path) + sep + target);
}

/** The mode of the file at `path`, if there is one. It refuses what a rename would destroy, and a write would not. */
async function modeOfOld(path: string): Promise<number | undefined> {
  const old = await stat(path).catch(() => undefined);
  if (old === undefined) return undefined;
  if (!old.isFile()) throw new Error("it is not a regular file");
  await access(path, constants.W_OK);
  return old.mode;
}

async function writeParts(path: string, parts: Parts, mode: number | undefined): Promise<void> {
  const file = await open(path, "r+");
  try {
    if (mode !== undefined) await file.chmod(mode);
    // Each call goes on from where the last one ended.
    for (const part of parts) await file.writeFile(part);
    await file.sync();
  } finally {
    await file.close();
  }
}

async function writeWhole(op: string, path: string, parts: Parts): Promise<void> {
  try {
    const target = await followLinks(path);
    const mode = await modeOfOld(target);
    await withTemporary(await realpath(dirname(target)), async (temporary) => {
      await writeParts(temporary, parts, mode);
      await rename(temporary, target);
    });
  } catch (cause) {
    const remedy = "any old file is unchanged; check the folder, its permissions and its free space";
    throw refusal(op, `write ${JSON.stringify(path)}`, cause, remedy);
  }
}

/** The last unfinished save to each path. */
const lastSaves = new Map<string, Promise<void>>();

/**
 * Writes `parts` to `path`, all or nothing. A link is followed, and an old file's mode is kept. Saves to one path take
 * turns, so that a slow one cannot replace a later one's file.
 */
export async function replaceFile(op: string, path: string, parts: Promise<Parts>): Promise<void> {
  const key = resolve(path);
  const saving = Promise.allSettled([lastSaves.get(key), parts]).then(async () => writeWhole(op, path, await parts));
  lastSaves.set(key, saving);
  try {
    await saving;
  } finally {
    if (lastSaves.get(key) === saving) lastSaves.delete(key);
  }
}
