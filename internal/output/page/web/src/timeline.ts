// Memory over time, on the devices and on the host.

import { Chart } from "./chart";
import { hasCategories } from "./colours";
import { checkbox, choice } from "./controls";
import { at, data, none, type Space } from "./data";
import { button, fill, h, section } from "./dom";
import * as format from "./format";
import { hasSteps } from "./growth";
import { marks } from "./marks";
import { columnAt, duration } from "./moments";
import { memorySeries } from "./series";
import { filters, type State, set, state, watch } from "./state";
import { pan, showAll, span, zoomIn, zoomOut } from "./zoom";

const titles: Partial<Record<Space, string>> = {
  device: "GPU memory",
  pinned: "Pinned host memory",
  objects: "Contexts, modules, graphs and mappings",
};

/** Calls that were made between two ticks appear together, so the reader must know how far apart those are. */
function resolution(): string {
  const [from, to] = span();
  const gaps = [0.1, 0.3, 0.5, 0.7, 0.9].map((share) => {
    const column = columnAt(from + share * (to - from));
    return (data.times[column + 1] ?? duration()) - at(data.times, column);
  });
  const typical = at(
    gaps.sort((a, b) => a - b),
    2,
  );
  return `The resolution is about ${format.time(Math.max(typical, data.resolution))}: calls within that time appear together.`;
}

function caveats(): string {
  const said = [resolution()];
  if (data.runs.length > 1) said.push("Each recording's time counts from its own start.");
  if (data.times.length < data.recordedTimes) {
    said.push(
      `Of ${format.whole(data.recordedTimes)} recorded moments, ${format.whole(data.times.length)} are shown: ` +
        "the highest and lowest of each span.",
    );
  }
  if (data.ooms.length === 0 && data.failedCalls.some(({ error }) => error === "")) {
    said.push("Some allocations ran out of memory, but every retry succeeded.");
  }
  if (data.untimedCalls > 0)
    said.push(`${format.count(data.untimedCalls, "more failure")} happened between the marked ones.`);
  return said.join(" ");
}

export function timeline(): HTMLElement {
  const memory = new Chart("memory", "Timeline", 200);
  const [title, shown, aside] = [
    h("h3"),
    h("span", { id: "span", class: "muted" }),
    h("p", { id: "caveats", class: "muted" }),
  ];
  const findingNow = () => (state.selection.kind === "finding" ? state.selection.index : none);
  let drawnFinding = none;
  const draw = () => {
    drawnFinding = findingNow();
    fill(title, titles[state.space]);
    memory.draw(memorySeries(), state.space === "objects", marks());
  };
  watch([...filters, "stackBy", "theme", "width"], draw);
  watch(["selection"], () => drawnFinding !== findingNow() && draw());
  watch(["selection", "snap", "zoom"], () => {
    const [from, to] = span();
    const [start, end] = [from, to].map((t) => format.time(t, Math.min((to - from) / 10, duration() / 100)));
    fill(shown, (from > 0 || to < duration()) && `${start} to ${end} of ${format.time(duration())}`);
    fill(aside, caveats());
    memory.refresh();
  });
  const options: [State["stackBy"], string][] = [
    ["line", "Lines"],
    ["category", "Categories"],
  ];
  return section(
    "timeline",
    "Timeline",
    h(
      "div",
      { class: "tools" },
      title,
      h("span", { class: "muted grow" }, "Click for a moment, or drag for the growth"),
      shown,
      hasSteps() &&
        checkbox(
          "snap",
          "snap",
          "Snap to steps",
          "Compare like points of two steps, so that temporaries do not count as growth",
        ),
      h(
        "div",
        { class: "choice", role: "group", "aria-label": "Zoom" },
        button("Zoom in", zoomIn, { id: "zoom-in" }),
        button("Out", zoomOut, { id: "zoom-out", "aria-label": "Zoom out" }),
        button("Whole run", showAll, { id: "zoom-all" }),
        button("←", () => pan(-0.25), { id: "pan-left", "aria-label": "Show earlier times" }),
        button("→", () => pan(0.25), { id: "pan-right", "aria-label": "Show later times" }),
      ),
      hasCategories() &&
        choice(
          "Stack by",
          options,
          "stackBy",
          () => state.stackBy,
          (stackBy) => set({ stackBy }),
        ),
    ),
    memory.element,
    h(
      "p",
      { id: "keys", class: "muted" },
      "← → PgUp PgDn Home End move; with Shift they select a range; + − 0 zoom; [ ] pan.",
    ),
    aside,
  );
}
