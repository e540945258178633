// Panning and zooming, by pointer and by Perfetto's keys, and the axis that shows where they led.
import { axisTop } from "d3-axis";
import { scaleLinear } from "d3-scale";
import { select } from "d3-selection";
import { zoom, zoomIdentity } from "d3-zoom";
import type { D3ZoomEvent } from "d3-zoom";
import { isTyping } from "./dom";
import { textWidth } from "./draw/painter";
import { clamp, exact } from "./format";
import type { Range } from "./types";
import { oncePerFrame } from "./work";

const SHORTEST_VIEW = 20;
const KEY_STEP_MS = 90;
const ZOOM_MS = 260; // for a factor of 2
const PAN_MS = 800; // for the width of the view
const MOVES: Record<string, [number, number] | undefined> = {
  KeyW: [-1, 0],
  KeyS: [1, 0],
  KeyA: [0, -1],
  KeyD: [0, 1],
};

export interface Viewport {
  readonly bounds: Range;
  readonly view: Range;
  show(view: Range): void;
}

export function confine({ from, to }: Range, bounds: Range): Range {
  const whole = Math.max(bounds.to - bounds.from, 1);
  const length = clamp(to - from, Math.min(SHORTEST_VIEW, whole), whole);
  const start = clamp((from + to - length) / 2, bounds.from, bounds.from + whole - length);
  return { from: start, to: Math.min(start + length, bounds.from + whole) };
}

/** Stretches the view about a point, and then moves it; both are in shares of its width. */
function move(viewport: Viewport, stretch: number, about: number, shift: number): void {
  const { from, to } = viewport.view;
  const length = Math.max((to - from) * stretch, SHORTEST_VIEW);
  const start = from + (to - from - length) * about + length * shift;
  viewport.show({ from: start, to: start + length });
}

export function navigate(surface: HTMLElement, viewport: Viewport): void {
  let pointer = 0.5;
  surface.addEventListener(
    "pointermove",
    (event) => (pointer = event.offsetX / surface.clientWidth),
  );
  surface.addEventListener("pointerleave", () => (pointer = 0.5));

  // One transform cannot span hours to nanoseconds, so only its changes are used.
  let last = zoomIdentity;
  const behaviour = zoom<HTMLElement, unknown>()
    .filter((event: MouseEvent) => {
      if (event.type === "wheel") return event.ctrlKey || event.metaKey;
      return (
        event.type === "touchstart" ||
        (event.type === "mousedown" && (event.shiftKey || event.button === 1))
      );
    })
    .wheelDelta((event: WheelEvent) =>
      clamp(-event.deltaY * (event.deltaMode ? 0.2 : 0.01), -0.6, 0.6),
    )
    .on("zoom", ({ transform }: D3ZoomEvent<HTMLElement, unknown>) => {
      const stretch = last.k / transform.k;
      const shift = last.applyX(transform.invertX(0)) / surface.clientWidth;
      last = transform;
      if (stretch === 1) move(viewport, 1, 0, shift);
      else move(viewport, stretch, shift / (1 - stretch), 0);
    })
    .on("end", () => select(surface).property("__zoom", (last = zoomIdentity)));
  select(surface).call(behaviour);
  surface.addEventListener(
    "wheel",
    (event) => {
      const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
      if (event.ctrlKey || (!event.shiftKey && Math.abs(sideways) <= Math.abs(event.deltaY)))
        return;
      event.preventDefault();
      move(viewport, 1, 0, sideways / surface.clientWidth);
    },
    { passive: false },
  );

  // A tap moves one step. A key that is held goes on from there, at an even speed.
  const held = new Map<string, number>();
  const advance = (code: string, ms: number): void => {
    const [closer = 0, along = 0] = MOVES[code] ?? [];
    move(viewport, 2 ** ((closer * ms) / ZOOM_MS), pointer, (along * ms) / PAN_MS);
  };
  const glide = oncePerFrame(() => {
    const now = performance.now();
    for (const [code, since] of held) {
      if (now <= since) continue;
      advance(code, Math.min(now - since, KEY_STEP_MS));
      held.set(code, now);
    }
    if (held.size > 0) glide();
  });
  addEventListener("keydown", (event) => {
    if (!MOVES[event.code] || isTyping(event) || event.ctrlKey || event.metaKey || event.altKey)
      return;
    if (held.has(event.code)) return;
    held.set(event.code, performance.now() + KEY_STEP_MS);
    advance(event.code, KEY_STEP_MS);
    glide();
  });
  addEventListener("keyup", (event) => held.delete(event.code));
  addEventListener("blur", () => held.clear());
}

export interface Ticks {
  /** A round time that the labels are counted from. */
  base: number;
  values: number[];
  label: (value: number) => string;
}

export function ticksOf(view: Range, width: number, format = exact): Ticks {
  const length = view.to - view.from;
  const round = 10 ** Math.ceil(Math.log10(length));
  const base = Math.floor(view.from / round) * round;
  const values = scaleLinear()
    .domain([view.from - base, view.to - base])
    .ticks(Math.min(width / 110, length))
    .map((offset) => offset + base);
  const label = (value: number): string => (base > 0 ? "+" : "") + format(value - base, length - 1);
  return { base, values, label };
}

export function drawAxis(node: SVGElement, view: Range, width: number, ticks: Ticks): void {
  const scale = scaleLinear([view.from, view.to], [0, width]);
  const axis = axisTop<number>(scale).tickValues(ticks.values).tickFormat(ticks.label);
  const group = select(node as SVGGElement).call(axis.tickSizeInner(16).tickSizeOuter(0));
  const fits = (ns: number): boolean => scale(ns) + textWidth(ticks.label(ns)) + 8 <= width;
  group
    .attr("text-anchor", "start")
    .selectAll<SVGTextElement, number>("text")
    .attr("x", 4)
    .attr("y", -5)
    .attr("visibility", (ns) => (fits(ns) ? null : "hidden"));
}
