// The document that the Go side embeds. ../../document.go describes each field.

export const none = -1;

export type Space = "device" | "pinned" | "objects" | "host" | "resident";
export type View = "stacks" | "layers" | "holders" | "host";
export type Pair = [objects: number, bytes: number];

export interface Run {
  command: string;
  host: string;
  source: string;
  started: number;
}

export interface Explanation {
  what: string;
  advice: string[];
  lists: List[];
}

export interface List {
  title: string;
  view: View;
  items: { bytes: number; name: string; details: string }[];
}

/** Some of a row's memory, with its holder or none. */
export type HeldPiece = [row: number, holder: number, objects: number, bytes: number];

export type SiteAmount = [row: number, objects: number, bytes: number];

export interface CallPath {
  stack: number;
  /** The frames that are shown at first. */
  leading: number[];
}

export interface Finding extends Explanation, CallPath {
  kind: string;
  title: string;
  /** The title of a failure's root cause, and where that memory comes from. */
  cause: string;
  root: CallPath;
  /** Marks the finding that tells more of a failure's root cause. */
  isRoot: boolean;
  blamesOthers: boolean;
  amount: Pair;
  period: [from: number, to: number];
  sites: SiteAmount[];
  blocks: HeldPiece[];
  process: number;
  device: number;
  space: Space;
}

export interface Process {
  pid: number;
  name: string;
  rank: string;
  host: string;
  within: string;
  ended: number;
  run: number;
  steps: {
    starts: [time: number, step: number][];
    floors: { row: number; rises: [start: number, objects: number, bytes: number][] }[];
  };
}

interface Occupancy {
  capacity: number;
  others: number;
  reserved: number;
  doubtful: number;
  free?: number;
}

export interface Device extends Occupancy {
  label: string;
  name: string;
  host: string;
  peak: number;
  peakTime: number;
}

export interface Frame {
  name: string;
  file: string;
  line: number;
}

export interface Stack {
  shown: number;
  whole: number;
  own: number;
  op: string;
  category: string;
  object: string;
}

/** The position of each named moment in a row. */
export const slots = { end: 0, peak: 1, ownPeak: 2, failure: 3 };

export interface Reading {
  moment: number;
  column: number;
  readAt: [process: number, time: number][];
  pieces: HeldPiece[];
}

export interface Row {
  process: number;
  device: number;
  stack: number;
  layer: number;
  space: Space;
  state: "used" | "cached" | "unexplained" | "preexisting";
  grows: boolean;
  managed: boolean;
  size: number;
  changes: number[];
  named: Pair[];
}

export interface FailedCall {
  process: number;
  device: number;
  time: number;
  size: number;
  error: string;
}

export interface OOM extends FailedCall, Occupancy {
  pinned: boolean;
}

export type Piece = [offset: number, length: number, objects: number, bytes: number, stack: number];

export interface ArenaMap {
  process: number;
  device: number;
  allocator: string;
  atFailure: boolean;
  time: number;
  stale: boolean;
  reserved: Pair;
  blocks: Pair;
  largestGap: number;
  arenas: { size: number; pieces: Piece[] }[];
}

export interface Data {
  runs: Run[];
  live: boolean;
  attached: boolean;
  server?: { finalPage: string };
  endings: string[];
  warnings: string[];
  notes: string[];
  verdict: string;
  peak: Explanation & { device: number };
  findings: Finding[];
  moreFindings: number;
  processes: Process[];
  devices: Device[];
  frames: Frame[];
  nodes: number[];
  stacks: Stack[];
  layers: { parts: string[]; class: string }[];
  holders: { parts: string[]; tensor: string }[];
  readings: Reading[];
  ownPeaks: { process: number; device: number; time: number }[];
  resolution: number;
  times: number[];
  recordedTimes: number;
  rows: Row[];
  foldedStacks: number;
  ooms: OOM[];
  failedCalls: FailedCall[];
  untimedCalls: number;
  maps: ArenaMap[];
  moreMaps: number;
}

/** The document. Only a live page replaces it. */
export const data = {} as Data;

/** Go writes an empty list as null. */
function restoreLists(object: Record<string, unknown>): void {
  for (const [key, value] of Object.entries(object)) {
    if (value === null) object[key] = [];
    else if (typeof value === "object" && !(Array.isArray(value) && typeof value[0] === "number"))
      restoreLists(value as never);
  }
}

/** Reads the document out of a page, which may be a newer one than this. */
export async function unpack(page: Document): Promise<Data> {
  const binary = atob(page.getElementById("data")?.textContent ?? "");
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const plain = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const parsed = await new Response(plain).json();
  restoreLists(parsed);
  return parsed;
}

const caches: Map<unknown, unknown>[] = [];

export function replaceData(by: Data): void {
  Object.assign(data, by);
  for (const cache of caches) cache.clear();
}

/** Returns an item of a list. A bad index must stop the page, so that it never shows as a zero. */
export function at<T>(list: ArrayLike<T>, index: number): T {
  const item = list[index];
  if (item === undefined) throw new RangeError(`no item ${index} among ${list.length}`);
  return item;
}

export function sum<T>(items: Iterable<T>, value: (item: T) => number): number {
  let total = 0;
  for (const item of items) total += value(item);
  return total;
}

export function groupBy<T, K>(items: Iterable<T>, key: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const k = key(item);
    const group = groups.get(k);
    if (group) group.push(item);
    else groups.set(k, [item]);
  }
  return groups;
}

/** Returns a map that is emptied when the document is replaced. */
export function newCache<K, V>(): Map<K, V> {
  const cache = new Map<K, V>();
  caches.push(cache);
  return cache;
}

/** Returns a function that computes its result only once for each key and document. */
export function cached<V, K = void>(compute: (key: K) => V): (key: K) => V {
  const results = newCache<K, V>();
  return (key) => {
    if (!results.has(key)) results.set(key, compute(key));
    return results.get(key) as V;
  };
}

/** Returns the first item with the highest score, if there is any item. */
export function best<T>(items: T[], score: (item: T) => number): T | undefined {
  const scores = items.map(score);
  return items[scores.reduce((top, value, i) => (value > at(scores, top) ? i : top), 0)];
}
