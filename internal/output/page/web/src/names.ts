// Frames, stacks, processes and devices as the user knows them.

import type { Holding } from "./amounts";
import { at, cached, data, type Frame, newCache, none, type Row } from "./data";

export function parentOf(node: number): number {
  const back = at(data.nodes, 2 * node);
  return back === 0 ? none : node - back;
}

export const frameOf = (node: number): Frame => at(data.frames, at(data.nodes, 2 * node + 1));

export function* outward(leaf: number): Generator<number> {
  for (let node = leaf; node !== none; node = parentOf(node)) yield node;
}

export function source({ file, line }: Frame): string {
  return file && line > 0 ? `${file.slice(file.lastIndexOf("/") + 1)}:${line}` : "";
}

export const label = (frame: Frame) => `${frame.name} ${source(frame)}`.trim();

export const fullLabel = (frame: Frame) =>
  frame.file ? `${frame.name} ${frame.file}${frame.line > 0 ? `:${frame.line}` : ""}` : frame.name;

/** What the user can act on: a line of their own script, or else a framework's op, or else a native stack. */
export interface Line {
  frame: Frame;
  /** The caller, which tells native stacks with one leaf apart. For cached bytes, it is the line that made their arenas. */
  caller: Frame | undefined;
  category: string;
  /** The kind of object that it makes, if it makes no memory. */
  object: string;
  /** The node of a native stack, or none. */
  node: number;
}

const linesByKey = newCache<string, Line>();

/** Returns the same object for all stacks of a line. */
export const lineOf = cached((stackNumber: number): Line => {
  const { own, op, shown, category, object } = at(data.stacks, stackNumber);
  let key = `stack ${shown}`;
  let line: Line = { frame: frameOf(shown), caller: undefined, category, object, node: none };
  if (line.frame.name.startsWith("[cached by ")) {
    // Cached bytes stay apart from the blocks of the line that made their arenas.
    const maker = own === none ? parentOf(shown) : own;
    line.caller = maker === none ? undefined : frameOf(maker);
    key = `${line.frame.name} ${line.caller ? fullLabel(line.caller) : ""}`;
  } else if (own !== none) {
    key = `line ${at(data.nodes, 2 * own + 1)}`;
    line.frame = frameOf(own);
  } else if (op) {
    key = `op ${op}`;
    line.frame = { name: op, file: "", line: 0 };
  } else if (parentOf(shown) !== none) {
    line.caller = frameOf(parentOf(shown));
    line.node = shown;
  }
  key = `${category} ${object} ${key}`;
  line = linesByKey.get(key) ?? line;
  linesByKey.set(key, line);
  return line;
});

/** A short hash, for names that are too long for the page's address. It is the same in a later report of the run. */
function digest(text: string): string {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = (hash * 131 + text.charCodeAt(i)) % 68719476731;
  return hash.toString(36);
}

export const idOfNode: (node: number) => string = cached((node: number) =>
  node === none ? "" : digest(idOfNode(parentOf(node)) + fullLabel(frameOf(node))),
);

export const idOfLine = cached(({ frame, caller, category, object, node }: Line) =>
  digest([fullLabel(frame), caller && fullLabel(caller), category, object, idOfNode(node)].join()),
);

export const stateNames = {
  cached: "cached",
  unexplained: "context and driver",
  preexisting: "allocated before the attach",
};

/** Returns the part of a device's bar that a row is in. */
export const categoryOf = (row: Row) =>
  row.state === "used" ? at(data.stacks, row.stack).category : stateNames[row.state];

const internalNames = /^_|(handler|wrapper|decorate\w*)$/;

/** Returns the library function that some stacks of one line all call, if there is one. It says what the line does. */
function calleeOf(held: Holding[]): string | undefined {
  const callees = new Set<string | undefined>();
  for (const stack of new Set(held.map(({ row }) => row.stack))) {
    const { shown, own } = at(data.stacks, stack);
    if (own === none) return undefined;
    const path = [...outward(shown)];
    const inner = path.slice(0, path.indexOf(own)).map(frameOf);
    const callee = inner.findLast(({ name }) => !internalNames.test(name));
    callees.add(callee && label(callee).replace(/:\d+$/, ""));
  }
  return callees.size === 1 ? [...callees][0] : undefined;
}

/** Returns what is worth saying beside a line. */
export function asideOf({ category, caller, object }: Line, held: Holding[]): string {
  const callee = !caller && calleeOf(held);
  const parts = [
    object,
    !object && category !== "other" && category,
    caller && `from ${label(caller)}`,
    callee && `through ${callee}`,
  ];
  return parts.filter(Boolean).join(", ");
}

/** The frame for stacks that were too many to show. */
export const isFolded = (line: Line) => line.frame.name === "[other]" && !line.frame.file;

const onHost = (host: string) => (data.runs.some((run) => run.host !== host) ? ` on ${host}` : "");

export function processName(process: number): string {
  const { name, pid, rank, host, within } = at(data.processes, process);
  return `${name} ${pid}${within && ` in ${within}`}${rank && `, rank ${rank}`}${onHost(host)}`;
}

export function deviceName(device: number): string {
  const { label, host } = at(data.devices, device);
  return `device ${label}${onHost(host)}`;
}
