// The state, the answers that it calls for, and the actions that change it. It draws nothing.
import { TrackCache } from "./data/cache";
import { itemIn, neighbour } from "./data/find";
import type { SearchQuery, Source, WhyQuery } from "./data/source";
import { covers, itemsIn, overlap, ownerOf, trackOf, widen } from "./data/track";
import type { Item, Track } from "./data/track";
import { HATCHED_KINDS, messageOf } from "./dom";
import { parseDuration } from "./format";
import { PATH_TRACK } from "./layout";
import { confine } from "./navigation";
import type { Viewport } from "./navigation";
import { readState, writeState } from "./state";
import type { Selection, State } from "./state";
import { Share } from "./types";
import type { Arrow, Critical, Matches, Opening, Profile, Range, Requests } from "./types";
import type { Row, Trace, Why } from "./types";
import { Latest, oncePerFrame, pause, tracked } from "./work";

const SETTLE_MS = 200;
const SAVE_MS = 100;

/** "read thread:redis >1ms <5ms" */
export function parseSearch(text: string): SearchQuery {
  const query: SearchQuery = { text: "", thread: "" };
  const words: string[] = [];
  for (const word of text
    .trim()
    .replace(/(^|\s)([<>])\s+/g, "$1$2")
    .split(/\s+/)) {
    const bound = /^[<>]/.test(word) ? parseDuration(word.slice(1)) : undefined;
    if (word.startsWith("thread:")) query.thread = word.slice("thread:".length);
    else if (bound !== undefined) query[word.startsWith(">") ? "min" : "max"] = bound;
    else words.push(word);
  }
  return { ...query, text: words.join(" ") };
}

function pathTrack(why: Why, bounds: Range): Track {
  const shares: Record<string, number> = {
    user: Share.user,
    irq: Share.irq,
    softirq: Share.irq,
    runqueue: Share.runqueue,
  };
  const items = why.path.map(({ start, ns, tid, kind, name, comm, colour }) => {
    const share = HATCHED_KINDS.has(kind) ? Share.unknown : (shares[kind] ?? Share.kernel);
    const what = name === "" || name === kind ? kind : `${kind} ${name}`;
    const whose = kind === "runqueue" ? `runqueue behind ${comm ?? ""}` : `${comm ?? ""}: ${what}`;
    const label = { kind, colour, share, name: comm ? whose : what };
    return { start, end: start + ns, tid, value: 0, label };
  });
  return trackOf(PATH_TRACK, bounds, items);
}

export class Session implements Viewport {
  readonly trace: Trace;
  readonly bounds: Range;
  readonly cache: TrackCache;
  state: State;
  rows: Row[];
  /** The share of the trace that the server has been over; undefined once it is through. */
  surveying: number | undefined = 0;
  notice = "";
  /** A track that is to be scrolled into view. */
  revealing: string | undefined;
  /** Called once for each frame in which something changed. */
  render: () => void = () => undefined;

  readonly changed = oncePerFrame(() => this.refresh());
  readonly requests = new Latest<Requests>(this.changed);
  readonly why = new Latest<Why & { track: Track }>(this.changed);
  readonly arrows = new Latest<Arrow[]>(this.changed);
  readonly profile = new Latest<Profile>(this.changed);
  readonly matches = new Latest<Matches>(this.changed);
  readonly critical = new Latest<Critical>(this.changed, true);

  private readonly defaults: State;
  private threads = new Map<number, Row[]>();
  private saving: AbortController | undefined;
  private updatedAt = 0;
  private noticeTimer = 0;

  constructor(
    readonly source: Source,
    { trace, rows }: Opening,
  ) {
    this.trace = trace;
    this.rows = rows;
    this.bounds = source.bounds;
    this.cache = new TrackCache(source, this.changed, (error) => this.tell(messageOf(error)));
    const { why } = trace;
    this.defaults = {
      view: { from: trace.from, to: trace.to },
      tab: why ? "why" : "findings",
      band: "off",
      selection: why && {
        from: why.start,
        to: why.end,
        track: "q",
        tid: why.tid,
        kind: "request",
        name: why.request,
      },
      path: why && { from: why.start, to: why.end, tid: why.tid, request: why.request },
      range: undefined,
      marks: [],
      pinned: [],
      toggled: [],
      filter: "",
      living: false,
      search: "",
      scroll: 0,
    };
    this.state = this.stateInAddress();
    addEventListener("hashchange", () => this.update(this.stateInAddress()));
    this.attempt(this.loadRows());
  }

