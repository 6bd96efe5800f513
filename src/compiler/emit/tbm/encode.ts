import { createHash } from 'node:crypto';
import { TensorbridgeError } from '../../../errors.js';
import { MAX_RANK } from '../../../signature/types.js';
import { type Entry, planProgram } from '../../plan/memory.js';
import {
  MAX_MAP_INPUTS,
  type Port,
  type Program,
  type Step,
  type Storage,
  sharedDepth,
  type View,
  viewsOf,
} from '../../plan/steps.js';
import { splitOffset } from '../../plan/view.js';
import { quoted } from '../../refusal.js';
import type { Formula } from '../../vocabulary/formula.js';
import { memoised } from '../../vocabulary/order.js';
import { type Operator, SCALAR_OPERATORS } from '../../vocabulary/scalar-operators.js';
import type { Size } from '../../vocabulary/size.js';
import { isSum, type PlanDType, ROLES } from '../../vocabulary/types.js';
import { bytesOfArray, ENCODINGS } from './encodings.js';
import {
  checksumOf,
  FORMAT_VERSION,
  HEADER,
  MAGIC,
  MAX_VIEW_RANK,
  OPTIONS,
  PLACES,
  STEP_KINDS,
  TERM_KINDS,
  TYPES,
  USES,
} from './format.js';
import { SizeTable, Writer } from './writer.js';

/** The constants of all entries, each distinct one once. */
class ConstantTable extends Writer {
  readonly indices = new Map<string, number>();

  readonly indexOf = memoised(({ dtype, length, bytes = new Uint8Array(), weight }: Storage): number => {
    const key = weight ? `name ${weight.name}` : `${dtype} ${createHash('sha256').update(bytes).digest('base64')}`;
    if (!this.indices.has(key)) {
      this.indices.set(key, this.indices.size);
      const code = weight ? -1 : ENCODINGS.findIndex((encoding) => encoding.dtype === dtype);
      const encoded = ENCODINGS[code]?.encode(bytes);
      const use = weight ? (weight.isState ? 'state' : weight.isParameter ? 'parameter' : 'buffer') : 'unnamed';
      this.words(TYPES.indexOf(dtype), encoded ? code + 1 : 0, USES.indexOf(use));
      this.text(weight?.name ?? '');
      this.list(weight?.shape ?? [length as number]);
      this.parts.push(encoded ? bytesOfArray(encoded) : bytes);
    }
    return this.indices.get(key) as number;
  });
}

function codeOf(operator: Operator): number {
  const own = SCALAR_OPERATORS[operator];
  if ('code' in own) return own.code;
  throw new Error(`${operator} was not expanded`);
}

const optional = (index: number | undefined): number => (index === undefined ? 0 : index + 1);

class EntryWriter extends Writer {
  readonly sizes = new SizeTable();
  readonly #storages = new Map<Storage, number>();

  constructor(
    private readonly constants: ConstantTable,
    { program, placements }: Entry,
  ) {
    super();
    const { inputs, outputs, checks, steps, rowExtent } = program;
    const stored = [...new Set(steps.flatMap(viewsOf).map((view) => view.storage))].filter((storage) => storage.bytes);
    for (const storage of stored) constants.indexOf(storage);
    this.words(optional(rowExtent === undefined ? undefined : this.sizes.indexOf(rowExtent)), checks.length);
    for (const { size, message } of checks) {
      this.words(this.sizes.indexOf(size));
      this.text(message);
    }
    this.words(inputs.length + outputs.length + stored.length + placements.length);
    for (const port of inputs) this.#port('input', port);
    for (const port of outputs) this.#port(isSum(port.purpose) ? 'sum' : 'output', port);
    for (const storage of stored) {
      this.#storage('constant', storage);
      this.words(constants.indexOf(storage));
    }
    for (const { storage, above } of placements) {
      this.#storage('arena', storage);
      this.list(above.map((other) => this.#storages.get(other) as number));
    }
    this.#steps(steps);
  }

  #storage(place: (typeof PLACES)[number], storage: Storage): void {
    this.#storages.set(storage, this.#storages.size);
    this.words(PLACES.indexOf(place), TYPES.indexOf(storage.dtype), this.sizes.indexOf(storage.length));
  }

  #port(place: 'input' | 'output' | 'sum', { name, shape, storage, purpose }: Port): void {
    if (shape.length > MAX_RANK)
      throw new TensorbridgeError(`${quoted(name)} has rank ${shape.length}; the limit is ${MAX_RANK}.`);
    this.#storage(place, storage);
    this.text(name);
    this.list(shape.map((extent) => this.sizes.indexOf(extent)));
    const input =
      purpose.role === 'gradient' || purpose.role === 'state'
        ? this.constants.indices.get(`name ${name}`)
        : purpose.input;
    this.words(ROLES.indexOf(purpose.role), optional(input), optional(purpose.output));
  }

