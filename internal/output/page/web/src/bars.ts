// A bar for each device, that adds up to its capacity.

import { describe } from "./controls";
import { at, data, groupBy, sum } from "./data";
import { type Child, fill, h, muted, section, size, swatch } from "./dom";
import * as format from "./format";
import { deviceName } from "./names";
import { type Part, type Split, split } from "./split";
import { filters, lastMoment, type Moment, passes, state, watch } from "./state";

export const share = (bytes: number, scale: number) => `${(100 * bytes) / scale}%`;

/** Draws the size of a failed request as a dashed box. */
export const requestBox = (style: string, bytes: number, suffix: Child) =>
  h("div", { class: "request", style }, h("span", {}, "failed request ", size(bytes), suffix));

function segment({ name, bytes, colour, pattern }: Part, total: number, scale: number): HTMLElement {
  const words = `${name} ${format.bytes(bytes)}`;
  const fits = (bytes / scale) * state.width > 8 * words.length;
  return h(
    "div",
    { class: pattern, style: `width:${share(bytes, total)};--colour:${colour}`, title: words },
    fits && words,
  );
}

const legendItem = ({ name, bytes, colour, pattern }: Part) =>
  h("li", {}, swatch(colour, pattern), h("span", {}, name), " ", size(bytes));

function bar(device: number, moment: Moment, { parts, used, capacity, oom, caveat }: Split): HTMLElement {
  const total = sum(parts, ({ bytes }) => bytes);
  const taken = sum(parts, ({ bytes, pattern }) => (pattern === "empty" ? 0 : bytes));
  // A request that is much larger than the GPU would make the GPU's bar too small to read.
  const request = Math.min(oom?.size ?? 0, 2 * total - taken);
  const scale = Math.max(total, taken + request, 1);
  const { name } = at(data.devices, device);
  return h(
    "div",
    { class: "device" },
    h(
      "h3",
      {},
      format.sentence(deviceName(device)),
      h("small", {}, name && ` ${name}`, " · ", size(used), " used", capacity > 0 && [" of ", size(capacity)], " "),
      h("small", {}, describe(moment)),
    ),
    h(
      "div",
      { class: "bar", "aria-hidden": true, style: `width:${share(total, scale)}` },
      parts.map((part) => segment(part, total, scale)),
    ),
    oom &&
      oom.size > 0 &&
      requestBox(
        `margin-left:${share(taken, scale)};width:${share(request, scale)}`,
        oom.size,
        request < oom.size && " →",
      ),
    h("ul", { class: "legend" }, parts.map(legendItem)),
    caveat !== "" && muted(caveat),
  );
}

export function bars(): HTMLElement {
  const element = section("devices", "Devices");
  const onDevices = data.rows.filter((row) => row.space === "device");
  const byDevice = groupBy(onDevices, (row) => row.device);
  watch([...filters, "selection", "width"], () => {
    const moment = lastMoment(state.selection);
    const shown = data.devices.flatMap(({ peak }, device) => {
      const rows = byDevice.get(device) ?? [];
      const failed = data.ooms.some((s) => s.device === device && passes(s));
      // A device with only a context has no peak, and is not empty either.
      const own: Moment = moment.kind === "peak" && peak === 0 ? { kind: "end" } : moment;
      // A recording with no failure has no such moment, and must not look like an empty device.
      const unrecorded = moment.kind === "failure" && !failed && rows.every((row) => row.failure[1] === 0);
      return (failed || rows.some(passes)) && !unrecorded ? [bar(device, own, split(device, rows, own))] : [];
    });
    const partial = moment.kind === "failure" && data.ooms.length < data.runs.length;
    fill(element, shown, partial && muted("Recordings with no failure are left out."));
  });
  return element;
}
