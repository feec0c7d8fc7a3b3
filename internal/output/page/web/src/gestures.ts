// Selecting, zooming and panning on the timeline, by pointer and by keyboard.

import type uPlot from "uplot";
import { at, best } from "./data";
import { lastAt, namedPoints, points, pointTimes, positionOf } from "./moments";
import { lastMoment } from "./selection";
import { type Selection, set, state } from "./state";
import { busySpan, pan, showAll, span, zoomBy, zoomIn, zoomOut, zoomTo } from "./zoom";

const dragPixels = 4;
/** A peak, a failure and the end last no time, so they take the clicks that are this near. */
const markPixels = 6;
/** A pinch sends many small turns of the wheel, and a mouse a few large ones. This many pixels halve the span. */
const halvingPixels = 150;
const mostPixels = 50;

function between(a: number, b: number): Selection {
  const [from, to] = [Math.min(a, b), Math.max(a, b)].map((position) => at(points(), position).moment);
  return from && to && a !== b ? { kind: "range", from, to } : at(points(), a).moment;
}

/** Returns the position of the point that the pointer means. Of marks in one place, that is the failure. */
export function positionAt(plot: uPlot, left: number): number {
  const distance = (time: number) => Math.abs(plot.valToPos(time, "x") - left);
  const near = namedPoints().filter(({ time }) => distance(time) <= markPixels);
  const mark = best(near, ({ time, moment }) => (moment.kind === "failure" ? markPixels / 2 : 0) - distance(time));
  return mark ? points().indexOf(mark) : lastAt(pointTimes(), plot.posToVal(left, "x"));
}

function followWheel(plot: uPlot, event: WheelEvent, left: number): void {
  const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 16;
  const [x, y] = [scale * event.deltaX, scale * event.deltaY];
  if (event.ctrlKey || event.metaKey) {
    zoomBy(2 ** (Math.min(Math.max(y, -mostPixels), mostPixels) / halvingPixels), plot.posToVal(left, "x"));
  } else if (event.shiftKey || Math.abs(x) > Math.abs(y)) {
    pan((x || y) / plot.over.clientWidth);
  } else {
    // A plain wheel must go on scrolling the page.
    return;
  }
  event.preventDefault();
}

export function followPointer(plot: uPlot): void {
  const { over } = plot;
  const left = (event: MouseEvent) =>
    Math.min(Math.max(event.clientX - over.getBoundingClientRect().left, 0), over.clientWidth);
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
    set({ selection: between(positionAt(plot, start), positionAt(plot, end)) });
  });
  over.addEventListener("lostpointercapture", () => {
    start = undefined;
    shade(0, 0);
  });
  over.addEventListener("wheel", (event) => followWheel(plot, event, left(event)));
}

export function followKeys(element: HTMLElement): void {
  // Which end of a range the keys move.
  let movesStart = false;
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const s = state.selection;
    const [first = 0, last = first] = (s.kind === "range" ? [s.from, s.to] : [lastMoment(s)]).map(positionOf);
    const [fixed, moving] = movesStart ? [last, first] : [first, last];
    const [from, to] = span();
    const page = Math.ceil((lastAt(pointTimes(), to) - lastAt(pointTimes(), from) + 1) / 10);
    const move = (by: number) => {
      const position = Math.min(Math.max(moving + by, 0), points().length - 1);
      movesStart = position < fixed;
      set({ selection: between(event.shiftKey ? fixed : position, position) }, true);
      const { time } = at(points(), position);
      if (time < from || time > to) zoomTo(time - (to - from) / 2, time + (to - from) / 2);
    };
    const actions: Record<string, () => void> = {
      ArrowLeft: () => move(-1),
      ArrowRight: () => move(1),
      PageUp: () => move(-page),
      PageDown: () => move(page),
      Home: () => move(lastAt(pointTimes(), busySpan()[0]) - moving),
      End: () => move(Infinity),
      "+": zoomIn,
      "=": zoomIn,
      "-": zoomOut,
      "0": showAll,
      "[": () => pan(-0.25),
      "]": () => pan(0.25),
    };
    if (event.key in actions) event.preventDefault();
    actions[event.key]?.();
  });
}
