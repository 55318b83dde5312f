// More live tensors than WebAssembly memory can hold.

import { deepStrictEqual, ok, throws } from "node:assert";
import * as sw from "stridewise";

const GIB = 2 ** 30;
const PIECE_CELLS = 2 ** 26;
const start = performance.now();
const int32 = { dtype: "int32", backend: "wasm" } as const;

// Every cell of every piece has a value of its own, so data that comes back to the wrong place shows.
const ramp = sw.arange(0, PIECE_CELLS, 1, int32);
const small = sw.tensor([1, 2, 3], int32);
const pieces: sw.Tensor[] = [];
while (sw.memory().bytes < 4.25 * GIB) pieces.push(ramp.add(pieces.length * PIECE_CELLS));
const live = sw.memory();

// One kernel needs all its operands in memory at once, which these cannot be.
const combine = sw.compile((all: sw.Tensor[]) => all.reduce((a, b) => a.bitwiseXor(b)));
throws(() => combine(pieces), { name: "TensorError", message: /must fit in 4 GiB together/ });
deepStrictEqual(sw.memory().bytes, live.bytes, "the refused call left something behind");

const errorOf = sw.compile((piece: sw.Tensor, first: number) => piece.sub(first).ne(ramp).any());
for (const [i, piece] of pieces.entries()) {
  ok(!errorOf(piece, i * PIECE_CELLS).item(), `piece ${i} has changed`);
  deepStrictEqual(piece.get(-1), (i + 1) * PIECE_CELLS - 1);
  piece.dispose();
}
deepStrictEqual(small.toArray(), [1, 2, 3]);

const [seconds, resident] = [(performance.now() - start) / 1000, process.resourceUsage().maxRSS / 2 ** 20];
console.log(`wasm, capacity: ${(live.bytes / GIB).toFixed(2)} GiB live and intact in ${seconds.toFixed(1)} s`);
console.log(`  resident at most ${resident.toFixed(2)} GiB; one kernel on all of it was refused`);
