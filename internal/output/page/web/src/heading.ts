// The total of a view, and what the reader must know about it.

import { type Holding, measure, totalOf } from "./amounts";
import { pickedLine } from "./controls";
import { groupBy, sum } from "./data";
import { describe } from "./describe";
import { type Child, h, number, size } from "./dom";
import * as format from "./format";
import { hasSteps, snapped } from "./growth";
import { timeOf } from "./moments";
import { categoryOf, processName } from "./names";
import { leafOf } from "./search";
import type { Shown } from "./selection";
import { passesProcess, type Range, state } from "./state";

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

/** Names the filters that the view follows. */
function scope(): string {
  const { view, category, line, layer, holder } = state;
  const parts = [
    category,
    view !== "stacks" && line && pickedLine(),
    view !== "layers" && layer && `the layer ${layer}`,
    view !== "holders" && holder && `the holder ${holder}`,
  ].filter(Boolean);
  return view === "host" || parts.length === 0 ? "" : `, only ${parts.join(" and ")}`;
}

export function heading({ held, selection, ofGrownStacks }: Shown): Child[] {
  const [total, { objects }] = [sum(held, measure), totalOf(held)];
  const line = (start: string, ...end: Child[]) => [start, ...describe(selection), scope(), ": ", ...end];
  if (selection.kind === "range") return line("Growth ", amount(total, true));
  if (ofGrownStacks) return line("What the stacks that grew held ", amount(total));
  if (selection.kind !== "finding")
    return line("Total ", amount(total), isCounted() && (total === 1 ? " object" : " objects"));
  if (state.view === "host") return line("Held when the growth ended, by the lines of ", amount(total));
  const blocks = !isCounted() && objects > 0 ? [" in ", number(objects), objects === 1 ? " block" : " blocks"] : [];
  return line("In ", amount(total), ...blocks);
}

function aboutSteps(range: Range, unsnapped: number[]): Child[] {
  const steps = snapped(range);
  if (!steps) {
    return [
      state.snap &&
        hasSteps() &&
        "This range is too short to snap to steps, or outside them, so it includes temporaries. ",
    ];
  }
  const [[from, to], stepTime] = [
    steps.times,
    (steps.times[1] - steps.times[0]) / (steps.positions[1] - steps.positions[0]),
  ];
  const isCut = Math.max(from - timeOf(range.from), timeOf(range.to) - to) > stepTime;
  const others =
    unsnapped.length > 3 ? format.count(unsnapped.length, "more program") : unsnapped.map(processName).join(" and ");
  return [
    "This compares the least that each stack held in the two steps, so it leaves temporaries out. ",
    !steps.isDense && "Only some steps were recorded, so it can be off by what one step keeps. ",
    others !== "" &&
      h("strong", {}, `The figures of ${others} do include temporaries, because no steps are known there. `),
    isCut && h("strong", {}, "A part of your range is outside these steps. To include it, turn off “Snap to steps”. "),
  ];
}

function aboutGrowth({ held, unmeasured, unsnapped = [] }: Shown, range: Range): Child[] {
  const byStack = groupBy(held, ({ row }) => leafOf(row.stack));
  const shrunk = sum(byStack.values(), (all) => Math.min(sum(all, measure), 0));
  const hasGraph = state.view === "stacks" || state.view === "host";
  const context = sum(unmeasured, measure);
  return [
    ...(state.view === "host" ? [] : aboutSteps(range, unsnapped)),
    ...(hasGraph && shrunk < 0 ? ["The graph has the stacks that grew; others shrank by ", amount(-shrunk), ". "] : []),
    ...(context > 0
      ? ["The context and driver (", size(context), ") are left out, because they had no figure at the start. "]
      : []),
  ];
}

/** Says so if the holders are not those of the moment that the user selected. */
function aboutHolders({ selection, ofGrownStacks, reading }: Shown): Child[] {
  if (!reading) return [];
  const isOwn = selection.kind === "finding" || JSON.stringify(selection) === JSON.stringify(state.selection);
  const instead = ofGrownStacks
    ? "This is all that those stacks held then, and not their growth. "
    : "This is the nearest. ";
  const times = reading.readAt.filter(([process]) => passesProcess(process)).map(([, time]) => time);
  const span = [...new Set([Math.min(...times), Math.max(...times)].map((time) => format.time(time)))].join(" to ");
  return [
    !isOwn && h("strong", {}, "Holders are known only at some moments. ", instead),
    times.length > 0 && `Some of the names come from a walk of the heap at ${span}. `,
  ];
}

export function remarks(shown: Shown): Child[] {
  const { selection, held } = shown;
  return [...(selection.kind === "range" ? aboutGrowth(shown, selection) : byState(held)), ...aboutHolders(shown)];
}
