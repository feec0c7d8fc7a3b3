// The findings, as text at the top of the page.

import { at, type CallPath, data, type Finding, none } from "./data";
import { button, type Child, h, section } from "./dom";
import { type Evidence, evidenceOf } from "./evidence";
import * as format from "./format";
import { deviceName, frameOf, fullLabel, outward, processName, source } from "./names";
import { largestSites, peakInWords } from "./outline";
import { set } from "./state";

function frameItem(node: number): HTMLElement {
  const frame = frameOf(node);
  return h("li", { title: fullLabel(frame) }, h("b", {}, frame.name), " ", source(frame));
}

/** Starts at the user's own line. A click shows the other frames. */
function stackOf({ stack, leading }: CallPath, caption: string | false): HTMLElement {
  const { shown, op } = at(data.stacks, stack);
  const all = [...outward(shown)];
  const first = leading.map((position) => at(all, position));
  return h(
    "div",
    { class: "stack" },
    caption && h("small", {}, caption),
    h("ol", {}, op !== "" && op !== frameOf(shown).name && h("li", {}, `op ${op}`), first.map(frameItem)),
    all.length > first.length &&
      h(
        "details",
        {},
        h("summary", {}, `All ${all.length} frames`, !first.includes(shown) && `, down to ${frameOf(shown).name}`),
        h("ol", {}, all.map(frameItem)),
      ),
  );
}

/** Shows the evidence, for one process and device or for all. */
function link({ linkText, section, view }: Evidence, process: number, device: number): HTMLElement {
  const follow = () => {
    set({ ...view, process, device, rank: "" });
    const target = document.getElementById(section);
    target?.scrollIntoView({ block: "start" });
    target?.focus({ preventScroll: true });
  };
  return button(`${linkText} ↓`, follow, { class: "link" });
}

/** Sets the first sentence in bold, since it has the answer. */
function emphasised(text: string): Child[] {
  return text
    .replace(/(\d) ([KMGT]i)?B\b/g, "$1\u00a0$2B")
    .split(/(?<=\.) (?=[A-Z\d])/)
    .flatMap((part, i) => [i > 0 && " ", i === 0 ? h("strong", {}, part) : part]);
}

/** Returns the finding behind a failure. The largest allocation sites do not matter then. */
function causeOf({ kind, process, device }: Finding): Finding | undefined {
  if (kind !== "oom") return undefined;
  const own = data.findings.filter((f) => f.process === process && f.device === device);
  return own.find((f) => f.isRoot) ?? own.find((f) => f.kind === "fragmentation");
}

function adviceOf(advice: string[]): HTMLElement[] {
  return advice.map((text, i) => h("p", {}, h("b", {}, i === 0 ? "What to do: " : "Also: "), text));
}

function card(f: Finding): HTMLElement {
  const evidence = evidenceOf(f);
  const where = processName(f.process) + (f.device === none ? "" : `, ${deviceName(f.device)}`);
  // Another process may have caused a failure, so all processes stay visible.
  const process = f.kind === "oom" ? none : f.process;
  return h(
    "article",
    { class: "finding", "data-kind": f.kind },
    h(
      "div",
      {},
      h("h2", {}, format.sentence(f.title), f.cause !== "" && `: ${f.cause}`, h("small", {}, ` in ${where}`)),
      h("p", {}, emphasised(f.what), " ", evidence && link(evidence, process, f.device)),
      f.holder !== "" && h("p", {}, "It is held by ", h("code", {}, f.holder), "."),
      adviceOf(f.advice),
    ),
    f.root.stack !== none && stackOf(f.root, "That memory came from"),
    f.stack !== none && stackOf(f, f.kind === "oom" && "The request came from"),
    f.kind === "oom" && f.device !== none && !causeOf(f) && largestSites(f.device, "failure"),
  );
}

function verdict(): HTMLElement {
  const title = format.sentence(data.verdict || "nothing was recorded") + (data.live ? " so far" : "");
  const peak = data.devices.reduce((most, d) => Math.max(most, d.peak), 0);
  const device = peak > 0 ? data.devices.findIndex((d) => d.peak === peak) : none;
  const view = { selection: { kind: "peak" }, space: "device", search: "" } as const;
  return h(
    "article",
    { class: "finding calm" },
    h(
      "div",
      {},
      h("h2", {}, title),
      device !== none &&
        h("p", {}, peakInWords(device), link({ linkText: "Show what used it", section: "stacks", view }, none, device)),
      data.peak.what !== "" && h("p", {}, data.peak.what),
      adviceOf(data.peak.advice),
    ),
    device !== none && largestSites(device, "peak"),
  );
}

/** Returns the first finding, and the one that explains it or else the next of another kind. */
export function leading(): Finding[] {
  const first = data.findings[0];
  if (!first) return [];
  const second = causeOf(first) ?? data.findings.find((f) => f.kind !== first.kind);
  return second ? [first, second] : [first];
}

export function findings(): HTMLElement {
  const open = leading();
  const rest = data.findings.filter((f) => !open.includes(f));
  const kinds = [...new Set(rest.map((f) => f.title))].join(", ");
  return section(
    "findings",
    "Findings",
    data.findings.length === 0 && verdict(),
    ...open.map(card),
    rest.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, `${format.count(rest.length + data.moreFindings, "more finding")}: ${kinds}`),
        rest.map(card),
        data.moreFindings > 0 &&
          h(
            "p",
            { class: "note" },
            `\`vramprof report --format json\` has the other ${format.whole(data.moreFindings)}.`,
          ),
      ),
  );
}
