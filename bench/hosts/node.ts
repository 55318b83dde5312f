// Runs each library in a Node process of its own.

import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import type { Host, Runtime } from "./host.js";
import type { Contestant } from "./runner.js";

export type Request = { method: string; args: unknown[] };
export type Reply = { value?: unknown; error?: string };

function open(execPath: string, { library, backend }: Contestant): Host {
  const child = fork(new URL("./node-child.js", import.meta.url), [library, backend], {
    execPath,
    serialization: "advanced",
    // Whatever a library prints goes to stderr, and leaves stdout to the report.
    stdio: ["ignore", 2, 2, "ipc"],
  });
  const ended = once(child, "exit").then(([code, signal]) => [{ error: `its process ended (${signal ?? code})` }]);
  const ready = Promise.race([once(child, "message"), ended]);

  async function call(method: string, ...args: unknown[]): Promise<unknown> {
    await ready;
    child.send({ method, args } satisfies Request, () => {});
    const [{ value, error }] = (await Promise.race([once(child, "message"), ended])) as Reply[];
    if (error !== undefined) throw new Error(error);
    return value;
  }

  return {
    call: call as Host["call"],
    async close() {
      child.kill();
      await ended;
    },
  };
}

export const nodeRuntime = (execPath: string): Runtime => ({
  name: `Node ${execFileSync(execPath, ["-p", "process.versions.node"], { encoding: "utf8" }).trim()}`,
  open: async (contestant) => open(execPath, contestant),
  close: async () => {},
});
