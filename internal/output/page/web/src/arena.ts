// One arena, drawn to scale, with the means to point at its blocks.

import { share } from "./bars";
import { lineColour } from "./colours";
import { type ArenaMap, at, best, type Piece, sum } from "./data";
import { classes, fill, h } from "./dom";
import * as format from "./format";
import { idOfLine, type Line, label, lineOf } from "./names";
import { toggle } from "./state";

type Arena = ArenaMap["arenas"][number];

export const usedOf = (arena: Arena) => sum(arena.pieces, ([, , , bytes]) => bytes);

const pieceInWords = ([, , objects, bytes, stack]: Piece) =>
  `${format.bytes(bytes)}${objects > 1 ? ` in ${format.count(objects, "block")}` : ""} ${label(lineOf(stack).frame)}`;

/** What all arenas of one map share. */
export interface Sheet {
  scale: number;
  /** The line that keeps the most cache from being released. Its blocks may be only a few pixels wide. */
  worst: Line | undefined;
  isDimmed(stack: number): boolean;
  /** Names the block that the pointer or the keys have chosen. */
  detail: HTMLElement;
}

/** The whole arena is the target, and stands for its block that is nearest to the pointer. */
function followPointer(element: HTMLElement, arena: Arena, { detail }: Sheet): void {
  let current = 0;
  const choose = (position: number) => {
    current = Math.min(Math.max(position, 0), arena.pieces.length - 1);
    for (const [i, child] of [...element.children].entries()) child.classList.toggle("chosen", i === current);
    const piece = arena.pieces[current];
    const whole = `an arena of ${format.bytes(arena.size)}, with ${format.bytes(arena.size - usedOf(arena))} cached`;
    fill(detail, piece ? [h("strong", {}, pieceInWords(piece)), `, in ${whole}`] : format.sentence(whole));
  };
  const nearest = ({ clientX }: MouseEvent) => {
    const { left, width } = element.getBoundingClientRect();
    const x = ((clientX - left) / width) * arena.size;
    choose(
      best([...arena.pieces.keys()], (i) =>
        Math.min(x - at(arena.pieces, i)[0], at(arena.pieces, i)[0] + at(arena.pieces, i)[1] - x),
      ) ?? 0,
    );
  };
  const press = () => arena.pieces.length > 0 && toggle("line", idOfLine(lineOf(at(arena.pieces, current)[4])));
  const leave = () => element.querySelector(".chosen")?.classList.remove("chosen");
  element.addEventListener("pointermove", nearest);
  element.addEventListener("click", (event) => {
    nearest(event);
    press();
  });
  element.addEventListener("focus", () => choose(current));
  element.addEventListener("pointerleave", leave);
  element.addEventListener("blur", leave);
  element.addEventListener("keydown", (event) => {
    const actions: Record<string, () => void> = {
      ArrowLeft: () => choose(current - 1),
      ArrowRight: () => choose(current + 1),
      ArrowUp: () => (element.previousElementSibling as HTMLElement | null)?.focus(),
      ArrowDown: () => (element.nextElementSibling as HTMLElement | null)?.focus(),
      Enter: press,
    };
    if (event.key in actions) event.preventDefault();
    actions[event.key]?.();
  });
}

export function drawArena(arena: Arena, sheet: Sheet, key: string, isFirst: boolean): HTMLElement {
  const pieces = arena.pieces.map((piece) => {
    const [offset, length, , bytes, stack] = piece;
    const line = lineOf(stack);
    // A block that is widened to be seen must stay inside its arena.
    const left = `min(${share(offset, arena.size)}, max(100% - 5px, 0%))`;
    const style = `left:${left};width:${share(length, arena.size)};--colour:${lineColour(line, "device")}`;
    const kinds = classes(
      sheet.isDimmed(stack) && "dimmed",
      2 * bytes < length && "sparse",
      line === sheet.worst && "blocker",
    );
    return h("i", { style, class: kinds }, length > sheet.scale / 8 && pieceInWords(piece));
  });
  const style = `width:calc(${share(arena.size, sheet.scale)} - 4px)`;
  const element = h("div", { class: "arena hatched", style, tabindex: isFirst ? 0 : -1, "data-key": key }, pieces);
  followPointer(element, arena, sheet);
  return element;
}
