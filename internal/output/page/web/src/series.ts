// What the timeline draws.

import { overTime } from "./amounts";
import {
  categories,
  categoryColour,
  hasCategories,
  largestLines,
  lineColour,
  restColour,
  stateColours,
  themed,
} from "./colours";
import { at, data, groupBy, type Row, type Space } from "./data";
import { passesLayer } from "./layers";
import { type Line, label, lineOf, stateNames } from "./names";
import { passesCategory, rowsOfFinding } from "./selection";
import { rowsIn, state } from "./state";

export interface Series {
  name: string;
  colour: string;
  /** A band lies on the bands before it. A line stands alone. */
  style: "band" | "solid" | "dashed";
  values: (number | null)[];
  /** Set if the page can be filtered by it. */
  category?: string;
}

const band = (name: string, colour: string, rows: Row[]): Series => ({
  name,
  colour,
  style: "band",
  values: overTime(rows),
});

function usedBands(rows: Row[]): Series[] {
  if (state.stackBy === "category") {
    const groups = groupBy(rows, (row) => lineOf(row.stack).category);
    return categories.flatMap((category) => {
      const own = groups.get(category);
      return own ? [{ ...band(hasCategories() ? category : "used", categoryColour(category), own), category }] : [];
    });
  }
  const largest = largestLines(state.space);
  const groups = groupBy(rows, (row) => (largest.has(lineOf(row.stack)) ? lineOf(row.stack) : undefined));
  const rest = groups.get(undefined);
  const present = [...largest].filter(([line]) => groups.has(line));
  const nameOf = (line: Line) => label(line.frame).replace(/^<module> /, "");
  const names = present.map(([line]) => nameOf(line));
  // In the order of the categories, weights lie under short-lived memory.
  const bands = present
    .sort(([a], [b]) => categories.indexOf(a.category) - categories.indexOf(b.category))
    .map(([line, colour]) => {
      const name = nameOf(line);
      const shared = names.indexOf(name) !== names.lastIndexOf(name);
      const detail = line.object || (line.caller ? label(line.caller) : line.category);
      return band(shared || line.object ? `${name} (${detail})` : name, colour, groups.get(line) ?? []);
    });
  return rest ? [...bands, band("other stacks", restColour, rest)] : bands;
}

/** At the bottom, a finding's stacks show their own shape. On top of the others, they would follow those up and down. */
function findingFirst(rows: Row[]): Series[] {
  const own = new Set(
    state.selection.kind === "finding" ? rowsOfFinding(at(data.findings, state.selection.index)) : [],
  );
  const found = rows.filter((row) => own.has(row));
  if (found.length === 0 || found.length === rows.length) return usedBands(rows);
  const colour = lineColour(lineOf(at(found, 0).stack), state.space);
  // The rest of the finding's own line is paler, so that the two can be told apart.
  const rest = usedBands(rows.filter((row) => !own.has(row))).map((b) =>
    b.colour === colour ? { ...b, colour: `color-mix(in srgb, ${colour} 45%, ${themed("paper")})` } : b,
  );
  return [band("the finding's stacks", colour, found), ...rest];
}

export function memorySeries(): Series[] {
  const rows = rowsIn(state.space).filter((row) => passesCategory({ row }) && passesLayer({ row }));
  const inState = (...states: Row["state"][]) => rows.filter((row) => states.includes(row.state));
  const ofState = (name: keyof typeof stateNames, colour = stateColours[name]): Series[] =>
    inState(name).length > 0 ? [{ ...band(stateNames[name], colour, inState(name)), category: stateNames[name] }] : [];
  const series = [
    ...findingFirst(inState("used")),
    ...ofState("cached", `${stateColours.cached}66`),
    ...ofState("preexisting"),
  ];
  // The totals mean nothing for a part of the memory.
  if (state.category !== "" || state.layer !== "") return [...series, ...ofState("unexplained")];
  if (inState("cached").length > 0) {
    series.push({
      name: "reserved",
      colour: themed("ink"),
      style: "solid",
      values: overTime(inState("used", "cached")),
    });
  }
  const beyond = inState("unexplained", "preexisting");
  if (beyond.length > 0) {
    const measured = overTime(beyond);
    // NVML leaves managed memory out, and has no figure before it is first asked.
    const values = overTime(rows.filter((row) => !row.managed)).map((n, i) => (at(measured, i) > 0 ? n : null));
    series.push({ name: "NVML", colour: themed("accent"), style: "dashed", values });
  }
  return series;
}

export function hostSeries(): Series[] {
  const line = (space: Space) => overTime(rowsIn(space)).map((n) => (n > 0 ? n : null));
  const all: Series[] = [
    band("pinned", stateColours.preexisting, rowsIn("pinned")),
    { name: "resident", colour: themed("host"), style: "solid", values: line("resident") },
    { name: "sampled", colour: themed("accent"), style: "dashed", values: line("host") },
  ];
  return all.filter(({ values }) => values.some(Boolean));
}
