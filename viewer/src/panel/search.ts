// Matches as a histogram of their lengths, and the longest of a bar as a list.
import { button, el, facts } from "../dom";
import type { Child } from "../dom";
import { count, duration } from "../format";
import type { Session } from "../session";
import type { Hit, Matches } from "../types";
import { answered, hint } from "./parts";

const LISTED_HITS = 20;

export class SearchTab {
  /** The bar that was clicked, and in which matches. */
  chosen: { matches: Matches; power: number } | undefined;

  constructor(private readonly session: Session) {}

  private power(matches: Matches): number | undefined {
    return this.chosen?.matches === matches ? this.chosen.power : undefined;
  }

  private hits(matches: Matches): Hit[] {
    const power = this.power(matches) ?? Infinity;
    const buckets = matches.buckets.filter(
      (bucket) => power === Infinity || bucket.power === power,
    );
    return buckets
      .toReversed()
      .flatMap((bucket) => bucket.hits)
      .slice(0, LISTED_HITS);
  }

  private isSelected(hit: Hit): boolean {
    const { selection } = this.session.state;
    return (
      selection?.from === hit.start && selection.track === hit.track && selection.name === hit.name
    );
  }

  private visit({ start, ns, track, tid, kind, name }: Hit): void {
    this.session.visit({ from: start, to: start + ns, track, tid, kind, name });
  }

  step(direction: 1 | -1): void {
    const hits = this.session.matches.value ? this.hits(this.session.matches.value) : [];
    const at = hits.findIndex((hit) => this.isSelected(hit));
    const hit = hits.at(at < 0 ? Math.min(direction, 0) : (at + direction) % hits.length);
    if (hit) this.visit(hit);
  }

  /** Heights are logarithmic, so that a tail of one still shows. */
  private histogram(matches: Matches): HTMLElement[] {
    const first = matches.buckets[0]?.power ?? 0;
    const last = matches.buckets.at(-1)?.power ?? 0;
    const most = Math.max(...matches.buckets.map((bucket) => bucket.count));
    const bars = Array.from({ length: last - first + 1 }, (_, i) => {
      const power = first + i;
      const bucket = matches.buckets.find((candidate) => candidate.power === power);
      if (!bucket) return el("span");
      const title = `${count(bucket.count)} from ${duration(2 ** power)} to ${duration(2 ** (power + 1))}`;
      const column = el("span");
      column.style.height = `${(100 * Math.log(1 + bucket.count)) / Math.log(1 + most)}%`;
      const choose = (): void => {
        this.chosen = { matches, power };
        if (bucket.hits[0]) this.visit(bucket.hits[0]);
      };
      return button(
        { title, "aria-label": title, "aria-pressed": String(this.power(matches) === power) },
        choose,
        column,
      );
    });
    const ends = [first, (first + last + 1) / 2, last + 1].map((power) =>
      el("span", {}, duration(2 ** power)),
    );
    return [el("div", "histogram", ...bars), el("div", "scale faint", ...ends)];
  }

  private results(matches: Matches): Child[] {
    if (matches.count === 0) return [el("p", "subject", "Nothing matches.")];
    const entries = this.hits(matches).map((hit) =>
      button(
        { class: "entry", "aria-current": String(this.isSelected(hit)) },
        () => this.visit(hit),
        el("b", "figure", duration(hit.ns)),
        el("span", "grow", hit.name, el("span", "faint", ` ${hit.comm}`)),
        el("span", "faint", `at ${duration(hit.start)}`),
      ),
    );
    return [
      el("div", "headline", `${count(matches.count)} ${matches.count === 1 ? "match" : "matches"}`),
      el("p", "subject", `${duration(matches.total)} in all. Click a bar to go to its longest.`),
      ...this.histogram(matches),
      el("h2", {}, this.power(matches) === undefined ? "The longest" : "The longest of that bar"),
      el("div", "hits", ...entries),
    ];
  }

  content(): Child[] {
    if (this.session.state.search.trim() !== "")
      return answered(this.session.matches, "Searching", (matches) => this.results(matches));
    return [
      hint("Searches calls, interrupts, waits, requests, regions, marks and block requests."),
      facts(
        ["read", "part of a name"],
        ["runqueue", "a kind: syscall, irq, wait, request, stall…"],
        ["thread:redis", "part of a thread's name, or an id"],
        [">1ms <5ms", "bounds on the length"],
      ),
    ];
  }
}
