// One chart of the timeline, with a legend that shows the values under the pointer.

import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { legendItem } from "./bars";
import { themed } from "./colours";
import { at, none } from "./data";
import { describe } from "./describe";
import { fill, h, number, size, swatch } from "./dom";
import * as format from "./format";
import { followKeys, followPointer, positionAt } from "./gestures";
import { drawMarks, drawSelection, type Marks } from "./marks";
import { exactPosition, namedPoints, points, pointTimes } from "./moments";
import { lastMoment } from "./selection";
import type { Series } from "./series";
import { state } from "./state";
import { span } from "./zoom";

const powers = (base: number, from: number, to: number) =>
  Array.from({ length: to - from + 1 }, (_, i) => base ** (from + i));

const timeSteps = [
  ...powers(10, 7, 9).flatMap((step) => [step, 2 * step, 5 * step]),
  ...[10, 15, 30, 60, 120, 300, 600, 900, 1800].map((seconds) => seconds * format.second),
  ...[1, 2, 3, 6, 12, 24, 48, 168, 720, 2400].map((hours) => hours * 3600 * format.second),
];

/** Returns the series from back to front, each band raised by those under it. */
function stacked(series: Series[]): Series[] {
  let top: number[] = points().map(() => 0);
  const bands = series
    .filter(({ style }) => style === "band")
    .map((band) => {
      top = top.map((under, i) => under + (band.values[i] ?? 0));
      return { ...band, values: top };
    });
  return [...bands.reverse(), ...series.filter(({ style }) => style !== "band")];
}

function ceiling(highest: number, marks: Marks | undefined): number {
  const top = Math.max(highest, 1);
  // On a GPU that is mostly empty, showing the capacity would flatten the curve.
  return 1.06 * (marks && top > marks.capacity / 2.5 ? Math.max(top, marks.capacity) : top);
}

/** A peak, a failure and the end last no time, so their columns are given a width. */
function drawNamedColumns(plot: uPlot, backToFront: Series[]): void {
  const { ctx, bbox } = plot;
  const width = 5 * devicePixelRatio;
  ctx.save();
  for (const point of namedPoints().filter(({ time }) => time >= span()[0] && time <= span()[1])) {
    const [x, position] = [plot.valToPos(point.time, "x", true), points().indexOf(point)];
    for (const { colour, values } of backToFront.filter(({ style }) => style === "band")) {
      const top = plot.valToPos(values[position] ?? 0, "y", true);
      ctx.fillStyle = colour;
      ctx.fillRect(x - width / 2, top, width, bbox.top + bbox.height - top);
    }
  }
  ctx.restore();
}

const plots = new Set<uPlot>();

/** A plot listens to the window, so it must be told when the page is drawn anew. */
export function forgetCharts(): void {
  for (const plot of plots) plot.destroy();
  plots.clear();
}

export class Chart {
  private readonly labels = h("div", { class: "marks" });
  private readonly legend = h("ul", { class: "legend" });
  private readonly canvas = h("div", { class: "plot", role: "img" });
  readonly element: HTMLElement;
  private plot: uPlot | undefined;
  private series: Series[] = [];
  private counted = false;

  constructor(
    id: string,
    name: string,
    private readonly height: number,
  ) {
    const attributes = {
      id,
      class: "chart",
      tabindex: 0,
      role: "application",
      "aria-label": name,
      "aria-describedby": "keys",
    };
    this.element = h("div", attributes, this.labels, this.canvas, this.legend);
    followKeys(this.element);
  }

  /** counted says that the values are numbers of things, and not bytes. */
  draw(series: Series[], counted: boolean, marks?: Marks): void {
    if (this.plot && plots.delete(this.plot)) this.plot.destroy();
    this.plot = undefined;
    this.series = series;
    this.counted = counted;
    this.element.hidden = series.length === 0 && !marks;
    if (this.element.hidden) return;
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
        x: { time: false, range: span },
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
          space: 26,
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
        draw: [
          (plot) => drawNamedColumns(plot, drawn),
          drawSelection,
          (plot) => marks && fill(this.labels, drawMarks(plot, marks)),
        ],
        setCursor: [() => this.readOut()],
      },
    };
    this.plot = new uPlot(options, [pointTimes(), ...drawn.map(({ values }) => values)], this.canvas);
    plots.add(this.plot);
    followPointer(this.plot);
    this.readOut();
  }

  /** Follows a change of selection or zoom. */
  refresh(): void {
    this.plot?.setScale("x", { min: span()[0], max: span()[1] });
    this.plot?.redraw(false);
    this.readOut();
  }

  private readOut(): void {
    const left = this.plot?.cursor.left ?? -1;
    const position = this.plot && left >= 0 ? positionAt(this.plot, left) : exactPosition(lastMoment(state.selection));
    const items = this.series.map(({ name, category, colour, style, values }) => {
      const value = position === none ? null : at(values, position);
      const reading = value !== null && (this.counted ? number(value) : size(value));
      return legendItem(
        `chart ${name}`,
        category,
        swatch(colour, style),
        h("span", { title: name }, name),
        " ",
        reading,
      );
    });
    const when = h("li", { class: "muted when" }, position !== none && describe(at(points(), position).moment));
    fill(this.legend, items, when);
  }
}
