// What was recorded, and every reason not to trust the numbers.

import { at, data } from "./data";
import { button, h, muted, warning } from "./dom";
import * as format from "./format";
import { duration } from "./moments";
import { set, state, watch } from "./state";

const maxRuns = 3;

/** Long paths would push the script's name out of the heading. */
const withoutFolders = (command: string) => command.replace(/(?<=^| )\/\S*\//g, "");

function themeSwitch(): HTMLElement {
  const element = button("Dark", () => set({ theme: state.theme === "dark" ? "light" : "dark" }), { id: "theme" });
  watch(["theme"], () => {
    document.documentElement.dataset.theme = state.theme;
    element.setAttribute("aria-pressed", String(state.theme === "dark"));
  });
  return element;
}

export function header(): HTMLElement {
  const first = at(data.runs, 0);
  document.title = `vramprof: ${first.command}`;
  const hosts = [...new Set(data.runs.map((run) => run.host))];
  const commands = [...new Set(data.runs.map((run) => run.command))];
  const some = (list: string[], separator: string) =>
    list.slice(0, maxRuns).join(separator) + (list.length > maxRuns ? `${separator}…` : "");
  const facts = [
    data.runs.length > 1 && format.count(data.runs.length, "recording"),
    some(hosts, ", "),
    `${new Date(first.started).toISOString().slice(0, 16).replace("T", " ")} UTC`,
    format.time(duration()) + (data.live ? " so far" : ""),
    first.source,
  ];
  return h(
    "header",
    {},
    h(
      "h1",
      {},
      h("span", {}, "vramprof "),
      h("code", { title: commands.join("\n") }, some(commands.map(withoutFolders), " ; ")),
    ),
    muted(facts.filter(Boolean).join(" · ")),
    themeSwitch(),
  );
}

export const endings = () => h("div", { id: "endings" }, data.endings.map(warning));

export const warnings = () => h("div", { id: "warnings" }, data.warnings.map(warning));

export function notes(): HTMLElement {
  const notes = data.notes.map(format.sentence);
  if (data.live && !data.server) notes.unshift("The recording was in progress when this page was written");
  if (data.foldedStacks > 0) {
    notes.push(
      `[other] combines ${format.count(data.foldedStacks, "stack")} to keep the page small. Totals are exact, and ` +
        "`vramprof export` has them all",
    );
  }
  return h(
    "div",
    { id: "notes" },
    notes.map((note) => h("p", { class: "note" }, `${note}.`)),
  );
}
