/** Reads a .tbm file back, to show it. It checks the structure; the engine proves the accesses when it loads one. */

import { TensorbridgeError } from '../../../errors.js';
import type { Entry, Placement } from '../../plan/memory.js';
import {
  iterationOf,
  MAX_LOOP_DEPTH,
  type Port,
  type Step,
  type StepLoop,
  type Storage,
  type View,
  viewsOf,
} from '../../plan/steps.js';
import { call, type Formula, plus, X, Y } from '../../vocabulary/formula.js';
import { arityOf, PRIMITIVES } from '../../vocabulary/scalar-operators.js';
import { countOf, range } from '../../vocabulary/shapes.js';
import { add, floorDivide, max, min, multiply, type Size, sizeKey } from '../../vocabulary/size.js';
import { BYTES_PER_ELEMENT, type Purpose, ROLES } from '../../vocabulary/types.js';
import { bytesOfArray, ENCODINGS } from './encodings.js';
import {
  checksumOf,
  FORMAT_VERSION,
  HEADER,
  MAGIC,
  OPTIONS,
  PLACES,
  SIZE_KINDS,
  STEP_KINDS,
  TERM_KINDS,
  TYPES,
  USES,
} from './format.js';
import { damaged, Reader } from './reader.js';

/** What a .tbm file holds. The first entry is `predict`. */
export interface Plan {
  readonly entries: readonly Entry[];
  readonly constants: readonly Storage[];
  readonly sections: ReadonlyMap<string, Buffer>;
}

const SIZE_OPERATIONS = { add, multiply, floorDivide, min, max };
/** Of a size written out in full, which a few items could otherwise double again and again. */
const LONGEST_SIZE_KEY = 1 << 16;

function readConstant(file: Reader): Storage {
  const [dtype, code, use, name] = [file.pick(TYPES), file.word(), file.pick(USES), file.text()];
  const shape = file.list(() => file.word());
  const [length, encoding] = [countOf(shape), code === 0 ? undefined : file.pick(ENCODINGS, code - 1)];
  if (encoding && encoding.dtype !== dtype) damaged('a constant has the wrong encoding');
  const stored = file.take((length * BYTES_PER_ELEMENT[dtype]) / (encoding ? 2 : 1));
  const weight =
    use === 'unnamed' ? undefined : { name, shape, isParameter: use === 'parameter', isState: use === 'state' };
  return { dtype, length, bytes: encoding ? bytesOfArray(encoding.decode(stored)) : stored, weight };
}

class EntryReader extends Reader {
  readonly #sizes: Size[] = [];
  readonly #storages: Storage[] = [];
  readonly #ports: Record<'input' | 'output', Port[]> = { input: [], output: [] };
  readonly #placements: Placement[] = [];

  /** A file of version 1 is one entry, and has no table of `constants`. */
  constructor(
    bytes: Buffer,
    private readonly constants?: readonly Storage[],
  ) {
    super(bytes);
  }

