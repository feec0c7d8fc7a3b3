// The colours. Readers never have to tell red from green, and dark text is readable on all of them.

import { mostHeld } from "./amounts";
import { at, cached, data, groupBy, none, type Row, type Space, sum } from "./data";
import { isFolded, type Line, lineOf } from "./names";
import { state } from "./state";

/** A line takes a shade of its category, so that it matches its part of the bar. */
const shades: Record<string, string[]> = {
  parameters: ["#5a9fe0", "#a9d2f5", "#7fb8ea"],
  activations: ["#f2992e", "#fbd09a", "#d9822b", "#f7b767"],
  gradients: ["#ac8be0", "#dccbf5", "#9a78cf", "#c4abeb"],
  optimizer: ["#e8d348", "#f5eca6", "#c9b53a"],
  temporaries: ["#e88f83", "#f7cdc7", "#d9796c"],
  kv_cache: ["#8fa0e8", "#ccd4f7", "#7688d9"],
  workspace: ["#d99cb8", "#f0d0df"],
  other: ["#62c3bd", "#b4e5e1", "#45a8a3", "#8fd6d1"],
};

/** If no stack has a category, each line gets a different hue. */
const hues = ["#5a9fe0", "#f2992e", "#ac8be0", "#e8d348", "#62c3bd", "#d99cb8", "#a9d2f5", "#fbd09a"];

export const categories = Object.keys(shades);

export const restColour = "#b3bcc9";

export const stateColours = { cached: "#d5d9df", unexplained: "#97a1b0", preexisting: "#c2a98f" };

export const hasCategories = cached(() =>
  data.rows.some((row) => row.space === "device" && row.state === "used" && lineOf(row.stack).category !== "other"),
);

export const categoryColour = (category: string) => at(hasCategories() ? (shades[category] ?? hues) : hues, 0);

/**
 * Returns the lines that have a colour of their own: those of the first findings, and the largest.
 * No filter changes them, so a line looks the same in every rank and every part of the page.
 */
export const largestLines = cached((space: Space): Map<Line, string> => {
  const used = data.rows.filter((row) => row.space === space && row.state === "used");
  const stacks = data.findings.slice(0, 3).flatMap(({ stack, root }) => [root.stack, stack]);
  const named = new Set(stacks.filter((stack) => stack !== none).map(lineOf));
  const lines = [...groupBy(used, (row) => lineOf(row.stack))]
    .filter(([line]) => !isFolded(line))
    .map(([line, rows]) => ({ line, most: sum(rows, mostHeld) }))
    .sort((a, b) => b.most - a.most);
  // A band that is too thin to see would only crowd the legend.
  const wanted = [
    ...lines.filter(({ line }) => named.has(line)),
    ...lines.filter(({ line, most }) => !named.has(line) && most >= at(lines, 0).most / 500),
  ];
  const colours = new Map<Line, string>();
  for (const { line } of wanted) {
    if (colours.size === hues.length) break;
    const taken = [...colours.values()];
    const colour = (hasCategories() && space === "device" ? shades[line.category] : hues)?.find(
      (c) => !taken.includes(c),
    );
    if (colour) colours.set(line, colour);
  }
  return colours;
});

export function lineColour(line: Line, space: Space): string {
  const byCategory = state.stackBy === "category" && space !== "host";
  return byCategory ? categoryColour(line.category) : (largestLines(space).get(line) ?? restColour);
}

/** Returns the colour of a row's part of the bar. */
export const partColour = (row: Row) =>
  row.state === "used" ? categoryColour(lineOf(row.stack).category) : stateColours[row.state];

export const rowColour = (row: Row) =>
  row.state === "used" ? lineColour(lineOf(row.stack), row.space) : stateColours[row.state];

/** Resolves one of the theme's colours for a canvas. */
export const themed = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
