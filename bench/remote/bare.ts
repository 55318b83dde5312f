// The two transports with no library on top: the least that moves an array to the other end and back.

import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import { connect } from "@nats-io/transport-node";
import { type Server, start } from "../../test/remote/processes.js";

export interface Bare {
  upload(bytes: Uint8Array): Promise<unknown>;
  download(): Promise<Uint8Array>;
  close(): Promise<unknown>;
}

const FAR_END = fileURLToPath(new URL("far-end.js", import.meta.url));
const CHUNK = 2 ** 19;
const IN_FLIGHT = 8;

/** `postMessage`, with a copy: the sender keeps its array, as the maker of a tensor does. */
export function bareThread(): Bare {
  const thread = new Worker(FAR_END);
  const ask = async (bytes?: Uint8Array): Promise<Uint8Array> => {
    thread.postMessage(bytes);
    return (await once(thread, "message"))[0];
  };
  return { upload: ask, download: ask, close: () => thread.terminate() };
}

/** Requests of 512 KiB, eight at a time. */
export async function bareNats({ login }: Server, length: number): Promise<Bare> {
  const farEnd = start(process.execPath, [FAR_END, login.servers, `${length}`, `${CHUNK}`], {
    NATS_TOKEN: login.token,
  });
  await farEnd.printed(/ready/);
  const connection = await connect({ ...login, noAsyncTraces: true });
  const request = (at: number, bytes?: Uint8Array) => connection.request(`bare.${at}`, bytes, { timeout: 30_000 });
  async function eachChunk(move: (at: number) => Promise<unknown>): Promise<void> {
    let chunks = 0;
    const lane = async (): Promise<void> => {
      while (chunks * CHUNK < length) await move(CHUNK * chunks++);
    };
    await Promise.all(Array.from({ length: IN_FLIGHT }, lane));
  }
  return {
    upload: (bytes) => eachChunk((at) => request(at, bytes.subarray(at, at + CHUNK))),
    async download() {
      const bytes = new Uint8Array(length);
      await eachChunk(async (at) => bytes.set((await request(at)).data, at));
      return bytes;
    },
    close: () => Promise.all([connection.close(), farEnd.stop()]),
  };
}
