// Which frames and stacks a search finds.

import { at, data, type Frame, none } from "./data";
import { fullLabel, label, parentOf } from "./names";
import { state } from "./state";

export interface Matches {
  frame(node: number): boolean;
  stack(stack: number): boolean;
}

export const leafOf = (stack: number) => at(data.stacks, stack)[state.allFrames ? "whole" : "shown"];

/** Looks for plain text in any case. A search that ends in a line number finds that line alone. */
export function matches(): Matches | undefined {
  const term = state.search.trim().toLowerCase();
  if (term === "") return undefined;
  const toEnd = /[^:]:\d+$/.test(term);
  const has = (text: string) => (toEnd ? text.toLowerCase().endsWith(term) : text.toLowerCase().includes(term));
  const frames = data.frames.map((frame: Frame) => has(label(frame)) || has(fullLabel(frame)));
  const frame = (node: number) => at(frames, at(data.nodes, 2 * node + 1));
  // A caller's node comes before its callees'.
  const paths: boolean[] = [];
  for (let node = 0; 2 * node < data.nodes.length; node++) {
    paths.push(frame(node) || (parentOf(node) !== none && at(paths, parentOf(node))));
  }
  return { frame, stack: (stack) => at(paths, leafOf(stack)) || has(at(data.stacks, stack).op) };
}
