// What a worker runs. It is text, so that it needs no file of its own and no bundler can alter it.

import * as at from "./board.js";

// On a busy machine a spinning worker may keep the caller itself off the core. So each spin that no job cuts short
// is followed by a longer run of brief ones.
const BRIEF_SPIN_MILLISECONDS = 0.008;
const MOST_BRIEF_SPINS = 127;

/** A JavaScript function that takes `WorkerData`, and returns when the pool stops. */
export const WORKER = `({ thread, memory, board, code }) => {
  const imports = { env: { memory, rem: (a, b) => a % b } };
  const executables = new Map();
  let edition, memorySize, penalty = 0, briefSpins = 0;

  function runSlice(slice) {
    if (memorySize !== (memorySize = board[${at.MEMORY_SIZE}])) memory.grow(0);
    if (edition !== (edition = board[${at.EDITION}])) executables.clear();
    const start = board[${at.CODE_START}], grain = board[${at.GRAIN}];
    if (!executables.has(start)) {
      const module = new WebAssembly.Module(code.slice(start, board[${at.CODE_END}]));
      executables.set(start, new WebAssembly.Instance(module, imports).exports.run);
    }
    const begin = slice * grain, end = Math.min(begin + grain, board[${at.CHUNKS}] >>> 0);
    if (begin < end) executables.get(start)(begin, end, board[${at.SCRATCH}] + thread * board[${at.SCRATCH_BYTES}]);
  }

  function work() {
    for (let turn = 0; turn < board[${at.RANGES}]; turn++) {
      const range = (thread + turn) % board[${at.RANGES}];
      for (let left; (left = Atomics.sub(board, ${at.LEFT} + range * ${at.LINE}, 1)) > 0; ) {
        const slices = board[${at.SLICES}];
        runSlice(range * slices + (board[${at.BACKWARDS}] ? left - 1 : slices - left));
        Atomics.add(board, ${at.FINISHED}, 1);
      }
    }
    Atomics.notify(board, ${at.FINISHED});
  }

  function spin(bell, rung, milliseconds) {
    for (const until = performance.now() + milliseconds; performance.now() < until; ) {
      for (let i = 0; i < 200; i++) if (Atomics.load(board, bell) !== rung) return performance.now() < until;
    }
  }

  function rest(bell, rung) {
    const isHopeful = briefSpins === 0;
    const wasCalled = spin(bell, rung, isHopeful ? ${at.SPIN_MILLISECONDS} : ${BRIEF_SPIN_MILLISECONDS});
    if (isHopeful) briefSpins = penalty = wasCalled ? 0 : Math.min(2 * penalty + 1, ${MOST_BRIEF_SPINS});
    else briefSpins--;
    if (Atomics.load(board, bell) !== rung) return;
    Atomics.store(board, ${at.ASLEEP} + thread * ${at.LINE}, 1);
    Atomics.wait(board, bell, rung);
  }

  try {
    for (const bell = ${at.BELL} + thread * ${at.LINE}; ; ) {
      const rung = Atomics.load(board, bell);
      if (Atomics.load(board, ${at.STOPPED})) return;
      work();
      rest(bell, rung);
    }
  } finally {
    Atomics.store(board, ${at.STOPPED}, 1);
  }
}`;
