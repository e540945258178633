// Paints into an SVG document. Names become text nodes, and only of characters that XML allows.
import { SHARE_COUNT, Share } from "../types";
import { FONT_FAMILY, HATCH_PERIOD, STACK, fitted } from "./painter";
import type { Box, Painter, Theme } from "./painter";

const HATCH = "url(#hatch)";

function short(value: number): number {
  return Math.round(value * 10) / 10;
}

export function svgNode(tag: string, attributes: Record<string, string | number>): SVGElement {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes))
    node.setAttribute(name, typeof value === "number" ? String(short(value)) : value);
  return node;
}

function staircase(box: Box, levels: Float32Array, backwards: boolean): string {
  let path = "";
  let last = NaN;
  for (let step = 0; step < levels.length; step++) {
    const i = backwards ? levels.length - 1 - step : step;
    const y = short(box.y + box.height * (1 - (levels[i] ?? 0)));
    if (y !== last) path += `H${box.x + i + Number(backwards)}V${y}`;
    last = y;
  }
  return `${path}H${backwards ? box.x : box.x + levels.length}`;
}

export class SvgPainter implements Painter {
  private readonly root: SVGElement;
  private layer: SVGElement;

  constructor(
    readonly theme: Theme,
    width: number,
    height: number,
  ) {
    const viewBox = `0 0 ${width} ${height}`;
    this.root = svgNode("svg", {
      width,
      height,
      viewBox,
      "font-family": FONT_FAMILY,
      "font-size": 11,
    });
    const tile = { width: HATCH_PERIOD, height: HATCH_PERIOD };
    this.layer = svgNode("pattern", {
      id: "hatch",
      ...tile,
      patternUnits: "userSpaceOnUse",
      patternTransform: "rotate(45)",
    });
    this.root.append(this.layer);
    this.rect({ x: 0, y: 0, ...tile }, theme.hatch);
    this.rect({ x: 0, y: 0, ...tile, width: 2 }, theme.stripe);
    this.layer = this.root;
    this.rect({ x: 0, y: 0, width, height }, theme.page);
  }

  /** What follows is drawn inside this box, from its corner. */
  enter(box: Box): void {
    this.layer = this.root.appendChild(svgNode("svg", { ...box }));
  }

  rect(box: Box, colour: string, opacity = 1): void {
    const faint = opacity === 1 ? {} : { opacity: String(opacity) };
    this.layer.append(svgNode("rect", { ...box, fill: colour, ...(faint as object) }));
  }

  hatch(box: Box): void {
    this.rect(box, HATCH);
  }

  text(text: string, box: Box, colour: string): void {
    const shown = fitted(text, box.width).replace(/[\p{Cc}\p{Cs}\ufffe\uffff]/gu, "\ufffd");
    if (shown === "") return;
    const node = svgNode("text", { x: box.x, y: box.y + box.height / 2 + 3.5, fill: colour });
    this.layer.appendChild(node).append(shown);
  }

  line(points: number[], colour: string, width: number): void {
    const style = { fill: "none", stroke: colour, "stroke-width": width };
    this.layer.append(svgNode("polyline", { points: points.map(short).join(" "), ...style }));
  }

  stacks(box: Box, mix: Float32Array, colours: string[]): void {
    let low = new Float32Array(mix.length / SHARE_COUNT);
    for (const share of STACK) {
      const high = low.map((level, i) => Math.min(1, level + (mix[i * SHARE_COUNT + share] ?? 0)));
      if (high.every((level, i) => level === low[i])) continue;
      const outline = staircase(box, high, false) + staircase(box, low, true);
      const fill = share === Share.unknown ? HATCH : (colours[share] ?? "");
      this.layer.append(svgNode("path", { d: `M${box.x} ${box.y + box.height}${outline}Z`, fill }));
      low = high;
    }
  }

  bars(box: Box, levels: Float32Array, colours: string[]): void {
    for (let x = 0, end = 1; x < levels.length; x = end++) {
      while (end < levels.length && levels[end] === levels[x] && colours[end] === colours[x]) end++;
      const height = (levels[x] ?? 0) * box.height;
      if (height > 0)
        this.rect(
          { x: box.x + x, y: box.y + box.height - height, width: end - x, height },
          colours[x] ?? "",
        );
    }
  }

  toString(): string {
    return new XMLSerializer().serializeToString(this.root);
  }
}
