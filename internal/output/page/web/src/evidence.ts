// Where on the page a finding can be seen.

import { hasCategories, largestLines } from "./colours";
import { data, type Finding, none, type View } from "./data";
import { idOfLine, lineOf } from "./names";
import { type Selection, type State, set, unfiltered } from "./state";

export interface Evidence {
  linkText: string;
  section: string;
  view: Partial<State>;
}

/** Shows some evidence with nothing filtered out but what it asks for. */
export function follow({ section, view }: Evidence): void {
  set({ ...unfiltered, zoom: undefined, space: "device", ...view });
  const target = document.getElementById(section);
  target?.scrollIntoView({ block: "start" });
  target?.focus({ preventScroll: true });
}

function whereIs(f: Finding): Partial<State> {
  return {
    // A failure and a stray context can be about several processes.
    process: data.processes.length > 1 && f.kind !== "oom" && f.kind !== "stray_context" ? f.process : none,
    device: data.devices.length > 1 ? f.device : none,
    space: f.space === "host" ? "device" : f.space,
    view: f.space === "host" ? "host" : "stacks",
  };
}

/** Returns the links of a finding, the last of which the page opens on. An invalid free has only its stack. */
export function evidenceOf(f: Finding): Evidence[] {
  const itself: Selection = { kind: "finding", index: data.findings.indexOf(f) };
  const show = (linkText: string, section: string, selection: Selection, more: Partial<State> = {}): Evidence => ({
    linkText,
    section,
    view: { ...whereIs(f), selection, ...more },
  });
  switch (f.kind) {
    case "invalid_free":
      return [];
    case "oom":
      if (isAboutArenas(f))
        return [show("Show the blocks that prevent release", "arenas", { kind: "failure" }, marked(f.root.stack))];
      // The bar has the other processes as one part only if it is about one process.
      if (f.blamesOthers && data.processes.length > 1) {
        return [
          show("Show what all processes had", "views", { kind: "failure" }, marked(f.root.stack)),
          show("Show their share of the device", "devices", { kind: "failure" }, { process: f.process }),
        ];
      }
      return [
        ...(f.blocks.length > 0 ? [show("Show that memory", "views", itself)] : []),
        show("Show all that used the memory", f.space === "device" ? "devices" : "views", { kind: "failure" }),
      ];
    case "fragmentation":
      return data.ooms.some(({ process, device }) => process === f.process && device === f.device)
        ? [show("Show the blocks that prevent release", "arenas", { kind: "failure" }, marked(f.stack))]
        : [show("Show the cache at the end", "devices", { kind: "end" })];
    case "cache_growth":
      return [show("Show the cache, and the lines that made it", "timeline", { kind: "end" }, { category: "cached" })];
    case "stray_context":
      return [show("Show that device", "devices", { kind: "end" })];
    case "host_growth":
      return [show("Show the host memory", "views", itself, { view: "host" })];
    default:
      return [show("Show that memory", "timeline", itself)];
  }
}

const marked = (stack: number) => ({ line: stack === none ? "" : idOfLine(lineOf(stack)) });

/** Reports whether a finding is about fragmentation that a map of the arenas can show. */
export function isAboutArenas(f = data.findings[0]): boolean {
  const isCause = (other: Finding) => other === f || (f?.kind === "oom" && other.isRoot && other.process === f.process);
  return data.maps.length > 0 && data.findings.some((other) => other.kind === "fragmentation" && isCause(other));
}

/** Shows where more of an explanation's holders or layers are. */
export function moreOf(view: View, f: Finding | undefined): Evidence {
  const own = f && evidenceOf(f)[0]?.view;
  const where = own ?? { selection: { kind: "peak" }, device: data.devices.length > 1 ? data.peak.device : none };
  return { linkText: "", section: "views", view: { ...where, line: "", category: "", view } };
}

/** If one line makes most of the memory, as a call of a trainer does, only the categories tell its bands apart. */
function firstBands(): State["stackBy"] {
  const lines = [...largestLines("device").keys()];
  return 2 * new Set(lines.map(({ frame }) => frame)).size <= lines.length && hasCategories() ? "category" : "line";
}

/** Opens on the moment of the first finding, in the view that tells most about it. */
export function firstView(): Partial<State> {
  const [first, stackBy] = [data.findings[0], firstBands()];
  const { selection, space, view, process = none } = (first && evidenceOf(first).at(-1)?.view) ?? {};
  if (first && selection && space && view) {
    const listed = first.kind === "oom" && !isAboutArenas() && first.lists[0]?.view;
    return { selection, space, stackBy, view: listed || view, process: first.blamesOthers ? process : none };
  }
  const has = (space: string) => data.rows.some((row) => row.space === space && row.state === "used");
  return {
    space: !has("device") && has("pinned") ? "pinned" : "device",
    selection: { kind: data.live || !has("device") ? "end" : "peak" },
    view: data.peak.lists.some((list) => list.view === "layers") ? "layers" : "stacks",
    stackBy,
  };
}
