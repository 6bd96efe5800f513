/** Python's lists, dictionaries and strings. */

import { assumeAtLeast } from '../../../graph/assumptions.js';
import { LIMITS } from '../../../limits.js';
import { quoted, refuse } from '../../../refusal.js';
import { axisIn, fixed, range, repeated } from '../../../vocabulary/shapes.js';
import { add, ceilDivide, formatSize, isFixed, multiply, type Size, subtract } from '../../../vocabulary/size.js';
import { Int } from '../common/operands.js';
import { Tensor } from '../common/tensors.js';
import type { Builtin, Context } from '../python/context.js';
import { allOf, equal, NUMBERS, negated } from '../python/numbers.js';
import { Dictionary, type Held, keyOf, List, sizeOf, UNSET, Unbound } from '../python/values.js';

type Method<Self> = (
  context: Context,
  self: Self,
  operands: readonly Held[],
  types: readonly string[],
) => Held | undefined;

const whole = (value: Held): number => fixed(sizeOf(value));

function placeIn(length: number, index: Held): number {
  const at = whole(index);
  return at >= -length && at < length ? (at + length) % length : refuse(`the subscript ${at} of a list of ${length}`);
}

/** The places that `[start:end:step]` takes. */
function slicePlaces(length: number, [start, end, stride = null]: readonly Held[]): number[] {
  const step = stride === null ? 1 : whole(stride) || refuse('a step of 0');
  const [low, high] = step > 0 ? [0, length] : [-1, length - 1];
  const bound = (given: Held, otherwise: number): number =>
    given === null ? otherwise : Math.min(Math.max(whole(given) + (whole(given) < 0 ? length : 0), low), high);
  const [first, last] = step > 0 ? [bound(start, low), bound(end, high)] : [bound(start, high), bound(end, low)];
  return range(0, Math.ceil((last - first) / step)).map((at) => first + at * step);
}

/** The ends of a list can be had without counting the rest. */
function elementOf(context: Context, list: List, index: Held): Held {
  const [items, at] = [list.cell.get(), sizeOf(index)];
  const end = at === 0 || at === -1 ? items.at(at) : undefined;
  const only = items.length === 1 ? items[0] : end;
  if (only instanceof Unbound) return context.entryOf(only, at);
  if (end !== undefined && end !== UNSET) return end as Held;
  const all = context.itemsOf(list);
  return all[placeIn(all.length, index)];
}

function lengthOf(list: List): Size {
  const items = list.cell.get();
  if (items.includes(UNSET)) refuse('a list that is counted while a loop fills it');
  return items.reduce<Size>((sum, item) => add(sum, item instanceof Unbound ? item.length : 1), 0);
}

function changed(list: List, items: readonly (Held | Unbound)[]): List {
  if (items.length > LIMITS.listLength) refuse(`a list of over ${LIMITS.listLength}`);
  list.cell.set(items);
  return list;
}

function anyOf(context: Context, truths: readonly Held[]): Held {
  const falsehoods = truths.map((truth) => negated(context, truth));
  return negated(context, allOf(context, falsehoods));
}

function folded(name: string, ...first: readonly Held[]): Method<List> {
  return (context, list, _, types) =>
    [...first, ...context.itemsOf(list)].reduce((a, b) => NUMBERS[name](context, [a, b], types) as Held);
}

function removed(context: Context, list: List, [index]: readonly Held[]): Held {
  const items = context.itemsOf(list);
  const at = placeIn(items.length, index);
  changed(list, items.toSpliced(at, 1));
  return items[at];
}

const extended: Method<List> = (_, list, [other]) => changed(list, [...list.cell.get(), ...(other as List).cell.get()]);
const copied: Method<List> = (context, list) => context.list([...list.cell.get()]);

function hasUnbound(list: List): boolean {
  return list.cell.get().some((item) => item instanceof Unbound);
}

function moved(context: Context, self: Tensor, from: number, to: number): Tensor {
  return context.call('movedim', { self, source: new Int(from), destination: new Int(to) }, 'int');
}

/** `stack` or `cat`, which take an unbound tensor whole. */
function joined(stacks: boolean): Method<List> {
  return (context, list, [dim]) => {
    if (!hasUnbound(list)) return undefined;
    const parts = list.cell.get().map((item) => {
      if (!(item instanceof Unbound)) {
        return stacks
          ? context.call('unsqueeze', { self: context.forAten(item), dim: context.forAten(dim) })
          : context.forAten(item);
      }
      const axis = axisIn(item.tensor.form.shape.length - Number(!stacks), whole(dim));
      const self = moved(context, item.tensor, item.axis, axis);
      return stacks ? self : context.call('flatten', { self, start_dim: new Int(axis), end_dim: new Int(axis + 1) });
    });
    return context.call('cat', { tensors: parts, dim: context.forAten(dim) });
  };
}

