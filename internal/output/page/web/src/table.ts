// The table of lines.

import { type Amount, age, type Holding, hasExactSize, isSomething, totalOf } from "./amounts";
import { rowColour } from "./colours";
import { at, data, groupBy } from "./data";
import { button, type Child, fill, h, number, size, swatch } from "./dom";
import * as format from "./format";
import { asideOf, fullLabel, idOfLine, type Line, lineOf, source } from "./names";
import { type Moment, set, state, toggle } from "./state";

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

function entries(all: Holding[], moment: Moment): Entry[] {
  return [...groupBy(all, ({ row }) => lineOf(row.stack))]
    .map(([line, held]) => ({
      line,
      held,
      ...totalOf(held),
      size: held.reduce((most, one) => Math.max(most, sizeOf(one)), 0),
      age: held.reduce((most, { row }) => Math.max(most, age(row, moment)), 0),
    }))
    .filter(isSomething);
}

const sizeOf = ({ objects, bytes }: Holding) => (objects === 0 ? 0 : Math.abs(Math.round(bytes / objects)));

function sizes({ held, size: largest }: Entry): Child[] {
  if (largest === 0) return [];
  const smallest = held.reduce((least, one) => Math.min(least, sizeOf(one) || least), largest);
  return [
    !held.every(hasExactSize) && "~",
    ...(format.bytes(smallest) !== format.bytes(largest) ? [size(smallest), " – "] : []),
    size(largest),
  ];
}

/** Names a line, and marks it all over the page when pressed. */
export function lineCell(line: Line, colour: string, aside: string): HTMLElement {
  const [{ frame }, id] = [line, idOfLine(line)];
  const attributes = {
    class: "line",
    title: fullLabel(frame),
    "data-key": `line ${id}`,
    "aria-pressed": state.line === id,
  };
  const words = h("div", {}, h("b", {}, frame.name), " ", h("span", {}, source(frame)), " ", h("small", {}, aside));
  return h(
    "th",
    { scope: "row" },
    button([swatch(colour), words], () => toggle("line", id), attributes),
  );
}

export function amountCells({ objects, bytes }: Amount, signed: boolean): HTMLElement[] {
  return [
    h("td", {}, (state.space !== "objects" || state.view === "host") && size(bytes, signed)),
    h("td", {}, objects !== 0 && number(objects, signed)),
  ];
}

const sumRow = (name: Child, all: Amount[], signed: boolean) =>
  h("tr", {}, h("th", { scope: "row" }, name), amountCells(totalOf(all), signed), h("td", { colspan: 2 }));

/** The order is a column, with a minus before it if the largest come first. */
const order = () => ({ column: state.sort.replace("-", "") as Column, ascending: !state.sort.startsWith("-") });

function sortBy(column: Column): void {
  const ascending = column === order().column ? !order().ascending : column === "line";
  set({ sort: ascending ? column : `-${column}` });
}

function compare(column: Column, a: Entry, b: Entry): number {
  if (column !== "line") return a[column] - b[column];
  const key = ({ line: { frame } }: Entry) => `${source(frame)} ${frame.name}`;
  return inOrder.compare(key(a), key(b));
}

const inOrder = new Intl.Collator("en", { numeric: true });

export class Table {
  private readonly headings = columns.map(([column, name, title]) =>
    h(
      "th",
      { scope: "col" },
      button(name, () => sortBy(column), { title, value: column, "data-key": `sort ${column}` }),
    ),
  );
  private readonly body = h("tbody");
  private readonly foot = h("tfoot");
  readonly element = h(
    "div",
    { id: "table", class: "scroller" },
    h("table", { id: "lines" }, h("thead", {}, h("tr", {}, this.headings)), this.body, this.foot),
  );
  private limit = pageRows;

  draw(held: Holding[], moment: Moment, signed: boolean): void {
    const [{ column, ascending }, { limit }, all] = [order(), this, entries(held, moment)];
    all.sort((a, b) => (ascending ? 1 : -1) * compare(column, a, b) || b.bytes - a.bytes || b.objects - a.objects);
    this.headings.forEach((heading, i) => {
      const direction = ascending ? "ascending" : "descending";
      heading.setAttribute("aria-sort", at(columns, i)[0] === column ? direction : "none");
    });
    const rows = all
      .slice(0, limit)
      .map((entry) =>
        h(
          "tr",
          {},
          lineCell(entry.line, rowColour(at(entry.held, 0).row), asideOf(entry.line, entry.held)),
          amountCells(entry, signed),
          h("td", {}, sizes(entry)),
          h(
            "td",
            {},
            entry.age >= data.resolution && h("data", { value: entry.age }, format.time(entry.age, entry.age / 10)),
          ),
        ),
      );
    const rest = all.slice(limit);
    const showMore = () => {
      this.limit *= 4;
      this.draw(held, moment, signed);
    };
    const more = button(`other: ${format.count(rest.length, "more line")}`, showMore, {
      class: "link",
      "data-key": "more lines",
    });
    fill(this.body, rows, rest.length > 0 && sumRow(more, rest, signed));
    fill(this.foot, sumRow(state.search.trim() ? "Total found" : "Total", all, signed));
  }
}
