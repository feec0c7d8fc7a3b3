// Where on the page a finding can be seen.

import { history, hostHistory } from "./amounts";
import { at, data, type Finding, none, type Row } from "./data";
import { label, lineOf } from "./names";
import type { Selection, State } from "./state";

export interface Evidence {
  linkText: string;
  section: string;
  view: Pick<State, "selection" | "space" | "search">;
}

/** Selects the largest rise. If memory rises and falls repeatedly, that is one of the rises. */
function largestRise(values: Float64Array, floor = 0): Selection {
  let [low, from, to] = [none, 0, 0];
  values.forEach((value, column) => {
    if (value < floor) return;
    if (low === none || value <= at(values, low)) low = column;
    if (value - at(values, low) > at(values, to) - at(values, from)) [from, to] = [low, column];
  });
  return to > from ? { kind: "range", from, to } : { kind: "end" };
}

function rowsOf(f: Finding): Row[] {
  const own = data.rows.filter(
    (row) => row.process === f.process && row.space === f.space && (f.device === none || row.device === f.device),
  );
  if (f.stack === none) return own.filter((row) => row.state === "unexplained");
  return own.filter((row) => at(data.stacks, row.stack).shown === at(data.stacks, f.stack).shown);
}

/** An invalid free has no evidence but its stack. */
export function evidenceOf(f: Finding): Evidence | undefined {
  const search = f.stack === none ? "" : label(lineOf(f.stack).frame);
  const show = (linkText: string, section: string, selection: Selection, term = search): Evidence => ({
    linkText,
    section,
    view: { selection, space: f.space, search: term },
  });
  switch (f.kind) {
    case "invalid_free":
      return undefined;
    case "oom":
      return show("Show what used the memory", f.space === "device" ? "devices" : "stacks", { kind: "failure" }, "");
    case "fragmentation":
      return data.ooms.some(({ process, device }) => process === f.process && device === f.device)
        ? show("Show the blocks that prevent release", "arenas", { kind: "failure" })
        : show("Show the cache at the end", "devices", { kind: "end" });
    case "cache_growth":
      return show("Compare reserved and used memory", "timeline", { kind: "end" }, "");
    case "stray_context":
      return show("Show that device", "devices", { kind: "end" }, "");
    case "host_growth":
      if (f.space === "pinned") return show("Show the pinned memory", "timeline", largestRise(history(rowsOf(f))));
      return show("Compare host and GPU memory", "timeline", largestRise(hostHistory([f.process], "resident"), 1));
    case "unexplained_growth":
      return show("Show the growth", "timeline", largestRise(history(rowsOf(f)), 1));
    case "freed_late":
      return show("Show one period of growth", "timeline", largestRise(history(rowsOf(f))));
    default:
      return show("Show the growth", "timeline", largestRise(history(rowsOf(f))));
  }
}
