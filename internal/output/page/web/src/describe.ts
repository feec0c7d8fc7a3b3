// A selection in words.

import { at, data } from "./data";
import { type Child, h } from "./dom";
import * as format from "./format";
import { snapped } from "./growth";
import { failuresAt, isOwnPeak, peaks } from "./moments";
import { deviceName, processName } from "./names";
import { type Moment, type Selection, state } from "./state";

/** Gives on hover the exact time for `export`. */
const exactTime = (t: number, words = format.time(t, data.resolution)) =>
  h("data", { value: t, title: `${(t / format.second).toFixed(9)}s` }, words);

function peakName(device: number | undefined, context: number | undefined): string {
  const own = peaks().filter((peak) => peak.device === (device ?? peak.device));
  const where = device === undefined || device === context ? "" : ` of ${deviceName(device)}`;
  if (state.space !== "device" || state.view === "host") return `the peak of GPU memory${where.replace("of", "on")}`;
  if (!isOwnPeak()) return `the peak${where}`;
  if (own.some((peak) => peak.own === 0)) return "the device's peak (this recording has none for each process)";
  if (own.some((peak) => peak.own > 1)) return "each process's own peak";
  return `the ${state.rank === "" ? "process" : "rank"}'s own peak${where.replace("of", "on")}`;
}

/** context is the device that the text is about anyway. */
function momentName(moment: Moment, context?: number): Child {
  switch (moment.kind) {
    case "time":
      return exactTime(at(data.times, moment.column));
    case "end":
      return data.live ? "now" : "the end";
    case "peak":
      return peakName(moment.device, context);
    case "failure":
      return moment.run === undefined
        ? "the failure"
        : `the failure of ${processName(at(failuresAt(moment), 0).process)}`;
  }
}

export function describe(selection: Selection, context?: number): Child[] {
  if (selection.kind === "finding") {
    const { kind, title } = at(data.findings, selection.index);
    return [kind === "oom" ? "the cause of the failure" : `the finding “${title}”`];
  }
  if (selection.kind !== "range")
    return [!(selection.kind === "end" && data.live) && "at ", momentName(selection, context)];
  const range = snapped(selection);
  if (!range) return ["from ", momentName(selection.from), " to ", momentName(selection.to)];
  const [from, to] = range.steps.map((step, i) => exactTime(at(range.times, i), `step ${format.whole(step)}`));
  return [`in ${format.count(range.steps[1] - range.steps[0], "step")}, from `, from, " to ", to];
}
