// The stacks of the selection: the flame graph and the table, with their search.

import { type Holding, holdings, measure } from "./amounts";
import { describe } from "./controls";
import { groupBy, sum } from "./data";
import { type Child, fill, h, number, section, size } from "./dom";
import { Flame } from "./flame";
import * as format from "./format";
import { leafOf, matches } from "./search";
import { chosenRows, filters, set, state, watch } from "./state";
import { Table } from "./table";

const amount = (n: number, signed = false) => (state.space === "objects" ? number(n, signed) : size(n, signed));

function heading(held: Holding[]): Child[] {
  const { selection } = state;
  const total = sum(held, measure);
  if (selection.kind !== "range") return ["Total ", ...describe(selection), ": ", amount(total)];
  const byStack = groupBy(held, ({ row }) => leafOf(row.stack));
  const shrunk = sum(byStack.values(), (all) => Math.min(sum(all, measure), 0));
  return [
    "Growth ",
    ...describe(selection),
    ": ",
    amount(total, true),
    shrunk < 0 && h("small", {}, " The graph has the stacks that grew; others shrank by ", amount(-shrunk), "."),
  ];
}

export function stacks(): HTMLElement {
  const [flame, table] = [new Flame(), new Table()];
  const title = h("h3", { id: "held" });
  const outcome = h("output", { id: "found", class: "muted" });
  const search = h("input", {
    id: "search",
    type: "search",
    placeholder: "Search functions and files",
    "aria-label": "Search",
  });
  search.addEventListener("input", () => set({ search: search.value }));
  const allFrames = h("input", { id: "all-frames", type: "checkbox" });
  allFrames.addEventListener("change", () => set({ allFrames: allFrames.checked }));

  watch([...filters, "selection", "search", "allFrames", "stackBy", "width"], () => {
    if (search.value !== state.search) search.value = state.search;
    const held = holdings(chosenRows(), state.selection);
    const found = matches();
    const listed = found ? held.filter(({ row }) => found.stack(row.stack)) : held;
    const [part, whole] = [sum(listed, measure), sum(held, measure)];
    const isRange = state.selection.kind === "range";
    fill(title, heading(held));
    fill(outcome, found && ["Found ", amount(part, isRange), !isRange && `, ${format.percent(part, whole)}`]);
    flame.draw(held, found);
    table.draw(listed);
  });
  return section(
    "stacks",
    "Stacks",
    h(
      "div",
      { class: "tools" },
      title,
      h("span", { class: "grow" }),
      outcome,
      search,
      h("label", {}, allFrames, " All frames"),
    ),
    h("div", { class: "beside" }, flame.element, table.element),
  );
}
