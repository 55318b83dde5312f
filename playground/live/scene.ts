// The filters' input until a picture is chosen: a moving landscape.

const context = new OffscreenCanvas(1, 1).getContext("2d", {
  willReadFrequently: true,
}) as OffscreenCanvasRenderingContext2D;

const [WIDTH, HEIGHT] = [160, 90];
const HILLS = ["#b0568d", "#6f3f8f", "#35307a", "#12183f"];

function disc(x: number, y: number, radius: number, colour: string): void {
  context.fillStyle = colour;
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fill();
}

function paintLandscape(seconds: number): void {
  const sky = context.createLinearGradient(0, 0, 0, 0.7 * HEIGHT);
  for (const [i, colour] of ["#1c2f7a", "#d9598c", "#ffb45c"].entries()) sky.addColorStop(i / 2, colour);
  context.fillStyle = sky;
  context.fillRect(0, 0, WIDTH, HEIGHT);
  for (let i = 0; i < 40; i++) disc((i * i * 7.3 + seconds) % WIDTH, (i * 11.7) % 26, 0.3, "#fff");
  disc(112, 42 + 6 * Math.sin(seconds / 2), 17, "#fff0b8");
  for (const [depth, colour] of HILLS.entries()) {
    context.fillStyle = colour;
    context.beginPath();
    context.moveTo(0, HEIGHT);
    for (let x = 0; x <= WIDTH; x++) {
      const along = (x + 3 * seconds * (depth + 1)) / 13 + 5 * depth;
      context.lineTo(x, 52 + 9 * depth + 4 * Math.sin(along) + 2 * Math.sin(2.3 * along));
    }
    context.lineTo(WIDTH, HEIGHT);
    context.fill();
  }
  context.fillStyle = "#fff";
  context.font = "bold 12px system-ui, sans-serif";
  context.fillText("stridewise", 12, 32);
}

export function paintScene(width: number, height: number, seconds: number): ImageData {
  if (context.canvas.width !== width) Object.assign(context.canvas, { width, height });
  context.setTransform(width / WIDTH, 0, 0, height / HEIGHT, 0, 0);
  paintLandscape(seconds);
  return context.getImageData(0, 0, width, height);
}
