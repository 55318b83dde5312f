// Where the pointer has been dragged since the last frame. Frames may be slow, so it keeps the whole path.

import { byId } from "../dom.js";

/** Fractions of the screen's width and height. */
type Point = readonly [x: number, y: number];

/** A path is kept as the cells that it crosses in a grid of this size, which bounds a frame's work. */
const [COLUMNS, ROWS] = [160, 90];

const screen = byId("screen");
const crossed = new Map<string, Point>();
let finger: Point | undefined;

function trace([fromX, fromY]: Point, [toX, toY]: Point): void {
  const steps = Math.ceil(Math.hypot(COLUMNS * (toX - fromX), ROWS * (toY - fromY))) || 1;
  const snap = (from: number, to: number, step: number, cells: number): number =>
    Math.round(cells * (from + ((to - from) * step) / steps)) / cells;
  for (let step = 0; step <= steps; step++) {
    const point: Point = [snap(fromX, toX, step, COLUMNS), snap(fromY, toY, step, ROWS)];
    crossed.set(`${point}`, point);
  }
}

function follow(event: PointerEvent): void {
  // The filters share the screen.
  const isDown = event.buttons === 1 && location.hash === "#heat";
  const { left, top, width, height } = screen.getBoundingClientRect();
  // A browser merges the moves of one frame into one event.
  for (const { clientX, clientY } of isDown ? [...(event.getCoalescedEvents?.() ?? []), event] : []) {
    const point: Point = [(clientX - left) / width, (clientY - top) / height];
    trace(finger ?? point, point);
    finger = point;
  }
  if (!isDown || event.type === "pointerleave") finger = undefined;
}

for (const type of ["pointerdown", "pointermove", "pointerup", "pointerleave"] as const) {
  screen.addEventListener(type, follow);
}

/** The points that have been touched since the last call. A finger that rests goes on touching its own. */
export function takeStroke(): Point[] {
  if (finger) trace(finger, finger);
  const points = [...crossed.values()];
  crossed.clear();
  return points;
}
