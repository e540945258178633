// Paints on a canvas. Stacks are written as pixels, which is far faster than a path for each.
import { SHARE_COUNT, Share } from "../types";
import { FONT, HATCH_PERIOD, STACK, channels, fitted, readTheme } from "./painter";
import type { Box, Painter, Theme } from "./painter";

function pack(red: number, green: number, blue: number): number {
  return 0xff000000 | (blue << 16) | (green << 8) | red;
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
    return Array.from({ length: period }, (_, i) => pack(...channels(colourAt(i))));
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

  /** A pixel that two shares meet in gets both, each by its part. */
  stacks(box: Box, mix: Float32Array, colours: string[]): void {
    const [left, top] = [this.device(box.x), this.device(box.y)];
    const width = this.device(box.width);
    const height = this.device(box.y + box.height) - top;
    if (width < 1 || height < 1) return;
    if (this.image.width !== width || this.image.height < height)
      this.image = new ImageData(width, height);
    const pixels = new Int32Array(this.image.data.buffer);
    const page = channels(this.theme.page);
    const levels = STACK.map((share) => {
      const [r, g, b] = channels(
        share === Share.unknown ? this.theme.stripe : (colours[share] ?? ""),
      );
      return { share, r, g, b, solid: pack(r, g, b) };
    });
    const hatch = this.hatchPixels();
    pixels.fill(pack(...page), 0, width * height);
    for (let x = 0; x < width; x++) {
      const column = Math.floor(x / this.ratio) * SHARE_COUNT;
      let at = (height - 1) * width + x;
      let [row, reached, red, green, blue] = [0, 0, 0, 0, 0];
      for (const { share, r, g, b, solid } of levels) {
        const part = mix[column + share] ?? 0;
        if (part === 0) continue;
        const end = Math.min(height, reached + part * height + 1e-3);
        for (; row + 1 <= end; reached = ++row, at -= width, red = green = blue = 0) {
          const rest = row + 1 - reached;
          if (rest < 1) pixels[at] = pack(red + r * rest, green + g * rest, blue + b * rest);
          else if (share !== Share.unknown) pixels[at] = solid;
          else
            pixels[at] = hatch[(left + x + Math.abs(top + height - 1 - row)) % hatch.length] ?? 0;
        }
        red += r * (end - reached);
        green += g * (end - reached);
        blue += b * (end - reached);
        reached = end;
      }
      const rest = row + 1 - reached;
      if (rest < 1 && row < height)
        pixels[at] = pack(red + page[0] * rest, green + page[1] * rest, blue + page[2] * rest);
    }
    this.context.putImageData(this.image, left, top, 0, 0, width, height);
  }
}
