// The call tree of some holdings, cut down to what can be seen.

import { type Holding, measure } from "./amounts";
import { rowColour } from "./colours";
import { at, groupBy, none, sum } from "./data";
import { count } from "./format";
import { frameOf, fullLabel, idOfNode, label, outward, parentOf } from "./names";
import { leafOf, type Matches } from "./search";

export interface Branch {
  /** none for the root, and undefined for several that are too small to draw. */
  node?: number;
  name: string;
  detail: string;
  /** The width. Above the focus it is the focus's. */
  value: number;
  total: number;
  /** Set if nearly all that is under it has one. */
  colour?: string;
  found: boolean;
  /** Whether a search finds any stack through it. */
  relevant: boolean;
  children: Branch[];
}

interface Tally {
  total: number;
  byColour: Record<string, number>;
  relevant: boolean;
  children: number[];
}

/** Of a range it takes the stacks that grew, since a width cannot be negative. */
function tally(held: Holding[], found: Matches | undefined): Map<number, Tally> {
  const tallies = new Map<number, Tally>();
  for (const [leaf, all] of groupBy(held, ({ row }) => leafOf(row.stack))) {
    const total = sum(all, measure);
    if (total <= 0) continue;
    const { row } = all.reduce((most, h) => (measure(h) > measure(most) ? h : most));
    const colour = rowColour(row);
    const relevant = !found || all.some(found.holding);
    let added: number | undefined;
    for (let node = leaf; ; node = parentOf(node)) {
      const known = tallies.get(node);
      const t: Tally = known ?? { total: 0, byColour: {}, relevant, children: [] };
      if (!known) tallies.set(node, t);
      if (added !== undefined) t.children.push(added);
      t.byColour[colour] = (t.byColour[colour] ?? 0) + total;
      t.total += total;
      t.relevant ||= relevant;
      added = known ? undefined : node;
      if (node === none) break;
    }
  }
  return tallies;
}

/** Returns the tree with one node at full width. What is narrower than a share of that becomes "other". */
export function tree(held: Holding[], found: Matches | undefined, wanted: string, least: number): Branch | undefined {
  const tallies = tally(held, found);
  const of = (node: number) => tallies.get(node) ?? at<Tally>([], node);
  if (!tallies.has(none)) return undefined;
  const focus = [...tallies.keys()].find((node) => wanted !== "" && idOfNode(node) === wanted) ?? none;
  const width = of(focus).total;

  const branch = (node: number, value: number, children: Branch[]): Branch => ({
    total: of(node).total,
    relevant: of(node).relevant,
    colour: Object.entries(of(node).byColour).find(([, part]) => part >= 0.95 * of(node).total)?.[0],
    node,
    value,
    children,
    name: node === none ? "all" : label(frameOf(node)),
    detail: node === none ? "all" : fullLabel(frameOf(node)),
    found: node !== none && (found?.frame(node) ?? false),
  });
  const grow = (node: number): Branch => {
    // The callees of a very narrow frame could not be read, and may be a hundred rows deep.
    if (of(node).total < 3 * width * least) return branch(node, of(node).total, []);
    const sorted = of(node).children.sort((a, b) => of(b).total - of(a).total || a - b);
    const children = sorted.filter((child) => of(child).total >= width * least).map(grow);
    const small = sorted.slice(children.length).map(of);
    if (small.length > 0) {
      const total = sum(small, (t) => t.total);
      const name = `other: ${count(small.length, "small frame")}`;
      const relevant = small.some((t) => t.relevant);
      children.push({ name, detail: name, value: total, total, found: false, relevant, children: [] });
    }
    return branch(node, of(node).total, children);
  };
  let root = grow(focus);
  for (const node of outward(focus)) root = branch(parentOf(node), width, [root]);
  return root;
}
