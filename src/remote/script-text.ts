// A chunk of its own, which loads when the first thread starts.

/** Defined by scripts/build.ts. */
declare const WORKER_SCRIPT: string;

/** worker/script.ts and all that it imports, as a classic script. */
export const SCRIPT: string = WORKER_SCRIPT;
