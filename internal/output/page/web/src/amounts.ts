// How much each row had in use at a moment, and over time.

import { at, cached, data, groupBy, type Row, sum } from "./data";
import { duration, type Moment, type Selection } from "./state";

export interface Amount {
  objects: number;
  bytes: number;
}

export interface Holding extends Amount {
  row: Row;
}

export const bytesOf = (all: Amount[]) => sum(all, ({ bytes }) => bytes);

export const totalOf = (all: Amount[]): Amount => ({ objects: sum(all, (a) => a.objects), bytes: bytesOf(all) });

/** Visits a row's totals at each column where they change, until visit returns false. */
function replay(row: Row, visit: (column: number, objects: number, bytes: number, allocated: number) => unknown): void {
  const { changes, size } = row;
  let column = 0;
  let objects = 0;
  let beyond = 0;
  let allocated = 0;
  // This loop takes most of the time on a large page, so it skips the bounds check of at().
  for (let i = 0; i < changes.length; i += 4) {
    column += changes[i] as number;
    objects += changes[i + 1] as number;
    beyond += changes[i + 2] as number;
    allocated += changes[i + 3] as number;
    // After lost events, an allocator's blocks may exceed its arenas. The profiles show no cache then.
    if (visit(column, objects, Math.max(objects * size + beyond, 0), allocated) === false) return;
  }
}

export function heldAt(row: Row, moment: Moment): Holding {
  if (moment.kind !== "time") {
    const [objects, bytes] = row[moment.kind];
    return { row, objects, bytes: Math.max(bytes, 0) };
  }
  const held = { row, objects: 0, bytes: 0 };
  replay(row, (column, objects, bytes) => {
    if (column > moment.column) return false;
    held.objects = objects;
    held.bytes = bytes;
    return true;
  });
  return held;
}

/** Returns what is held at a moment, or what was gained across a range. */
export function holdings(rows: Row[], selection: Selection): Holding[] {
  const all = rows.map((row) => {
    if (selection.kind !== "range") return heldAt(row, selection);
    if (!row.grows) return { row, objects: 0, bytes: 0 };
    const before = heldAt(row, { kind: "time", column: selection.from });
    const after = heldAt(row, { kind: "time", column: selection.to });
    return { row, objects: after.objects - before.objects, bytes: after.bytes - before.bytes };
  });
  return all.filter(({ objects, bytes }) => objects !== 0 || bytes !== 0);
}

/** Objects have no known size, so they are measured by their number. */
export const measure = ({ row, objects, bytes }: Holding) => (row.space === "objects" ? objects : bytes);

function accumulate(steps: Float64Array): Float64Array {
  for (let i = 1; i < steps.length; i++) steps[i] = at(steps, i) + at(steps, i - 1);
  return steps;
}

/** Returns the measure of some rows together, at each column. */
export function history(rows: Row[]): Float64Array {
  const steps = new Float64Array(data.times.length);
  for (const row of rows) {
    let before = 0;
    replay(row, (column, objects, bytes) => {
      const now = row.space === "objects" ? objects : bytes;
      steps[column] = (steps[column] as number) + now - before;
      before = now;
    });
  }
  return accumulate(steps);
}

export function hostHistory(processes: number[], measure: "resident" | "sampled"): Float64Array {
  const steps = new Float64Array(data.times.length);
  for (const changes of processes.map((process) => at(data.processes, process)[measure])) {
    for (let i = 0, column = 0; i < changes.length; i += 2) {
      column += at(changes, i);
      steps[column] = at(steps, column) + at(changes, i + 1);
    }
  }
  return accumulate(steps);
}

/** Returns the most that a row is known to have held. */
export const mostHeld = cached((row: Row) => {
  const part = row.space === "objects" ? 0 : 1;
  let most = Math.max(row.end[part], row.peak[part], row.failure[part]);
  replay(row, (_, objects, bytes) => {
    most = Math.max(most, part === 0 ? objects : bytes);
  });
  return most;
});

/** Returns the last column that is not after a time, as `export --at` does. */
export function columnAt(time: number): number {
  let [low, high] = [0, data.times.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (at(data.times, middle) <= time) low = middle;
    else high = middle - 1;
  }
  return low;
}

function timeOf(row: Row, moment: Moment): number {
  if (moment.kind === "time") return at(data.times, moment.column);
  if (moment.kind === "peak") return at(data.devices, row.device).peakTime;
  if (moment.kind === "end") return duration();
  // A failure's moment covers all processes of its recording, which are those that held anything then.
  const own = data.ooms.find(({ process }) => process === row.process);
  return own?.time ?? Math.min(...data.ooms.map(({ time }) => time));
}

/**
 * Returns the minimum age of a row's oldest block. Single allocations are not recorded, but if n blocks are
 * in use, the oldest is at least as old as the nth latest allocation.
 */
export function age(row: Row, moment: Moment): number {
  const { objects } = heldAt(row, moment);
  if (objects <= 0) return 0;
  const now = timeOf(row, moment);
  const last = moment.kind === "time" ? moment.column : columnAt(now) + 1;
  let total = 0;
  replay(row, (column, _objects, _bytes, allocated) => {
    if (column <= last) total = allocated;
    return column <= last;
  });
  let born = now;
  replay(row, (column, _objects, _bytes, allocated) => {
    if (allocated > total - objects) born = at(data.times, column);
    return allocated <= total - objects;
  });
  return Math.max(Math.min(now, at(data.processes, row.process).ended) - born, 0);
}

/** A size is not exact if its stack had so many sizes that the recording rounded them. */
export const hasExactSize = ({ row, objects, bytes }: Holding) => row.size > 0 && objects * row.size === bytes;

/** Returns the blocks of the one size that holds the most bytes, if there are several. */
export function commonSize(held: Holding[]): (Amount & { size: number }) | undefined {
  return [...groupBy(held.filter(hasExactSize), ({ row }) => row.size)]
    .map(([size, all]) => ({ size, ...totalOf(all) }))
    .filter(({ objects }) => objects > 1)
    .sort((a, b) => b.bytes - a.bytes)[0];
}
