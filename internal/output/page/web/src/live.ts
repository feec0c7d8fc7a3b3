// A page that a server gave keeps fetching itself, and says where the final report will be.

import { type Data, data, unpack } from "./data";
import { fill, h } from "./dom";

const leastPause = 3000; // milliseconds
/** The page takes at most this share of the server's time, as a divisor. */
const serverShare = 10;

const status = h("span", { role: "status" });

export function liveNote(): HTMLElement | undefined {
  if (!data.server) return undefined;
  const { finalPage } = data.server;
  return h(
    "p",
    { id: "live", class: "muted" },
    fill(status, "The recording is in progress, and this page updates itself. "),
    finalPage
      ? ["The final report is written at the end of the run, to ", h("code", {}, finalPage), ". "]
      : "No final report will be written. ",
    h("a", { href: "debug/pprof/" }, "Profiles for pprof"),
  );
}

/** An update would take away a drag, an open menu or selected text. */
const isInUse = () =>
  document.querySelector("main :active") !== null ||
  document.querySelector(CSS.supports("selector(:open)") ? "select:open" : "select:focus") !== null ||
  (getSelection()?.toString() ?? "") !== "";

async function fetchData(): Promise<Data> {
  // fetch refuses an address that has a password in it. The browser sends the password anyway.
  const response = await fetch(location.origin + location.pathname, { cache: "no-store" });
  if (!response.ok) throw new Error((await response.text()).trim());
  return unpack(new DOMParser().parseFromString(await response.text(), "text/html"));
}

export async function keepUpdating(show: (newer: Data) => void): Promise<void> {
  for (let took = 0; data.server; ) {
    await new Promise((resume) => setTimeout(resume, Math.max(leastPause, serverShare * took)));
    if (document.hidden) continue;
    const began = performance.now();
    const newer = await fetchData().catch((error: Error) => {
      const why =
        error instanceof TypeError
          ? "The run has ended, or vramprof cannot be reached"
          : `vramprof says: ${error.message}`;
      fill(status, h("strong", {}, `${why}. This page shows the last state that it got. `));
    });
    if (newer && !isInUse()) show(newer);
    took = performance.now() - began;
  }
}
