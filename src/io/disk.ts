// Files in Node, read by ranges, since one read cannot pass 2 GiB.

import type { FileHandle } from "node:fs/promises";
import { open } from "node:fs/promises";
import { messageOf, TensorError } from "../core/errors.js";
import type { Source } from "./source.js";
import { allocateFile } from "./writing.js";

const MOST_A_READ = 2 ** 30;

/** The system's failure as a refusal, which keeps it as its cause. */
export function refusal(op: string, action: string, cause: unknown, remedy: string): TensorError {
  if (cause instanceof TensorError) return cause;
  return new TensorError(op, `cannot ${action} (${messageOf(cause)}); ${remedy}`, { cause });
}

async function readRange(op: string, file: FileHandle, start: number, length: number): Promise<Uint8Array> {
  const bytes = allocateFile(op, length);
  for (let done = 0; done < length; ) {
    const { bytesRead } = await file.read(bytes.subarray(done, done + MOST_A_READ), { position: start + done });
    if (bytesRead === 0) throw new Error("it shrank while it was being read");
    done += bytesRead;
  }
  return bytes;
}

/** Calls `use` with the file at `path` open. */
export async function withFile<T>(op: string, path: string, use: (source: Source) => Promise<T>): Promise<T> {
  const label = JSON.stringify(path);
  let file: FileHandle | undefined;
  try {
    const opened = await open(path);
    file = opened;
    const { size } = await opened.stat();
    return await use({ label, size, read: (start, length) => readRange(op, opened, start, length) });
  } catch (cause) {
    throw refusal(op, `read ${label}`, cause, "check the path and its permissions");
  } finally {
    await file?.close();
  }
}
