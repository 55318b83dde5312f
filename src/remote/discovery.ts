import type { NatsConnection } from "@nats-io/nats-core";
import { GREETING, SUBJECTS } from "./nats.js";
import { parseJson } from "./schemas.js";

const ROLL_CALL_MILLISECONDS = 300;

/** The names of the workers that answer one call, in order. It ends early once they are `enough`. */
export async function callRoll(
  connection: NatsConnection,
  enough: (names: readonly string[]) => boolean,
): Promise<string[]> {
  const names = new Set<string>();
  try {
    const answers = await connection.requestMany(SUBJECTS.discover, "", {
      strategy: "timer",
      maxWait: ROLL_CALL_MILLISECONDS,
    });
    for await (const answer of answers) {
      names.add(parseJson("a greeting", GREETING, answer.string()).name);
      if (enough([...names])) break;
    }
  } catch (thrown) {
    if ((thrown as Error).name !== "NoResponders") throw thrown;
  }
  return [...names].sort();
}
