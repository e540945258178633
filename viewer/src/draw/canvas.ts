// Paints on a canvas. Stacks are written as pixels, which is far faster than a path for each.
import { SHARE_COUNT, Share } from "../types";
import { FONT, HATCH_PERIOD, STACK, channels, fitted, readTheme } from "./painter";
import type { Box, Painter, Theme } from "./painter";

function pack(red: number, green: number, blue: number): number {
  return 0xff000000 | (blue << 16) | (green << 8) | red;
}

const packed = new Map<string, number>();

function pixelOf(colour: string): number {
  let pixel = packed.get(colour);
  if (pixel === undefined) packed.set(colour, (pixel = pack(...channels(colour))));
  return pixel;
}

interface Look {
  /** In the order of STACK. */
  palette: Int32Array;
  page: number;
  hatch: number[];
  phase: number;
  ratio: number;
}

/** Weights are in 256ths. Red and blue are far enough apart to be scaled together. */
function weighted(pixel: number, weight: number): number {
  return (
    ((((pixel & 0xff00ff) * weight) >>> 8) & 0xff00ff) |
    ((((pixel & 0xff00) * weight) >>> 8) & 0xff00)
  );
}

/** A pixel that shares meet in gets each by its part. Heights are in 256ths of a pixel. */
function paintStacks(
  pixels: Int32Array,
  width: number,
  height: number,
  mix: Float32Array,
  look: Look,
): void {
  const { palette, page, hatch, phase, ratio } = look;
  const full = height << 8;
  for (let x = 0; x < width; x++) {
    const column = Math.floor(x / ratio) * SHARE_COUNT;
    let at = (height - 1) * width + x;
    let reached = 0;
    let partial = 0;
    for (let level = 0; level < palette.length; level++) {
      const share = STACK[level] ?? 0;
      const part = mix[column + share] ?? 0;
      if (part === 0) continue;
      const solid = palette[level] ?? 0;
      const end = Math.min(full, (reached + part * full + 0.5) | 0);
      for (let next = (reached | 255) + 1; next <= end; next += 256) {
        if (next - reached < 256)
          pixels[at] = 0xff000000 | (partial + weighted(solid, next - reached));
        else if (share !== Share.unknown) pixels[at] = solid;
        else pixels[at] = hatch[(x + phase + height - (next >> 8)) % hatch.length] ?? 0;
        at -= width;
        reached = next;
        partial = 0;
      }
      partial += weighted(solid, end - reached);
      reached = end;
    }
    if (reached & 255) pixels[at] = 0xff000000 | (partial + weighted(page, 256 - (reached & 255)));
  }
}

export class CanvasPainter implements Painter {
  theme: Theme = readTheme();
  private readonly context: CanvasRenderingContext2D;
  private ratio = 1;
  private pattern: CanvasPattern | null = null;
  private image = new ImageData(1, 1);

  constructor(readonly canvas: HTMLCanvasElement) {
    const context = canvas.getContext("2d", { alpha: false, willReadFrequently: true });
    if (!context) throw new Error("this browser cannot draw on a canvas");
    this.context = context;
  }

  /** Starts a frame of this size, in CSS pixels. */
  begin(width: number, height: number): void {
    const { canvas, context } = this;
    const theme = readTheme();
    if (theme.page !== this.theme.page || this.ratio !== devicePixelRatio) this.pattern = null;
    this.theme = theme;
    this.ratio = devicePixelRatio;
    if (canvas.width !== this.device(width) || canvas.height !== this.device(height)) {
      canvas.width = this.device(width);
      canvas.height = this.device(height);
    }
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    context.setTransform(this.ratio, 0, 0, this.ratio, 0, 0);
    context.font = FONT;
    context.lineJoin = "round";
    this.rect({ x: 0, y: 0, width, height }, theme.page);
  }

  private device(length: number): number {
    return Math.round(length * this.ratio);
  }

