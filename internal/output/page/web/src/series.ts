// What the timeline draws.

import { history, hostHistory } from "./amounts";
import { categories, categoryColour, hasCategories, largestLines, restColour, stateColours, themed } from "./colours";
import { at, data, groupBy, type Row } from "./data";
import { label, lineOf } from "./names";
import { chosenRows, passes, state } from "./state";

export interface Series {
  name: string;
  colour: string;
  /** A band lies on the bands before it. A line stands alone. */
  style: "band" | "solid" | "dashed";
  values: ArrayLike<number | null>;
}

const band = (name: string, colour: string, rows: Row[]): Series => ({
  name,
  colour,
  style: "band",
  values: history(rows),
});

function usedBands(rows: Row[]): Series[] {
  if (state.stackBy === "category") {
    const groups = groupBy(rows, (row) => lineOf(row.stack).category);
    return categories.flatMap((category) => {
      const own = groups.get(category);
      return own ? [band(hasCategories() ? category : "used", categoryColour(category), own)] : [];
    });
  }
  const largest = largestLines();
  const groups = groupBy(rows, (row) => (largest.has(lineOf(row.stack)) ? lineOf(row.stack) : undefined));
  const rest = groups.get(undefined);
  const names = [...largest.keys()].map((line) => label(line.frame));
  // In the order of the categories, weights lie under short-lived memory.
  const bands = [...largest]
    .sort(([a], [b]) => categories.indexOf(a.category) - categories.indexOf(b.category))
    .map(([line, colour]) => {
      const name = label(line.frame);
      const shared = names.indexOf(name) !== names.lastIndexOf(name);
      const detail = line.caller ? label(line.caller) : line.category;
      return band(shared ? `${name} (${detail})` : name, colour, groups.get(line) ?? []);
    });
  return rest ? [...bands, band("other stacks", restColour, rest)] : bands;
}

export function memorySeries(): Series[] {
  const rows = chosenRows();
  const inState = (...states: Row["state"][]) => rows.filter((row) => states.includes(row.state));
  const series = usedBands(inState("used"));
  if (inState("cached").length > 0) {
    series.push(band("cached", `${stateColours.cached}66`, inState("cached")));
    const values = history(inState("used", "cached"));
    series.push({ name: "reserved", colour: themed("ink"), style: "solid", values });
  }
  if (inState("preexisting").length > 0) {
    series.push(band("before the attach", stateColours.preexisting, inState("preexisting")));
  }
  const beyond = inState("unexplained", "preexisting");
  if (beyond.length > 0) {
    const measured = history(beyond);
    // NVML leaves managed memory out, and has no figure before it is first asked.
    const values = Array.from(history(rows.filter((row) => !row.managed)), (n, i) => (at(measured, i) > 0 ? n : null));
    series.push({ name: "NVML", colour: themed("accent"), style: "dashed", values });
  }
  return series;
}

export function hostSeries(): Series[] {
  const processes = [...new Set(data.rows.filter(passes).map((row) => row.process))];
  const line = (measure: "resident" | "sampled") =>
    Array.from(hostHistory(processes, measure), (n) => (n > 0 ? n : null));
  const [resident, sampled] = [line("resident"), line("sampled")];
  const pinned = data.rows.filter((row) => row.space === "pinned" && passes(row));
  const series: Series[] = [];
  if (pinned.length > 0) series.push(band("pinned", stateColours.preexisting, pinned));
  if (resident.some(Boolean))
    series.push({ name: "resident", colour: themed("host"), style: "solid", values: resident });
  if (sampled.some(Boolean))
    series.push({ name: "sampled", colour: themed("accent"), style: "dashed", values: sampled });
  return series;
}
