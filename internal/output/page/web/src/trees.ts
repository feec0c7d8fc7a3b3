// The trees of layers and of holders.

import { bytesOf, type Holding } from "./amounts";
import { hasCategories, partColour } from "./colours";
import { at, data, groupBy, none } from "./data";
import { type Child, h, size, swatch } from "./dom";
import * as format from "./format";
import { classOf, partsOf } from "./layers";
import { holderParts } from "./selection";
import { state } from "./state";
import { byCategory, treeTable } from "./treetable";

/** The cache and the context are named by their branches already. */
function categoriesOf(held: Holding[], signed: boolean): Child[] {
  const groups = hasCategories()
    ? byCategory(held.filter(({ row }) => row.state === "used" && row.space !== "objects"))
    : [];
  return groups
    .sort(([, a], [, b]) => bytesOf(b) - bytesOf(a))
    .map(([name, all]) =>
      h(
        "span",
        { "data-category": name },
        swatch(partColour(at(all, 0).row)),
        name,
        groups.length > 1 && [" ", size(bytesOf(all), signed)],
      ),
    );
}

export const layerTree = (held: Holding[], signed: boolean) =>
  treeTable(
    {
      key: "layer",
      headings: ["Layer", "Categories"],
      separator: ".",
      partsOf: (one) => partsOf(one),
      aside: classOf,
      details: (own) => categoriesOf(own, signed),
    },
    held,
    signed,
  );

/** Names the type and shape that have the most bytes, and counts the others. */
function tensorsOf(held: Holding[]): Child[] {
  const groups = groupBy(held, ({ holder = none }) => (holder === none ? "" : at(data.holders, holder).tensor));
  const [largest] = [...groups].filter(([tensor]) => tensor !== "").sort(([, a], [, b]) => bytesOf(b) - bytesOf(a));
  const others = groups.size - 1;
  return [
    largest &&
      h(
        "span",
        {},
        h("code", {}, largest[0]),
        others > 0 && [" (", size(bytesOf(largest[1])), `) and ${format.count(others, "other")}`],
      ),
    ...categoriesOf(held, false),
  ];
}

const reasons = new Map([
  ["[not alive when the heap was read]", "short-lived"],
  ["[changed while the heap was read]", "short-lived"],
  ["[held by native code]", "no variable leads to it"],
]);

export const holderTree = (held: Holding[], signed: boolean) =>
  treeTable(
    {
      key: "holder",
      headings: ["Holder", "Tensors"],
      separator: "",
      partsOf: holderParts,
      aside: (path) => reasons.get(path) ?? "",
      details: tensorsOf,
    },
    held,
    signed,
  );

export function whyNoHolders(): string | undefined {
  if (state.space !== "device") return "Only GPU memory has holders.";
  if (data.readings.length > 0) return undefined;
  return `No Python heap ${data.live ? "has been read yet" : "was read"}, so vramprof cannot tell which variables hold the memory.`;
}
