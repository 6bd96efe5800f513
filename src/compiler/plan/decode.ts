/** Reads a .tbm file back, to show it. It checks the structure; the engine proves the accesses when it loads one. */
import { TensorbridgeError } from '../../errors.js';
import { DTYPES } from '../../signature/types.js';
import {
  checksumOf,
  FORMAT_VERSION,
  HEADER,
  MAGIC,
  OPERATORS,
  PLACES,
  type Plan,
  SIZE_KINDS,
  STEP_KINDS,
  TERM_KINDS,
} from './format.js';
import type { Placement } from './memory.js';
import {
  type Arithmetic,
  BYTES_PER_ELEMENT,
  type Formula,
  OPERATOR_ARITY,
  type PlanDType,
  type Port,
  REDUCTIONS,
  type Step,
  type Storage,
  type View,
} from './program.js';
import { add, floorDivide, max, min, multiply, type Size, sizeKey } from './size.js';

const SIZE_OPERATIONS = { add, multiply, floorDivide, min, max };
const PLAN_DTYPES = [undefined, ...DTYPES.filter((dtype): dtype is PlanDType => dtype in BYTES_PER_ELEMENT)];
/** Of a size written out in full, which a few entries could otherwise double again and again. */
const LONGEST_SIZE_KEY = 1 << 16;

function damaged(cause: string): never {
  throw new TensorbridgeError(`the plan is damaged: ${cause}. Make it again with \`tensorbridge compile\`.`);
}

class PlanReader {
  readonly #file: Buffer;
  #at: number = HEADER.end;
  readonly #sizes: Size[] = [];
  readonly #storages: Storage[] = [];
  readonly #ports: Record<'input' | 'output', Port[]> = { input: [], output: [] };
  readonly #placements: Placement[] = [];

  constructor(file: Buffer) {
    this.#file = file;
  }

  plan(): Plan {
    this.#list(() => this.#sizes.push(this.#size()));
    const rowSize = this.#word();
    const rowExtent = rowSize === 0 ? undefined : this.#sizes[rowSize - 1];
    if (rowSize > 0 && typeof rowExtent !== 'string') damaged('its rows are no extent');
    const requirements = this.#list(() => ({ size: this.#pick(this.#sizes), message: this.#text() }));
    this.#list(() => this.#storages.push(this.#storage()));
    const steps = this.#list(() => this.#step());
    if (this.#at !== this.#file.length) damaged('bytes follow the last step');
    const { input: inputs, output: outputs } = this.#ports;
    return {
      program: { inputs, outputs, steps, requirements, rowExtent: rowExtent as string | undefined },
      placements: this.#placements,
    };
  }

  #take(count: number): Buffer {
    if (!(count >= 0 && count <= this.#file.length - this.#at)) damaged('an entry runs past the end');
    this.#at += count;
    return this.#file.subarray(this.#at - count, this.#at);
  }

  #word(): number {
    return this.#take(4).readUInt32LE();
  }

  #text(): string {
    return this.#take(this.#word()).toString();
  }

  #pick<T>(choices: readonly (T | undefined)[], index = this.#word()): T {
    return choices[index] ?? damaged('a count, code or index is out of range');
  }

  #list<T>(read: () => T, count = this.#word()): T[] {
    const entries: T[] = [];
    while (entries.length < count) entries.push(read());
    return entries;
  }

  #size(): Size {
    const kind = this.#pick(SIZE_KINDS);
    if (kind === 'literal') return Number(this.#take(8).readBigInt64LE());
    if (kind === 'extent') return this.#text();
    const size = SIZE_OPERATIONS[kind](this.#pick(this.#sizes), this.#pick(this.#sizes));
    return sizeKey(size).length <= LONGEST_SIZE_KEY ? size : damaged('a size is too intricate');
  }

  #storage(): Storage {
    const [place, dtype, length] = [this.#pick(PLACES), this.#pick(PLAN_DTYPES), this.#pick(this.#sizes)];
    if (place === 'constant') return { dtype, length, bytes: this.#take(Number(length) * BYTES_PER_ELEMENT[dtype]) };
    const storage = { dtype, length };
    if (place === 'arena') this.#placements.push({ storage, above: this.#list(() => this.#pick(this.#storages)) });
    else this.#ports[place].push({ name: this.#text(), shape: this.#list(() => this.#pick(this.#sizes)), storage });
    return storage;
  }

  #view(): View {
    const [storage, offset] = [this.#pick(this.#storages), this.#pick(this.#sizes)];
    const shape = this.#list(() => this.#pick(this.#sizes));
    return { storage, offset, shape, strides: shape.map(() => this.#pick(this.#sizes)) };
  }

  #step(): Step {
    const [kind, option, inputCount] = [this.#pick(STEP_KINDS), this.#word(), this.#word()];
    const output = this.#view();
    const inputs = this.#list(() => this.#view(), inputCount);
    const input = (index: number): View => this.#pick(inputs, index);
    switch (kind) {
      case 'map': {
        const arithmetic = this.#pick(PLAN_DTYPES, option) as Arithmetic;
        return { kind, arithmetic, formula: this.#formula(arithmetic, inputs), inputs, output };
      }
      case 'dense':
        return { kind, relu: option === 1, inputs: [input(0), input(1), input(2)], output };
      case 'reduce':
        return { kind, reduction: this.#pick(REDUCTIONS, option), inputs: [input(0), ...inputs.slice(1)], output };
      case 'gather':
        return { kind, negativeFromEnd: option === 1, inputs: [input(0), input(1)], output };
    }
  }

  #formula(arithmetic: Arithmetic, inputs: readonly View[]): Formula {
    const terms: Formula[] = [];
    const term = (): Formula => {
      switch (this.#pick(TERM_KINDS)) {
        case 'input':
          return { input: this.#pick([...inputs.keys()]) };
        case 'constant':
          return { constant: arithmetic === 'int64' ? this.#take(8).readBigInt64LE() : this.#take(8).readDoubleLE() };
        case 'size':
          return { size: this.#pick(this.#sizes) };
        case 'operator': {
          const operator = this.#pick(OPERATORS);
          return { operator, operands: this.#list(() => this.#pick(terms), OPERATOR_ARITY[operator]) };
        }
      }
    };
    this.#list(() => terms.push(term()));
    return this.#pick(terms, terms.length - 1);
  }
}

export function decodePlan(bytes: Uint8Array): Plan {
  const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  if (file.length < HEADER.end || !file.subarray(0, MAGIC.length).equals(MAGIC)) damaged('it has no proper header');
  const version = file.readUInt32LE(HEADER.version);
  if (version !== FORMAT_VERSION) {
    throw new TensorbridgeError(
      `the plan has format version ${version}, and this tensorbridge reads ${FORMAT_VERSION}. Upgrade it, or compile the model again.`,
    );
  }
  if (file.readBigUInt64LE(HEADER.fileBytes) !== BigInt(file.length))
    damaged('its length is not the one in its header');
  if (file.readUInt32LE(HEADER.checksum) !== checksumOf(file)) damaged('its checksum does not match');
  return new PlanReader(file).plan();
}
