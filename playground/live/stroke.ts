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
    if (point.every((fraction) => fraction >= 0 && fraction <= 1)) crossed.set(`${point}`, point);
  }
}

function pointOf({ clientX, clientY }: PointerEvent): Point {
  const { left, top, width, height } = screen.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height];
}

function follow(event: PointerEvent): void {
  if (!event.isPrimary) return;
  if (event.buttons !== 1) finger = undefined;
  if (finger === undefined) return;
  // A browser merges the moves of one frame into one event.
  for (const point of [...(event.getCoalescedEvents?.() ?? []), event].map(pointOf)) {
    trace(finger, point);
    finger = point;
  }
}

screen.addEventListener("pointerdown", (event) => {
  // The filters share the screen.
  if (!event.isPrimary || event.buttons !== 1 || location.hash !== "#heat") return;
  finger = pointOf(event);
  trace(finger, finger);
});
// These are on the window, because a stroke may leave the screen and come back.
for (const type of ["pointermove", "pointerup", "pointercancel"] as const) addEventListener(type, follow);

/** The points that have been touched since the last call. A finger that rests goes on touching its own. */
export function takeStroke(): Point[] {
  if (finger) trace(finger, finger);
  const points = [...crossed.values()];
  crossed.clear();
  return points;
}
