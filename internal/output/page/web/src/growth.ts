// What grew across a range, from moment to moment or from step to step.

import { type Holding, heldAt, isSomething } from "./amounts";
import { at, best, data, groupBy, type Row, sum } from "./data";
import { tickAt, timeOf } from "./moments";
import { inDetail } from "./sites";
import { type Moment, passesProcess, type Range, state } from "./state";

export interface Growth {
  held: Holding[];
  /** What is left out because it had no figure at the start. It may have been there already. */
  unmeasured: Holding[];
  /** The processes that have no steps in a snapped range, and so are compared from moment to moment. */
  unsnapped?: number[];
}

const isMeasured = (row: Row) => row.state === "unexplained" || row.space === "resident";

export function growth(rows: Row[], from: Moment, to: Moment): Growth {
  // The end has what a process held before its teardown, which would look like growth after that.
  const hasEnded = (row: Row) => to.kind === "end" && at(data.processes, row.process).ended <= timeOf(from);
  const growing = rows.filter((row) => row.grows && !hasEnded(row));
  const [before, result] = [heldAt(growing, from), { held: [], unmeasured: [] } as Growth];
  heldAt(growing, to).forEach(({ row, objects, bytes }, i) => {
    const was = at(before, i);
    const list = isMeasured(row) && was.bytes === 0 ? result.unmeasured : result.held;
    list.push({ row, objects: objects - was.objects, bytes: bytes - was.bytes });
  });
  return result;
}

/** Two steps of one process, with their positions among its starts. */
export interface StepRange {
  positions: [number, number];
  times: [number, number];
  steps: [number, number];
  /** Says that each step up to there is among the starts. Otherwise a floor may be that of the step before. */
  isDense: boolean;
}

/** Returns nothing if the span lies outside the steps, or is much shorter than the distance of two starts. */
function nearestSteps(process: number, span: [number, number]): StepRange | undefined {
  const { starts } = at(data.processes, process).steps;
  const [a, b] = span.map((time) => best(starts, ([start]) => -Math.abs(start - time)));
  if (!a || !b) return undefined;
  const [dragged, snapped] = [span[1] - span[0], b[0] - a[0]];
  if (a === b || snapped > 2 * dragged) return undefined;
  const isDense = starts.slice(0, starts.indexOf(b) + 2).every(([, step], i) => step === i + 1);
  return { positions: [starts.indexOf(a), starts.indexOf(b)], times: [a[0], b[0]], steps: [a[1], b[1]], isDense };
}

export const hasSteps = () => data.processes.some(({ steps }) => steps.starts.length > 0);

/** Returns the steps that a range snaps to, which are those of the first process that has any there. */
export function snapped({ from, to }: Range): StepRange | undefined {
  for (const process of state.snap ? data.processes.keys() : []) {
    const range = passesProcess(process) && nearestSteps(process, [timeOf(from), timeOf(to)]);
    if (range) return range;
  }
  return undefined;
}

/** Compares the floors of the stacks, for each process that has steps in that time. */
export function growthInSteps(rows: Row[], { times }: StepRange): Growth {
  const { held, unmeasured } = growth(rows, tickAt(times[0]), tickAt(times[1]));
  const [chosen, unsnapped] = [new Set(rows), [] as number[]];
  const hasFloor = ({ row }: Holding) => row.state === "used" && row.space !== "host" && row.space !== "resident";
  const floors = [...groupBy(held, ({ row }) => row.process)].flatMap(([process, own]) => {
    const [first, last] = nearestSteps(process, times)?.positions ?? [];
    if (first === undefined || last === undefined) {
      if (own.some((one) => hasFloor(one) && isSomething(one))) unsnapped.push(process);
      return own;
    }
    const amounts = at(data.processes, process).steps.floors.map(({ row, rises }) => {
      const between = rises.filter(([start]) => start > first && start <= last);
      return { row: at(data.rows, row), objects: sum(between, (r) => r[1]), bytes: sum(between, (r) => r[2]) };
    });
    return [
      ...inDetail(
        amounts.filter(({ row }) => chosen.has(row)),
        own,
      ),
      ...own.filter((one) => !hasFloor(one)),
    ];
  });
  return { held: floors, unmeasured, unsnapped };
}
