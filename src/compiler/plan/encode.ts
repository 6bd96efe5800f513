import { TensorbridgeError } from '../../errors.js';
import { DTYPES, MAX_RANK } from '../../signature/types.js';
import {
  checksumOf,
  FORMAT_VERSION,
  HEADER,
  MAGIC,
  MAX_VIEW_RANK,
  OPERATORS,
  PLACES,
  type Plan,
  SIZE_KINDS,
  STEP_KINDS,
  TERM_KINDS,
} from './format.js';
import { planMemory } from './memory.js';
import {
  type Formula,
  MAX_MAP_INPUTS,
  type MapStep,
  type PlanDType,
  type Port,
  type Program,
  REDUCTIONS,
  type Step,
  type Storage,
  type View,
} from './program.js';
import { compactAxes, dropDeadSteps, elideCopies, viewsOf } from './simplify.js';
import { type Factor, type Size, termsOf } from './size.js';

class Writer {
  readonly parts: Uint8Array[] = [];

  words(...values: readonly number[]): void {
    const part = Buffer.alloc(4 * values.length);
    for (const [index, value] of values.entries()) part.writeUInt32LE(value, 4 * index);
    this.parts.push(part);
  }

  list(values: readonly number[]): void {
    this.words(values.length, ...values);
  }

  integer(value: number | bigint): void {
    const part = Buffer.alloc(8);
    part.writeBigInt64LE(BigInt(value));
    this.parts.push(part);
  }

  real(value: number): void {
    const part = Buffer.alloc(8);
    part.writeDoubleLE(value);
    this.parts.push(part);
  }

  text(value: string): void {
    if (value.includes('\0'))
      throw new TensorbridgeError(`the name ${JSON.stringify(value)} holds a null character. Rename it.`);
    const bytes = Buffer.from(value);
    this.words(bytes.length);
    this.parts.push(bytes);
  }
}

/** Each distinct size once, after those that it is made of. */
class SizeTable extends Writer {
  readonly indices = new Map<string, number>();

  indexOf(size: Size): number {
    const terms = termsOf(size).map(({ coefficient, factors }) => {
      const parts = factors.map((factor) => this.#factor(factor));
      if (coefficient !== 1 || parts.length === 0) parts.push(this.#literal(coefficient));
      return parts.reduce((left, right) => this.#operation('multiply', left, right));
    });
    return terms.length === 0 ? this.#literal(0) : terms.reduce((left, right) => this.#operation('add', left, right));
  }

  #literal(value: number): number {
    if (!Number.isSafeInteger(value))
      throw new TensorbridgeError(`a tensor of the model is too large (${value} elements).`);
    return this.#entry('literal', value, () => this.integer(value));
  }

  #factor(factor: Factor): number {
    if (typeof factor === 'string') return this.#entry('extent', factor, () => this.text(factor));
    return this.#operation(factor.operator, this.indexOf(factor.left), this.indexOf(factor.right));
  }

  #operation(kind: (typeof SIZE_KINDS)[number], left: number, right: number): number {
    return this.#entry(kind, `${left},${right}`, () => this.words(left, right));
  }

  #entry(kind: (typeof SIZE_KINDS)[number], identity: string | number, writeFields: () => void): number {
    const key = `${kind} ${identity}`;
    if (!this.indices.has(key)) {
      this.indices.set(key, this.indices.size);
      this.words(SIZE_KINDS.indexOf(kind));
      writeFields();
    }
    return this.indices.get(key) as number;
  }
}

const dtypeCode = (dtype: PlanDType): number => DTYPES.indexOf(dtype) + 1;

class PlanWriter extends Writer {
  readonly sizes = new SizeTable();
  readonly #storages = new Map<Storage, number>();

