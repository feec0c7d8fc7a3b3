// When each moment came, and the columns of the timeline, which are the ticks, the peaks, the failures and the end.

import { at, best, cached, data, groupBy, none, type Row, slots, sum } from "./data";
import { cachedByOwners, type Moment, passes, passesProcess, rowsIn, state } from "./state";

/** Returns the last tick that is not after a time, as `export --at` does. */
export const columnAt = (time: number) => lastAt(data.times, time);

export function lastAt(times: number[], time: number): number {
  let [low, high] = [0, times.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (at(times, middle) <= time) low = middle;
    else high = middle - 1;
  }
  return low;
}

export const tickAt = (time: number): Moment => ({ kind: "time", column: columnAt(time) });

const endOf = (test: (process: number) => boolean) =>
  best(
    data.processes.filter((_, i) => test(i)),
    ({ ended }) => ended,
  )?.ended ??
  data.times.at(-1) ??
  0;

/** The timeline stops where the last teardown begins, because what follows says nothing about the program. */
export const duration = cached(() => endOf(() => true));

const endTime = cachedByOwners(() => endOf(passesProcess));

/** With a process or a rank chosen, the peak is that one's own. */
export const isOwnPeak = () => state.process !== none || state.rank !== "";

const peakSlot = () => (isOwnPeak() ? slots.ownPeak : slots.peak);

export interface Peak {
  device: number;
  time: number;
  bytes: number;
  /** How many processes are each at their own peak. It is 0 for the device's peak. */
  own: number;
}

export const peaks = cachedByOwners((): Peak[] => {
  const used = rowsIn("device").filter((row) => row.state === "used");
  return [...groupBy(used, (row) => row.device)]
    .map(([device, rows]) => {
      const own = isOwnPeak() ? data.ownPeaks.filter((p) => p.device === device && passes(p)) : [];
      const time = best(own, (p) => p.time)?.time ?? at(data.devices, device).peakTime;
      return { device, time, bytes: sum(rows, (row) => at(row.named, peakSlot())[1]), own: own.length };
    })
    .filter(({ bytes }) => bytes > 0);
});

const runOf = ({ process }: { process: number }) => at(data.processes, process).run;

export const failuresAt = (moment: Moment) =>
  moment.kind === "failure" ? data.ooms.filter((oom) => runOf(oom) === (moment.run ?? runOf(oom))) : [];

/** If a moment comes at several times, such as the peaks of several devices, this is the latest. */
export function timeOf(moment: Moment): number {
  const latest = (all: { time: number }[]) => best(all, ({ time }) => time)?.time ?? endTime();
  switch (moment.kind) {
    case "time":
      return at(data.times, moment.column);
    case "end":
      return endTime();
    case "peak":
      return latest(peaks().filter(({ device }) => device === (moment.device ?? device)));
    case "failure":
      return latest(failuresAt(moment));
  }
}

export const slotOf = ({ kind }: Moment) => (kind === "time" ? none : kind === "peak" ? peakSlot() : slots[kind]);

/** Reports whether a row has an exact figure for a moment. For any other row, the tick before stands in. */
export function covers(moment: Moment, row: Row): boolean {
  switch (moment.kind) {
    case "time":
      return false;
    case "end":
      return true;
    case "peak":
      return row.space === "device" && row.device === (moment.device ?? row.device) && passesProcess(row.process);
    case "failure":
      return row.device !== none && runOf(row) === (moment.run ?? runOf(row));
  }
}

export interface Point {
  time: number;
  moment: Moment;
}

export const namedPoints = cachedByOwners((): Point[] => {
  const moments: Moment[] = [
    ...peaks().map(({ device }, _, all): Moment => (all.length > 1 ? { kind: "peak", device } : { kind: "peak" })),
    ...data.ooms
      .filter(passes)
      .map((oom): Moment => (data.runs.length > 1 ? { kind: "failure", run: runOf(oom) } : { kind: "failure" })),
    { kind: "end" },
  ];
  return moments.map((moment) => ({ moment, time: Math.min(timeOf(moment), endTime()) }));
});

/** An event gets the time of the tick before it, so a tick comes before a named moment with the same time. */
export const points = cachedByOwners((): Point[] => {
  const ticks = data.times.map((time, column): Point => ({ time, moment: { kind: "time", column } }));
  return [...ticks.filter(({ time }) => time < endTime()), ...namedPoints()].sort((a, b) => a.time - b.time);
});

export const pointTimes = cachedByOwners(() => points().map(({ time }) => time));

const isSame = (a: Moment, b: Moment) => JSON.stringify(a) === JSON.stringify(b);

/** Returns a moment's position among the points, or none if it has no column of its own. */
export function exactPosition(moment: Moment): number {
  const time = Math.min(timeOf(moment), endTime());
  return points().findIndex((point) => point.time === time && isSame(point.moment, moment));
}

export function positionOf(moment: Moment): number {
  const exact = exactPosition(moment);
  return exact === none ? lastAt(pointTimes(), timeOf(moment)) : exact;
}
