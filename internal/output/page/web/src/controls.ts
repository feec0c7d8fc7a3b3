// The choice of moment, and the filters.

import { at, data, none, type Space } from "./data";
import { button, type Child, fill, h } from "./dom";
import * as format from "./format";
import { deviceName, processName } from "./names";
import { type Selection, type State, set, state, watch } from "./state";

/** A row of buttons of which at most one is pressed. */
export function choice<T extends string>(
  name: string,
  options: [T, string][],
  key: keyof State,
  current: () => string,
  choose: (value: T) => void,
): HTMLElement {
  const buttons = options.map(([value, label]) => button(label, () => choose(value), { value }));
  watch([key], () => {
    for (const b of buttons) b.setAttribute("aria-pressed", String(b.value === current()));
  });
  return h("div", { class: "choice", role: "group", "aria-label": name }, buttons);
}

/** A filter with one thing to choose from is left out. With all, it also offers that value as "all". */
function filter<K extends "process" | "rank" | "device" | "space">(
  key: K,
  name: string,
  values: State[K][],
  labelOf: (value: State[K]) => string,
  all?: State[K],
): Child {
  if (values.length < 2) return undefined;
  const listed = all === undefined ? values : [all, ...values];
  const select = h("select", { id: key }, ...listed.map((value) => new Option(value === all ? "all" : labelOf(value))));
  select.addEventListener("change", () => set({ [key]: at(listed, select.selectedIndex) }));
  watch([key], () => {
    select.selectedIndex = listed.indexOf(state[key]);
  });
  return h("label", {}, `${name} `, select);
}

/** Has more digits where columns are close, and on hover the exact time for `export`. */
function columnTime(column: number): HTMLElement {
  const t = at(data.times, column);
  const gap = Math.min(t - (data.times[column - 1] ?? -Infinity), (data.times[column + 1] ?? Infinity) - t, t / 100);
  return h("data", { value: t, title: `${(t / format.second).toFixed(9)}s` }, format.time(t, Math.max(gap, t / 2000)));
}

export function describe(selection: Selection): Child[] {
  switch (selection.kind) {
    case "range":
      return ["from ", columnTime(selection.from), " to ", columnTime(selection.to)];
    case "time":
      return ["at ", columnTime(selection.column)];
    case "end":
      return [data.live ? "now" : "at the end"];
    default:
      return [`at the ${selection.kind}`];
  }
}

const spaceNames = { device: "GPU memory", pinned: "pinned host memory", objects: "contexts, modules, graphs" };

function moments(): HTMLElement {
  const options: ["peak" | "failure" | "end", string][] = [
    ["peak", "Peak"],
    ["end", data.live ? "Now" : "End"],
  ];
  if (data.ooms.length > 0) options.unshift(["failure", "Failure"]);
  return choice(
    "Moment",
    options,
    "selection",
    () => state.selection.kind,
    (kind) => set(kind === "peak" ? { selection: { kind }, space: "device" } : { selection: { kind } }),
  );
}

export function controls(): HTMLElement {
  const selected = h("output", { id: "selection" });
  watch(["selection"], () =>
    fill(selected, "Showing ", state.selection.kind === "range" && "growth ", describe(state.selection)),
  );
  const ranks = [...new Set(data.processes.map(({ rank }) => rank))]
    .filter(Boolean)
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const hasRows = (space: Space) => space === "device" || data.rows.some((row) => row.space === space);
  return h(
    "nav",
    { "aria-label": "Moment and filters" },
    moments(),
    selected,
    filter("space", "Show", (Object.keys(spaceNames) as Space[]).filter(hasRows), (space) => spaceNames[space]),
    filter("process", "Process", [...data.processes.keys()], processName, none),
    filter("rank", "Rank", ranks, String, ""),
    filter("device", "Device", [...data.devices.keys()], (i) => deviceName(i).slice("device ".length), none),
  );
}
