// The table of lines.

import { type Amount, age, type Holding, hasExactSize, totalOf } from "./amounts";
import { rowColour } from "./colours";
import { at, groupBy } from "./data";
import { button, type Child, fill, h, number, size, swatch } from "./dom";
import * as format from "./format";
import { asideOf, fullLabel, type Line, label, lineOf, source } from "./names";
import { lastMoment, set, state } from "./state";

const pageRows = 100;

interface Entry extends Amount {
  line: Line;
  held: Holding[];
  size: number;
  age: number;
}

type Column = "line" | "bytes" | "objects" | "size" | "age";

const columns: [Column, string, string][] = [
  ["line", "Line", "The innermost line of your own code, or else the op or the innermost frame"],
  ["bytes", "Bytes", "Bytes in use"],
  ["objects", "Count", "Blocks or objects in use"],
  ["size", "Size", "The size of each block, or the smallest and the largest"],
  ["age", "Age", "The oldest block is at least this old"],
];

function entries(all: Holding[]): Entry[] {
  const moment = lastMoment(state.selection);
  return [...groupBy(all, ({ row }) => lineOf(row.stack))]
    .map(([line, held]) => ({
      line,
      held,
      ...totalOf(held),
      size: held.reduce((most, one) => Math.max(most, sizeOf(one)), 0),
      age: held.reduce((most, { row }) => Math.max(most, age(row, moment)), 0),
    }))
    .filter(({ objects, bytes }) => objects !== 0 || bytes !== 0);
}

const sizeOf = ({ objects, bytes }: Holding) => (objects === 0 ? 0 : Math.abs(Math.round(bytes / objects)));

function sizes({ held, size: largest }: Entry): Child[] {
  if (largest === 0) return [];
  const smallest = held.reduce((least, one) => Math.min(least, sizeOf(one) || least), largest);
  return [!held.every(hasExactSize) && "~", ...(smallest < largest ? [size(smallest), " – "] : []), size(largest)];
}

/** Names a line, and searches for it when pressed. */
export function lineCell(line: Line, colour: string, held: Holding[] = []): HTMLElement {
  const { frame } = line;
  const aside = asideOf(line, held);
  const toggle = () => set({ search: state.search === label(frame) ? "" : label(frame) });
  const words = h("div", {}, h("b", {}, frame.name), " ", h("span", {}, source(frame)), " ", h("small", {}, aside));
  return h("th", { scope: "row" }, button([swatch(colour), words], toggle, { class: "line", title: fullLabel(frame) }));
}

function amountCells({ objects, bytes }: Amount): HTMLElement[] {
  const signed = state.selection.kind === "range";
  return [
    h("td", {}, state.space !== "objects" && size(bytes, signed)),
    h("td", {}, objects !== 0 && number(objects, signed)),
  ];
}

const sumRow = (name: Child, all: Amount[]) =>
  h("tr", {}, h("th", { scope: "row" }, name), amountCells(totalOf(all)), h("td", { colspan: 2 }));

export class Table {
  private readonly headings = columns.map(([column, name, title]) =>
    h(
      "th",
      { scope: "col" },
      button(name, () => this.sortBy(column), { title, value: column }),
    ),
  );
  private readonly body = h("tbody");
  private readonly foot = h("tfoot");
  readonly element = h(
    "div",
    { class: "scroller" },
    h("table", { id: "lines" }, h("thead", {}, h("tr", {}, this.headings)), this.body, this.foot),
  );
  private entries: Entry[] = [];
  private column: Column = "bytes";
  private ascending = false;
  private limit = pageRows;

  draw(held: Holding[]): void {
    this.entries = entries(held);
    this.limit = pageRows;
    this.list();
  }

  private sortBy(column: Column): void {
    this.ascending = column === this.column ? !this.ascending : column === "line";
    this.column = column;
    this.list();
  }

  private list(): void {
    const { column, ascending, entries, limit } = this;
    const order = (a: Entry, b: Entry) =>
      column === "line" ? label(a.line.frame).localeCompare(label(b.line.frame)) : a[column] - b[column];
    entries.sort((a, b) => (ascending ? order(a, b) : order(b, a)) || b.bytes - a.bytes || b.objects - a.objects);
    this.headings.forEach((heading, i) => {
      const direction = ascending ? "ascending" : "descending";
      heading.setAttribute("aria-sort", at(columns, i)[0] === column ? direction : "none");
    });
    const hadFocus = this.body.contains(document.activeElement);
    const rows = entries
      .slice(0, limit)
      .map((entry) =>
        h(
          "tr",
          {},
          lineCell(entry.line, rowColour(at(entry.held, 0).row), entry.held),
          amountCells(entry),
          h("td", {}, sizes(entry)),
          h("td", {}, entry.age > 0 && h("data", { value: entry.age }, format.time(entry.age, entry.age / 10))),
        ),
      );
    const rest = entries.slice(limit);
    const showMore = () => {
      this.limit *= 4;
      this.list();
    };
    const more = button(`other: ${format.count(rest.length, "more line")}`, showMore, { class: "link" });
    fill(this.body, rows, rest.length > 0 && sumRow(more, rest));
    fill(this.foot, sumRow(state.search.trim() ? "Total found" : "Total", entries));
    if (hadFocus) this.body.querySelector("button")?.focus({ preventScroll: true });
  }
}
