// The command line.

import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { z } from "zod";
import { SUITES, type Suite } from "./workloads/suites.js";

const PEERS = ["tfjs", "jax", "numpy", "onnx", "pffft"] as const;
const SUITE_NAMES = Object.keys(SUITES) as Suite[];

const USAGE = `npm run bench -- [options]

  --suite NAME     ${SUITE_NAMES.join(", ")} (default main)
  --filter REGEX   only workloads whose "group/name" matches, such as ^reduce/ or "map/add$"
  --peers LIST     some of ${PEERS.join(",")}, or none (default all)
  --threads N      the most that any library may use; 1 sets single threads against each other (default all cores)
  --seed N         draws fresh sizes, up to a fifth from the round ones
  --scale X        multiplies every size that is not tiny
  --backend NAME   wasm or webgpu (default wasm)
  --runtime NAME   node (the version in bench/package.json), system (the Node that runs npm) or chromium
  --quick          three short batches: enough to check results, too few to quote
  --verbose        every library's time, not only the best
  --compile        times compiled calls instead, against eager ones, where there is the least to gain
  --decoding       times a language model with each format of weights instead, against the speed of memory
  --files          times the reading of 200 MB files instead, against plain copies
  --remote         times a worker thread and a worker over NATS instead, against bare transports and local runs
  --json FILE      saves the run
  --publish FILE   times nothing: writes a saved NAME.json into docs/performance.md, at <!-- bench NAME -->`;

const OPTIONS = z.object({
  suite: z.enum(SUITE_NAMES).default("main"),
  filter: z.string().default(""),
  peers: z
    .string()
    .default(PEERS.join())
    .transform((list) => (list === "none" ? [] : list.split(",")))
    .pipe(z.array(z.enum(PEERS))),
  threads: z.coerce.number().int().positive().default(availableParallelism()),
  seed: z.coerce.number().int().optional(),
  scale: z.coerce.number().positive().default(1),
  backend: z.enum(["wasm", "webgpu"]).default("wasm"),
  runtime: z.enum(["node", "system", "chromium"]).default("node"),
  json: z.string().optional(),
  publish: z.string().optional(),
  compile: z.boolean().default(false),
  decoding: z.boolean().default(false),
  files: z.boolean().default(false),
  remote: z.boolean().default(false),
  quick: z.boolean().default(false),
  verbose: z.boolean().default(false),
  help: z.boolean().default(false),
});

export type Options = z.infer<typeof OPTIONS>;

const SWITCHES = ["compile", "decoding", "files", "remote", "quick", "verbose", "help"];

/** Prints the usage and ends the process on `--help` or a bad option. */
export function readOptions(): Options {
  const types = Object.keys(OPTIONS.shape).map((name) => [
    name,
    { type: SWITCHES.includes(name) ? "boolean" : "string" },
  ]);
  try {
    const options = OPTIONS.parse(parseArgs({ options: Object.fromEntries(types) }).values);
    if (!options.help) return options;
    console.log(USAGE);
    process.exit(0);
  } catch (error) {
    console.error(`${error instanceof z.ZodError ? z.prettifyError(error) : error}\n\n${USAGE}`);
    process.exit(2);
  }
}

/** The command that repeats a run: the options that differ from the defaults and bear on the times. */
export function commandOf({ json: _, verbose: __, ...options }: Options): string {
  const defaults: Record<string, unknown> = OPTIONS.parse({});
  const flags = Object.entries(options)
    .filter(([name, value]) => String(value) !== String(defaults[name]))
    .map(([name, value]) => {
      if (name === "filter") return `--filter ${JSON.stringify(value)}`;
      return value === true ? `--${name}` : `--${name} ${String(value) || "none"}`;
    });
  return flags.length > 0 ? `npm run bench -- ${flags.join(" ")}` : "npm run bench";
}
