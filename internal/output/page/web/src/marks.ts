// What is drawn over a chart: the selection, the capacity, peaks and failures.

import type uPlot from "uplot";
import { themed } from "./colours";
import { at, data, sum } from "./data";
import * as format from "./format";
import { deviceName } from "./names";
import { chosenRows, passes, state } from "./state";

export interface Mark {
  kind: "peak" | "failure";
  time: number;
  label: string;
  /** Where a peak lies, if the chart shows just what it is the peak of. */
  level?: number;
}

export interface Marks {
  events: Mark[];
  capacity: number;
}

export function marks(): Marks {
  const rows = chosenRows();
  const held = rows.filter((row) => row.space === "device" && (row.state === "used" || row.state === "cached"));
  const devices = [...new Set(held.map((row) => row.device))];
  const isLast = (time: number, size: number) => data.ooms.some((s) => s.time === time && s.size === size);
  // After very many failures, the one that counts may not be among those that were timed.
  const calls = [...data.ooms, ...data.failedCalls.filter(({ time, size }) => !isLast(time, size))];
  const events: Mark[] = calls.filter(passes).map(({ time, size, error }) => ({
    kind: "failure",
    time,
    label: `${size > 0 ? format.bytes(size) : "a call"} failed${error && `: ${error}`}`,
  }));
  for (const device of devices) {
    const { peak, peakTime } = at(data.devices, device);
    const alone = devices.length === 1 && peak === sum(held, (row) => (row.state === "used" ? row.peak[1] : 0));
    const label = `peak ${format.bytes(peak)}${alone ? "" : ` on ${deviceName(device)}`}`;
    if (peak > 0) events.push({ kind: "peak", time: peakTime, label, ...(alone && { level: peak }) });
  }
  const capacities = devices.map((device) => at(data.devices, device).capacity);
  return { events, capacity: capacities.includes(0) ? 0 : sum(capacities, Number) };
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

export function drawSelection(plot: uPlot): void {
  const { selection } = state;
  if (selection.kind !== "time" && selection.kind !== "range") return;
  const { ctx, bbox } = plot;
  const columns = selection.kind === "time" ? [selection.column] : [selection.from, selection.to];
  const edges = columns.map((column) => plot.valToPos(at(data.times, column), "x", true));
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left - 1, bbox.top, bbox.width + 2, bbox.height);
  ctx.clip();
  ctx.fillStyle = `${themed("accent")}1c`;
  ctx.fillRect(at(edges, 0), bbox.top, Math.max(...edges) - at(edges, 0), bbox.height);
  for (const x of edges) rule(plot, [x, bbox.top], [x, bbox.top + bbox.height], themed("accent"), []);
  ctx.restore();
}

export function drawMarks(plot: uPlot, { events, capacity }: Marks): void {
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
    ctx.fillStyle = themed("muted");
    ctx.fillText(`capacity ${format.bytes(capacity)}`, bbox.left + 4 * px, full + 16 * px);
  }
  const placed = events
    .map((event) => ({ ...event, x: plot.valToPos(event.time, "x", true) }))
    .filter(({ x }) => x >= bbox.left - 1 && x <= right + 1);
  const written: [from: number, to: number][] = [];
  const isFree = (from: number, to: number) =>
    from >= 0 && to <= right + 20 * px && written.every(([a, b]) => to <= a || from >= b);
  const colourOf = (kind: Mark["kind"]) => themed(kind === "failure" ? "alarm" : "ink");
  ctx.textAlign = "center";
  for (const { kind, x, level } of placed) {
    rule(plot, [x, bbox.top - 4 * px], [x, bottom], colourOf(kind), kind === "failure" ? [] : [4, 3]);
    ctx.fillStyle = colourOf(kind);
    if (level !== undefined) ctx.fillText("◆", x, plot.valToPos(level, "y", true) + 7 * px);
    if (!isFree(x - 5 * px, x + 5 * px)) continue;
    written.push([x - 5 * px, x + 5 * px]);
    ctx.fillText(kind === "failure" ? "✕" : "◆", x, bbox.top - 5 * px);
  }
  // A peak and its failure often coincide, so a label may take either side, or follow another.
  ctx.textAlign = "left";
  for (const { kind, x, label } of placed) {
    const width = ctx.measureText(label).width + 8 * px;
    const near = written.filter(([from, to]) => x > from - 12 * px && x < to + 12 * px);
    const beside = [Math.max(x, ...near.map(([, to]) => to)), Math.min(x, ...near.map(([from]) => from)) - width - px];
    const start = beside.find((from) => isFree(from, from + width));
    if (start === undefined) continue;
    written.push([start, start + width]);
    ctx.fillStyle = colourOf(kind);
    ctx.fillText(label, start + 4 * px, bbox.top - 5 * px);
  }
  ctx.restore();
}
