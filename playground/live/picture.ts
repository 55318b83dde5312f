// The user's own picture, fitted whole into the screen.

import * as sw from "stridewise";
import { fromImageData } from "stridewise/interop";
import { interpolate } from "stridewise/nn";

/** Gives the picture's pixels at a size, which the caller must not change. */
export type Picture = (width: number, height: number) => ImageData;

/** The largest size of the screen. No more of a picture is kept. */
const [MOST_WIDTH, MOST_HEIGHT] = [1280, 720];
/** The largest canvas that Safari on a phone allows. */
const MOST_CANVAS_PIXELS = 2 ** 24;

/** A white canvas. */
function contextOf(width: number, height: number): OffscreenCanvasRenderingContext2D {
  const canvas = new OffscreenCanvas(Math.max(width, 1), Math.max(height, 1));
  const context = canvas.getContext("2d", { willReadFrequently: true }) as OffscreenCanvasRenderingContext2D;
  context.fillStyle = "#fff";
  context.fillRect(0, 0, canvas.width, canvas.height);
  return context;
}

/** The image's pixels, on white. One that is too large for a canvas is halved until it fits. */
function pixelsOf(image: ImageBitmap | OffscreenCanvas): ImageData {
  let zoom = 1;
  while (zoom ** 2 * image.width * image.height > MOST_CANVAS_PIXELS) zoom /= 2;
  const context = contextOf(zoom * image.width, zoom * image.height);
  context.imageSmoothingQuality = "high";
  context.scale(zoom, zoom);
  context.drawImage(image, 0, 0);
  return context.getImageData(0, 0, context.canvas.width, context.canvas.height);
}

/** The largest copy that fits a size. A canvas could resize it too, but would turn fine lines into bands. */
function resized(pixels: ImageData, mostWidth: number, mostHeight: number): ImageData {
  const zoom = Math.min(mostWidth / pixels.width, mostHeight / pixels.height);
  const size = [pixels.height, pixels.width].map((side) => Math.max(Math.round(zoom * side), 1));
  const bytes = sw.scope(() => {
    const planes = fromImageData(pixels, { backend: "wasm" }).movedim(2, 0).unsqueeze(0);
    return interpolate(planes, { size, mode: "bilinear", antialias: true }).movedim(1, 3).dataSync();
  });
  return new ImageData(new Uint8ClampedArray(bytes), size[1]);
}

function fitted(pixels: ImageData, width: number, height: number): ImageData {
  const small = resized(pixels, width, height);
  const context = contextOf(width, height);
  context.putImageData(small, Math.round((width - small.width) / 2), Math.round((height - small.height) / 2));
  return context.getImageData(0, 0, width, height);
}

/** `createImageBitmap` takes no SVG file. An image element does, and runs none of its scripts. */
async function drawVector(file: File): Promise<OffscreenCanvas> {
  const element = Object.assign(new Image(), { src: URL.createObjectURL(file) });
  await element.decode().finally(() => URL.revokeObjectURL(element.src));
  const aspect = element.naturalWidth / element.naturalHeight || 1;
  const context = contextOf(MOST_WIDTH * Math.min(aspect, 1), MOST_WIDTH / Math.max(aspect, 1));
  context.drawImage(element, 0, 0, context.canvas.width, context.canvas.height);
  return context.canvas;
}

export async function openPicture(file: File): Promise<Picture> {
  const image = await (file.type === "image/svg+xml" ? drawVector(file) : createImageBitmap(file)).catch(() => {
    throw new Error(`${file.name} is not a picture that this browser can read, or is damaged.`);
  });
  let kept: ImageData;
  try {
    kept = pixelsOf(image);
  } catch {
    throw new Error(`This browser will not give the page the pixels of ${file.name}. Save it as a smaller PNG.`);
  }
  kept = resized(kept, Math.min(kept.width, MOST_WIDTH), Math.min(kept.height, MOST_HEIGHT));
  let shown = kept;
  return (width, height) => {
    if (shown.width !== width || shown.height !== height) shown = fitted(kept, width, height);
    return shown;
  };
}
