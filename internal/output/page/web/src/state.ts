// What the user has chosen. Each part of the page draws itself from this, and changes nothing else.

import { at, cached, data, none, type Row, type Space, type View } from "./data";

/** A peak is that of each device, and a failure that of each recording, unless it names one. */
export type Moment =
  | { kind: "time"; column: number }
  | { kind: "peak"; device?: number }
  | { kind: "failure"; run?: number }
  | { kind: "end" };

export type Range = { kind: "range"; from: Moment; to: Moment };
export type Selection = Moment | Range | { kind: "finding"; index: number };

/** What following a link undoes, so that nothing hides what the link is to show. */
export const unfiltered = {
  process: none,
  rank: "",
  device: none,
  category: "",
  /** The line, layer and holder that were pressed. Each is marked in its own view, and filters the others. */
  line: "",
  layer: "",
  holder: "",
  search: "",
  /** The frame that fills the flame graph's width. */
  frame: "",
};

/** All that the page's address holds. */
export const defaults = {
  ...unfiltered,
  selection: { kind: "peak" } as Selection,
  view: "stacks" as View,
  space: "device" as Space,
  stackBy: "line" as "line" | "category",
  /** Without one, the timeline has the busy part of the run. */
  zoom: undefined as [from: number, to: number] | undefined,
  snap: true,
  allFrames: false,
  eachLayer: false,
  sort: "-bytes",
  /** The branches of the trees that the user has opened or closed. */
  opened: [] as string[],
  closed: [] as string[],
};

const current = { ...defaults, theme: "light" as "light" | "dark", width: 0 };

export type State = typeof current;

export const state: Readonly<State> = current;

type Keys = readonly (keyof State)[];
let watchers: { keys: Keys; draw: (isMinor: boolean) => void }[] = [];

export const owners = ["process", "rank", "device"] as const;
export const filters = [...owners, "space", "category", "layer"] as const;

/** Calls draw whenever one of the keys is set, and once the page is laid out. */
export function watch(keys: Keys, draw: (isMinor: boolean) => void): void {
  watchers.push({ keys, draw });
}

export function forgetWatchers(): void {
  watchers = [];
}

/** A minor change, such as one more letter of a search, gets no entry in the browser's history. */
export function set(changes: Partial<State>, isMinor = false): void {
  Object.assign(current, changes);
  for (const { keys, draw } of watchers) if (keys.some((key) => key in changes)) draw(isMinor);
}

/** Sets a filter, or clears it if it has that value already. */
export function toggle(key: "category" | "line" | "layer" | "holder", value: string): void {
  set({ [key]: state[key] === value ? "" : value });
}

export function passesProcess(process: number): boolean {
  return (
    (state.process === none || process === state.process) &&
    (state.rank === "" || at(data.processes, process).rank === state.rank)
  );
}

const passesDevice = (device: number) => state.device === none || device === none || device === state.device;

export const passes = (item: { process: number; device: number }) =>
  passesProcess(item.process) && passesDevice(item.device);

/** Like cached, for a result that depends on the choice of processes and devices. */
export function cachedByOwners<V>(compute: () => V): () => V {
  const byKey = cached((_key: string) => compute());
  return () => byKey(owners.map((key) => state[key]).join());
}

export const rowsIn = (space: Space): Row[] => data.rows.filter((row) => row.space === space && passes(row));
