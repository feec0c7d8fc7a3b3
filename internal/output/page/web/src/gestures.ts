// Selecting and zooming on the timeline, by pointer and by keyboard.

import type uPlot from "uplot";
import { columnAt } from "./amounts";
import { at, data } from "./data";
import { duration, passesDevice, type Selection, set, state } from "./state";

const dragPixels = 4;
const narrowest = 10_000; // nanoseconds

function between(a: number, b: number): Selection {
  return a === b ? { kind: "time", column: a } : { kind: "range", from: Math.min(a, b), to: Math.max(a, b) };
}

/** Shows a span, moved and cut to lie within the run. */
export function zoomTo(from: number, to: number): void {
  const width = Math.max(Math.min(to - from, duration()), narrowest);
  const start = Math.max(Math.min(from, duration() - width), 0);
  set({ zoom: [start, start + width] });
}

function selectedColumns(): [number, number] {
  const s = state.selection;
  if (s.kind === "range") return [s.from, s.to];
  let column = data.times.length - 1;
  if (s.kind === "time") column = s.column;
  if (s.kind === "failure") column = columnAt(at(data.ooms, 0).time);
  if (s.kind === "peak") column = columnAt(data.devices.find((_, i) => passesDevice(i))?.peakTime ?? 0);
  return [column, column];
}

function zoomBy(factor: number, centre: number): void {
  const [from, to] = state.zoom;
  zoomTo(centre - (centre - from) * factor, centre + (to - centre) * factor);
}

/** Fits a selected range, and otherwise zooms in on the selected moment. */
export function zoomIn(): void {
  const [first, last] = selectedColumns();
  const [from, to] = [at(data.times, first), at(data.times, last)];
  const shown = state.zoom[1] - state.zoom[0];
  const width = to > from && 1.2 * (to - from) < shown ? 1.1 * (to - from) : shown / 2;
  zoomTo((from + to - width) / 2, (from + to + width) / 2);
}

export const zoomOut = () => zoomBy(2, (state.zoom[0] + state.zoom[1]) / 2);

export function followPointer(plot: uPlot): void {
  const { over } = plot;
  const left = (event: MouseEvent) =>
    Math.min(Math.max(event.clientX - over.getBoundingClientRect().left, 0), over.clientWidth);
  const column = (x: number) => columnAt(plot.posToVal(x, "x"));
  const shade = (from: number, to: number) =>
    plot.setSelect({ left: Math.min(from, to), width: Math.abs(to - from), top: 0, height: over.clientHeight }, false);
  let start: number | undefined;
  over.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    start = left(event);
    over.setPointerCapture(event.pointerId);
  });
  over.addEventListener("pointermove", (event) => start !== undefined && shade(start, left(event)));
  over.addEventListener("pointerup", (event) => {
    if (start === undefined) return;
    const end = Math.abs(left(event) - start) < dragPixels ? start : left(event);
    set({ selection: between(column(start), column(end)) });
  });
  over.addEventListener("lostpointercapture", () => {
    start = undefined;
    shade(0, 0);
  });
  // A plain wheel must go on scrolling the page. A pinch comes with the control key.
  over.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(event.deltaY > 0 ? 1.25 : 0.8, plot.posToVal(left(event), "x"));
  });
}

export function followKeys(element: HTMLElement): void {
  // Which end of a range the keys move.
  let movesStart = false;
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const [first, last] = selectedColumns();
    const [fixed, moving] = movesStart ? [last, first] : [first, last];
    const page = Math.ceil((columnAt(state.zoom[1]) - columnAt(state.zoom[0]) + 1) / 10);
    const move = (by: number) => {
      const column = Math.min(Math.max(moving + by, 0), data.times.length - 1);
      movesStart = column < fixed;
      set({ selection: between(event.shiftKey ? fixed : column, column) });
      const [[from, to], time] = [state.zoom, at(data.times, column)];
      if (time < from || time > to) zoomTo(time - (to - from) / 2, time + (to - from) / 2);
    };
    const actions: Record<string, () => void> = {
      ArrowLeft: () => move(-1),
      ArrowRight: () => move(1),
      PageUp: () => move(-page),
      PageDown: () => move(page),
      Home: () => move(-Infinity),
      End: () => move(Infinity),
      "+": zoomIn,
      "=": zoomIn,
      "-": zoomOut,
      "0": () => zoomTo(0, duration()),
    };
    if (event.key in actions) event.preventDefault();
    actions[event.key]?.();
  });
}
