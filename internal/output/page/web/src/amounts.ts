// How much each row had in use at a moment, and over time.

import { at, cached, data, groupBy, type Row, sum } from "./data";
import { columnAt, covers, points, slotOf, timeOf } from "./moments";
import type { Moment } from "./state";

export interface Amount {
  objects: number;
  bytes: number;
}

export interface Holding extends Amount {
  row: Row;
  /** A position among the holders, if those were asked for. */
  holder?: number;
  /** What is known of the layer, if that is not the row's. */
  layer?: string[];
}

export const isSomething = ({ objects, bytes }: Amount) => objects !== 0 || bytes !== 0;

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

function heldIn(row: Row, last: number): Holding {
  const held = { row, objects: 0, bytes: 0 };
  replay(row, (column, objects, bytes) => {
    if (column > last) return false;
    held.objects = objects;
    held.bytes = bytes;
    return true;
  });
  return held;
}

export function namedHolding(row: Row, slot: number): Holding {
  const [objects, bytes] = at(row.named, slot);
  return { row, objects, bytes: Math.max(bytes, 0) };
}

/** Returns one holding for each row, even if it is empty. */
export function heldAt(rows: Row[], moment: Moment): Holding[] {
  const [column, slot] = [columnAt(timeOf(moment)), slotOf(moment)];
  return rows.map((row) => (covers(moment, row) ? namedHolding(row, slot) : heldIn(row, column)));
}

/** Objects have no known size, so they are measured by their number. */
export const measure = ({ row, objects, bytes }: Holding) => (row.space === "objects" ? objects : bytes);

/** Returns the measure of some rows together, at each tick. */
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
  for (let i = 1; i < steps.length; i++) steps[i] = at(steps, i) + at(steps, i - 1);
  return steps;
}

/** Returns the measure of some rows together, at each point of the timeline. */
export function overTime(rows: Row[]): number[] {
  const ticks = history(rows);
  return points().map(({ moment, time }) => {
    if (moment.kind === "time") return at(ticks, moment.column);
    const [covered, column] = [rows.filter((row) => covers(moment, row)), columnAt(time)];
    const others =
      covered.length < rows.length ? at(ticks, column) - sum(covered, (row) => measure(heldIn(row, column))) : 0;
    return sum(heldAt(covered, moment), measure) + others;
  });
}

/** Returns the most that a row is known to have held. */
export const mostHeld = cached((row: Row) => {
  const part = row.space === "objects" ? 0 : 1;
  let most = Math.max(...row.named.map((pair) => pair[part]));
  replay(row, (_, objects, bytes) => {
    most = Math.max(most, part === 0 ? objects : bytes);
  });
  return most;
});

/** Returns when a moment came for a row, which is earlier than for the job if there are several peaks or failures. */
function timeFor(row: Row, moment: Moment): number {
  if (!covers(moment, row) || moment.kind === "end") return timeOf(moment);
  const { run } = at(data.processes, row.process);
  return timeOf(moment.kind === "peak" ? { kind: "peak", device: row.device } : { kind: "failure", run });
}

/**
 * Returns the minimum age of a row's oldest block. Single allocations are not recorded, but if n blocks are
 * in use, the oldest is at least as old as the nth latest allocation.
 */
export function age(row: Row, moment: Moment): number {
  const { objects } = at(heldAt([row], moment), 0);
  if (objects <= 0) return 0;
  const now = timeFor(row, moment);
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
