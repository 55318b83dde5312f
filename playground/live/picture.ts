// The user's own picture, fitted whole into the screen.

/** Gives the picture's pixels at a size, which the caller must not change. */
export type Picture = (width: number, height: number) => ImageData;

/** An image, of which only `width` × `height` is in use. Halving leaves those fractional. */
interface Layer {
  readonly image: CanvasImageSource;
  readonly width: number;
  readonly height: number;
}

/** The longer side at which an SVG is drawn. */
const VECTOR_PIXELS = 1280;

function contextOf(width: number, height: number): OffscreenCanvasRenderingContext2D {
  const canvas = new OffscreenCanvas(Math.ceil(width), Math.ceil(height));
  return canvas.getContext("2d", { willReadFrequently: true }) as OffscreenCanvasRenderingContext2D;
}

function scaled({ image, width, height }: Layer, zoom: number): Layer {
  const context = contextOf(zoom * width, zoom * height);
  context.scale(zoom, zoom);
  context.drawImage(image, 0, 0);
  return { image: context.canvas, width: zoom * width, height: zoom * height };
}

/** A canvas blends only neighbouring pixels, so a larger step than a half would skip some, and make bands of fine lines. */
function resized(layer: Layer, zoom: number): Layer {
  if (zoom >= 1) return scaled(layer, zoom);
  return zoom < 0.5 ? resized(scaled(layer, 0.5), 2 * zoom) : scaled(scaled(layer, 2 * zoom), 0.5);
}

function fitted(layer: Layer, width: number, height: number): ImageData {
  const small = resized(layer, Math.min(width / layer.width, height / layer.height));
  const context = contextOf(width, height);
  context.fillStyle = "#fff";
  context.fillRect(0, 0, width, height);
  context.drawImage(small.image, Math.round((width - small.width) / 2), Math.round((height - small.height) / 2));
  return context.getImageData(0, 0, width, height);
}

/** `createImageBitmap` takes no SVG file. An image element does, and runs none of its scripts. */
async function drawVector(file: File): Promise<OffscreenCanvas> {
  const element = Object.assign(new Image(), { src: URL.createObjectURL(file) });
  await element.decode().finally(() => URL.revokeObjectURL(element.src));
  const aspect = element.naturalWidth / element.naturalHeight || 1;
  const context = contextOf(VECTOR_PIXELS * Math.min(aspect, 1), VECTOR_PIXELS / Math.max(aspect, 1));
  context.drawImage(element, 0, 0, context.canvas.width, context.canvas.height);
  return context.canvas;
}

export async function openPicture(file: File): Promise<Picture> {
  const image = await (file.type === "image/svg+xml" ? drawVector(file) : createImageBitmap(file)).catch(() => {
    throw new Error(`${file.name} is not a picture that this browser can read, or is damaged.`);
  });
  const layer = { image, width: image.width, height: image.height };
  let pixels: ImageData;
  try {
    pixels = fitted(layer, 1, 1);
  } catch {
    throw new Error(`This browser will not give the page the pixels of ${file.name}. Save it as a smaller PNG.`);
  }
  return (width, height) => {
    if (pixels.width !== width || pixels.height !== height) pixels = fitted(layer, width, height);
    return pixels;
  };
}
