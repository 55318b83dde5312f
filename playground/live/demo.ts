import type { Tensor } from "stridewise";

/** What the controls ask for. */
export interface Settings {
  readonly backend: string;
  readonly width: number;
  readonly height: number;
  readonly compiled: boolean;
}

/** One frame's work, which runs in a scope and gives `uint8` pixels of shape [height, width, 4]. */
export type Render = () => Tensor;

export interface Demo {
  /** The text of the program that it runs. */
  source(): string;
  /** Does all that is not timed, once the backend has been set. */
  prepare(settings: Settings, seconds: number): Promise<Render>;
}
