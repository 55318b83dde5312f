import * as sw from "stridewise";
import { workerBackend } from "stridewise/remote";
import { it, onTestFinished } from "vitest";
import { expectLoopsAsEager } from "../compile/loops.js";

it("a worker runs kernels that share a loop as it does them one by one", async () => {
  sw.registerBackend(workerBackend());
  await sw.setBackend("worker");
  onTestFinished(() => sw.closeBackend("worker"));
  await expectLoopsAsEager(sw, 40, [[3, 4]]);
});
