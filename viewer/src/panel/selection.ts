// The selected span, its wake-ups, and why it took as long as it did.
import { HATCHED_KINDS, button, el, facts, swatch } from "../dom";
import type { Child } from "../dom";
import { count, duration, exact, percent, time } from "../format";
import { detailOf, threadName } from "../hover";
import type { Session } from "../session";
import type { Selection } from "../state";
import type { Arrow, Cause, Why } from "../types";
import { answered, dividedBar, hint, key, warning } from "./parts";

const LISTED_ARROWS = 12;
const LISTED_CAUSES = 12;

function arrowEntry(session: Session, selection: Selection, arrow: Arrow): HTMLElement {
  const out = arrow.fromTid === selection.tid;
  const other = out ? arrow.toTid : arrow.fromTid;
  const text = `${out ? "woke" : "woken by"} ${other ? threadName(session, other, arrow.from) : arrow.cause}`;
  const detail = `${other ? `${arrow.cause}, ` : ""}ran ${duration(arrow.to - arrow.from)} later`;
  return button(
    "entry",
    () => session.attempt(session.cross(arrow, out ? 1 : -1)),
    el("span", "grow", text),
    el("span", "faint", detail),
  );
}

export function selectionTab(session: Session): Child[] {
  const { selection } = session.state;
  if (!selection) return [hint("Click a span or a request. Drag across the rows for a profile.")];
  const { from, to, tid, kind, name } = selection;
  const found = session.selected();
  const detail = found && detailOf(session, found.track, found.item);
  const arrows = session.arrows.value ?? [];
  return [
    el("h2", "subject", found && swatch(found.item.label.colour, HATCHED_KINDS.has(kind)), name),
    facts(
      ["kind", kind],
      ["start", exact(from)],
      ["length", to > from && exact(to - from)],
      ["thread", tid !== 0 && threadName(session, tid, from)],
      ["command", session.thread(tid, from)?.command],
      detail ?? ["", undefined],
    ),
    el(
      "div",
      "actions",
      tid !== 0 && to > from && button("", () => session.explain(), "Why so long? ", key("C")),
      button("", () => session.frame(selection), "Zoom ", key("F")),
      kind !== "request" &&
        kind !== "thread" &&
        button("", () => session.update({ search: name, tab: "search" }), "Find alike"),
    ),
    arrows.length > 0 && el("h2", {}, "Wake-ups"),
    el(
      "div",
      "arrows",
      ...arrows.slice(0, LISTED_ARROWS).map((arrow) => arrowEntry(session, selection, arrow)),
    ),
    arrows.length > LISTED_ARROWS && hint(`Only the first ${LISTED_ARROWS} are listed.`),
  ];
}

function causeEntry(cause: Cause, whole: number): HTMLElement {
  const { ns, colour, kind, sentence, functions } = cause;
  return el(
    "div",
    { class: "cause", "data-ns": String(ns) },
    el("span", "figure", swatch(colour, HATCHED_KINDS.has(kind)), el("b", {}, duration(ns))),
    el(
      "span",
      "grow",
      sentence,
      functions.length > 0 && el("div", "faint", `in ${functions.join(", ")}`),
    ),
    el("span", "faint", percent(ns / whole)),
  );
}

function explanation(session: Session, why: Why): Child[] {
  const whole = why.end - why.start;
  const rest = why.causes.slice(LISTED_CAUSES);
  const options = why.request
    ? `--request ${why.request}`
    : `--tid ${why.tid} --time ${time(why.start)},${time(why.end)}`;
  return [
    el("div", "headline", duration(whole)),
    el("p", "subject", why.subject),
    dividedBar(why.causes),
    ...why.causes.slice(0, LISTED_CAUSES).map((cause) => causeEntry(cause, whole)),
    rest.length > 0 &&
      hint(
        `${duration(rest.reduce((sum, cause) => sum + cause.ns, 0))} in ${count(rest.length, "smaller cause")}.`,
      ),
    why.lost > 0 && warning(`${count(why.lost, "event")} lost in this time.`),
    why.truncated &&
      warning(`Only the ${count(why.path.length)} longest steps are drawn. The causes cover all.`),
    el(
      "div",
      "actions",
      button("", () => session.frame({ from: why.start, to: why.end }), "Zoom to it"),
      button("", () => session.update({ path: undefined }), "Unpin"),
    ),
    el("code", {}, `nanotrail why ${session.trace.title} ${options}`),
  ];
}

export function whyTab(session: Session): Child[] {
  if (!session.state.path)
    return [hint("Select a request or a span, and press ", key("C"), " for its critical path.")];
  return answered(session.why, "Following the critical path", (why) => explanation(session, why));
}
