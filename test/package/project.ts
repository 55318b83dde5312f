// An empty project outside the checkout, into which the package is installed as a user would install it.

import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";

export class Project {
  readonly folder = mkdtempSync(join(tmpdir(), "stridewise-"));

  write(files: Record<string, string>) {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(this.folder, name)), { recursive: true });
      writeFileSync(join(this.folder, name), text);
    }
  }

  /** What a program prints. It must succeed, and end by itself. */
  async run(program: string, ...args: string[]) {
    // Without the variables of the test runner and of `npm run`, which would change what bundlers and npm do.
    const inherited = Object.entries(process.env).filter(
      ([name]) => !/^(NODE_ENV|VITEST|npm_(package|config_local))/.test(name),
    );
    const env = { ...Object.fromEntries(inherited), NO_COLOR: "1", DENO_NO_UPDATE_CHECK: "1", DO_NOT_TRACK: "1" };
    return promisify(execFile)(program, args, { cwd: this.folder, env, timeout: 590_000 }).catch((error) => {
      throw new Error(`${error.message}\n${error.stdout}`);
    });
  }

  async install(...sources: string[]) {
    this.write({ "package.json": '{ "private": true, "type": "module" }' });
    await this.run("npm", "install", "--prefer-offline", "--no-audit", "--no-fund", ...sources);
  }
}