  /** A loop is a step of its own, before its first. */
  #steps(steps: readonly Step[]): void {
    const opened = steps.map(({ loops }, at) => loops.slice(sharedDepth(loops, steps[at - 1]?.loops ?? [])));
    const records = steps.flatMap((step, at) => [
      ...opened[at].map((loop) => ({ loop, label: step.label, loops: step.loops.slice(0, step.loops.indexOf(loop)) })),
      step,
    ]);
    this.words(records.length);
    for (const record of records) {
      this.words(STEP_KINDS.indexOf('loop' in record ? 'loop' : record.kind));
      this.text(record.label.replaceAll('\0', ''));
      if (!('loop' in record)) this.#step(record);
      else {
        this.list([
          this.sizes.indexOf(record.loop.tripCount),
          records.filter(({ loops }) => loops.includes(record.loop)).length,
        ]);
        const { going } = record.loop;
        this.words(going ? 1 : 0);
        if (going) this.#view(going, record.loops.length);
        this.words(0);
      }
    }
  }

  #step(step: Step): void {
    if (step.inputs.length > MAX_MAP_INPUTS)
      throw new TensorbridgeError(`a step has more than ${MAX_MAP_INPUTS} inputs.`);
    const settings: Readonly<Record<string, unknown>> = { ...step };
    this.list(
      Object.entries(OPTIONS[step.kind]).map(([name, values]) => {
        if (values === 'size') return this.sizes.indexOf(settings[name] as Size);
        return values === 'number' ? (settings[name] as number) : values.indexOf(settings[name]);
      }),
    );
    this.words(step.inputs.length + 1);
    for (const view of viewsOf(step)) this.#view(view, step.loops.length);
    if ('formula' in step)
      this.#formula(step.formula, step.kind === 'map' ? step.arithmetic : step.output.storage.dtype);
    else this.words(0);
  }

  #view({ storage, offset, shape, strides }: View, depth: number): void {
    if (shape.length > MAX_VIEW_RANK)
      throw new TensorbridgeError(`a step has ${shape.length} axes; the native engine takes ${MAX_VIEW_RANK}.`);
    const { start, loopStrides } = splitOffset(offset, depth);
    this.words(this.#storages.get(storage) as number, this.sizes.indexOf(start), shape.length);
    this.words(...[...shape, ...strides, ...loopStrides].map((size) => this.sizes.indexOf(size)));
  }

  /** Each distinct term once, after its operands; the last is the result. */
  #formula(formula: Formula, arithmetic: PlanDType): void {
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
        term.words(TERM_KINDS.indexOf('operator'), codeOf(part.operator), ...part.operands.map(visit));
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

export function encodePlan(...programs: readonly Program[]): Uint8Array {
  return encodeWithSections(programs, new Map());
}

/** The bytes of a .tbm file, whose first entry is `predict`. The same programs give the same bytes. */
export function encodeWithSections(programs: readonly Program[], named: ReadonlyMap<string, Uint8Array>): Uint8Array {
  const [constants, entries] = [new ConstantTable(), new Writer()];
  entries.words(programs.length);
  for (const program of programs) {
    const body = new EntryWriter(constants, planProgram(program));
    const count = new Writer();
    count.words(body.sizes.indices.size);
    entries.text(program.name);
    entries.block([...count.parts, ...body.sizes.parts, ...body.parts]);
  }
  const [head, sections] = [new Writer(), new Writer()];
  head.words(FORMAT_VERSION, 0, 0, 0, constants.indices.size);
  sections.words(named.size);
  for (const [name, bytes] of named) {
    sections.text(name);
    sections.block([bytes]);
  }
  const file = Buffer.concat([MAGIC, ...head.parts, ...constants.parts, ...entries.parts, ...sections.parts]);
  file.writeBigUInt64LE(BigInt(file.length), HEADER.fileBytes);
  file.writeUInt32LE(checksumOf(file), HEADER.checksum);
  return file;
}
