// Turns what is too short to draw into each pixel's shares of time.
import { binsIn, bisect } from "../data/track";
import type { Item, Track } from "../data/track";
import { SHARE_COUNT, Share } from "../types";
import type { Range } from "../types";

/** Maps time to pixels. */
export class Scale {
  readonly perNs: number;

  constructor(
    readonly view: Range,
    readonly width: number,
  ) {
    this.perNs = width / (view.to - view.from);
  }

  x(ns: number): number {
    return (ns - this.view.from) * this.perNs;
  }

  /** As `x`, but never far off the screen, where a canvas loses precision. */
  near(ns: number): number {
    return Math.max(-4, Math.min(this.width + 4, this.x(ns)));
  }

  ns(x: number): number {
    return this.view.from + x / this.perNs;
  }
}

export class Mix {
  readonly values: Float32Array<ArrayBuffer>;
  empty = true;

  constructor(private readonly scale: Scale) {
    this.values = new Float32Array(scale.width * SHARE_COUNT);
  }

  add(start: number, end: number, share: number, weight: number): void {
    const { values, scale } = this;
    const left = Math.max(0, scale.x(start));
    const right = Math.min(scale.width, scale.x(end));
    for (let x = Math.floor(left); x < right; x++) {
      const at = x * SHARE_COUNT + share;
      values[at] = (values[at] ?? 0) + (Math.min(x + 1, right) - Math.max(x, left)) * weight;
    }
    this.empty &&= share === Share.idle;
  }

  /**
   * An item's time in a bin is spread over the bin like the bin's own. Otherwise the bin's pixels
   * beside the item would be short of time, and pass for partly idle.
   */
  addItems({ binStarts, binWidth, to }: Track, items: Item[]): this {
    const binAt = (ns: number): number | undefined => {
      const start = ns - (ns % binWidth);
      const index = bisect(binStarts.length, (i) => (binStarts[i] ?? 0) < start);
      return binStarts[index] === start ? start : undefined;
    };
    const spread = (bin: number, ns: number, share: number): void => {
      const end = Math.min(bin + binWidth, to);
      if (end > bin) this.add(bin, end, share, ns / (end - bin));
    };
    for (const item of items) {
      const { share } = item.label;
      let { start, end } = item;
      const first = binAt(start);
      if (first !== undefined) {
        start = Math.min(end, first + binWidth);
        spread(first, start - item.start, share);
      }
      const last = start < end ? binAt(end - 1) : undefined;
      if (last !== undefined) {
        spread(last, end - last, share);
        end = last;
      }
      this.add(start, end, share, 1);
    }
    return this;
  }

  addBins(track: Track, range: Range): this {
    const { values, scale } = this;
    const { binStarts, binValues, binWidth } = track;
    const [first, last] = binsIn(track, range);
    for (let i = first; i < last; i++) {
      // The bin at the end of the data holds less time than it is wide.
      const from = binStarts[i] ?? 0;
      const to = Math.min(from + binWidth, track.to);
      const left = Math.max(0, scale.x(from));
      const right = Math.min(scale.width, scale.x(to));
      for (let x = Math.floor(left); x < right; x++) {
        const weight = ((Math.min(x + 1, right) - Math.max(x, left)) * binWidth) / (to - from);
        for (let share = 0, at = x * SHARE_COUNT; share < SHARE_COUNT; share++, at++)
          values[at] = (values[at] ?? 0) + (binValues[i * SHARE_COUNT + share] ?? 0) * weight;
      }
    }
    this.empty &&= first === last;
    return this;
  }

  busy(x: number): number {
    let sum = 0;
    for (let share = 0; share < SHARE_COUNT; share++)
      if (share !== Share.idle) sum += this.values[x * SHARE_COUNT + share] ?? 0;
    return sum;
  }

  /** Whole CPUs. */
  peak(): number {
    let most = 1;
    for (let x = 0; x < this.scale.width; x++) most = Math.max(most, this.busy(x) - 0.02);
    return Math.ceil(most);
  }

  /** Divides by `full`, and raises any activity at all to `least`, so that it can be seen. */
  normalise(full: number, least: number): Float32Array {
    const { values } = this;
    for (let x = 0; x < this.scale.width; x++) {
      const busy = this.busy(x);
      const factor = busy > 0 ? Math.max(1 / full, least / busy) : 1;
      for (let at = x * SHARE_COUNT; factor !== 1 && at < (x + 1) * SHARE_COUNT; at++)
        values[at] = (values[at] ?? 0) * factor;
    }
    return values;
  }
}