  private stateInAddress(): State {
    const state = readState(location.hash, this.defaults);
    return { ...state, view: confine(state.view, this.bounds) };
  }

  private async loadRows(): Promise<void> {
    this.rows = await this.source.rows((done) => {
      this.surveying = done;
      this.changed();
    });
    this.threads = new Map();
    for (const row of this.rows.filter(({ name }) => name.startsWith("t")))
      this.threads.set(ownerOf(row.name), [...(this.threads.get(ownerOf(row.name)) ?? []), row]);
    this.surveying = undefined;
    this.cache.noteSurvey();
    this.changed();
  }

  attempt(work: Promise<void>): void {
    tracked(work).catch((error: unknown) => this.tell(messageOf(error)));
  }

  tell(notice: string): void {
    this.notice = notice;
    clearTimeout(this.noticeTimer);
    if (notice) this.noticeTimer = setTimeout(() => this.tell(""), 6000);
    this.changed();
  }

  get view(): Range {
    return this.state.view;
  }

  show(view: Range): void {
    this.update({ view: confine(view, this.bounds) });
  }

  update(change: Partial<State>): void {
    this.state = { ...this.state, ...change };
    this.changed();
    // Browsers limit how often the address may change, so a gesture is saved once it has ended.
    const save = (): void => history.replaceState(null, "", writeState(this.state));
    const quiet = performance.now() - this.updatedAt > SAVE_MS;
    this.updatedAt = performance.now();
    this.saving?.abort();
    this.saving = new AbortController();
    if (quiet) save();
    else void tracked(pause(SAVE_MS, this.saving.signal).then(save, () => undefined));
  }

  /** Ids are reused, so it is the last thread with this one to have been born by then. */
  thread(tid: number, time: number): Row | undefined {
    const rows = this.threads.get(tid) ?? [];
    return rows.find((row) => (row.born ?? 0) <= time && time <= (row.died ?? Infinity)) ?? rows[0];
  }

  track(name: string): Track | undefined {
    return name === PATH_TRACK ? this.why.value?.track : this.cache.get(name, this.view);
  }

  /** The selection's item, if it is among those loaded. */
  selected(): { track: string; item: Item } | undefined {
    const chosen = this.state.selection;
    if (!chosen) return undefined;
    const requests = (): string[] =>
      this.rows.flatMap((row) => (row.name.startsWith("q") ? row.tracks : []));
    for (const name of chosen.track === "q" ? requests() : [chosen.track]) {
      const track = this.track(name);
      const item = (track ? itemsIn(track, { from: chosen.from, to: chosen.from + 1 }) : []).find(
        ({ start, label }) => start === chosen.from && label.name === chosen.name,
      );
      if (item) return { track: name, item };
    }
    return undefined;
  }

  private refresh(): void {
    const { source, state } = this;
    const { selection, path, range, search, view } = state;
    const key = (...parts: unknown[]): string | undefined =>
      parts[0] ? JSON.stringify(parts) : undefined;
    this.requests.ask("all", (signal) => source.requests(signal));
    this.why.ask(key(path), async (signal) => {
      const known = this.trace.why;
      const why =
        known && known.request === path?.request
          ? known
          : await source.why(path as WhyQuery, signal);
      return { ...why, track: pathTrack(why, this.bounds) };
    });
    this.arrows.ask(key(selection?.tid, selection), (signal) =>
      this.arrowsOf(selection as Selection, signal),
    );
    this.matches.ask(key(search.trim()), (signal) => source.search(parseSearch(search), signal));
    const profiled = range ?? this.bounds;
    const scope = range?.scoped ? range.row : "";
    if (state.tab === "profile")
      this.profile.ask(key("profile", profiled.from, profiled.to, scope), (signal) =>
        source.profile(profiled, scope, signal),
      );
    const banded = source.live ? widen(view, 0, this.bounds) : this.bounds;
    this.critical.ask(key(state.band !== "off", banded), async (signal) => {
      await pause(SETTLE_MS, signal);
      return source.critical(banded, signal);
    });
    this.render();
  }

