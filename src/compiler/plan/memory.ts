/**
 * Places intermediates in one arena. Sizes depend on free extents, so a placement is no offset: it names the
 * storages that it lies above, and the engine stacks them once the extents are known.
 */

import { evaluateSize, sameSize, TYPICAL_EXTENT } from '../vocabulary/size.js';
import { BYTES_PER_ELEMENT } from '../vocabulary/types.js';
import { compactAxes, dropDeadSteps, elideCopies } from './simplify.js';
import { type Program, portStorages, type StepLoop, type Storage, sharedDepth, viewsOf } from './steps.js';
import { coversStorage, sameLayout } from './view.js';

const ARENA_ALIGNMENT = 64;

export interface Placement {
  readonly storage: Storage;
  /** It starts where the highest of these ends. They come earlier in the list of placements. */
  readonly above: readonly Storage[];
}

/** The first and the last step that use a storage. */
export interface Lifetime {
  readonly first: number;
  readonly last: number;
}

export interface Allocation extends Lifetime {
  readonly storage: Storage;
  readonly offset: number;
  readonly bytes: number;
}

type ExtentOf = (name: string) => number;

/** Storages of one size that follow each other in place. */
interface Slot {
  readonly storages: Storage[];
  readonly bytes: number;
  readonly first: number;
  last: number;
}

function bytesOf(storage: Storage, extentOf: ExtentOf): number {
  const bytes = Math.max(0, evaluateSize(storage.length, extentOf) || 0) * BYTES_PER_ELEMENT[storage.dtype];
  return Math.ceil(bytes / ARENA_ALIGNMENT) * ARENA_ALIGNMENT;
}

/** Of the intermediates, in order of first use. One that is used both inside a loop and outside lives through all of it. */
function lifetimesOf(program: Program): Map<Storage, Lifetime> {
  const ports = portStorages(program);
  const users = new Map<Storage, number[]>();
  const spans = new Map<StepLoop, Lifetime>();
  for (const [at, step] of program.steps.entries()) {
    for (const loop of step.loops) spans.set(loop, { first: spans.get(loop)?.first ?? at, last: at });
    for (const { storage } of viewsOf(step)) {
      if (!storage.bytes && !ports.has(storage)) users.set(storage, [users.get(storage)?.[0] ?? at, at]);
    }
  }
  const lifetimes = [...users].map(([storage, [first, last]]): [Storage, Lifetime] => {
    const [early, late] = [program.steps[first].loops, program.steps[last].loops];
    const depth = sharedDepth(early, late);
    return [storage, { first: spans.get(early[depth])?.first ?? first, last: spans.get(late[depth])?.last ?? last }];
  });
  return new Map(lifetimes.sort(([, a], [, b]) => a.first - b.first));
}

/** A storage that dies in step `at`, and whose every element is read just before the output's is written. */
function overwritable(program: Program, at: number, lifetimes: ReadonlyMap<Storage, Lifetime>): Storage | undefined {
  const { kind, inputs, output, loops } = program.steps[at];
  if (kind !== 'map' || !coversStorage(output)) return undefined;
  const fits = (storage: Storage): boolean =>
    lifetimes.get(storage)?.last === at &&
    sharedDepth(program.steps[lifetimes.get(storage)?.first ?? at].loops, loops) === loops.length &&
    BYTES_PER_ELEMENT[storage.dtype] === BYTES_PER_ELEMENT[output.storage.dtype] &&
    sameSize(storage.length, output.storage.length) &&
    inputs.every((input) => input.storage !== storage || sameLayout(input, output));
  return inputs.map((input) => input.storage).find(fits);
}

function slotsOf(program: Program): Slot[] {
  const lifetimes = lifetimesOf(program);
  const slots = new Map<Storage, Slot>();
  for (const [storage, { first, last }] of lifetimes) {
    const donor = program.steps[first].output.storage === storage ? overwritable(program, first, lifetimes) : undefined;
    const bytes = Math.max(
      ARENA_ALIGNMENT,
      bytesOf(storage, () => TYPICAL_EXTENT),
    );
    const slot = (donor && slots.get(donor)) ?? { storages: [], bytes, first, last };
    slot.storages.push(storage);
    slot.last = last;
    slots.set(storage, slot);
  }
  return [...new Set(slots.values())];
}

/** Gives each slot in turn the lowest offset that is free for all of its life. */
function pack(order: readonly Slot[], neighbours: ReadonlyMap<Slot, readonly Slot[]>): Map<Slot, number> {
  const offsets = new Map<Slot, number>();
  for (const slot of order) {
    const taken = (neighbours.get(slot) ?? []).flatMap((other) => {
      const start = offsets.get(other);
      return start === undefined ? [] : [{ start, end: start + other.bytes }];
    });
    let offset = 0;
    for (const { start, end } of taken.sort((a, b) => a.start - b.start)) {
      if (start >= offset + slot.bytes) break;
      offset = Math.max(offset, end);
    }
    offsets.set(slot, offset);
  }
  return offsets;
}

