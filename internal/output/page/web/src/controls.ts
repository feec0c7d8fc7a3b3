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
  keys: (keyof State)[],
  current: () => string,
  choose: (value: T) => void,
): HTMLElement {
  const buttons = options.map(([value, label]) => button(label, () => choose(value), { value }));
  watch(keys, () => {
    for (const b of buttons) b.setAttribute("aria-pressed", String(b.value === current()));
  });
  return h("div", { class: "choice", role: "group", "aria-label": name }, buttons);
}

/** A filter with one thing to choose from is left out. */
function filter<K extends "process" | "rank" | "device" | "space">(
  key: K,
  name: string,
  options: [State[K], string][],
  all?: State[K],
): Child {
  if (options.length < 2) return undefined;
  const listed: [State[K], string][] = all === undefined ? options : [[all, "all"], ...options];
  const select = h(
    "select",
    { id: key },
    listed.map(([, label]) => h("option", {}, label)),
  );
  select.addEventListener("change", () => set({ [key]: at(listed, select.selectedIndex)[0] }));
  watch([key], () => {
    select.selectedIndex = listed.findIndex(([value]) => value === state[key]);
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

const spaces: [Space, string][] = [
  ["device", "GPU memory"],
  ["pinned", "pinned host memory"],
  ["objects", "contexts, modules, graphs"],
];

function moments(): HTMLElement {
  const options: ["peak" | "failure" | "end", string][] = [
    ["peak", "Peak"],
    ["end", data.live ? "Now" : "End"],
  ];
  if (data.ooms.length > 0) options.unshift(["failure", "Failure"]);
  return choice(
    "Moment",
    options,
    ["selection"],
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
  return h(
    "nav",
    { "aria-label": "Moment and filters" },
    moments(),
    selected,
    filter(
      "space",
      "Show",
      spaces.filter(([space]) => space === "device" || data.rows.some((row) => row.space === space)),
    ),
    filter(
      "process",
      "Process",
      data.processes.map((_, i) => [i, processName(i)]),
      none,
    ),
    filter(
      "rank",
      "Rank",
      ranks.map((rank) => [rank, rank]),
      "",
    ),
    filter(
      "device",
      "Device",
      data.devices.map((_, i) => [i, deviceName(i).slice("device ".length)]),
      none,
    ),
  );
}
