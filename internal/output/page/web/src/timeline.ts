// Memory over time, on the devices and on the host.

import { history } from "./amounts";
import { Chart } from "./chart";
import { hasCategories } from "./colours";
import { choice } from "./controls";
import { at, data } from "./data";
import { button, fill, h, muted, section } from "./dom";
import * as format from "./format";
import { followKeys, zoomIn, zoomOut, zoomTo } from "./gestures";
import { marks } from "./marks";
import { hostSeries, memorySeries } from "./series";
import { duration, filters, type State, set, state, watch } from "./state";

/** Leaves out a framework's start and exit, which can be most of a short run. */
export function busySpan(): State["zoom"] {
  const used = history(data.rows.filter((row) => row.state === "used" && row.space !== "objects"));
  const changed = data.times.filter((_, i) => i > 0 && at(used, i) !== at(used, i - 1));
  const events = [...data.failedCalls, ...data.ooms].map(({ time }) => time);
  const times = [...changed, ...events, ...data.devices.flatMap((d) => (d.peak > 0 ? [d.peakTime] : []))];
  const from = Math.min(...times);
  const to = at(used, used.length - 1) > 0 ? duration() : Math.max(...times);
  const margin = (to - from) / 25;
  const whole = !(to > from) || to - from > 0.75 * duration();
  return whole ? [0, Math.max(duration(), 1)] : [Math.max(from - margin, 0), Math.min(to + margin, duration())];
}

const titles = {
  device: "GPU memory",
  pinned: "Pinned host memory",
  objects: "Contexts, modules, graphs and mappings",
};

function caveats(): string {
  const said = [];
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
  const hostMatters = data.findings[0]?.kind === "host_growth";
  const memory = new Chart("memory", hostMatters ? 150 : 210);
  const host = new Chart("host", hostMatters ? 150 : 80, h("h3", {}, "Host memory"));
  const title = h("h3");
  const span = h("span", { id: "span", class: "muted" });
  const charts = h(
    "div",
    { id: "charts", tabindex: 0, role: "application", "aria-label": "Timeline", "aria-describedby": "keys" },
    memory.element,
    host.element,
  );
  followKeys(charts);
  watch([...filters, "stackBy", "theme", "width"], () => {
    fill(title, titles[state.space]);
    memory.draw(memorySeries(), state.space === "objects", marks());
    host.draw(hostSeries(), false);
  });
  watch(["selection", "zoom"], () => {
    const [from, to] = state.zoom.map((t) => format.time(t, (state.zoom[1] - state.zoom[0]) / 10));
    const part = state.zoom[0] > 0 || state.zoom[1] < duration();
    fill(span, part && `${from} to ${to} of ${format.time(duration())}`);
    memory.refresh();
    host.refresh();
  });
  const options: [State["stackBy"], string][] = [
    ["line", "By stack"],
    ["category", "By category"],
  ];
  return section(
    "timeline",
    "Timeline",
    h(
      "div",
      { class: "tools" },
      title,
      h("span", { class: "muted grow" }, "Click to select a moment, or drag to see the growth in a range"),
      span,
      h(
        "div",
        { class: "choice", role: "group", "aria-label": "Zoom" },
        button("Zoom in", zoomIn, { id: "zoom-in" }),
        button("Out", zoomOut, { id: "zoom-out", "aria-label": "Zoom out" }),
        button("Whole run", () => zoomTo(0, duration()), { id: "zoom-all" }),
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
    charts,
    h("p", { id: "keys", class: "muted" }, "← → PgUp PgDn Home End move; with Shift they select a range; + − 0 zoom."),
    muted(caveats()),
  );
}
