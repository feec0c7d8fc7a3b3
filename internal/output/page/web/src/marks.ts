// What is drawn over a chart: the selection, the capacity, peaks and failures.

import type uPlot from "uplot";
import { themed } from "./colours";
import { at, data, type FailedCall, sum } from "./data";
import { button, h } from "./dom";
import * as format from "./format";
import { snapped } from "./growth";
import { failuresAt, namedPoints, type Point, peaks, timeOf } from "./moments";
import { deviceName } from "./names";
import { lastMoment } from "./selection";
import { type Moment, passes, rowsIn, set, state } from "./state";

export interface Mark {
  kind: "peak" | "failure";
  time: number;
  label: string;
  /** Its column of the timeline. Only the last failure of a recording has one. */
  moment?: Moment;
}

export interface Marks {
  events: Mark[];
  capacity: number;
}

const failed = ({ size, error }: FailedCall) =>
  `${size > 0 ? format.bytes(size) : "a call"} failed${error && `: ${error}`}`;

function markOf({ moment, time }: Point): Mark[] {
  if (moment.kind !== "peak")
    return failuresAt(moment).map((oom) => ({ kind: "failure", time, label: failed(oom), moment }));
  return peaks()
    .filter(({ device }) => device === (moment.device ?? device))
    .map(({ device, bytes }) => {
      const label = `${state.space === "device" ? "" : "GPU "}peak ${format.bytes(bytes)} used${moment.device === undefined ? "" : ` on ${deviceName(device)}`}`;
      return { kind: "peak", time, label, moment };
    });
}

export function marks(): Marks {
  const isLast = ({ time, size }: FailedCall) => data.ooms.some((s) => s.time === time && s.size === size);
  const earlier = data.failedCalls
    .filter((call) => passes(call) && !isLast(call))
    .map((call): Mark => ({ kind: "failure", time: call.time, label: failed(call) }));
  // The first marks get the room for their labels.
  const named = namedPoints()
    .flatMap(markOf)
    .sort((a, b) => a.kind.localeCompare(b.kind));
  const held =
    state.space === "device" ? rowsIn("device").filter((row) => row.state === "used" || row.state === "cached") : [];
  const capacities = [...new Set(held.map((row) => row.device))].map((device) => at(data.devices, device).capacity);
  return { events: [...named, ...earlier], capacity: capacities.includes(0) ? 0 : sum(capacities, Number) };
}

function rule(plot: uPlot, from: [number, number], to: [number, number], colour: string, dash: number[]): void {
  const { ctx } = plot;
  ctx.strokeStyle = colour;
  ctx.lineWidth = devicePixelRatio;
  ctx.setLineDash(dash.map((length) => length * devicePixelRatio));
  ctx.beginPath();
  ctx.moveTo(...from);
  ctx.lineTo(...to);
  ctx.stroke();
}

/** Returns the selected time, or both ends of the selected span. */
export function selectedTimes(): number[] {
  const { selection } = state;
  if (selection.kind === "range") return snapped(selection)?.times ?? [selection.from, selection.to].map(timeOf);
  const period = selection.kind === "finding" && at(data.findings, selection.index).period;
  return period && period[1] > 0 ? period : [timeOf(lastMoment(selection))];
}

export function drawSelection(plot: uPlot): void {
  const { ctx, bbox } = plot;
  const edges = selectedTimes().map((time) => plot.valToPos(time, "x", true));
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left - 1, bbox.top, bbox.width + 2, bbox.height);
  ctx.clip();
  ctx.fillStyle = `${themed("accent")}12`;
  ctx.fillRect(at(edges, 0), bbox.top, Math.max(...edges) - at(edges, 0), bbox.height);
  for (const x of edges) rule(plot, [x, bbox.top], [x, bbox.top + bbox.height], themed("accent"), []);
  ctx.restore();
}

/** Draws the lines, and returns the labels, which are buttons above the plot. */
export function drawMarks(plot: uPlot, { events, capacity }: Marks): HTMLElement[] {
  const { ctx, bbox } = plot;
  const px = devicePixelRatio;
  const [right, bottom] = [bbox.left + bbox.width, bbox.top + bbox.height];
  ctx.save();
  ctx.font = `600 ${12 * px}px system-ui, sans-serif`;
  ctx.textBaseline = "bottom";
  const full = plot.valToPos(capacity, "y", true);
  if (capacity > 0 && full >= bbox.top) {
    rule(plot, [bbox.left, full], [right, full], themed("muted"), [2, 3]);
    ctx.textAlign = "left";
    const words = `capacity ${format.bytes(capacity)}`;
    ctx.fillStyle = `${themed("paper")}d0`;
    ctx.fillRect(bbox.left, full + px, ctx.measureText(words).width + 8 * px, 16 * px);
    ctx.fillStyle = themed("muted");
    ctx.fillText(words, bbox.left + 4 * px, full + 16 * px);
  }
  const placed = events
    .map((event) => ({ ...event, x: plot.valToPos(event.time, "x", true) }))
    .filter(({ x }) => x >= bbox.left - 1 && x <= right + 1);
  const written: [from: number, to: number][] = [];
  const isFree = (from: number, to: number) =>
    from >= 0 && to <= right + 20 * px && written.every(([a, b]) => to <= a || from >= b);
  const labels = placed.flatMap((mark) => {
    const { kind, x } = mark;
    rule(
      plot,
      [x, bbox.top - 4 * px],
      [x, bottom],
      themed(kind === "failure" ? "alarm" : "ink"),
      kind === "failure" ? [] : [4, 3],
    );
    const symbol = kind === "failure" ? "✕" : "◆";
    const [width, half] = [ctx.measureText(`${symbol} ${mark.label}`).width + 6 * px, 7 * px];
    // A peak and its failure often coincide, so a label may take either side, or stand before another.
    const before = Math.min(
      x,
      ...written.filter(([from, to]) => x > from - width && x < to + half).map(([from]) => from),
    );
    const places: [string, number, number][] = [
      [`${symbol} ${mark.label}`, x - half, width],
      [`${mark.label} ${symbol}`, x + half - width, width],
      [`${mark.label} ${symbol}`, before - width - px, mark.moment ? width : Infinity],
      [symbol, x - half, 2 * half],
    ];
    const [words, left, room] = places.find(([, from, room]) => isFree(from, from + room)) ?? [];
    if (left === undefined || room === undefined) return [];
    written.push([left, left + room]);
    return [labelOf(mark, words, `left:${left / px}px;width:${room / px}px`)];
  });
  ctx.restore();
  return labels;
}

function labelOf({ kind, label, moment }: Mark, words: string | undefined, style: string): HTMLElement {
  const attributes = { class: kind, style, title: label };
  if (!moment) return h("span", attributes, words);
  return button(words, () => set({ selection: moment }), { ...attributes, "data-key": JSON.stringify(moment) });
}