const LISTS: Readonly<Record<string, Method<List>>> = {
  len: (_, list) => new Int(lengthOf(list)),
  __getitem__: (context, list, [index]) => elementOf(context, list, index),
  _set_item(context, list, [index, item]) {
    const items = context.itemsOf(list);
    return changed(list, items.with(placeIn(items.length, index), item));
  },
  append: (_, list, [item]) => changed(list, [...list.cell.get(), item]),
  insert: (context, list, [index, item]) => changed(list, context.itemsOf(list).toSpliced(whole(index), 0, item)),
  extend: extended,
  add_: extended,
  add: (context, list, [other]) => context.list([...list.cell.get(), ...(other as List).cell.get()]),
  mul(context, list, [times]) {
    if (whole(times) > LIMITS.listLength) refuse(`a list of over ${LIMITS.listLength}`);
    return context.list(repeated(list.cell.get(), whole(times)).flat());
  },
  pop: removed,
  Delete: removed,
  clear: (_, list) => changed(list, []),
  copy: copied,
  list: copied,
  reverse(context, list) {
    const flipped = ({ tensor, axis }: Unbound): Unbound =>
      new Unbound(context.call('flip', { self: tensor, dims: [new Int(axis)] }).mayShare(tensor), axis);
    return changed(
      list,
      list.cell
        .get()
        .map((item) => (item instanceof Unbound ? flipped(item) : item))
        .toReversed(),
    );
  },
  slice(context, list, bounds) {
    const items = list.cell.get();
    const [start, end, step] = bounds.map((bound) => (bound === null ? null : whole(bound)));
    const reachesEnd = end === null || end > LIMITS.listLength;
    if (start === null && end === null && step === -1) return LISTS.reverse(context, context.list(items), [], []);
    if (
      start !== null &&
      start >= 0 &&
      reachesEnd &&
      step === 1 &&
      !items.slice(0, start).some((item) => item instanceof Unbound || item === UNSET)
    ) {
      return context.list(items.slice(start));
    }
    const all = context.itemsOf(list);
    return context.list(slicePlaces(all.length, bounds).map((at) => all[at]));
  },
  __contains__: (context, list, [item]) =>
    anyOf(
      context,
      context.itemsOf(list).map((own) => equal(context, own, item)),
    ),
  index(context, list, [item]) {
    const matches = context.itemsOf(list).map((own) => equal(context, own, item));
    const at = matches.findIndex((match) => match !== false);
    return matches[at] === true ? new Int(at) : refuse('a value that is not known to be in the list');
  },
  sorted: (context, list) =>
    context.list(context.itemsOf(list).toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : Number(keyOf(a) > keyOf(b))))),
  any: (context, list) => anyOf(context, context.itemsOf(list)),
  all: (context, list) => allOf(context, context.itemsOf(list)),
  min: folded('min'),
  max: folded('max'),
  sum: folded('add', new Int(0)),
  stack: joined(true),
  cat: joined(false),
};

function withEntries({ cell }: Dictionary, entries: readonly (readonly [Held, Held])[]): null {
  cell.set(new Map([...cell.get(), ...entries.map((entry) => [keyOf(entry[0]), entry] as const)]));
  return null;
}

const entriesOf = ({ cell }: Dictionary): (readonly [Held, Held])[] => [...cell.get().values()];

const lookedUp: Method<Dictionary> = (_, { cell }, [key, ...otherwise]) => {
  const entry = cell.get().get(keyOf(key));
  if (!entry && otherwise.length === 0) refuse(`the key ${quoted(`${keyOf(key)}`)}, which its dictionary lacks`);
  return entry ? entry[1] : otherwise[0];
};

const popped: Method<Dictionary> = (context, dictionary, operands) => {
  const value = lookedUp(context, dictionary, operands, []);
  dictionary.cell.set(new Map([...dictionary.cell.get()].filter(([key]) => key !== keyOf(operands[0]))));
  return value;
};

