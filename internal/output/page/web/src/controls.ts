// The choice of moment, and the filters.

import { addressNote } from "./address";
import { at, data, none, type Space } from "./data";
import { describe } from "./describe";
import { button, type Child, fill, h } from "./dom";
import { deviceName, idOfLine, label, lineOf, processName } from "./names";
import { owners, type State, set, state, watch } from "./state";

/** A row of buttons of which at most one is pressed. */
export function choice<T extends string>(
  name: string,
  options: [T, string][],
  key: keyof State,
  current: () => string,
  choose: (value: T) => void,
): HTMLElement {
  const buttons = options.map(([value, label]) =>
    button(label, () => choose(value), { value, "data-key": `${name} ${value}` }),
  );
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
  // A process and a rank that are both chosen would mostly exclude each other.
  const cleared = key === "process" || key === "rank" ? { process: none, rank: "" } : {};
  select.addEventListener("change", () => set({ ...cleared, [key]: at(listed, select.selectedIndex) }));
  watch([key], () => {
    select.selectedIndex = listed.indexOf(state[key]);
  });
  return h("label", {}, `${name} `, select);
}

export function checkbox(
  id: string,
  key: "snap" | "allFrames" | "eachLayer",
  name: string,
  title: string,
): HTMLElement {
  const box = h("input", { id, type: "checkbox" });
  box.addEventListener("change", () => set({ [key]: box.checked }));
  watch([key], () => {
    box.checked = state[key];
  });
  return h("label", { title }, box, ` ${name}`);
}

const spaceNames: Partial<Record<Space, string>> = {
  device: "GPU memory",
  pinned: "pinned host memory",
  objects: "contexts, modules, graphs",
};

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
    (kind) => set({ selection: { kind } }),
  );
}

export function pickedLine(): string {
  const line = data.stacks.map((_, stack) => lineOf(stack)).find((one) => idOfLine(one) === state.line);
  return line ? label(line.frame) : "that this report does not have";
}

/** Has a button for each thing that was pressed, which clears that filter. */
function picks(): HTMLElement {
  const element = h("div", { id: "picks" });
  const keys = ["category", "line", "layer", "holder"] as const;
  watch(keys, () => {
    const buttons = keys
      .filter((key) => state[key] !== "")
      .map((key) => {
        const words = `${key} ${key === "line" ? pickedLine() : state[key]}`;
        return button(`✕ ${words}`, () => set({ [key]: "" }), {
          value: key,
          "data-key": `clear ${key}`,
          title: `Clear the filter on ${words}`,
        });
      });
    fill(element, buttons);
  });
  return element;
}

export function controls(): HTMLElement {
  const selected = h("output", { id: "selection" });
  watch(["selection", "snap", "space", "view", ...owners], () =>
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
    h("div", { id: "chosen" }, selected, picks(), addressNote),
    filter(
      "space",
      "Show",
      (Object.keys(spaceNames) as Space[]).filter(hasRows),
      (space) => spaceNames[space] ?? space,
    ),
    filter("process", "Process", [...data.processes.keys()], processName, none),
    filter("rank", "Rank", ranks, String, ""),
    filter("device", "Device", [...data.devices.keys()], (i) => deviceName(i).slice("device ".length), none),
  );
}
