// What the user has chosen. Each part of the page draws itself from this, and changes nothing else.

import { at, data, none, type Row, type Space } from "./data";

export type Moment = { kind: "peak" | "failure" | "end" } | { kind: "time"; column: number };
export type Selection = Moment | { kind: "range"; from: number; to: number };

const current = {
  selection: { kind: "peak" } as Selection,
  space: "device" as Space,
  process: none,
  rank: "",
  device: none,
  stackBy: "line" as "line" | "category",
  zoom: [0, 1] as [from: number, to: number],
  allFrames: false,
  search: "",
  theme: "light" as "light" | "dark",
  width: 0,
};

export type State = typeof current;

export const state: Readonly<State> = current;

type Keys = readonly (keyof State)[];
const watchers: { keys: Keys; draw: () => void }[] = [];

export const filters = ["space", "process", "rank", "device"] as const;

/** Calls draw whenever one of the keys is set, and once the page is laid out. */
export function watch(keys: Keys, draw: () => void): void {
  watchers.push({ keys, draw });
}

export function set(changes: Partial<State>): void {
  Object.assign(current, changes);
  // A peak covers only a device's memory.
  if (state.space !== "device" && state.selection.kind === "peak") {
    set({ ...changes, selection: { kind: "end" } });
    return;
  }
  for (const { keys, draw } of watchers) if (keys.some((key) => key in changes)) draw();
}

export function passesProcess(process: number): boolean {
  return (
    (state.process === none || process === state.process) &&
    (state.rank === "" || at(data.processes, process).rank === state.rank)
  );
}

export const passesDevice = (device: number) => state.device === none || device === state.device;

export const passes = (item: { process: number; device: number }) =>
  passesProcess(item.process) && passesDevice(item.device);

export const chosenRows = (): Row[] => data.rows.filter((row) => row.space === state.space && passes(row));

export const duration = () => at(data.times, data.times.length - 1);

/** The moment that a selection ends at. */
export const lastMoment = (s: Selection): Moment => (s.kind === "range" ? { kind: "time", column: s.to } : s);
