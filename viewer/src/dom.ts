// Builds the page. A string only ever becomes a text node or a plain attribute.

export type Child = Node | string | false | null | undefined;

function present(children: Child[]): (Node | string)[] {
  return children.filter((child): child is Node | string => Boolean(child));
}

export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: string | Record<string, string> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) node.setAttribute(name, value);
  node.append(...present(children));
  return node;
}

export function fill(node: Element, ...children: Child[]): void {
  node.replaceChildren(...present(children));
}

export function button(
  attributes: string | Record<string, string>,
  action: () => void,
  ...children: Child[]
): HTMLButtonElement {
  const node = el("button", attributes, ...children);
  node.addEventListener("click", action);
  return node;
}

export const HATCHED_KINDS = new Set(["stall", "unknown", "gap"]);

export function tinted(node: HTMLElement, colour: string, hatched = false): HTMLElement {
  if (hatched) node.classList.add("hatched");
  else node.style.backgroundColor = colour;
  return node;
}

export function swatch(colour: string, hatched = false): HTMLElement {
  return tinted(el("span", "swatch"), colour, hatched);
}

export function facts(...pairs: [string, Child][]): HTMLElement {
  const rows = pairs.filter(([, value]) => Boolean(value));
  return el("dl", {}, ...rows.flatMap(([key, value]) => [el("dt", {}, key), el("dd", {}, value)]));
}

export function download(name: string, type: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text], { type }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function isTyping(event: KeyboardEvent): boolean {
  return event.target instanceof HTMLInputElement;
}

export class Tooltip {
  readonly node = el("div", { class: "tooltip", role: "tooltip", hidden: "" });

  show(event: MouseEvent, children: Child[]): void {
    fill(this.node, ...children);
    this.node.hidden = !this.node.hasChildNodes();
    const { offsetWidth, offsetHeight } = this.node;
    const below = event.clientY + 18 + offsetHeight < innerHeight;
    this.node.style.left = `${Math.min(event.clientX + 14, innerWidth - offsetWidth - 8)}px`;
    this.node.style.top = `${below ? event.clientY + 18 : event.clientY - offsetHeight - 10}px`;
  }

  hide(): void {
    this.node.hidden = true;
  }
}

/** Follows a press of the main button. `done` is told whether it moved enough to be a drag. */
export function onDrag(
  node: HTMLElement,
  move: (start: PointerEvent, now: PointerEvent) => void,
  done: (start: PointerEvent, dragged: boolean) => void,
): void {
  let start: PointerEvent | undefined;
  let dragged = false;
  node.addEventListener("pointerdown", (event) => {
    start = event.button === 0 && !event.shiftKey ? event : undefined;
    dragged = false;
    if (start) node.setPointerCapture(event.pointerId);
  });
  node.addEventListener("pointermove", (event) => {
    if (!start || event.pointerType === "touch") return;
    dragged ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > 4;
    if (dragged) move(start, event);
  });
  node.addEventListener("pointerup", () => {
    if (start) done(start, dragged);
    start = undefined;
  });
  node.addEventListener("pointercancel", () => (start = undefined));
}
