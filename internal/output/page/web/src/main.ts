// Puts the page together.

import "./page.css";
import { arenas } from "./arenas";
import { bars } from "./bars";
import { controls } from "./controls";
import { data, load } from "./data";
import { fill, muted, warning } from "./dom";
import { evidenceOf } from "./evidence";
import { findings, leading } from "./findings";
import { endings, header, warnings } from "./header";
import { stacks } from "./stacks";
import { type State, set, state } from "./state";
import { busySpan, timeline } from "./timeline";

/** Opens on the evidence for the first finding, with nothing else filtered out. */
function firstView(): Partial<State> {
  const first = data.findings[0];
  const evidence = first && evidenceOf(first);
  if (evidence) return { ...evidence.view, search: "" };
  const has = (space: string) => data.rows.some((row) => row.space === space && row.state === "used");
  const space = !has("device") && has("pinned") ? "pinned" : "device";
  return { space, selection: { kind: data.live || !has("device") ? "end" : "peak" } };
}

function evidence(): HTMLElement[] {
  if (data.rows.length === 0 && data.ooms.length === 0) return [];
  const top = [controls(), bars()];
  const fragmented = leading().some((f) => f.kind === "fragmentation");
  return fragmented ? [...top, arenas(), timeline(), stacks()] : [...top, timeline(), stacks(), arenas()];
}

function draw(main: HTMLElement): void {
  fill(main, header(), endings(), findings(), warnings(), evidence());
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const theme = () => (dark.matches ? "dark" : "light");
  set({ ...state, ...firstView(), zoom: busySpan(), theme: theme(), width: main.clientWidth });
  dark.addEventListener("change", () => set({ theme: theme() }));
  addEventListener("resize", () => main.clientWidth !== state.width && set({ width: main.clientWidth }));
}

const main = document.querySelector("main") as HTMLElement;
// A half-drawn page must not be mistaken for the result.
const fail = (error: unknown) => fill(main, warning(`This page cannot be drawn: ${error}. Try \`vramprof report\``));
addEventListener("error", (event) => fail(event.message));
fill(main, muted("Loading…"));
try {
  await load();
  draw(main);
} catch (error) {
  fail(error);
  console.error(error);
}
main.setAttribute("aria-busy", "false");
