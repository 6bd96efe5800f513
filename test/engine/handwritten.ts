/** Writes plans from docs/plan-format.md alone, so that the engine meets views that the compiler would never make. */
import { readFileSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { DTYPES } from '../../src/signature/types.js';

const KINDS = {
  map: 0,
  reduce: 2,
  product: 4,
  gather: 5,
  scatter: 6,
  iota: 7,
  sort: 8,
  random: 9,
  trees: 10,
  loop: 11,
  extent: 12,
  fourier: 13,
  attention: 14,
};
const PLACES = { input: 0, output: 1, sum: 4, constant: 2, intermediate: 3 };
const ORDER = Object.keys(PLACES);
const table = readFileSync(new URL('../../c-shim/plan/operators.h', import.meta.url), 'utf8');
const CODES = Object.fromEntries([...table.matchAll(/X\(\w+, (\w+), (\d+)/g)].map(([, name, code]) => [name, +code]));

export const codeOf = (dtype) => DTYPES.indexOf(dtype) + 1;
const bytesOf = ({ buffer, byteOffset, byteLength }) => Buffer.from(buffer, byteOffset, byteLength);
const long = (value) => bytesOf(BigInt64Array.of(BigInt(value)));
const list = (items) => [items.length, items];
const text = (words) => [Buffer.byteLength(words), Buffer.from(words)];
const join = (parts) =>
  Buffer.concat(parts.flat(Infinity).map((part) => (typeof part === 'number' ? bytesOf(Uint32Array.of(part)) : part)));

/** A size is a number, an extent's name, or a list of sizes to multiply. */
function sizeTable() {
  const [indices, entries] = [new Map(), []];
  const index = (size) => {
    if (Array.isArray(size) && size.length < 2) return index(size[0] ?? 1);
    const key = JSON.stringify(size);
    if (indices.has(key)) return indices.get(key);
    if (Array.isArray(size)) entries.push([3, index(size[0]), index(size.slice(1))]);
    else entries.push(typeof size === 'string' ? [1, text(size)] : [0, long(size)]);
    return indices.set(key, entries.length - 1).get(key);
  };
  return { index, entries };
}

/** A formula is an input's number, `{constant}`, or an operator's name and its operands in a list. */
function termsOf(formula, isInteger, terms = []) {
  if (typeof formula === 'number') terms.push([0, formula]);
  else if (!Array.isArray(formula))
    terms.push([1, isInteger ? long(formula.constant) : bytesOf(Float64Array.of(formula.constant))]);
  else terms.push([3, CODES[formula[0]], formula.slice(1).map((part) => termsOf(part, isInteger, terms).length - 1)]);
  return terms;
}

const flattened = (steps) => steps.flatMap((step) => [step, ...flattened(step.body ?? [])]);

export function storagesOf(steps) {
  const used = new Set(flattened(steps).flatMap(({ views = [] }) => views.map((view) => view.storage)));
  return [...used].sort((a, b) => ORDER.indexOf(a.place) - ORDER.indexOf(b.place));
}

function entryOf({ steps, rows }, constants) {
  const { index, entries } = sizeTable();
  const storages = storagesOf(steps);
  const rest = (storage, at) =>
    ({
      sum: () => [text('next'), list(storage.shape.map(index)), 8, 1 + constants.indexOf(storage.nextOf), 0],
      constant: () => constants.indexOf(storage),
      intermediate: () => list(storages[at - 1].place === 'intermediate' ? [at - 1] : []),
    })[storage.place]?.() ?? [text(`tensor${at}`), list(storage.shape.map(index)), 0, 0, 0];
  const view = ({ storage, offset = 0, shape, strides, moves = [] }) => [
    storages.indexOf(storage),
    index(offset),
    shape.length,
    [...shape, ...strides, ...moves].map(index),
  ];
  const step = ({ kind, label = '', options = [], views = [], formula, tripCount, body, sets, length }) => [
    KINDS[kind],
    text(label),
    list(
      body
        ? [index(tripCount), flattened(body).length]
        : sets || length
          ? [index(sets ?? length), ...options]
          : options,
    ),
    list(views.map(view)),
    list(formula === undefined ? [] : termsOf(formula, kind === 'map' && options[0] === codeOf('int64'))),
  ];
  const parts = [
    rows ? 1 + index(rows) : 0,
    list([]),
    list(storages.map((own, at) => [PLACES[own.place], codeOf(own.dtype), index(own.shape), rest(own, at)])),
    list(flattened(steps).map(step)),
  ];
  return join([list(entries), parts]);
}

const itemOf = (item) =>
  Array.isArray(item) ? item.map(text) : [item.tensor, codeOf(item.dtype), list(item.shape), bytesOf(item.data)];

/** Each entry is `{steps, rows}`, and each storage `{place, dtype, shape}`, with `data` for a constant. A sum is the
 * `nextOf` a constant that `isState`. Each section is a list of texts or of `{tensor, dtype, shape, data}`. */
export function writePlan(entries, sections = {}) {
  const constants = storagesOf(Object.values(entries).flatMap(({ steps }) => steps)).filter(
    ({ place }) => place === 'constant',
  );
  const content = join([
    list(
      constants.map(({ dtype, data, isState }) => [
        codeOf(dtype),
        0,
        isState ? 3 : 0,
        text(''),
        list([data.length]),
        bytesOf(data),
      ]),
    ),
    list(
      Object.entries(entries)
        .map(([name, entry]) => [text(name), entryOf(entry, constants)])
        .map(([name, bytes]) => [name, long(bytes.length), bytes]),
    ),
    list(
      Object.entries({ 'unknown to any reader': [], ...sections })
        .map(([name, items]) => [text(name), join(list(items.map(itemOf)))])
        .map(([name, bytes]) => [name, long(bytes.length), bytes]),
    ),
  ]);
  const checked = join([long(24 + content.length), content]);
  return join([Buffer.from('\x89TBM\r\n\x1a\n', 'latin1'), 3, crc32(checked), checked]);
}

/** The whole of a storage, in row-major order. */
export const whole = (storage, moves = []) => ({
  storage,
  shape: storage.shape,
  strides: storage.shape.map((_, axis) => storage.shape.slice(axis + 1)),
  moves,
});
