// The flame graph, with the callers on top.

import flamegraph, { type Cell } from "d3-flame-graph";
import { select } from "d3-selection";
import "d3-transition";
import type { Holding } from "./amounts";
import { none } from "./data";
import { fill, h, muted } from "./dom";
import * as format from "./format";
import type { Matches } from "./search";
import { state } from "./state";
import { type Branch, tree } from "./tree";

const narrowestPixels = 3;

export class Flame {
  private readonly graph = h("div", { id: "flame" });
  private readonly detail = h("p", { class: "muted detail" });
  readonly element = h("div", {}, this.graph, this.detail);
  private focus = none;
  private held: Holding[] = [];
  private found: Matches | undefined;

  draw(held: Holding[], found: Matches | undefined): void {
    this.held = held;
    this.found = found;
    fill(this.graph);
    fill(this.detail);
    const width = this.graph.clientWidth;
    const root = tree(held, found, this.focus, narrowestPixels / width);
    if (!root) {
      fill(this.graph, muted(state.selection.kind === "range" ? "No stack grew." : "Nothing is in use."));
      return;
    }
    const amount = state.space === "objects" ? format.whole : format.bytes;
    const describe = ({ data }: Cell<Branch>) =>
      `${amount(data.total)} (${format.percent(data.total, root.total)}) ${data.detail}`;
    const chart = flamegraph<Branch>()
      .width(width)
      .cellHeight(20)
      .inverted(true)
      .transitionDuration(0)
      .label(describe)
      .color(({ data }) => data.colour ?? "#c6d3e4");
    const cells = select(this.graph).datum(root).call(chart).selectAll<SVGGElement, Cell<Branch>>("g");

    // The library sets widths and labels a frame later, and has no keyboard support.
    cells.selectAll("*").interrupt();
    cells.select("rect").attr("width", ({ x0, x1 }) => (x1 - x0) * width);
    cells.select("div").text(({ data }) => `${data.name} · ${amount(data.total)}`);
    cells
      .attr("role", "button")
      .attr("aria-label", describe)
      .attr("data-total", ({ data }) => data.total)
      .attr("tabindex", ({ parent }) => (parent ? -1 : 0))
      .classed("found", ({ data }) => data.found)
      .classed("dimmed", ({ data }) => !data.relevant)
      .on("click", (_, cell) => this.zoom(cell))
      .on("mouseover focus", (_, cell) => fill(this.detail, describe(cell)))
      .on("keydown", (event: KeyboardEvent, cell) => this.press(event, cell));
    fill(this.detail, "Click a frame to zoom in. Arrows move, Enter zooms in, Escape zooms out.");
  }

  private zoom(cell: Cell<Branch>): void {
    this.focus = cell.data.node ?? cell.parent?.data.node ?? none;
    this.draw(this.held, this.found);
    this.moveTo(({ data }) => data.node === this.focus);
  }

  private moveTo(test: (cell: Cell<Branch>) => boolean): void {
    select(this.graph).selectAll<SVGGElement, Cell<Branch>>("g").filter(test).node()?.focus();
  }

  private press(event: KeyboardEvent, cell: Cell<Branch>): void {
    const siblings = cell.parent?.children ?? [];
    const go = (target: Cell<Branch> | null | undefined) => () => this.moveTo((other) => other === target);
    const root = (c: Cell<Branch>): Cell<Branch> => (c.parent ? root(c.parent) : c);
    const actions: Record<string, () => void> = {
      ArrowUp: go(cell.parent),
      ArrowDown: go(cell.children?.[0]),
      ArrowLeft: go(siblings[siblings.indexOf(cell) - 1]),
      ArrowRight: go(siblings[siblings.indexOf(cell) + 1]),
      Enter: () => this.zoom(cell),
      " ": () => this.zoom(cell),
      Escape: () => this.zoom(root(cell)),
    };
    if (event.key in actions) event.preventDefault();
    actions[event.key]?.();
  }
}
