// Where a caching allocator's blocks lie in its arenas, and which of them keep the rest from being released.

import { type Amount, totalOf } from "./amounts";
import { requestBox, share } from "./bars";
import { blockerColour, lineColour } from "./colours";
import { type ArenaMap, data, groupBy, sum } from "./data";
import { type Child, fill, h, muted, number, section, size } from "./dom";
import * as format from "./format";
import { deviceName, type Line, label, lineOf, processName } from "./names";
import { type Matches, matches } from "./search";
import { filters, passes, state, watch } from "./state";
import { lineCell } from "./table";

const maxMaps = 4;
const maxBlockers = 5;
/** Arenas are laid out in about this many rows. */
const rowsOfArenas = 5;

type Arena = ArenaMap["arenas"][number];

const usedOf = (arena: Arena) => sum(arena.pieces, ([, , , bytes]) => bytes);

/** The blocks from one line that keep arenas from being released. */
interface Blocker extends Amount {
  line: Line;
  stranded: number;
}

/** Shares each arena's free bytes evenly among its blocks, as the finding does. */
function blockers(map: ArenaMap): Blocker[] {
  const blocks = map.arenas.flatMap((arena) => {
    const free = arena.size - usedOf(arena);
    const each = Math.floor(free / sum(arena.pieces, ([, , objects]) => objects));
    const pieces = free > 0 ? arena.pieces : [];
    return pieces.map(([, , objects, bytes, stack]) => ({ stack, objects, bytes, stranded: each * objects }));
  });
  return [...groupBy(blocks, ({ stack }) => lineOf(stack))]
    .map(([line, own]) => ({ line, ...totalOf(own), stranded: sum(own, ({ stranded }) => stranded) }))
    .sort((a, b) => b.stranded - a.stranded)
    .slice(0, maxBlockers);
}

type Paint = (line: Line) => string;

function blockerTable(all: Blocker[], paint: Paint): HTMLElement {
  const headings = ["Blocks that prevent release", "Count", "Bytes", "Cache not released"].map((name) =>
    h("th", { scope: "col" }, name),
  );
  const rows = all.map(({ line, objects, bytes, stranded }) => {
    const cells = [number(objects), size(bytes), size(stranded)].map((n) => h("td", {}, n));
    return h("tr", {}, lineCell(line, paint(line)), cells);
  });
  return h("table", { class: "blockers" }, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows));
}

function drawArena(arena: Arena, scale: number, paint: Paint, found: Matches | undefined): HTMLElement {
  const pieces = arena.pieces.map(([offset, length, objects, bytes, stack]) => {
    const line = lineOf(stack);
    const words = `${format.bytes(bytes)}${objects > 1 ? ` in ${format.count(objects, "block")}` : ""} ${label(line.frame)}`;
    const classes = [found && !found.stack(stack) && "dimmed", 2 * bytes < length && "sparse"];
    // A block that is widened to be seen must stay inside its arena.
    const left = `min(${share(offset, arena.size)}, max(100% - 5px, 0%))`;
    const style = `left:${left};width:${share(length, arena.size)};--colour:${paint(line)}`;
    return h("i", { style, title: words, class: classes.filter(Boolean).join(" ") }, length > scale / 8 && words);
  });
  const title = `An arena of ${format.bytes(arena.size)}, with ${format.bytes(arena.size - usedOf(arena))} cached`;
  return h("div", { class: "arena hatched", style: `width:calc(${share(arena.size, scale)} - 4px)`, title }, pieces);
}

/** If nearly all of the cache is in one piece, no block causes fragmentation, so none is listed. */
function isInOnePiece({ largestGap, reserved, blocks, process }: ArenaMap): boolean {
  const hasFinding = data.findings.some((f) => f.kind === "fragmentation" && f.process === process);
  return !hasFinding && largestGap >= 0.9 * (reserved[1] - blocks[1]);
}

function inWords(map: ArenaMap): Child[] {
  const [[arenas, reserved], [blocks, used]] = [map.reserved, map.blocks];
  const unlisted = reserved - sum(map.arenas, (arena) => arena.size);
  return [
    size(reserved),
    ` in ${format.count(arenas, "arena")}: `,
    size(used),
    ` used by ${format.count(blocks, "block")}, and `,
    size(reserved - used),
    " cached (hatched), of which the largest piece is ",
    size(map.largestGap),
    isInOnePiece(map) ? ": the cache is not very fragmented." : ".",
    data.attached && " Arenas from before the attach are not known.",
    unlisted > 0 && ` The smallest arenas, ${format.bytes(unlisted)} in all, are not drawn.`,
  ];
}

function drawMap(map: ArenaMap, found: Matches | undefined): HTMLElement {
  const moment = map.atFailure ? "failure" : "peak";
  const request = map.atFailure && !map.stale && data.ooms.find((s) => s.process === map.process && !s.pinned)?.size;
  const reserved = map.reserved[1];
  const scale = Math.max(map.arenas[0]?.size ?? 1, reserved / rowsOfArenas, Math.min(request || 0, reserved));
  const listed = isInOnePiece(map) ? [] : blockers(map);
  const worst = listed.find(({ stranded, bytes }) => stranded > bytes && stranded > reserved / 4)?.line;
  const paint = (line: Line) => (line === worst ? blockerColour : lineColour(line));
  const drawn = map.arenas.map((arena) => drawArena(arena, scale, paint, found));
  return h(
    "div",
    { class: "map" },
    h(
      "h3",
      {},
      `${map.allocator}'s arenas at ${map.stale ? "an earlier" : "the"} ${moment}`,
      h("small", {}, ` ${processName(map.process)}, ${deviceName(map.device)}, at ${format.time(map.time)}`),
    ),
    h("p", {}, inWords(map)),
    h(
      "div",
      { class: listed.length > 0 ? "beside" : undefined },
      h(
        "div",
        {},
        h("div", { class: "arenas", role: "img", "aria-label": "The arenas, to scale" }, drawn),
        !!request &&
          requestBox(`width:${share(Math.min(request, scale), scale)}`, request, request > scale ? " →" : ", to scale"),
      ),
      listed.length > 0 && h("div", {}, blockerTable(listed, paint)),
    ),
  );
}

export function arenas(): HTMLElement {
  const element = section("arenas", "Arenas");
  watch([...filters, "selection", "search", "stackBy"], () => {
    const maps = state.space === "device" ? data.maps.filter(passes) : [];
    const atFailure = state.selection.kind === "failure" && maps.some((map) => map.atFailure);
    const chosen = maps.filter((map) => map.atFailure === atFailure).sort((a, b) => b.reserved[1] - a.reserved[1]);
    const found = matches();
    const hadFocus = element.contains(document.activeElement);
    fill(
      element,
      chosen.slice(0, maxMaps).map((map) => drawMap(map, found)),
      chosen.length > maxMaps &&
        muted(`Choose a process or a device to see ${format.count(chosen.length - maxMaps, "more map")}.`),
      data.moreMaps > 0 && muted(`The page leaves out ${format.count(data.moreMaps, "more map")} to stay small.`),
    );
    if (hadFocus) element.focus({ preventScroll: true });
  });
  return element;
}
