// The document that the Go side embeds. ../../document.go describes each field.

export const none = -1;

export type Space = "device" | "pinned" | "objects";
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
}

export interface CallPath {
  stack: number;
  /** The positions, from the leaf, of the stack's frames that are shown at first. */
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
  holder: string;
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
  resident: number[];
  sampled: number[];
}

interface Occupancy {
  capacity: number;
  others: number;
  reserved: number;
  doubtful: number;
  free: number | null;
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
}

export interface Row {
  process: number;
  device: number;
  stack: number;
  space: Space;
  state: "used" | "cached" | "unexplained" | "preexisting";
  grows: boolean;
  managed: boolean;
  size: number;
  changes: number[];
  end: Pair;
  peak: Pair;
  failure: Pair;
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
  endings: string[];
  warnings: string[];
  notes: string[];
  verdict: string;
  peak: Explanation;
  findings: Finding[];
  moreFindings: number;
  processes: Process[];
  devices: Device[];
  frames: Frame[];
  nodes: number[];
  stacks: Stack[];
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

/** The document, once load has returned. It never changes afterwards. */
export const data = {} as Data;

export async function load(): Promise<void> {
  const binary = atob(document.getElementById("data")?.textContent ?? "");
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const plain = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const parsed = await new Response(plain).json();
  // Go writes an empty list as null.
  for (const key of Object.keys(parsed)) parsed[key] ??= [];
  Object.assign(data, parsed);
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

/** Returns a function that computes its result only once for each key. */
export function cached<K, V>(compute: (key: K) => V): (key: K) => V {
  const results = new Map<K, V>();
  return (key) => {
    if (!results.has(key)) results.set(key, compute(key));
    return results.get(key) as V;
  };
}
