// The total of a view, and what the reader must know about it.

import { type Holding, measure, totalOf } from "./amounts";
import { data, groupBy, sum } from "./data";
import { describe } from "./describe";
import { type Child, h, number, size } from "./dom";
import * as format from "./format";
import { type StepRange, snapped } from "./growth";
import { isSame } from "./moments";
import { categoryOf } from "./names";
import { leafOf } from "./search";
import type { Shown } from "./selection";
import { state } from "./state";

const isCounted = () => state.space === "objects" && state.view !== "host";

export const amount = (n: number, signed = false) => (isCounted() ? number(n, signed) : size(n, signed));

/** A total has more than the memory in use, which is all that a peak counts. */
function byState(held: Holding[]): Child[] {
  const groups = [...groupBy(held, ({ row }) => (row.state === "used" ? "used" : categoryOf(row)))];
  if (groups.length < 2) return [];
  groups.sort(([a], [b]) => Number(b === "used") - Number(a === "used") || a.localeCompare(b));
  return [
    ...groups.flatMap(([name, all], i) => [i === 0 ? "That is " : ", ", amount(sum(all, measure)), ` ${name}`]),
    ". ",
  ];
}

export function heading({ held, selection }: Shown): Child[] {
  const total = sum(held, measure);
  const filtered = state.view !== "host" && state.category !== "" && ` of ${state.category}`;
  if (selection.kind === "range") return ["Growth", filtered, " ", ...describe(selection), ": ", amount(total, true)];
  if (selection.kind !== "finding") return ["Total", filtered, " ", ...describe(selection), ": ", amount(total)];
  const { objects } = totalOf(held);
  const blocks =
    !isCounted() && state.view !== "host" && objects > 0
      ? [" in ", number(objects), objects === 1 ? " block" : " blocks"]
      : [];
  return ["In ", ...describe(selection), filtered && `, ${state.category} only`, ": ", amount(total), ...blocks];
}

function aboutGrowth({ held, unmeasured }: Shown, steps: StepRange | undefined): Child[] {
  const byStack = groupBy(held, ({ row }) => leafOf(row.stack));
  const shrunk = sum(byStack.values(), (all) => Math.min(sum(all, measure), 0));
  const hasGraph = state.view === "stacks" || state.view === "host";
  const context = sum(unmeasured, measure);
  return [
    steps && "This compares the least that each stack held in the two steps, so it leaves temporaries out. ",
    steps && !steps.isDense && "Not every step has a tick, so it can be off by what one step keeps. ",
    ...(hasGraph && shrunk < 0 ? ["The graph has the stacks that grew; others shrank by ", amount(-shrunk), ". "] : []),
    ...(context > 0
      ? ["The context and driver (", size(context), ") are left out, because they had no figure at the start. "]
      : []),
  ];
}

/** Says so if the view cannot show what the user selected. */
function substitution({ selection }: Shown): Child {
  const wanted = state.selection;
  if (selection === wanted || state.view === "host" || selection.kind === "finding" || selection.kind === "range")
    return undefined;
  if (wanted.kind === "finding" && data.findings[wanted.index]?.space !== state.space) return undefined;
  if (wanted.kind === "range" || wanted.kind === "finding") {
    return h(
      "strong",
      {},
      "Holders are known only at some moments. This is all that the stacks that grew held then, and not their growth. ",
    );
  }
  return !isSame(selection, wanted) && h("strong", {}, "Holders are known only at some moments. This is the nearest. ");
}

export function remarks(shown: Shown): Child[] {
  const { selection, held, notes } = shown;
  const about =
    selection.kind === "range"
      ? aboutGrowth(shown, state.view === "host" ? undefined : snapped(selection))
      : byState(held);
  return [substitution(shown), ...about, ...notes.map((note) => `${format.sentence(note)}. `)];
}
