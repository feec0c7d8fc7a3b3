// A table whose rows are the branches of a tree of paths, each with a bar that is divided by category.

import { type Holding, measure, totalOf } from "./amounts";
import { share } from "./bars";
import { categories, partColour } from "./colours";
import { at, groupBy, sum } from "./data";
import { button, type Child, h, muted } from "./dom";
import * as format from "./format";
import { categoryOf } from "./names";
import { set, state, toggle } from "./state";
import { amountCells } from "./table";

export interface Kind {
  /** The filter that pressing a branch sets. */
  key: "layer" | "holder";
  headings: [name: string, details: string];
  separator: string;
  partsOf(held: Holding): string[];
  /** Returns what stands beside a branch's name, and in its last column. */
  aside(path: string): string;
  details(held: Holding[]): Child[];
}

interface Branch {
  name: string;
  path: string;
  held: Holding[];
  /** How many parts the path has. */
  depth: number;
}

/** A branch is open at first if it has this share of the whole, as a divisor, and not too many children. */
const openShare = 4;
const fewChildren = 12;
const pageRows = 30;

const weight = (held: Holding[]) => sum(held, measure);

/** Returns the branches under one, the largest first. A chain of only children is one branch. */
function childrenOf(parent: Branch, kind: Kind): Branch[] {
  const groups = groupBy(parent.held, (held) => kind.partsOf(held)[parent.depth]);
  if (groups.size === 1 && groups.has(undefined)) return [];
  const branches = [...groups].map(([first, held]): Branch => {
    if (first === undefined) return { name: "[itself]", path: "", held, depth: Infinity };
    const parts = kind.partsOf(at(held, 0));
    let depth = parent.depth + 1;
    while (depth < parts.length && held.every((one) => kind.partsOf(one)[depth] === parts[depth])) depth++;
    return {
      name: parts.slice(parent.depth, depth).join(kind.separator),
      path: parts.slice(0, depth).join(kind.separator),
      held,
      depth,
    };
  });
  return branches.sort(
    (a, b) => weight(b.held) - weight(a.held) || a.name.localeCompare(b.name, "en", { numeric: true }),
  );
}

export function byCategory(held: Holding[]): [string, Holding[]][] {
  const rank = (name: string) => (categories.includes(name) ? categories.indexOf(name) : categories.length);
  return [...groupBy(held, ({ row }) => categoryOf(row))]
    .filter(([, all]) => weight(all) !== 0)
    .sort(([a], [b]) => rank(a) - rank(b));
}

function bar(held: Holding[], scale: number): HTMLElement {
  const parts = byCategory(held).map(([name, all]) =>
    h("i", {
      title: `${name} ${format.bytes(weight(all))}`,
      style: `width:${share(Math.max(weight(all), 0), scale)};--colour:${partColour(at(all, 0).row)}`,
    }),
  );
  return h("div", { class: "shares", "aria-hidden": true }, parts);
}

const without = (all: string[], id: string) => all.filter((other) => other !== id);

function setOpen(id: string, isOpen: boolean): void {
  const [opened, closed] = [without(state.opened, id), without(state.closed, id)];
  (isOpen ? opened : closed).push(id);
  set({ opened, closed }, true);
}

export function treeTable(kind: Kind, all: Holding[], signed: boolean): HTMLElement {
  if (all.length === 0) return muted(signed ? "Nothing grew." : "Nothing is in use.");
  const roots = childrenOf({ name: "", path: "", held: all, depth: 0 }, kind);
  const scale = Math.max(
    ...roots.slice(0, pageRows).map(({ held }) => sum(byCategory(held), ([, own]) => Math.max(weight(own), 0))),
    1,
  );
  const least = sum(roots, ({ held }) => Math.abs(weight(held))) / openShare;

  const line = (level: number, path: string | undefined, held: Holding[], ...name: Child[]) =>
    h(
      "tr",
      { "data-path": path, "data-level": level },
      h("th", { scope: "row" }, h("div", { style: `padding-left:${16 * level}px` }, name)),
      amountCells(totalOf(held), signed),
      h("td", {}, bar(held, scale)),
      h("td", { class: "details" }, kind.details(held)),
    );
  const lines = (branches: Branch[], level: number, parent: string): HTMLElement[] => {
    const moreId = `more ${kind.key} ${parent}`;
    // Each press shows four times as many.
    const limit = pageRows * 4 ** state.opened.filter((id) => id === moreId).length;
    const shown = branches.slice(0, limit).flatMap((branch) => {
      const { name, path, held } = branch;
      const [id, children] = [`${kind.key} ${path}`, childrenOf(branch, kind)];
      const opensItself = Math.abs(weight(held)) >= least && children.length <= fewChildren;
      const isOpen = children.length > 0 && (state.opened.includes(id) || (opensItself && !state.closed.includes(id)));
      const arrow = button(isOpen ? "▾" : "▸", () => setOpen(id, !isOpen), {
        class: "arrow",
        "data-key": `open ${id}`,
        "aria-expanded": isOpen,
        "aria-label": `The parts of ${path}`,
      });
      const pick = button(name, () => toggle(kind.key, path), {
        class: "pick",
        "data-key": id,
        "aria-pressed": state[kind.key] === path,
        title: path,
      });
      const own = line(
        level,
        path,
        held,
        children.length > 0 ? arrow : h("span", { class: "arrow" }),
        path ? pick : name,
        h("small", {}, kind.aside(path)),
      );
      return [own, ...(isOpen ? lines(children, level + 1, path) : [])];
    });
    const rest = branches.slice(limit);
    if (rest.length === 0) return shown;
    const more = button(`${format.whole(rest.length)} more`, () => set({ opened: [...state.opened, moreId] }, true), {
      class: "link",
      "data-key": moreId,
    });
    return [
      ...shown,
      line(
        level,
        undefined,
        rest.flatMap(({ held }) => held),
        h("span", { class: "arrow" }),
        more,
      ),
    ];
  };

  const headings = [kind.headings[0], "Bytes", "Count", "Share", kind.headings[1]].map((name) =>
    h("th", { scope: "col" }, name),
  );
  const total = h(
    "tr",
    {},
    h("th", { scope: "row" }, state.search.trim() ? "Total found" : "Total"),
    amountCells(totalOf(all), signed),
    h("td", { colspan: 2 }),
  );
  return h(
    "table",
    { class: "tree" },
    h("thead", {}, h("tr", {}, headings)),
    h("tbody", {}, lines(roots, 0, "")),
    h("tfoot", {}, total),
  );
}
