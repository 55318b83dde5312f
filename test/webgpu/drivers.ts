// Chooses the software driver that Dawn runs on. A process can load only one, so each test file picks its own.

import { existsSync } from "node:fs";
import { homedir, machine, tmpdir } from "node:os";
import { join } from "node:path";
import { describeWith } from "../browser/needs.js";

const LAVAPIPE = process.env.STRIDEWISE_LAVAPIPE ?? join(homedir(), ".cache/stridewise/lavapipe");

const MANIFESTS = {
  SwiftShader: "/usr/lib/chromium/vk_swiftshader_icd.json",
  lavapipe: join(LAVAPIPE, `share/vulkan/icd.d/lvp_icd.${machine()}.json`),
};

export type Driver = keyof typeof MANIFESTS;

/** A suite on `driver`, which child processes inherit. With STRIDEWISE_GPU=1 it runs on the machine's own GPU. */
export function describeOn(driver: Driver, name: string, suite: () => void) {
  if (process.env.STRIDEWISE_GPU === "1") return describeWith(`${name} on this machine's GPU`, "a GPU", true, suite);
  describeWith(`${name} on ${driver}`, driver, [MANIFESTS[driver]].find(existsSync), (manifest) => {
    process.env.VK_ICD_FILENAMES = manifest;
    // Tests run each shader briefly, so lavapipe's optimizer would take more time than it saves.
    process.env.GALLIVM_PERF ??= "nopt";
    process.env.XDG_RUNTIME_DIR ??= tmpdir();
    suite();
  });
}
