import * as arg from "../ops/framework/parsers.js";

/**
 * What a master may have outstanding with each worker.
 * @category Remote
 */
export interface QueueOptions {
  /**
   * How many bytes of commands, and how many of uploads, may wait to be sent before more are refused.
   * The default is 256 MiB.
   */
  readonly maxQueuedBytes?: number | undefined;
  /**
   * By how much the memory in use may grow before the event loop turns, which is when unused tensors are collected.
   * The default is 4 GiB.
   */
  readonly burstBytes?: number | undefined;
}

export const QUEUE_OPTIONS = {
  maxQueuedBytes: arg.optional(arg.atLeast(0), 2 ** 28),
  burstBytes: arg.optional(arg.atLeast(1), 2 ** 32),
};
