// How a device's memory was divided at a moment.

import { type Holding, heldAt, isSomething } from "./amounts";
import { categories, categoryColour, hasCategories, restColour, stateColours } from "./colours";
import { at, data, type OOM, type Row, sum } from "./data";
import { failuresAt } from "./moments";
import { lineOf, stateNames } from "./names";
import { type Moment, passesProcess } from "./state";

export interface Part {
  name: string;
  /** Set for memory of the chosen processes, by which the page can be filtered. */
  category?: string;
  bytes: number;
  colour: string;
  pattern?: "hatched" | "dotted" | "empty";
}

export interface Split {
  parts: Part[];
  used: number;
  capacity: number;
  oom: OOM | undefined;
  /** Why the parts add up to less or more than the capacity. */
  caveat: string;
}

export function split(device: number, rows: Row[], moment: Moment): Split {
  const oom = failuresAt(moment).findLast((s) => s.device === device && !s.pinned);
  const capacity = oom?.capacity || at(data.devices, device).capacity;
  // Each recording counts the processes of the other recordings as untraced.
  const { others, doubtful } = oom && data.runs.length === 1 ? oom : at(data.devices, device);
  const reserved = (oom ?? at(data.devices, device)).reserved;
  const all = heldAt(rows, moment).filter(isSomething);
  const held = all.filter(({ row }) => passesProcess(row.process));
  const total = (list: Holding[], test: (row: Row) => boolean) => sum(list, (h) => (test(h.row) ? h.bytes : 0));
  const inState = (state: Row["state"]) => total(held, (row) => row.state === state);
  const ofState = (state: keyof typeof stateNames) => ({
    name: stateNames[state],
    category: stateNames[state],
    bytes: inState(state),
    colour: stateColours[state],
  });

  const parts: Part[] = [
    ...categories.map((category) => ({
      name: hasCategories() ? category : "used",
      category,
      bytes: total(held, (row) => row.state === "used" && lineOf(row.stack).category === category),
      colour: categoryColour(category),
    })),
    { ...ofState("cached"), pattern: "hatched" },
    ofState("preexisting"),
    ofState("unexplained"),
    {
      name: "other processes",
      bytes: Math.max(others, 0) - doubtful + total(all, (row) => !passesProcess(row.process)),
      colour: stateColours.cached,
      pattern: "dotted",
    },
  ];
  // The driver moves managed memory to the host when other allocations need the space.
  const managed = total(all, (row) => row.managed);
  const left = capacity - sum(parts, ({ bytes }) => bytes) - doubtful - reserved + managed;
  const measured =
    all.length === 0 || all.some(({ row }) => row.state === "unexplained" || row.state === "preexisting");
  const unknown = [!measured && "the context", others < 0 && "other processes"].filter(Boolean).join(" or ");
  // At a failure NVML gives the free memory even where it cannot say who has the rest.
  const free = oom?.free ?? null;
  const unowned = free !== null && others < 0 ? left - free : doubtful;
  parts.push(
    { name: "of unknown owner", bytes: unowned, colour: stateColours.unexplained, pattern: "dotted" },
    { name: "reserved by the driver", bytes: reserved, colour: restColour, pattern: "hatched" },
    {
      name: unknown && free === null ? "free or not known" : "free",
      bytes: free ?? left,
      colour: "transparent",
      pattern: "empty",
    },
  );

  let caveat = "";
  if (capacity === 0) caveat = "NVML gave no figures for this device, so only what was allocated is shown.";
  else if (left < 0) caveat = "The parts exceed the capacity: NVML's figures are from another moment.";
  else if (managed > 0) caveat = "The driver can move managed memory to the host, so it is also counted as free.";
  else if (unknown) caveat = `There is no figure for ${unknown}.`;
  else if (oom && free === null) caveat = "NVML was not read at this failure, so the free memory is approximate.";
  return { parts: parts.filter(({ bytes }) => bytes > 0), used: inState("used"), capacity, oom, caveat };
}
