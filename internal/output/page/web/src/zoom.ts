// Which span of time the charts show.

import { history } from "./amounts";
import { at, cached, data, none } from "./data";
import { selectedTimes } from "./marks";
import { duration } from "./moments";
import { set, state } from "./state";

type Span = [from: number, to: number];

/** Leaves out a framework's start, which can be most of a short run. */
export const busySpan = cached((): Span => {
  const used = history(
    data.rows.filter((row) => row.state === "used" && row.device !== none && row.space !== "objects"),
  );
  const changed = data.times.filter((time, i) => i > 0 && time < duration() && at(used, i) !== at(used, i - 1));
  const events = [...data.failedCalls, ...data.ooms].map(({ time }) => time);
  const from = Math.min(
    duration(),
    ...changed,
    ...events,
    ...data.devices.flatMap((d) => (d.peak > 0 ? [d.peakTime] : [])),
  );
  return from < duration() / 4 || from === duration() ? [0, Infinity] : [from - (duration() - from) / 25, Infinity];
});

/** Moves and cuts a span so that it lies within the run, and is no finer than a few times the resolution. */
function fitted([from, to]: Span): Span {
  const whole = Math.max(duration(), 1);
  const width = Math.min(Math.max((to === Infinity ? whole : to) - from, 5 * data.resolution), whole);
  const start = Math.max(Math.min(from, whole - width), 0);
  return [Math.round(start), Math.round(start + width)];
}

export const span = () => fitted(state.zoom ?? busySpan());

/** This span has no end, so it grows with a live page. */
export const showAll = () => set({ zoom: [0, Infinity] }, true);

export const zoomTo = (from: number, to: number) => set({ zoom: fitted([from, to]) }, true);

export function zoomBy(factor: number, centre: number): void {
  const [from, to] = span();
  const [start, end] = fitted([0, (to - from) * factor]);
  const allowed = (end - start) / (to - from);
  zoomTo(centre - (centre - from) * allowed, centre + (to - centre) * allowed);
}

/** Moves the span by a share of its width. */
export function pan(share: number): void {
  const [from, to] = span();
  zoomTo(from + share * (to - from), to + share * (to - from));
}

/** Fits a selected range, and otherwise zooms in on the selected moment. */
export function zoomIn(): void {
  const [from = 0, to = from] = selectedTimes();
  const shown = span()[1] - span()[0];
  const [, width] = fitted([0, to > from && 1.2 * (to - from) < shown ? 1.1 * (to - from) : shown / 2]);
  zoomTo((from + to - width) / 2, (from + to + width) / 2);
}

export const zoomOut = () => zoomBy(2, (span()[0] + span()[1]) / 2);
