// Which frames and stacks a search finds.

import type { Holding } from "./amounts";
import { categories } from "./colours";
import { at, data, type Frame, none } from "./data";
import { partsOf } from "./layers";
import { fullLabel, label, parentOf } from "./names";
import { holderParts, passesLine } from "./selection";
import { state } from "./state";

export interface Matches {
  frame(node: number): boolean;
  stack(stack: number): boolean;
  holding(held: Holding): boolean;
}

export const leafOf = (stack: number) => at(data.stacks, stack)[state.allFrames ? "whole" : "shown"];

/** The name of a category finds that category alone, and not a file that happens to have the same name. */
function ofCategory(category: string): Matches {
  const stack = (stack: number) => at(data.stacks, stack).category === category;
  return { frame: () => false, stack, holding: ({ row }) => row.state === "used" && stack(row.stack) };
}

/** Looks for plain text in any case. A search that ends in a line number finds that line alone. */
export function matches(): Matches | undefined {
  const term = state.search.trim().toLowerCase();
  if (term === "") return undefined;
  if (categories.includes(term) && state.view !== "host") return ofCategory(term);
  const toEnd = /(^|[^:]):\d+$/.test(term);
  const has = (text: string) => (toEnd ? text.toLowerCase().endsWith(term) : text.toLowerCase().includes(term));
  const frames = data.frames.map((frame: Frame) => has(label(frame)) || has(fullLabel(frame)));
  const frame = (node: number) => at(frames, at(data.nodes, 2 * node + 1));
  // A caller's node comes before its callees'.
  const paths: boolean[] = [];
  for (let node = 0; 2 * node < data.nodes.length; node++) {
    paths.push(frame(node) || (parentOf(node) !== none && at(paths, parentOf(node))));
  }
  const stack = (stack: number) => {
    const { op, object } = at(data.stacks, stack);
    return at(paths, leafOf(stack)) || has(op) || has(object);
  };
  const hasLayer = (held: Holding) =>
    [true, false].some((each) => !at(partsOf(held, each), 0).startsWith("[") && has(partsOf(held, each).join(".")));
  const hasHolder = (held: Holding) => state.view === "holders" && has(holderParts(held).join(""));
  return { frame, stack, holding: (held) => stack(held.row.stack) || hasLayer(held) || hasHolder(held) };
}

/** Returns what stands out among stacks: that which the search finds, and the line that was pressed. */
export function highlighted(): Matches | undefined {
  const found = matches();
  if (state.line === "") return found;
  return {
    frame: (node) => found?.frame(node) ?? false,
    stack: (stack) => passesLine(stack) && (found?.stack(stack) ?? true),
    holding: (held) => passesLine(held.row.stack) && (found?.holding(held) ?? true),
  };
}
