/** Whether to run the slowest tests too, as `.ci/run all` does. */
export const RUNS_ALL = process.env.STRIDEWISE_EXTENT === "all";
