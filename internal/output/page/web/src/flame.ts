// The flame graph, with the callers on top.

import flamegraph, { type Cell } from "d3-flame-graph";
import { select } from "d3-selection";
import "d3-transition";
import type { Holding } from "./amounts";
import { none } from "./data";
import { fill, h, muted } from "./dom";
import * as format from "./format";
import { idOfNode } from "./names";
import type { Matches } from "./search";
import { set, state } from "./state";
import { type Branch, tree } from "./tree";

const narrowestPixels = 3;

export class Flame {
  private readonly graph = h("div", { id: "flame" });
  private readonly detail = h("p", { class: "muted detail" });
  readonly element = h("div", {}, this.graph, this.detail);

  draw(held: Holding[], found: Matches | undefined, isGrowth: boolean): void {
    const { scrollTop } = this.graph;
    fill(this.graph);
    fill(this.detail);
    const width = this.graph.clientWidth;
    const root = tree(held, found, state.frame, narrowestPixels / width);
    if (!root) {
      fill(this.graph, muted(isGrowth ? "No stack grew." : "Nothing is in use."));
      return;
    }
    const amount = held[0]?.row.space === "objects" ? format.whole : format.bytes;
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
      .attr("data-key", ({ data }) => (data.node === undefined ? null : `frame ${idOfNode(data.node)}`))
      .attr("tabindex", ({ parent }) => (parent ? -1 : 0))
      .classed("found", ({ data }) => data.found)
      .classed("dimmed", ({ data }) => !data.relevant)
      .on("click", (_, cell) => this.zoom(cell))
      .on("mouseover focus", (_, cell) => fill(this.detail, describe(cell)))
      .on("keydown", (event: KeyboardEvent, cell) => this.press(event, cell));
    this.graph.scrollTop = scrollTop;
    fill(this.detail, "Click a frame to zoom in. Arrows move, Enter zooms in, Escape zooms out.");
  }

  private zoom(cell: Cell<Branch>): void {
    const node = cell.data.node ?? cell.parent?.data.node ?? none;
    set({ frame: idOfNode(node) });
    this.moveTo(({ data }) => data.node === node);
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
