// The least that a backend can be: memory that answers late, and no kernels. It throws when the core breaks the
// contract, by calling before an earlier call has settled or by using a buffer that it has freed.

/** The manifest, written against the given `stridewise/plugin`. `live` holds the buffers that are not yet freed. */
export function memoryPlugin({ CONTRACT_VERSION, DTYPES }, name = "memory-only") {
  const live = new Set();
  let busy = false;

  function check(buffer) {
    if (busy) throw new Error("called while an earlier call was unsettled");
    if (!live.has(buffer)) throw new Error("the buffer was freed");
  }

  async function later(buffer, work) {
    check(buffer);
    busy = true;
    await new Promise(setImmediate);
    busy = false;
    return work();
  }

  const backend = {
    timing: "asynchronous",
    allocate(dtype, length) {
      const buffer = new DTYPES[dtype].array(length);
      // New memory may hold anything, so nothing must count on zeros.
      new Uint8Array(buffer.buffer).fill(0xa5);
      live.add(buffer);
      return buffer;
    },
    free(buffer) {
      check(buffer);
      live.delete(buffer);
    },
    write: (buffer, start, data) => later(buffer, () => buffer.set(data, start)),
    read: (buffer, start, length) => later(buffer, () => buffer.slice(start, start + length)),
    close: () => live.clear(),
  };
  return { contract: CONTRACT_VERSION, name, priority: 0, start: async () => backend, live };
}
