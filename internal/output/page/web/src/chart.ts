// One chart of the timeline, with a legend that shows the values under the pointer.

import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { columnAt } from "./amounts";
import { themed } from "./colours";
import { at, data } from "./data";
import { fill, h, number, size, swatch } from "./dom";
import * as format from "./format";
import { followPointer } from "./gestures";
import { drawMarks, drawSelection, type Marks } from "./marks";
import type { Series } from "./series";
import { lastMoment, state } from "./state";

const powers = (base: number, from: number, to: number) =>
  Array.from({ length: to - from + 1 }, (_, i) => base ** (from + i));

const timeSteps = [
  ...powers(10, 3, 9).flatMap((step) => [step, 2 * step, 5 * step]),
  ...[10, 15, 30, 60, 120, 300, 600, 900, 1800].map((seconds) => seconds * format.second),
  ...[1, 2, 3, 6, 12, 24, 48, 168, 720, 2400].map((hours) => hours * 3600 * format.second),
];

/** Returns the series from back to front, each band raised by those under it. */
function stacked(series: Series[]): Series[] {
  let top: number[] = data.times.map(() => 0);
  const bands = series
    .filter(({ style }) => style === "band")
    .map((band) => {
      top = top.map((under, i) => under + (band.values[i] ?? 0));
      return { ...band, values: top };
    });
  return [...bands.reverse(), ...series.filter(({ style }) => style !== "band")];
}

function ceiling(highest: number, marks: Marks | undefined): number {
  const [from, to] = state.zoom;
  let top = Math.max(highest, 1);
  for (const { time, level } of marks?.events ?? []) if (time >= from && time <= to) top = Math.max(top, level ?? 0);
  // On a GPU that is mostly empty, showing the capacity would flatten the curve.
  return 1.06 * (marks && top > marks.capacity / 2.5 ? Math.max(top, marks.capacity) : top);
}

export class Chart {
  private readonly legend = h("ul", { class: "legend" });
  private readonly canvas = h("div", { class: "plot", role: "img" });
  readonly element: HTMLElement;
  private plot: uPlot | undefined;
  private series: Series[] = [];
  private counted = false;

  constructor(
    id: string,
    private readonly height: number,
    heading?: HTMLElement,
  ) {
    this.element = h("div", { id }, heading, this.canvas, this.legend);
  }

  /** counted says that the values are numbers of things, and not bytes. */
  draw(series: Series[], counted: boolean, marks?: Marks): void {
    this.plot?.destroy();
    this.plot = undefined;
    this.series = series;
    this.counted = counted;
    this.element.hidden = series.length === 0;
    if (series.length === 0) return;
    const marked = marks?.events.map(({ label, time }) => `${label} at ${format.time(time)}`) ?? [];
    this.canvas.setAttribute("aria-label", [series.map(({ name }) => name).join(", "), ...marked].join("; "));
    const drawn = stacked(series);
    const axis = { stroke: themed("muted"), grid: { stroke: themed("grid"), width: 1 }, ticks: { show: false } };
    const options: uPlot.Options = {
      width: this.canvas.clientWidth,
      height: this.height,
      padding: [marks ? 22 : 8, 20, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false, y: false }, bind: { dblclick: () => null } },
      scales: {
        x: { time: false, range: () => state.zoom },
        y: { range: (_, __, max) => [0, ceiling(max ?? 0, marks)] },
      },
      axes: [
        {
          ...axis,
          size: 24,
          space: 90,
          incrs: timeSteps,
          values: (_plot, times, _axis, _space, step) => times.map((t) => format.time(t, step)),
        },
        {
          ...axis,
          size: 70,
          space: this.height < 100 ? 16 : 26,
          incrs: powers(2, 0, 60),
          values: (_, levels) => levels.map(counted ? format.whole : format.bytes),
        },
      ],
      series: [
        {},
        ...drawn.map(({ colour, style }) => ({
          // A value is drawn flat until the next tick. A slope would show values that were not recorded.
          paths: uPlot.paths.stepped?.({ align: 1 }),
          points: { show: false },
          ...(style === "band"
            ? { fill: colour, width: 0 }
            : {
                stroke: colour,
                width: 1.5,
                dash: style === "dashed" ? [6, 3] : [],
                fill: marks ? undefined : `${colour}22`,
              }),
        })),
      ],
      hooks: {
        draw: [drawSelection, (plot) => marks && drawMarks(plot, marks)],
        setCursor: [() => this.readOut()],
      },
    };
    this.plot = new uPlot(options, [data.times, ...drawn.map(({ values }) => Array.from(values))], this.canvas);
    followPointer(this.plot);
    this.readOut();
  }

  /** Follows a change of selection or zoom. */
  refresh(): void {
    this.plot?.setScale("x", { min: state.zoom[0], max: state.zoom[1] });
    this.plot?.redraw(false);
    this.readOut();
  }

  private readOut(): void {
    const left = this.plot?.cursor.left ?? -1;
    const moment = lastMoment(state.selection);
    let column = moment.kind === "time" ? moment.column : undefined;
    if (this.plot && left >= 0) column = columnAt(this.plot.posToVal(left, "x"));
    const items = this.series.map(({ name, colour, style, values }) => {
      const value = column === undefined ? null : at(values, column);
      const reading = value !== null && (this.counted ? number(value) : size(value));
      return h("li", { title: name }, swatch(colour, style), h("span", {}, name), " ", reading);
    });
    const when = h("li", { class: "muted when" }, column !== undefined && `at ${format.time(at(data.times, column))}`);
    fill(this.legend, items, when);
  }
}