  entry(name: string): Entry {
    this.list(() => this.#sizes.push(this.#size()));
    const rows = this.optional();
    const rowExtent = rows === undefined ? undefined : this.pick(this.#sizes, rows);
    if (rowExtent !== undefined && typeof rowExtent !== 'string') damaged('its rows are no extent');
    const checks = this.list(() => ({ size: this.pick(this.#sizes), message: this.text() }));
    this.list(() => this.#storages.push(this.#storage()));
    const steps = this.constants ? this.#steps(this.word(), []) : this.list(() => this.#version1Step());
    this.end();
    const { input: inputs, output: outputs } = this.#ports;
    return { program: { name, inputs, outputs, steps, checks, rowExtent }, placements: this.#placements };
  }

  #size(): Size {
    const kind = this.pick(SIZE_KINDS);
    if (kind === 'literal') return Number(this.take(8).readBigInt64LE());
    if (kind === 'extent') return this.text();
    const size = SIZE_OPERATIONS[kind](this.pick(this.#sizes), this.pick(this.#sizes));
    return sizeKey(size).length <= LONGEST_SIZE_KEY ? size : damaged('a size is too intricate');
  }

  #storage(): Storage {
    const [place, dtype, length] = [this.pick(PLACES), this.pick(TYPES), this.pick(this.#sizes)];
    if (place === 'constant') {
      return this.constants
        ? this.pick(this.constants)
        : { dtype, length, bytes: this.take(Number(length) * BYTES_PER_ELEMENT[dtype]) };
    }
    const storage = { dtype, length };
    if (place === 'arena') {
      this.#placements.push({ storage, above: this.list(() => this.pick(this.#storages)) });
      return storage;
    }
    const side = place === 'input' ? place : 'output';
    const [name, shape] = [this.text(), this.list(() => this.pick(this.#sizes))];
    const purpose: Purpose = this.constants
      ? { role: this.pick(ROLES), input: this.optional(), output: this.optional() }
      : { role: 'value', [side]: this.#ports[side].length };
    this.#ports[side].push({ name, shape, storage, purpose });
    return storage;
  }

  #view(depth: number): View {
    const [storage, start] = [this.pick(this.#storages), this.pick(this.#sizes)];
    const shape = this.list(() => this.pick(this.#sizes));
    const strides = shape.map(() => this.pick(this.#sizes));
    const moves = range(0, depth).map((own) => multiply(iterationOf(own), this.pick(this.#sizes)));
    return { storage, offset: add(start, ...moves), shape, strides };
  }

  #steps(count: number, loops: readonly StepLoop[]): Step[] {
    const steps: Step[] = [];
    for (let left = count; left > 0; left--) {
      const [kind, label, options] = [this.pick(STEP_KINDS), this.text(), this.list(() => this.word())];
      const views = this.list(() => this.#view(loops.length));
      const formula = this.#formula(kind === 'map' && TYPES[options[0]] === 'int64');
      if (kind === 'loop') {
        if (loops.length === MAX_LOOP_DEPTH || !(options[1] < left)) damaged('a loop does not fit');
        for (const step of this.#steps(options[1], [
          ...loops,
          { tripCount: this.pick(this.#sizes, options[0]), going: views[0] },
        ]))
          steps.push(step);
        left -= options[1];
      } else steps.push(this.#step(kind, options, views, formula, { label, loops }));
    }
    return steps;
  }

  #step(
    kind: string,
    options: readonly number[],
    [output, ...inputs]: readonly View[],
    formula: Formula | undefined,
    place: Pick<Step, 'label' | 'loops'>,
  ): Step {
    const known = OPTIONS[kind as Step['kind']] ?? damaged('a step is of an unknown kind');
    const settings = Object.entries(known).map(([name, values], at) => {
      const code = this.pick(options, at);
      return [name, values === 'number' ? code : this.pick(values === 'size' ? this.#sizes : values, code)];
    });
    const hasFormula = kind === 'map' || kind === 'product' || kind === 'attention';
    const fewest = { map: 0, iota: 0, extent: 0, random: 0, reduce: 1, sort: 1, fourier: 1, attention: 3 }[kind] ?? 2;
    if (!output || inputs.length < fewest || hasFormula !== Boolean(formula)) damaged('a step lacks a part');
    return { kind, ...Object.fromEntries(settings), ...(formula && { formula }), output, inputs, ...place };
  }

  #version1Step(): Step {
    const [kind, option] = [this.pick(STEP_KINDS.slice(0, 4)), this.word()];
    const views = this.list(() => this.#view(0), this.word() + 1);
    const place = { label: '', loops: [] };
    if (kind === 'version 1 gather') return this.#step('gather', [option], views, undefined, place);
    if (kind === 'version 1 dense')
      return this.#step('product', [0, 0], views, option ? call('relu', plus(X, Y)) : plus(X, Y), place);
    return this.#step(
      kind,
      [option],
      views,
      kind === 'map' ? this.#formula(TYPES[option] === 'int64') : undefined,
      place,
    );
  }

  #formula(isInteger: boolean): Formula | undefined {
    const terms: Formula[] = [];
    const term = (): Formula => {
      switch (this.pick(TERM_KINDS)) {
        case 'input':
          return { input: this.word() };
        case 'constant':
          return { constant: isInteger ? this.take(8).readBigInt64LE() : this.take(8).readDoubleLE() };
        case 'size':
          return { size: this.pick(this.#sizes) };
        case 'operator': {
          const operator = PRIMITIVES.get(this.word()) ?? damaged('an operator is unknown');
          return { operator, operands: this.list(() => this.pick(terms), arityOf(operator)) };
        }
      }
    };
    this.list(() => terms.push(term()));
    return terms.at(-1);
  }
}

export function decodePlan(bytes: Uint8Array): Plan {
  const whole = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  if (whole.length < HEADER.end || !whole.subarray(0, MAGIC.length).equals(MAGIC)) damaged('it has no proper header');
  const version = whole.readUInt32LE(HEADER.version);
  if (version < 1 || version > FORMAT_VERSION) {
    throw new TensorbridgeError(
      `the plan has format version ${version}, and this tensorbridge reads up to ${FORMAT_VERSION}. Upgrade it, or compile the model again.`,
    );
  }
  if (whole.readBigUInt64LE(HEADER.fileBytes) !== BigInt(whole.length))
    damaged('its length is not the one in its header');
  if (whole.readUInt32LE(HEADER.checksum) !== checksumOf(whole)) damaged('its checksum does not match');
  const body = whole.subarray(HEADER.end);
  if (version === 1) {
    const entry = new EntryReader(body).entry('predict');
    const storages = new Set(entry.program.steps.flatMap(viewsOf).map((view) => view.storage));
    return { entries: [entry], constants: [...storages].filter((storage) => storage.bytes), sections: new Map() };
  }
  const file = new Reader(body);
  const constants = file.list(() => readConstant(file));
  const entries = file.list(() => {
    const name = file.text();
    return new EntryReader(file.block(), constants).entry(name);
  });
  const sections = new Map(file.list(() => [file.text(), file.block()] as const));
  file.end();
  return entries.length > 0 ? { entries, constants, sections } : damaged('it has no entry');
}