const DICTIONARIES: Readonly<Record<string, Method<Dictionary>>> = {
  len: (_, { cell }) => new Int(cell.get().size),
  __getitem__: lookedUp,
  get: (context, dictionary, [key, otherwise = null]) => lookedUp(context, dictionary, [key, otherwise], []),
  __contains__: (_, { cell }, [key]) => cell.get().has(keyOf(key)),
  _set_item: (_, dictionary, [key, value]) => withEntries(dictionary, [[key, value]]),
  update: (_, dictionary, [other]) => withEntries(dictionary, entriesOf(other as Dictionary)),
  setdefault(context, dictionary, operands) {
    const value = lookedUp(context, dictionary, operands, []) as Held;
    withEntries(dictionary, [[operands[0], value]]);
    return value;
  },
  pop: popped,
  Delete: popped,
  keys: (context, dictionary) => context.list(entriesOf(dictionary).map(([key]) => key)),
  values: (context, dictionary) => context.list(entriesOf(dictionary).map(([, value]) => value)),
  items: (context, dictionary) => context.list(entriesOf(dictionary)),
  copy: (context, dictionary) => context.dictionary(entriesOf(dictionary)),
  dict: (context, dictionary) => context.dictionary(entriesOf(dictionary)),
};

/** Exact for what can be a key. Other text only goes into messages. */
function textOf(value: Held): string {
  if (value instanceof Int) return formatSize(value.size);
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  return typeof value === 'string' || typeof value === 'number' ? `${value}` : '…';
}

function formatted(mark: RegExp): Method<string> {
  return (_, text, operands) => {
    let at = 0;
    return text.replace(mark, () => textOf(operands[at++]));
  };
}

const STRINGS: Readonly<Record<string, Method<string>>> = {
  len: (_, text) => new Int(text.length),
  add: (_, text, [other]) => text + textOf(other),
  format: formatted(/\{\}/g),
  percentFormat: formatted(/%[sdif]/g),
  join: (context, text, [list]) => context.itemsOf(list).map(textOf).join(text),
  find: (_, text, [part]) => new Int(text.indexOf(textOf(part))),
  startswith: (_, text, [part]) => text.startsWith(textOf(part)),
  endswith: (_, text, [part]) => text.endsWith(textOf(part)),
  lower: (_, text) => text.toLowerCase(),
  upper: (_, text) => text.toUpperCase(),
  slice: (_, text, bounds) => slicePlaces(text.length, bounds).reduce((sliced, at) => sliced + text[at], ''),
};

function method(name: string): Builtin {
  return (context, [self, ...operands], types) => {
    if (self instanceof List)
      return Object.hasOwn(LISTS, name) ? LISTS[name](context, self, operands, types) : undefined;
    if (self instanceof Dictionary) return DICTIONARIES[name]?.(context, self, operands, types);
    return typeof self === 'string' ? STRINGS[name]?.(context, self, operands, types) : undefined;
  };
}

export const METHODS: Readonly<Record<string, Builtin>> = Object.fromEntries(
  Object.keys({ ...LISTS, ...DICTIONARIES, ...STRINGS }).map((name) => [name, method(name)]),
);

export const CONTAINERS: Readonly<Record<string, Builtin>> = {
  ListConstruct: (context, items) => context.list(items),
  TupleConstruct: (_, items) => items,
  DictConstruct: (context, flat) =>
    context.dictionary(range(0, flat.length / 2).map((at) => [flat[2 * at], flat[2 * at + 1]])),
  dict: (context, [pairs = []]) => context.dictionary(context.itemsOf(pairs) as [Held, Held][]),
  TupleIndex: (context, [tuple, index]) => context.itemsOf(tuple)[placeIn(context.itemsOf(tuple).length, index)],
  mul: (context, [times, list]) => (list instanceof List ? LISTS.mul(context, list, [times], []) : undefined),
  str: (_, [value]) => textOf(value),
  unbind: (context, [tensor, dim]) =>
    tensor instanceof Tensor
      ? context.list([new Unbound(tensor, axisIn(tensor.form.shape.length, whole(dim)))])
      : undefined,
  __range_length(_, [start, end, step]) {
    const reach = multiply(subtract(sizeOf(end), sizeOf(start)), Math.sign(whole(step)) || refuse('a step of 0'));
    if (!isFixed(reach)) assumeAtLeast(reach, 0);
    return new Int(ceilDivide(isFixed(reach) ? Math.max(reach, 0) : reach, Math.abs(whole(step))));
  },
  __derive_index: (_, [iteration, start, step]) =>
    new Int(add(sizeOf(start), multiply(sizeOf(iteration), sizeOf(step)))),
};
