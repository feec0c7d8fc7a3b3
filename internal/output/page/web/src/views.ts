// The selection by stack, by layer and by holder, and host memory, under one heading and one search.

import { type Holding, measure, totalOf } from "./amounts";
import { checkbox, choice } from "./controls";
import { data, groupBy, sum, type View } from "./data";
import { describe } from "./describe";
import { type Child, fill, h, number, section, size } from "./dom";
import { Flame } from "./flame";
import * as format from "./format";
import { type StepRange, snapped } from "./growth";
import { hostChart, hostSummary } from "./host";
import { hasLayers, hasRepeats } from "./layers";
import { isSame } from "./moments";
import { categoryOf } from "./names";
import { highlighted, leafOf, matches } from "./search";
import { inView, lastMoment, type Shown } from "./selection";
import { filters, set, state, watch } from "./state";
import { Table } from "./table";
import { holderTree, layerTree, whyNoHolders } from "./trees";

const isCounted = () => state.space === "objects" && state.view !== "host";

const amount = (n: number, signed = false) => (isCounted() ? number(n, signed) : size(n, signed));

/** A total has more than the memory in use, which is all that a peak counts. */
function byState(held: Holding[]): Child[] {
  const groups = [...groupBy(held, ({ row }) => (row.state === "used" ? "used" : categoryOf(row)))];
  if (groups.length < 2) return [];
  groups.sort(([a], [b]) => Number(b === "used") - Number(a === "used") || a.localeCompare(b));
  return [
    ...groups.flatMap(([name, all], i) => [i === 0 ? "That is " : ", ", amount(sum(all, measure)), ` ${name}`]),
    ". ",
  ];
}

function heading({ held, selection }: Shown): Child[] {
  const total = sum(held, measure);
  const filtered = state.view !== "host" && state.category !== "" && ` of ${state.category}`;
  if (selection.kind === "range") return ["Growth", filtered, " ", ...describe(selection), ": ", amount(total, true)];
  if (selection.kind !== "finding") return ["Total", filtered, " ", ...describe(selection), ": ", amount(total)];
  const { objects } = totalOf(held);
  const blocks =
    !isCounted() && state.view !== "host" && objects > 0
      ? [" in ", number(objects), objects === 1 ? " block" : " blocks"]
      : [];
  return ["In ", ...describe(selection), filtered && `, ${state.category} only`, ": ", amount(total), ...blocks];
}

function aboutGrowth({ held, unmeasured }: Shown, steps: StepRange | undefined): Child[] {
  const byStack = groupBy(held, ({ row }) => leafOf(row.stack));
  const shrunk = sum(byStack.values(), (all) => Math.min(sum(all, measure), 0));
  const hasGraph = state.view === "stacks" || state.view === "host";
  const context = sum(unmeasured, measure);
  return [
    steps && "This compares the least that each stack held in the two steps, so it leaves temporaries out. ",
    steps && !steps.isDense && "Not every step has a tick, so it can be off by what one step keeps. ",
    ...(hasGraph && shrunk < 0 ? ["The graph has the stacks that grew; others shrank by ", amount(-shrunk), ". "] : []),
    ...(context > 0
      ? ["The context and driver (", size(context), ") are left out, because they had no figure at the start. "]
      : []),
  ];
}

/** Says so if the view cannot show what the user selected. */
function substitution({ selection }: Shown): Child {
  const wanted = state.selection;
  if (selection === wanted || state.view === "host" || selection.kind === "finding" || selection.kind === "range")
    return undefined;
  if (wanted.kind === "finding" && data.findings[wanted.index]?.space !== state.space) return undefined;
  if (wanted.kind === "range" || wanted.kind === "finding") {
    return h(
      "strong",
      {},
      "Holders are known only at some moments. This is all that the stacks that grew held then, and not their growth. ",
    );
  }
  return !isSame(selection, wanted) && h("strong", {}, "Holders are known only at some moments. This is the nearest. ");
}

function remarks(shown: Shown): Child[] {
  const { selection, held, notes } = shown;
  const about =
    selection.kind === "range"
      ? aboutGrowth(shown, state.view === "host" ? undefined : snapped(selection))
      : byState(held);
  return [substitution(shown), ...about, ...notes.map((note) => `${format.sentence(note)}. `)];
}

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
        : "No allocation has a layer. vramprof sees the layers of PyTorch and Keras models.";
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