  /** On whole device pixels, so that edges are sharp and neighbours leave no seam. */
  private fill({ x, y, width, height }: Box): void {
    const [left, top, ratio] = [this.device(x), this.device(y), this.ratio];
    const right = Math.max(this.device(x + width), left + 1);
    this.context.fillRect(
      left / ratio,
      top / ratio,
      (right - left) / ratio,
      (this.device(y + height) - top) / ratio,
    );
  }

  rect(box: Box, colour: string, opacity = 1): void {
    this.context.fillStyle = colour;
    if (opacity !== 1) this.context.globalAlpha = opacity;
    this.fill(box);
    if (opacity !== 1) this.context.globalAlpha = 1;
  }

  hatch(box: Box): void {
    if (!this.pattern) {
      const period = this.device(HATCH_PERIOD);
      const tile = new OffscreenCanvas(period, period);
      const image = new ImageData(period, period);
      const pixels = new Int32Array(image.data.buffer);
      const hatch = this.hatchPixels();
      pixels.forEach((_, i) => (pixels[i] = hatch[(i + Math.floor(i / period)) % period] ?? 0));
      tile.getContext("2d")?.putImageData(image, 0, 0);
      this.pattern = this.context.createPattern(tile, "repeat");
      this.pattern?.setTransform(new DOMMatrix().scale(1 / this.ratio));
    }
    this.context.fillStyle = this.pattern ?? this.theme.stripe;
    this.fill(box);
  }

  private hatchPixels(): number[] {
    const period = this.device(HATCH_PERIOD);
    const colourAt = (i: number): string => (i < period / 3 ? this.theme.stripe : this.theme.hatch);
    return Array.from({ length: period }, (_, i) => pixelOf(colourAt(i)));
  }

  text(text: string, box: Box, colour: string): void {
    const shown = fitted(text, box.width);
    if (shown === "") return;
    this.context.fillStyle = colour;
    this.context.fillText(shown, Math.round(box.x), Math.round(box.y + box.height / 2 + 3.5));
  }

  /** Stretches an image, with sharp edges between its pixels. */
  bitmap(image: OffscreenCanvas, { x, y, width, height }: Box): void {
    this.context.imageSmoothingEnabled = false;
    this.context.drawImage(image, x, y, width, height);
  }

  line(points: number[], colour: string, width: number): void {
    const { context } = this;
    context.strokeStyle = colour;
    context.lineWidth = width;
    context.beginPath();
    for (let i = 0; i < points.length; i += 2) context.lineTo(points[i] ?? 0, points[i + 1] ?? 0);
    context.stroke();
  }

  /** Has `paint` write the box's device pixels, which start in the page's colour. */
  private raster(
    box: Box,
    paint: (pixels: Int32Array, width: number, height: number) => void,
  ): void {
    const top = this.device(box.y);
    const width = this.device(box.width);
    const height = this.device(box.y + box.height) - top;
    if (width < 1 || height < 1) return;
    if (this.image.width !== width || this.image.height < height)
      this.image = new ImageData(width, height);
    const pixels = new Int32Array(this.image.data.buffer);
    pixels.fill(pixelOf(this.theme.page), 0, width * height);
    paint(pixels, width, height);
    this.context.putImageData(this.image, this.device(box.x), top, 0, 0, width, height);
  }

  bars(box: Box, levels: Float32Array, colours: string[]): void {
    this.raster(box, (pixels, width, height) => {
      for (let x = 0; x < width; x++) {
        const column = Math.floor(x / this.ratio);
        const first = height - Math.round((levels[column] ?? 0) * height);
        const pixel = first < height ? pixelOf(colours[column] ?? "") : 0;
        for (let at = first * width + x; at < height * width; at += width) pixels[at] = pixel;
      }
    });
  }

  stacks(box: Box, mix: Float32Array, colours: string[]): void {
    const palette = Int32Array.from(STACK, (share) =>
      pixelOf(share === Share.unknown ? this.theme.stripe : (colours[share] ?? "")),
    );
    const look = {
      palette,
      page: pixelOf(this.theme.page),
      hatch: this.hatchPixels(),
      ratio: this.ratio,
      phase: Math.abs(this.device(box.y)),
    };
    this.raster(box, (pixels, width, height) => paintStacks(pixels, width, height, mix, look));
  }
}
