// A bar for each device, that adds up to its capacity.

import { at, data, groupBy, slots, sum } from "./data";
import { describe } from "./describe";
import { button, type Child, classes, fill, h, muted, section, size, swatch } from "./dom";
import * as format from "./format";
import { peaks } from "./moments";
import { deviceName } from "./names";
import { lastMoment } from "./selection";
import { type Part, type Split, split } from "./split";
import { type Moment, owners, passes, state, toggle, watch } from "./state";

export const share = (bytes: number, scale: number) => `${(100 * bytes) / scale}%`;

/** Draws the size of a failed request as a dashed box. Its label stands beside the box, which may be very narrow. */
export function requestBox(offset: number, width: number, scale: number, bytes: number, suffix: Child): HTMLElement {
  const words = h("span", {}, "failed request ", size(bytes), suffix);
  const box = h("i", { style: `width:${share(width, scale)}` });
  const fitsInside = width > scale / 3;
  const isBefore = !fitsInside && offset > scale / 3;
  if (fitsInside) box.append(words);
  return h(
    "div",
    { class: "request" },
    h("div", { style: `width:${share(offset, scale)}` }, isBefore && words),
    box,
    !fitsInside && !isBefore && words,
  );
}

const isDimmed = ({ category }: Part) => state.category !== "" && category !== state.category;

function segment(part: Part, total: number, scale: number): HTMLElement {
  const { name, category, bytes, colour, pattern } = part;
  const words = `${name} ${format.bytes(bytes)}`;
  const fits = (bytes / scale) * state.width > 8 * words.length;
  const style = `width:${share(bytes, total)};--colour:${colour}`;
  const element = h(
    "div",
    { class: classes(pattern, isDimmed(part) && "dimmed"), style, title: words, "data-category": category },
    fits && words,
  );
  if (category) element.addEventListener("click", () => toggle("category", category));
  return element;
}

/** An item of a legend. One with a category filters the page when it is pressed. */
export function legendItem(key: string, category: string | undefined, ...children: Child[]): HTMLElement {
  const attributes = {
    value: category,
    "data-key": key,
    "aria-pressed": state.category === category,
    title: `Show only ${category}`,
  };
  return h("li", {}, category ? button(children, () => toggle("category", category), attributes) : children);
}

function bar(device: number, moment: Moment, { parts, used, capacity, oom, caveat }: Split): HTMLElement {
  const total = sum(parts, ({ bytes }) => bytes);
  const taken = sum(parts, ({ bytes, pattern }) => (pattern === "empty" ? 0 : bytes));
  // A request that is much larger than the GPU would make the GPU's bar too small to read.
  const request = Math.min(oom?.size ?? 0, 2 * total - taken);
  const scale = Math.max(total, taken + request, 1);
  const { name } = at(data.devices, device);
  return h(
    "div",
    { class: "device", "data-device": device },
    h(
      "h3",
      {},
      format.sentence(deviceName(device)),
      h("small", {}, name && ` ${name}`, " · ", size(used), " used", capacity > 0 && [" of ", size(capacity)], " "),
      h("small", {}, describe(moment, device)),
    ),
    h(
      "div",
      { class: "bar", "aria-hidden": true, style: `width:${share(total, scale)}` },
      parts.map((part) => segment(part, total, scale)),
    ),
    oom && oom.size > 0 && requestBox(taken, request, scale, oom.size, request < oom.size && " →"),
    h(
      "ul",
      { class: "legend" },
      parts.map(({ name, category, bytes, colour, pattern }) =>
        legendItem(`bar ${device} ${name}`, category, swatch(colour, pattern), h("span", {}, name), " ", size(bytes)),
      ),
    ),
    caveat !== "" && muted(caveat),
  );
}

function momentOn(device: number, moment: Moment): Moment {
  if (moment.kind !== "peak" || moment.device !== undefined) return moment;
  // A device with only a context has no peak, and is not empty either.
  return peaks().some((peak) => peak.device === device) ? { kind: "peak", device } : { kind: "end" };
}

export function bars(): HTMLElement {
  const element = section("devices", "Devices");
  const onDevices = data.rows.filter((row) => row.space === "device");
  const byDevice = groupBy(onDevices, (row) => row.device);
  // The device of the answer must be on the first screen, however many there are.
  const first = data.findings[0]?.device ?? data.peak.device;
  const devices = [...data.devices.keys()].sort((a, b) => Number(b === first) - Number(a === first));
  watch([...owners, "selection", "snap", "category", "width"], () => {
    const moment = lastMoment(state.selection);
    const ofAllRuns = moment.kind === "failure" && moment.run === undefined;
    const shown = devices.flatMap((device) => {
      const rows = byDevice.get(device) ?? [];
      const failed = data.ooms.some((s) => s.device === device && passes(s));
      // A recording with no failure has no such moment, and must not look like an empty device.
      const unrecorded = ofAllRuns && !failed && rows.every((row) => at(row.named, slots.failure)[1] === 0);
      const own = momentOn(device, moment);
      return (failed || rows.some(passes)) && !unrecorded ? [bar(device, own, split(device, rows, own))] : [];
    });
    const partial = ofAllRuns && data.ooms.length < data.runs.length;
    fill(element, shown, partial && muted("Recordings with no failure are left out."));
  });
  return element;
}