const MOST_REPACKINGS = 1000;
/** In pairs of neighbours looked at, which bounds the time for a large model. */
const REPACKING_BUDGET = 2e6;
const GOOD_ENOUGH = 1.02;

/** Packs the largest first, and then searches: it moves one slot earlier, and keeps the order if it is no worse. */
function bestPacking(slots: readonly Slot[], neighbours: ReadonlyMap<Slot, readonly Slot[]>): Map<Slot, number> {
  const attempt = (order: readonly Slot[]) => {
    const offsets = pack(order, neighbours);
    const endOf = (slot: Slot): number => (offsets.get(slot) ?? 0) + slot.bytes;
    const top = order.reduce((highest, slot) => (endOf(slot) >= endOf(highest) ? slot : highest));
    return { order, offsets, top, height: endOf(top) };
  };
  const liveAtBirth = (slot: Slot): number =>
    (neighbours.get(slot) ?? []).reduce(
      (sum, other) => sum + (other.first <= slot.first ? other.bytes : 0),
      slot.bytes,
    );
  const peak = slots.reduce((highest, slot) => Math.max(highest, liveAtBirth(slot)), 0);
  const pairs = [...neighbours.values()].reduce((sum, list) => sum + list.length + 1, 0);
  // The same program must give the same plan, so the choices come from a fixed sequence.
  let state = 1;
  const below = (limit: number): number => {
    state = (state * 48271) % 0x7fffffff;
    return state % limit;
  };
  let best = attempt(slots.toSorted((a, b) => b.bytes - a.bytes));
  for (
    let left = Math.min(MOST_REPACKINGS, REPACKING_BUDGET / pairs);
    left > 0 && best.height > GOOD_ENOUGH * peak;
    left--
  ) {
    const near = [best.top, ...(neighbours.get(best.top) ?? [])];
    const choices = below(2) === 0 ? near : slots;
    const moved = choices[below(choices.length)];
    const others = best.order.filter((slot) => slot !== moved);
    const next = attempt(others.toSpliced(below(best.order.indexOf(moved) + 1), 0, moved));
    if (next.height <= best.height) best = next;
  }
  return best.offsets;
}

/** Whatever the free extents, no two storages that are alive together overlap, except for an update in place. */
export function planMemory(program: Program): Placement[] {
  const slots = slotsOf(program);
  if (slots.length === 0) return [];
  const neighbours = new Map<Slot, Slot[]>(slots.map((slot) => [slot, []]));
  for (const [index, slot] of slots.entries()) {
    for (let later = index + 1; later < slots.length && slots[later].first <= slot.last; later++) {
      neighbours.get(slot)?.push(slots[later]);
      neighbours.get(slots[later])?.push(slot);
    }
  }
  const offsets = bestPacking(slots, neighbours);
  const height = (slot: Slot): number => offsets.get(slot) ?? 0;
  return slots
    .toSorted((a, b) => height(a) - height(b))
    .flatMap((slot) => {
      const lower = (neighbours.get(slot) ?? []).filter((other) => height(other) < height(slot));
      // One that lies under a higher neighbour is under this slot already.
      const direct: Slot[] = [];
      for (const other of lower.sort((a, b) => height(b) - height(a))) {
        if (!direct.some((higher) => higher.first <= other.last && other.first <= higher.last)) direct.push(other);
      }
      return slot.storages.map((storage) => ({ storage, above: direct.map((other) => other.storages[0]) }));
    });
}

/** One entry of a plan. */
export interface Entry {
  readonly program: Program;
  readonly placements: readonly Placement[];
}

/** Simplifies the steps and plans their memory. */
export function planProgram(built: Program): Entry {
  const program = compactAxes(elideCopies(dropDeadSteps(built)));
  return { program, placements: planMemory(program) };
}

/** The arena as the engine lays it out for these extents. */
export function layOut(program: Program, placements: readonly Placement[], extentOf: ExtentOf): Allocation[] {
  const lifetimes = lifetimesOf(program);
  const ends = new Map<Storage, number>();
  return placements.map(({ storage, above }) => {
    const offset = above.reduce((highest, other) => Math.max(highest, ends.get(other) ?? 0), 0);
    const bytes = bytesOf(storage, extentOf);
    ends.set(storage, offset + bytes);
    return { storage, offset, bytes, ...(lifetimes.get(storage) ?? { first: 0, last: 0 }) };
  });
}

export function arenaBytes(allocations: readonly Allocation[]): number {
  return allocations.reduce((highest, allocation) => Math.max(highest, allocation.offset + allocation.bytes), 0);
}

/** The bytes that hold live values during each step. An update in place counts once. */
export function liveBytes(allocations: readonly Allocation[], stepCount: number): number[] {
  const live = Array.from({ length: stepCount }, () => new Map<number, number>());
  for (const { first, last, offset, bytes } of allocations) {
    for (let at = first; at <= last && at < stepCount && bytes > 0; at++) live[at].set(offset, bytes);
  }
  return live.map((held) => [...held.values()].reduce((sum, bytes) => sum + bytes, 0));
}
