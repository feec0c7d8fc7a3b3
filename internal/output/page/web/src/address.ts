// The state as a part of the page's address, so that reload, Back and a pasted link keep it.
// It has names and times, and no positions, so it also fits a later report of the same run.

import { at, cached, data, type Finding, none } from "./data";
import { fill, h } from "./dom";
import { tickAt } from "./moments";
import { deviceName, idOfNode, processName } from "./names";
import { defaults, type Moment, type Selection, type State, state, watch } from "./state";

type Stored = typeof defaults;

interface Codec<T> {
  write(value: T): string;
  /** Returns undefined for text that names nothing in this report. */
  read(text: string): T | undefined;
}

const text: Codec<string> = { write: String, read: String };
const flag: Codec<boolean> = {
  write: (on) => (on ? "on" : "off"),
  read: (word) => (word === "on" || word === "off" ? word === "on" : undefined),
};
const list: Codec<string[]> = { write: (all) => all.join("\n"), read: (lines) => lines.split("\n") };

const oneOf = <T extends string>(...words: T[]): Codec<T> => ({
  write: String,
  read: (word) => words.find((w) => w === word),
});

/** Two things can have one name, as a process has before and after exec. The later ones get a number. */
function named(names: () => string[]): Codec<number> {
  const unique = cached(() => {
    const counts = new Map<string, number>();
    return names().map((name) => {
      counts.set(name, (counts.get(name) ?? 0) + 1);
      return counts.get(name) === 1 ? name : `${name}~${counts.get(name)}`;
    });
  });
  return {
    write: (position) => at(unique(), position),
    read: (name) => (unique().includes(name) ? unique().indexOf(name) : undefined),
  };
}

const device = named(() => data.devices.map((_, i) => deviceName(i).slice("device ".length)));

/** As a run goes on, growth that was too early to judge becomes a leak. It is still the same finding. */
const idOfFinding = ({ kind, process, stack }: Finding) =>
  [
    kind === "held_at_exit" ? "leak" : kind,
    at(data.processes, process).pid,
    stack === none ? "" : idOfNode(at(data.stacks, stack).shown),
  ].join("-");

const finding = named(() => data.findings.map(idOfFinding));

const moment: Codec<Moment> = {
  write(m) {
    if (m.kind === "time") return `${at(data.times, m.column)}ns`;
    if (m.kind === "peak" && m.device !== undefined) return `peak_${device.write(m.device)}`;
    return m.kind === "failure" && m.run !== undefined ? `failure_${m.run}` : m.kind;
  },
  read(word) {
    if (/^\d+ns$/.test(word)) return tickAt(Number.parseInt(word, 10));
    const all: Moment[] = [
      { kind: "end" },
      { kind: "peak" },
      ...data.devices.map((_, device): Moment => ({ kind: "peak", device })),
      ...data.ooms.flatMap(({ process }): Moment[] => [
        { kind: "failure" },
        { kind: "failure", run: at(data.processes, process).run },
      ]),
    ];
    return all.find((m) => moment.write(m) === word);
  },
};

const selection: Codec<Selection> = {
  write(s) {
    if (s.kind === "finding") return finding.write(s.index);
    return s.kind === "range" ? `${moment.write(s.from)}..${moment.write(s.to)}` : moment.write(s);
  },
  read(word) {
    const [index, ends] = [finding.read(word), word.split("..").map(moment.read)];
    if (index !== undefined) return { kind: "finding", index };
    const [from, to] = ends;
    return ends.length === 1 ? from : from && to && { kind: "range", from, to };
  },
};

const zoom: Codec<Stored["zoom"]> = {
  write: (span) => span?.join("..") ?? "",
  read(word) {
    const [from = Number.NaN, to = Number.NaN] = word.split("..").map(Number);
    return from >= 0 && to > from ? [from, to] : undefined;
  },
};

const codecs: { [K in keyof Stored]: Codec<Stored[K]> } = {
  selection,
  view: oneOf("stacks", "layers", "holders", "host"),
  space: oneOf("device", "pinned", "objects"),
  process: named(() => data.processes.map((_, i) => processName(i))),
  rank: { write: String, read: (rank) => data.processes.find((p) => p.rank === rank)?.rank },
  device,
  category: text,
  line: text,
  layer: text,
  holder: text,
  search: text,
  frame: text,
  stackBy: oneOf("line", "category"),
  zoom,
  snap: flag,
  allFrames: flag,
  eachLayer: flag,
  sort: oneOf(...["line", "bytes", "objects", "size", "age"].flatMap((column) => [column, `-${column}`])),
  opened: list,
  closed: list,
};

const keys = Object.keys(codecs) as (keyof Stored)[];

export const addressNote = h("span", { id: "unknown", class: "muted", role: "status" });

/** Returns the whole state that the address stands for. An address with no state stands for the first view. */
export function fromAddress(firstView: Partial<State>): Stored {
  const words = new URLSearchParams((waiting ?? location.hash).slice(1));
  const stored = keys.flatMap((key) => {
    const value = words.has(key) ? codecs[key].read(words.get(key) ?? "") : undefined;
    return value === undefined ? [] : [[key, value]];
  });
  const unknown = keys.filter((key) => words.has(key) && !stored.some(([known]) => known === key));
  fill(
    addressNote,
    unknown.length > 0 && `This report does not have the ${unknown.join(", ")} that the address names.`,
  );
  return { ...defaults, ...(stored.length === 0 && firstView), ...Object.fromEntries(stored) };
}

function toAddress(): string {
  const word = <K extends keyof Stored>(key: K): string => codecs[key].write((state as Stored)[key]);
  const changed = keys.filter((key) => key === "selection" || String(state[key]) !== String(defaults[key]));
  return `#${new URLSearchParams(changed.map((key) => [key, word(key)]))}`;
}

/** Browsers refuse to change the address many times in a second, so minor changes wait a moment. */
let waiting: string | undefined;
const waitMilliseconds = 100;

function flush(): void {
  if (waiting !== undefined) history.replaceState(null, "", waiting);
  waiting = undefined;
}

let isRestoring = false;

/** Runs a change that comes from the address, and so must not be written back. */
export function restoring(change: () => void): void {
  isRestoring = true;
  change();
  isRestoring = false;
}

export function followState(): void {
  // In a notebook, the page is the text of a frame, which has no address that it may change.
  if (location.protocol === "about:") return;
  watch(keys, (isMinor) => {
    if (isRestoring) return;
    fill(addressNote);
    if (isMinor) {
      if (waiting === undefined) setTimeout(flush, waitMilliseconds);
      waiting = toAddress();
      return;
    }
    flush();
    if (toAddress() !== location.hash) history.pushState(null, "", toAddress());
  });
}

export function onNavigation(restore: () => void): void {
  addEventListener("hashchange", () => {
    waiting = undefined;
    restore();
  });
}
