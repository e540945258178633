// What the page opens on: the trigger, the slowest requests, and what is wrong with the trace.
import { button, el, facts } from "../dom";
import type { Child } from "../dom";
import { count, duration, exact } from "../format";
import { threadName } from "../hover";
import type { Session } from "../session";
import type { Requests, SlowRequest, Trace } from "../types";
import { answered, bar, hint, key, tiles, warning } from "./parts";

const BUSIEST = 6;

function triggerOf(session: Session, trigger: NonNullable<Trace["trigger"]>): Child[] {
  const { start: from, end: to, tid, request } = trigger;
  const visit = (): void => {
    const what = request
      ? { track: "q", kind: "request", name: request }
      : { track: `t${tid}`, kind: "trigger", name: trigger.text };
    if (tid === 0 && !request) session.frame({ from, to });
    else session.visit({ from, to, tid, ...what });
  };
  const where =
    tid === 0
      ? `at ${duration(to)}`
      : `${duration(to - from)} in ${threadName(session, tid, from)}`;
  return [
    el("h2", {}, "Trigger"),
    button("entry trigger", visit, el("b", {}, trigger.text), el("span", "faint", where)),
  ];
}

function requestEntry(session: Session, request: SlowRequest, slowest: number): HTMLElement {
  const { id, start, ns, tid, comm, port } = request;
  const { selection } = session.state;
  const attributes = {
    class: "entry",
    title: id,
    "aria-current": String(selection?.kind === "request" && selection.name === id),
  };
  return button(
    attributes,
    () =>
      session.visit({ from: start, to: start + ns, track: "q", tid, kind: "request", name: id }),
    el("b", "figure", duration(ns)),
    el("span", "grow", `${comm ?? "unknown"}${port ? ` :${port}` : ""}`),
    el("span", "faint", `at ${duration(start)}`),
    el("span", "gauge", bar(ns / slowest, "#a99bea")),
  );
}

function requestsOf(session: Session, requests: Requests): Child[] {
  if (requests.count === 0) return [];
  return [
    el("h2", {}, "Slowest requests"),
    tiles(
      ["requests", count(requests.count)],
      ["median", duration(requests.p50)],
      ["99%", duration(requests.p99)],
      ["slowest", duration(requests.max)],
    ),
    requests.irregular > 0 &&
      warning(`${count(requests.irregular)} did not alternate with replies, and may be pipelined.`),
    hint("Click one to go there. ", key("C"), " then says why it was slow."),
    el(
      "div",
      "requests",
      ...requests.slowest.map((request) => requestEntry(session, request, requests.max)),
    ),
  ];
}

function busiestOf(session: Session): Child[] {
  const rows = session.rows.filter((row) => !row.nested && row.busy > 0).slice(0, BUSIEST);
  const entries = rows.map(({ title, brief, busy, name, tracks, pid }) => {
    const show = (): void => {
      session.revealing = tracks[0];
      session.update({
        range: { ...session.bounds, row: name, scoped: pid !== 0 },
        tab: "profile",
      });
    };
    const gauge = el(
      "span",
      "gauge",
      bar(busy / (rows[0]?.busy ?? 1), session.trace.colours[0] ?? ""),
    );
    return button(
      "entry",
      show,
      el("b", "figure", duration(busy)),
      el("span", "grow", brief ?? title),
      el("span", "faint", pid ? String(pid) : ""),
      gauge,
    );
  });
  return rows.length === 0 ? [] : [el("h2", {}, "Most CPU time"), el("div", "busiest", ...entries)];
}

export function findings(session: Session): Child[] {
  const { trace, bounds } = session;
  return [
    trace.lost > 0 &&
      warning(`${count(trace.lost, "event")} lost. The time that they cover is hatched.`),
    !trace.complete && warning("The file is unfinished; this is what is intact."),
    ...trace.problems.map(warning),

    ...(trace.trigger ? triggerOf(session, trace.trigger) : []),
    ...answered(session.requests, "Looking for slow requests", (requests) =>
      requestsOf(session, requests),
    ),
    ...busiestOf(session),
    el("h2", {}, "Trace"),
    facts(
      ["command", trace.command],
      ["host", trace.host],
      ["kernel", trace.kernel],
      ["length", exact(trace.duration)],
      ["not known", trace.missing],
      ["this file", !session.source.live && `${exact(bounds.from)} to ${exact(bounds.to)}`],
    ),
  ];
}
