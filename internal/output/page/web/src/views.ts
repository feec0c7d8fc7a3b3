// The selection by stack, by layer and by holder, and host memory, under one heading and one search.

import { measure } from "./amounts";
import { checkbox, choice } from "./controls";
import { data, sum, type View } from "./data";
import { fill, h, section } from "./dom";
import { Flame } from "./flame";
import * as format from "./format";
import { amount, heading, remarks } from "./heading";
import { hostChart, hostSummary } from "./host";
import { hasLayers, hasRepeats } from "./layers";
import { highlighted, matches } from "./search";
import { inView, lastMoment } from "./selection";
import { filters, set, state, watch } from "./state";
import { Table } from "./table";
import { holderTree, layerTree, whyNoHolders } from "./trees";

function searchBox(): HTMLElement {
  const box = h("input", {
    id: "search",
    type: "search",
    placeholder: "Search code, layers, categories",
    "aria-label": "Search",
  });
  box.addEventListener("input", () => set({ search: box.value }, true));
  watch(["search"], () => {
    if (box.value !== state.search) box.value = state.search;
  });
  return box;
}

const tabs: [View, string][] = [
  ["stacks", "By stack"],
  ["layers", "By layer"],
  ["holders", "By holder"],
  ["host", "Host memory"],
];

/** Returns why a view has nothing to draw in this report, if so. */
function whyEmpty(): string | undefined {
  switch (state.view) {
    case "layers":
      return hasLayers()
        ? undefined
        : "No allocation has a layer. vramprof sees those of the frameworks that name their layers, such as PyTorch and Keras.";
    case "holders":
      return whyNoHolders();
    case "host":
      return data.rows.some((row) => row.space === "host")
        ? undefined
        : "To see which lines hold host memory, start the program with `vramprof run --host`.";
    default:
      return undefined;
  }
}

export function views(): HTMLElement {
  const [flame, table] = [new Flame(), new Table()];
  const [title, aside, outcome] = [
    h("h3", { id: "held" }),
    h("p", { id: "remarks", class: "muted" }),
    h("output", { id: "found", class: "muted" }),
  ];
  const allFrames = checkbox(
    "all-frames",
    "allFrames",
    "All frames",
    "Also show wrappers, the interpreter and the framework's native code",
  );
  const eachLayer = checkbox(
    "each-layer",
    "eachLayer",
    "Each repeated layer",
    "Show layers.0, layers.1 and so on, in place of layers.*",
  );
  const [resident, missing] = [h("h3", { id: "resident" }), h("p", { id: "missing" })];
  const stacks = h("div", { class: "beside" }, flame.element, table.element);
  const tree = h("div", { id: "tree" });
  const host = h("div", {}, resident);

  const own = [
    "view",
    "selection",
    "snap",
    "line",
    "holder",
    "search",
    "allFrames",
    "eachLayer",
    "stackBy",
    "frame",
    "sort",
    "opened",
    "closed",
    "width",
  ] as const;
  watch([...filters, ...own], () => {
    const { view } = state;
    const why = whyEmpty();
    const isTree = view === "layers" || view === "holders";
    host.hidden = view !== "host";
    stacks.hidden = allFrames.hidden = isTree || !!why;
    tree.hidden = !isTree || !!why;
    eachLayer.hidden = view !== "layers" || !hasRepeats();
    fill(resident, view === "host" && hostSummary());
    fill(missing, why);
    if (why) {
      for (const part of [title, aside, outcome]) fill(part);
      return;
    }
    const [shown, found] = [inView(), matches()];
    const listed = found ? shown.held.filter(found.holding) : shown.held;
    const [part, isRange] = [sum(listed, measure), shown.selection.kind === "range"];
    fill(title, view === "host" && "Samples. ", heading(shown));
    fill(aside, remarks(shown));
    fill(
      outcome,
      found && ["Found ", amount(part, isRange), !isRange && `, ${format.percent(part, sum(shown.held, measure))}`],
    );
    if (
      found &&
      part === 0 &&
      view !== "holders" &&
      data.holders.some(({ parts }) => parts.join("").includes(state.search))
    ) {
      outcome.append(". A holder has that name: see “By holder”");
    }
    if (isTree) {
      fill(tree, (view === "layers" ? layerTree : holderTree)(listed, isRange));
    } else {
      flame.draw(shown.held, highlighted(), isRange);
      table.draw(listed, lastMoment(shown.selection), isRange);
    }
  });
  // The chart measures its place, so it must be drawn after that has been shown.
  host.append(hostChart());
  const chooser = choice(
    "View",
    tabs,
    "view",
    () => state.view,
    (view) => set({ view }),
  );
  return section(
    "views",
    "Stacks, layers and holders",
    h("div", { class: "tools" }, chooser, h("span", { class: "grow" }), outcome, searchBox(), allFrames, eachLayer),
    host,
    missing,
    title,
    aside,
    stacks,
    tree,
  );
}