  plan({ program, placements }: Plan): void {
    const used = new Set(program.steps.flatMap(viewsOf).map((view) => view.storage));
    const constants = [...used].filter((storage) => storage.bytes);
    this.words(program.rowExtent === undefined ? 0 : this.sizes.indexOf(program.rowExtent) + 1);
    this.words(program.requirements.length);
    for (const { size, message } of program.requirements) {
      this.words(this.sizes.indexOf(size));
      this.text(message);
    }
    this.words(program.inputs.length + program.outputs.length + constants.length + placements.length);
    for (const port of program.inputs) this.#port('input', port);
    for (const port of program.outputs) this.#port('output', port);
    for (const storage of constants) {
      this.#storage('constant', storage);
      this.parts.push(storage.bytes as Uint8Array);
    }
    for (const { storage, above } of placements) {
      this.#storage('arena', storage);
      this.list(above.map((other) => this.#storages.get(other) as number));
    }
    this.words(program.steps.length);
    for (const step of program.steps) this.#step(step);
  }

  #storage(place: (typeof PLACES)[number], storage: Storage): void {
    this.#storages.set(storage, this.#storages.size);
    this.words(PLACES.indexOf(place), dtypeCode(storage.dtype), this.sizes.indexOf(storage.length));
  }

  #port(place: 'input' | 'output', { name, shape, storage }: Port): void {
    if (shape.length > MAX_RANK)
      throw new TensorbridgeError(`'${name}' has rank ${shape.length}; the limit is ${MAX_RANK}.`);
    this.#storage(place, storage);
    this.text(name);
    this.list(shape.map((extent) => this.sizes.indexOf(extent)));
  }

  #view({ storage, offset, shape, strides }: View): void {
    if (shape.length > MAX_VIEW_RANK)
      throw new TensorbridgeError(`a step has ${shape.length} axes; the native engine takes ${MAX_VIEW_RANK}.`);
    this.words(this.#storages.get(storage) as number, this.sizes.indexOf(offset), shape.length);
    this.words(...[...shape, ...strides].map((size) => this.sizes.indexOf(size)));
  }

  #step(step: Step): void {
    if (step.inputs.length > MAX_MAP_INPUTS)
      throw new TensorbridgeError(`a step has more than ${MAX_MAP_INPUTS} inputs.`);
    this.words(STEP_KINDS.indexOf(step.kind), optionOf(step), step.inputs.length);
    for (const view of viewsOf(step)) this.#view(view);
    if (step.kind === 'map') this.#formula(step);
  }

  /** Each distinct term once, after its operands; the last is the result. */
  #formula({ formula, arithmetic }: MapStep): void {
    const terms = new Writer();
    const byBytes = new Map<string, number>();
    const visited = new Map<Formula, number>();
    const visit = (part: Formula): number => {
      const known = visited.get(part);
      if (known !== undefined) return known;
      const term = new Writer();
      if ('input' in part) term.words(TERM_KINDS.indexOf('input'), part.input);
      else if ('size' in part) term.words(TERM_KINDS.indexOf('size'), this.sizes.indexOf(part.size));
      else if ('operator' in part)
        term.words(TERM_KINDS.indexOf('operator'), OPERATORS.indexOf(part.operator), ...part.operands.map(visit));
      else {
        term.words(TERM_KINDS.indexOf('constant'));
        if (arithmetic === 'int64') term.integer(part.constant);
        else term.real(Number(part.constant));
      }
      const key = Buffer.concat(term.parts).toString('latin1');
      if (!byBytes.has(key)) {
        byBytes.set(key, byBytes.size);
        terms.parts.push(...term.parts);
      }
      visited.set(part, byBytes.get(key) as number);
      return byBytes.get(key) as number;
    };
    visit(formula);
    this.words(byBytes.size);
    this.parts.push(Buffer.concat(terms.parts));
  }
}

function optionOf(step: Step): number {
  switch (step.kind) {
    case 'map':
      return dtypeCode(step.arithmetic);
    case 'dense':
      return Number(step.relu);
    case 'reduce':
      return REDUCTIONS.indexOf(step.reduction);
    case 'gather':
      return Number(step.negativeFromEnd);
  }
}

/** Simplifies the steps and plans their memory. */
export function planProgram(built: Program): Plan {
  const program = compactAxes(elideCopies(dropDeadSteps(built)));
  return { program, placements: planMemory(program) };
}

/** The bytes of a .tbm file. The same program gives the same bytes. */
export function encodePlan(program: Program): Uint8Array {
  const body = new PlanWriter();
  body.plan(planProgram(program));
  const head = new Writer();
  head.words(FORMAT_VERSION, 0, 0, 0, body.sizes.indices.size);
  const file = Buffer.concat([MAGIC, ...head.parts, ...body.sizes.parts, ...body.parts]);
  file.writeBigUInt64LE(BigInt(file.length), HEADER.fileBytes);
  file.writeUInt32LE(checksumOf(file), HEADER.checksum);
  return file;
}