  /** Those in the selection, and if none of them led into it, the last one before that did. */
  private async arrowsOf(selection: Selection, signal?: AbortSignal): Promise<Arrow[]> {
    const { tid, to } = selection;
    // A sleep can be long, and only its end has an arrow.
    const from = selection.kind === "wait" ? to : selection.from;
    const arrows = await this.source.arrows(tid, { from, to }, signal);
    const touching = arrows.filter((arrow) => arrow.to >= from && arrow.from <= to);
    const earlier = arrows.find((arrow) => arrow.to < from);
    const led = touching.some((arrow) => arrow.toTid === tid);
    return led || !earlier || selection.kind === "wait" ? touching : [earlier, ...touching];
  }

  /** Zooms so that the range fills the middle half of the view. */
  frame({ from, to }: Range): void {
    const margin =
      to > from ? (to - from) * 0.3 : Math.min(50_000, (this.view.to - this.view.from) / 4);
    this.show({ from: from - margin, to: to + margin });
  }

  select(track: string, item: Item): void {
    const { start: from, end: to, tid, label } = item;
    const selection = { from, to, track, tid, kind: label.kind, name: label.name };
    const stays = this.state.tab === "why" && track === PATH_TRACK;
    this.update({ selection, range: undefined, tab: stays ? "why" : "selection" });
  }

  /** Selects it and brings it into view, without zooming. */
  private go(track: string, item: Item): void {
    this.select(track, item);
    this.revealing = track;
    const { from, to } = this.view;
    const half = (to - from) / 2;
    if (
      overlap(item.start, item.end, this.view) <= 0 &&
      !covers(this.view, { from: item.start, to: item.end })
    )
      this.show({ from: item.start - half, to: item.start + half });
  }

  /** Shows something that the panel lists. */
  visit(selection: Selection): void {
    this.update({ selection, range: undefined });
    this.revealing = selection.track;
    this.frame(selection);
  }

  /** Pins the critical path of the selection, or takes it away if that is pinned already. */
  explain(): void {
    const { selection, range, path } = this.state;
    let query: WhyQuery | undefined;
    if (selection?.track === PATH_TRACK) query = path;
    else if (selection?.kind === "request") query = { ...selection, request: selection.name };
    else if (selection?.tid && selection.to > selection.from) query = { ...selection, request: "" };
    else if (range?.row.startsWith("t")) query = { ...range, tid: ownerOf(range.row), request: "" };
    const same =
      !query || (query.from === path?.from && query.to === path.to && query.tid === path.tid);
    if (same && path) this.update({ path: undefined, tab: selection ? "selection" : "findings" });
    else if (query) this.pin(query);
    else this.tell("First select a request or a thread's span, or drag a range on a thread's row.");
  }

  pin({ from, to, tid, request }: WhyQuery): void {
    this.update({ path: { from, to, tid, request }, tab: "why", scroll: 0 });
  }

  /** To the next or the previous item of the selection's track. */
  async step(direction: 1 | -1): Promise<void> {
    const { selection } = this.state;
    if (!selection) {
      this.tell("First select a span.");
      return;
    }
    const track = this.selected()?.track ?? selection.track;
    const steps = this.why.value?.track.items ?? [];
    const item =
      track === PATH_TRACK
        ? steps[steps.findIndex(({ start }) => start === selection.from) + direction]
        : await neighbour(this.source, track === "q" ? "q0" : track, selection.from, direction);
    if (item) this.go(track, item);
    else this.tell(`Nothing comes ${direction > 0 ? "after" : "before"} it in this row.`);
  }

  /** Back to what woke the selection's thread, or on to the first thread that it woke. */
  async follow(direction: 1 | -1): Promise<void> {
    const { selection } = this.state;
    if (!selection?.tid) {
      this.tell("First select a thread's span.");
      return;
    }
    const arrows = await this.arrowsOf(selection);
    const arrow =
      direction > 0
        ? arrows.find(({ fromTid, from }) => fromTid === selection.tid && from >= selection.from)
        : arrows.findLast(({ toTid }) => toTid === selection.tid);
    if (arrow) return this.cross(arrow, direction);
    this.tell(direction > 0 ? "It woke no thread in this span." : "No wake-up leads to this span.");
  }

  async cross(arrow: Arrow, direction: 1 | -1): Promise<void> {
    const [tid, time] = direction > 0 ? [arrow.toTid, arrow.to] : [arrow.fromTid, arrow.from - 1];
    const track = tid === 0 ? `c${arrow.fromCpu}` : `t${tid}`;
    const item = await itemIn(this.source, track, { from: time, to: time + 1 });
    if (item) this.go(track, item);
    else this.tell(`The other end (${arrow.cause}) is not on this timeline.`);
  }
}
