// Puts the page together.

import "./page.css";
import { followState, fromAddress, onNavigation, restoring } from "./address";
import { arenas } from "./arenas";
import { bars } from "./bars";
import { forgetCharts } from "./chart";
import { controls } from "./controls";
import { type Data, data, replaceData, unpack } from "./data";
import { fill, focusOn, h, muted, warning } from "./dom";
import { firstView, isAboutArenas } from "./evidence";
import { findings } from "./findings";
import { endings, header, notes, warnings } from "./header";
import { keepUpdating, liveNote } from "./live";
import { forgetWatchers, set, state } from "./state";
import { timeline } from "./timeline";
import { views } from "./views";

const main = document.querySelector("main") as HTMLElement;

function evidence(): HTMLElement[] {
  if (data.rows.length === 0 && data.ooms.length === 0) return [notes()];
  const top = [controls(), bars(), notes()];
  const last = (...parts: HTMLElement[]) => h("div", { id: "last" }, parts);
  return isAboutArenas()
    ? [...top, arenas(), timeline(), last(views())]
    : [...top, timeline(), last(views(), arenas())];
}

const restore = () => restoring(() => set({ ...state, ...fromAddress(firstView()), width: main.clientWidth }));

/** Returns a function that gives a page that is drawn anew the scroll positions, open parts and text cursor of this one. */
function keepPlace(): () => void {
  const { scrollX, scrollY } = window;
  const parts = [...main.querySelectorAll<HTMLElement>("[id]")].map((e) => ({
    id: e.id,
    top: e.scrollTop,
    open: e.hasAttribute("open"),
  }));
  const { id, selectionStart, selectionEnd, dataset } = document.activeElement as HTMLInputElement;
  return () => {
    for (const { id, top, open } of parts) {
      if (open) document.getElementById(id)?.setAttribute("open", "");
      if (top > 0) document.getElementById(id)?.scrollTo(0, top);
    }
    if (dataset.key) focusOn(main, dataset.key);
    if (id === "search") (document.activeElement as HTMLInputElement).setSelectionRange?.(selectionStart, selectionEnd);
    scrollTo(scrollX, scrollY);
  };
}

function draw(newest: Data): void {
  const returnToPlace = keepPlace();
  forgetWatchers();
  forgetCharts();
  replaceData(newest);
  fill(main, header(), liveNote(), endings(), findings(), warnings(), evidence());
  followState();
  restore();
  returnToPlace();
}

// A half-drawn page must not be mistaken for the result.
function fail(error: unknown): void {
  fill(main, warning(`This page cannot be drawn: ${error}. Try \`vramprof report\``));
  console.error(error);
}

addEventListener("error", (event) => fail(event.message));
fill(main, muted("Loading…"));
try {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const followTheme = () => set({ theme: dark.matches ? "dark" : "light" });
  followTheme();
  draw(await unpack(document));
  dark.addEventListener("change", followTheme);
  addEventListener("resize", () => main.clientWidth !== state.width && set({ width: main.clientWidth }));
  onNavigation(restore);
  keepUpdating(draw).catch(fail);
} catch (error) {
  fail(error);
}
main.setAttribute("aria-busy", "false");
