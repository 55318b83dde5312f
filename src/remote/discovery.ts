import type { NatsConnection } from "@nats-io/nats-core";
import { GREETING, PATIENCE_MILLISECONDS, pause, SUBJECTS } from "./nats.js";
import { parseJson } from "./schemas.js";

const CALL_MILLISECONDS = 50;
/** How long it takes to hear from all the workers that are near. */
export const ROLL_CALL_MILLISECONDS = 300;

/**
 * The names of the workers that answer within `timeout` milliseconds, in order. It ends early once they are `enough`,
 * which is also told how long ago the last new one came.
 */
export async function callRoll(
  connection: NatsConnection,
  timeout: number,
  enough: (names: readonly string[], quiet: number) => boolean,
): Promise<string[]> {
  const names = new Set<string>();
  const began = performance.now();
  let lastNews = began;
  let failure: Error | undefined;
  const call = async (): Promise<void> => {
    const options = { strategy: "timer", maxWait: PATIENCE_MILLISECONDS } as const;
    for await (const answer of await connection.requestMany(SUBJECTS.discover, "", options)) {
      const { name } = parseJson("a greeting", GREETING, answer.string());
      if (!names.has(name)) lastNews = performance.now();
      names.add(name);
    }
  };
  // The calls overlap, so that a worker which has just started is found soon, and one that is far away at all.
  while (!enough([...names], performance.now() - lastNews) && performance.now() - began < timeout) {
    call().catch((error: Error) => {
      if (error.name !== "NoResponders") failure ??= error;
    });
    await pause(CALL_MILLISECONDS);
    if (failure) throw failure;
  }
  return [...names].sort();
}
