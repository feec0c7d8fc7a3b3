// The memory that the selection stands for. All views draw this, so they cannot disagree.

import { bytesOf, type Holding, heldAt, isSomething, measure, totalOf } from "./amounts";
import { at, best, data, type Finding, type HeldPiece, none, type Reading, type Space, slots, sum } from "./data";
import { type Growth, growth, growthInSteps, snapped } from "./growth";
import { passesLayer } from "./layers";
import { slotOf, tickAt, timeOf } from "./moments";
import { categoryOf, idOfLine, lineOf } from "./names";
import { inDetail, rowsOfSite, siteOf } from "./sites";
import { cachedByOwners, type Moment, passes, rowsIn, type Selection, state } from "./state";

const heldPieces = (pieces: HeldPiece[]): Holding[] =>
  pieces.map(([row, holder, objects, bytes]) => ({ row: at(data.rows, row), holder, objects, bytes }));

const amountsOf = (f: Finding): Holding[] =>
  f.sites.map(([row, objects, bytes]) => ({ row: at(data.rows, row), objects, bytes }));

export const rowsOfFinding = (f: Finding) =>
  [...new Set(amountsOf(f).map(({ row }) => siteOf(row)))].flatMap(rowsOfSite);

/** Returns the moment at which a finding's stacks came nearest to the finding's amount. */
function nearestMoment(f: Finding): Moment {
  if (f.kind === "oom") return { kind: "failure" };
  const [rows, wanted] = [rowsOfFinding(f), sum(amountsOf(f), measure)];
  const moments: Moment[] = [{ kind: "end" }, { kind: "peak" }, tickAt(f.period[1])];
  if (data.ooms.length > 0) moments.splice(1, 0, { kind: "failure" });
  return best(moments, (moment) => -Math.abs(sum(heldAt(rows, moment), measure) - wanted)) ?? { kind: "end" };
}

const nearestMoments = cachedByOwners(() => new Map<Finding, Moment>());

function momentOfFinding(f: Finding): Moment {
  const moment = nearestMoments().get(f) ?? nearestMoment(f);
  nearestMoments().set(f, moment);
  return moment;
}

/** The moment that a selection ends at. */
export function lastMoment(s: Selection): Moment {
  if (s.kind === "finding") return momentOfFinding(at(data.findings, s.index));
  if (s.kind !== "range") return s;
  const steps = snapped(s);
  return steps ? tickAt(steps.times[1]) : s.to;
}

export interface Shown extends Growth {
  /** It is not the user's selection if that has no figures of the kind that was asked for. */
  selection: Selection;
  /** Set if the holders come from one. ofGrownStacks says that it has only the stacks that grew in the user's selection. */
  reading?: Reading;
  ofGrownStacks?: boolean;
}

export function selected(space: Space): Shown {
  let { selection } = state;
  const shown = (found: Growth) => ({ ...found, held: found.held.filter(isSomething), selection });
  if (selection.kind === "finding") {
    const f = at(data.findings, selection.index);
    if (f.space === space) {
      const held = [...heldPieces(f.blocks), ...inDetail(amountsOf(f), heldAt(rowsOfFinding(f), momentOfFinding(f)))];
      return shown({ held: held.filter(({ row }) => passes(row)), unmeasured: [] });
    }
    selection = momentOfFinding(f);
  }
  if (selection.kind !== "range") return shown({ held: heldAt(rowsIn(space), selection), unmeasured: [] });
  const steps = snapped(selection);
  return shown(steps ? growthInSteps(rowsIn(space), steps) : growth(rowsIn(space), selection.from, selection.to));
}

function momentOfReading({ moment, column }: Reading): Moment {
  if (moment === none) return { kind: "time", column };
  return { kind: moment === slots.end ? "end" : moment === slots.failure ? "failure" : "peak" };
}

/** Leaves out the reading of the other kind of peak. */
export const readings = () => data.readings.filter((r) => slotOf(momentOfReading(r)) === r.moment);

const hasVariable = ({ holder = none }: Holding) =>
  holder !== none && !/^\[(not alive|heap not read|changed while)/.test(at(at(data.holders, holder).parts, 0));

/**
 * Holders are known only at some moments. For any other, this takes the nearest. For growth, it takes the stacks
 * that grew, at the moment that names most of their memory.
 */
function selectedWithHolders(): Shown {
  const own = selected("device");
  const { selection } = own;
  if (selection.kind === "finding" && at(data.findings, selection.index).blocks.length > 0) return own;
  const isGrowth = selection.kind === "range" || selection.kind === "finding";
  const grown = new Set(own.held.filter(({ bytes }) => bytes > 0).map(({ row }) => siteOf(row)));
  const heldIn = (r: Reading) =>
    heldPieces(r.pieces).filter(({ row }) => passes(row) && (!isGrowth || grown.has(siteOf(row))));
  const last = lastMoment(selection);
  const distance = (m: Moment) => Math.abs(timeOf(m) - timeOf(last)) + (m.kind === last.kind ? 0 : 1);
  const nearestFirst = readings().sort((a, b) => distance(momentOfReading(a)) - distance(momentOfReading(b)));
  const reading = isGrowth ? best(nearestFirst, (r) => bytesOf(heldIn(r).filter(hasVariable))) : nearestFirst[0];
  if (!reading) return own;
  if (isGrowth && grown.size === 0) return { ...own, held: [] };
  const held = heldIn(reading);
  // A finding's stacks often hold nothing but the finding's memory.
  const isExact = selection.kind === "finding" && JSON.stringify(totalOf(held)) === JSON.stringify(totalOf(own.held));
  return {
    held,
    unmeasured: [],
    selection: isExact ? selection : momentOfReading(reading),
    reading,
    ofGrownStacks: isGrowth && !isExact,
  };
}

export const holderParts = ({ holder = none, row }: Holding) =>
  holder === none ? [lineOf(row.stack).frame.name] : at(data.holders, holder).parts;

function passesHolder(held: Holding): boolean {
  let path = "";
  for (const part of holderParts(held)) {
    path += part;
    if (path === state.holder) return true;
  }
  return false;
}

export const passesCategory = ({ row }: Pick<Holding, "row">) =>
  state.category === "" || categoryOf(row) === state.category;

export const passesLine = (stack: number) => state.line === "" || idOfLine(lineOf(stack)) === state.line;

/** Returns what the current view is to draw. It is filtered by what was pressed in the other views. */
export function inView(): Shown {
  const { view, space } = state;
  if (view === "host") return selected("host");
  const byHolder = space === "device" && data.readings.length > 0 && (view === "holders" || state.holder !== "");
  const all = byHolder ? selectedWithHolders() : selected(space);
  const held = all.held.filter(
    (one) =>
      passesCategory(one) &&
      (view === "stacks" || passesLine(one.row.stack)) &&
      (view === "layers" || passesLayer(one)) &&
      (view === "holders" || !byHolder || passesHolder(one)),
  );
  return { ...all, held };
}
