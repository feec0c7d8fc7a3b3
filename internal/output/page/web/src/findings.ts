// The findings, as text at the top of the page.

import { at, type CallPath, data, type Explanation, type Finding, type Frame, type List, none } from "./data";
import { button, type Child, h, section, size } from "./dom";
import { type Evidence, evidenceOf, follow, isAboutArenas, moreOf } from "./evidence";
import * as format from "./format";
import { deviceName, frameOf, fullLabel, outward, processName, source } from "./names";
import { largestSites, peakInWords } from "./outline";

const frameItem = (frame: Frame) => h("li", { title: fullLabel(frame) }, h("b", {}, frame.name), " ", source(frame));

/** Starts at the user's own line. A click shows the other frames. */
function stackOf({ stack, leading }: CallPath, caption: string | false, id: string): HTMLElement {
  const { shown, op } = at(data.stacks, stack);
  const all = [...outward(shown)].map(frameOf);
  const first = leading.map((frame) => at(data.frames, frame));
  return h(
    "div",
    { class: "stack" },
    caption && h("small", {}, caption),
    h("ol", {}, first.map(frameItem), op !== "" && op !== frameOf(shown).name && h("li", {}, `op ${op}`)),
    all.length > first.length &&
      h(
        "details",
        { id },
        h(
          "summary",
          {},
          `All ${all.length} frames`,
          !first.includes(frameOf(shown)) && `, down to ${frameOf(shown).name}`,
        ),
        h("ol", {}, all.map(frameItem)),
      ),
  );
}

const link = (evidence: Evidence, id: string) =>
  button(`${evidence.linkText} ↓`, () => follow(evidence), { class: "link", "data-key": `${id} ${evidence.linkText}` });

/** Keeps each number on one line with its unit. */
const unbroken = (text: string) => text.replace(/(\d) ([KMGT]i)?B\b/g, "$1\u00a0$2B");

/** Sets the first sentence in bold, since it has the answer. */
function emphasised(text: string): Child[] {
  return unbroken(text)
    .split(/(?<=\.) (?=[A-Z\d])/)
    .flatMap((part, i) => [i > 0 && " ", i === 0 ? h("strong", {}, part) : part]);
}

function listOf({ title, view, items }: List, f: Finding | undefined): HTMLElement {
  const rows = items.map(({ bytes, name, details }) =>
    h(
      "li",
      { title: `${name} ${details}` },
      size(bytes),
      h("code", {}, name),
      h("small", {}, details && ` ${details}`),
    ),
  );
  const heading = button(title, () => follow(moreOf(view, f)), { class: "link", title: "Show all of them" });
  return h("div", { "data-view": view }, h("small", {}, heading), h("ol", { class: "sites" }, rows));
}

function details({ lists, advice }: Explanation, f: Finding | undefined, sites: Child): Child[] {
  return [
    h(
      "div",
      { class: "lists" },
      sites,
      lists.map((list) => listOf(list, f)),
    ),
    h(
      "div",
      { class: "advice" },
      advice.map((text, i) => h("p", {}, h("b", {}, i === 0 ? "What to do: " : "Also: "), unbroken(text))),
    ),
  ];
}

function card(f: Finding, position: number): HTMLElement {
  const where = processName(f.process) + (f.device === none ? "" : `, ${deviceName(f.device)}`);
  const id = `finding-${position}`;
  const isFailure = f.kind === "oom";
  const isOneLine = f.root.stack !== none && f.leading.join() === f.root.leading.join();
  const needsSites = isFailure && f.device !== none && f.root.stack === none && !isAboutArenas(f);
  return h(
    "article",
    { class: "finding", "data-kind": f.kind },
    h(
      "div",
      {},
      h("h2", {}, format.sentence(f.title), f.cause !== "" && `: ${f.cause}`, h("small", {}, ` in ${where}`)),
      h(
        "p",
        {},
        emphasised(f.what),
        evidenceOf(f).flatMap((evidence) => [" ", link(evidence, id)]),
      ),
      ...details(f, f, needsSites && largestSites(f.device, "failure")),
    ),
    h(
      "aside",
      {},
      f.root.stack !== none &&
        stackOf(f.root, isOneLine ? "That memory and the request came from" : "That memory came from", `${id}-root`),
      f.stack !== none && !isOneLine && stackOf(f, isFailure && "The request came from", `${id}-stack`),
    ),
  );
}

function verdict(): HTMLElement {
  const words = data.verdict || "nothing was recorded";
  const title = format.sentence(words) + (data.live && !words.endsWith(" yet") ? " so far" : "");
  const { device } = data.peak;
  const isKnown = device !== none;
  return h(
    "article",
    { class: "finding calm" },
    h(
      "div",
      {},
      h("h2", {}, title),
      isKnown &&
        h(
          "p",
          {},
          peakInWords(device),
          link({ ...moreOf("stacks", undefined), linkText: "Show what used it" }, "peak"),
        ),
      data.peak.what !== "" && h("p", {}, data.peak.what),
      ...details(data.peak, undefined, isKnown && largestSites(device, "peak")),
    ),
  );
}

/** Only the answer is open, so that it fits on the first screen together with the device's bar. */
export function findings(): HTMLElement {
  const [answer, ...rest] = data.findings.map(card);
  const kinds = [...new Set(data.findings.slice(1).map((f) => f.title))].join(", ");
  return section(
    "findings",
    "Findings",
    answer ?? verdict(),
    rest.length > 0 &&
      h(
        "details",
        { id: "more-findings" },
        h("summary", {}, `${format.count(rest.length + data.moreFindings, "more finding")}: ${kinds}`),
        rest,
        data.moreFindings > 0 &&
          h(
            "p",
            { class: "note" },
            `\`vramprof report --format json\` has the other ${format.whole(data.moreFindings)}.`,
          ),
      ),
  );
}
