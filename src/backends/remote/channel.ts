import type { Settings } from "../../plugin.js";
import type { Frame } from "./protocol.js";

/** What hears from a {@link Channel}. */
export interface Listener {
  receive(frame: Frame): void;
  /** Nothing follows. `reason` completes a sentence that begins with the worker's name. */
  fail(reason: string): void;
}

/** A master's line to one worker. It delivers every frame once and in order, or else fails. */
export interface Channel {
  /** The most data in one frame. */
  readonly chunkBytes: number;
  /** How many bytes may be under way, in both directions together. */
  readonly windowBytes: number;
  /** Workers whose channels have the same one can reach each other, each at its `address`. */
  readonly network: object;
  readonly address: string;

  listen(listener: Listener): void;
  /** The frame's memory is the channel's from now on. */
  send(frame: Frame): void;
  /** Makes sure that this channel's worker can reach `other`'s. */
  introduce?(other: this): void;
  /** Says whether an answer is awaited, for which the process must stay alive. */
  setAwaited?(awaited: boolean): void;
  configure?(settings: Settings): void;
  /** Ends the session. The worker frees all that it held. */
  close(): Promise<void>;
}
