// Host memory over time, and in the selection.

import { bytesOf } from "./amounts";
import { Chart } from "./chart";
import { at, data } from "./data";
import { describe } from "./describe";
import { type Child, size } from "./dom";
import { selected } from "./selection";
import { hostSeries } from "./series";
import { owners, state, watch } from "./state";

export function hostChart(): HTMLElement {
  const chart = new Chart("host", "Timeline of host memory", 120);
  watch([...owners, "view", "theme", "width"], () => chart.draw(state.view === "host" ? hostSeries() : [], false));
  watch(["selection", "snap", "zoom"], () => chart.refresh());
  return chart.element;
}

export function hostSummary(): Child[] {
  const f = state.selection.kind === "finding" && at(data.findings, state.selection.index);
  if (f && f.kind === "host_growth")
    return ["Growth of resident memory in ", ...describe(state.selection), ": ", size(f.amount[1], true)];
  const { held, unmeasured, selection } = selected("resident");
  const isRange = selection.kind === "range";
  const isKnown = isRange ? bytesOf(unmeasured) === 0 : held.length > 0;
  return [
    isRange ? "Growth of resident memory " : "Resident memory ",
    ...describe(selection),
    ": ",
    isKnown ? size(bytesOf(held), isRange) : `there is no figure for ${isRange ? "the start" : "that moment"}`,
  ];
}
