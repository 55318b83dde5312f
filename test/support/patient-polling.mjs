// While the GPU is busy, Dawn's binding for Node polls it through setImmediate without a break. That takes a whole core,
// which a software driver needs to compile and run shaders. Importing this file puts a short sleep before each poll.

const SLEEP_MS = 0.5;
const neverSignalled = new Int32Array(new SharedArrayBuffer(4));

/** Dawn's callback is native, with no name and no parameters. The `resolve` of a promise has one parameter. */
const isPoll = (callback) => callback.length === 0 && String(callback) === "function () { [native code] }";

globalThis.setImmediate = new Proxy(setImmediate, {
  apply(schedule, _, [callback, ...rest]) {
    if (!isPoll(callback)) return schedule(callback, ...rest);
    return schedule(() => {
      Atomics.wait(neverSignalled, 0, 0, SLEEP_MS);
      callback();
    });
  },
});
