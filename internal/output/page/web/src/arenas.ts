// Where a caching allocator's blocks lie in its arenas, and which of them keep the rest from being released.

import { type Amount, totalOf } from "./amounts";
import { drawArena, type Sheet, usedOf } from "./arena";
import { requestBox } from "./bars";
import { lineColour } from "./colours";
import { type ArenaMap, at, best, data, groupBy, none, sum } from "./data";
import { type Child, fill, h, muted, number, section, size } from "./dom";
import * as format from "./format";
import { isOwnPeak } from "./moments";
import { categoryOf, deviceName, type Line, label, lineOf, processName } from "./names";
import { highlighted } from "./search";
import { lastMoment } from "./selection";
import { filters, passes, state, watch } from "./state";
import { lineCell } from "./table";

const maxMaps = 4;
const maxBlockers = 5;
/** Arenas are laid out in about this many rows. */
const rowsOfArenas = 5;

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
  // A map has no sure category for a block, so a line is one row.
  const placeOf = ({ frame, node }: Line) => (node === none ? frame : node);
  return [...groupBy(blocks, ({ stack }) => placeOf(lineOf(stack))).values()]
    .map((own) => ({
      line: lineOf((best(own, ({ stranded }) => stranded) ?? at(own, 0)).stack),
      ...totalOf(own),
      stranded: sum(own, ({ stranded }) => stranded),
    }))
    .sort((a, b) => b.stranded - a.stranded)
    .slice(0, maxBlockers);
}

function blockerTable(all: Blocker[]): HTMLElement {
  const headings = ["Blocks that prevent release", "Count", "Bytes", "Cache not released"].map((name) =>
    h("th", { scope: "col" }, name),
  );
  const rows = all.map(({ line, objects, bytes, stranded }) => {
    const cells = [number(objects), size(bytes), size(stranded)].map((n) => h("td", {}, n));
    return h(
      "tr",
      {},
      lineCell(line, lineColour(line, "device"), line.caller ? `from ${label(line.caller)}` : ""),
      cells,
    );
  });
  return h("table", { class: "blockers" }, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows));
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
    isInOnePiece(map) && reserved > used ? ": the cache is not very fragmented." : ".",
    data.attached && " Arenas from before the attach are not known.",
    unlisted > 0 && ` The smallest arenas, ${format.bytes(unlisted)} in all, are not drawn.`,
  ];
}

function drawMap(map: ArenaMap, isDimmed: Sheet["isDimmed"]): HTMLElement {
  const moment = map.atFailure ? "failure" : isOwnPeak() ? "device's peak" : "peak";
  const request = map.atFailure && !map.stale && data.ooms.find((s) => s.process === map.process && !s.pinned)?.size;
  const reserved = map.reserved[1];
  const scale = Math.max(map.arenas[0]?.size ?? 1, reserved / rowsOfArenas, Math.min(request || 0, reserved));
  const listed = isInOnePiece(map) ? [] : blockers(map);
  const worst = listed.find(({ stranded, bytes }) => stranded > bytes && stranded > reserved / 4)?.line;
  const detail = h(
    "p",
    { class: "muted detail", role: "status" },
    "Point at an arena to name its blocks. Arrows move, and a click or Enter marks the line.",
  );
  const sheet = { scale, worst, isDimmed, detail };
  const drawn = map.arenas.map((arena, i) => drawArena(arena, sheet, `arena ${data.maps.indexOf(map)} ${i}`, i === 0));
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
        h("div", { class: "arenas", role: "application", "aria-label": "The arenas, to scale" }, drawn),
        !!request && requestBox(0, Math.min(request, scale), scale, request, request > scale ? " →" : ", to scale"),
        detail,
      ),
      listed.length > 0 && h("div", {}, blockerTable(listed)),
    ),
  );
}

export function arenas(): HTMLElement {
  const element = section("arenas", "Arenas");
  watch([...filters, "selection", "search", "line", "stackBy"], () => {
    const maps = state.space === "device" ? data.maps.filter(passes) : [];
    // Only the peak and the failure have maps, and the failure says more unless the peak was asked for.
    const atFailure = lastMoment(state.selection).kind !== "peak" && maps.some((map) => map.atFailure);
    const chosen = maps.filter((map) => map.atFailure === atFailure).sort((a, b) => b.reserved[1] - a.reserved[1]);
    const found = highlighted();
    const inCategory = new Set(
      data.rows.filter((row) => categoryOf(row) === state.category).map((row) => at(data.stacks, row.stack).shown),
    );
    const isDimmed = (stack: number) =>
      (found !== undefined && !found.stack(stack)) ||
      (state.category !== "" && !inCategory.has(at(data.stacks, stack).shown));
    fill(
      element,
      chosen.slice(0, maxMaps).map((map) => drawMap(map, isDimmed)),
      chosen.length > maxMaps &&
        muted(`Choose a process or a device to see ${format.count(chosen.length - maxMaps, "more map")}.`),
      data.moreMaps > 0 && muted(`The page leaves out ${format.count(data.moreMaps, "more map")} to stay small.`),
    );
  });
  return element;
}
