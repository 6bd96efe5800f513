/** The tensors that a .pt2 file stores: each is a view, with strides, of one member's bytes. */

import { checkShape } from '../../../graph/node.js';
import { makeTensor, numericElements, stridesOf } from '../../../graph/tensors.js';
import { LIMITS } from '../../../limits.js';
import { quoted, refuse } from '../../../refusal.js';
import { countOf, locator } from '../../../vocabulary/shapes.js';
import { BYTES_PER_ELEMENT } from '../../../vocabulary/types.js';
import { dtypeNamed, tensorFromBytes } from '../../common/stored-tensors.js';
import { COMPLEX_PARTS, type Stored } from '../python/translation.js';
import type { Archive } from './archive.js';
import { type Fields, fieldsIn, malformed, textIn } from './json.js';
import { metaIn, type Symbolic } from './schema.js';

type Read = Pick<Stored, 'value' | 'isComplex' | 'isDense'> & { readonly requiresGrad: boolean };

function natural(size: Symbolic): number {
  return typeof size === 'number' && size >= 0 ? size : malformed('a weight has a size that is not a count');
}

export class Weights {
  /** By a tensor's name: its folder, and its description. */
  readonly #entries = new Map<string, readonly [string, unknown]>();
  readonly #tensors = new Map<string, Read>();
  readonly #members = new Map<string, Buffer>();
  #elements = 0;

  constructor(
    private readonly archive: Archive,
    model: string,
  ) {
    for (const kind of ['weights', 'constants']) {
      const [folder, list] = [`data/${kind}/`, `${model}_${kind}_config.json`];
      const config = archive.has(folder + list) ? archive.json(folder + list).config : {};
      for (const [name, entry] of Object.entries(fieldsIn(config))) this.#entries.set(name, [folder, entry]);
    }
  }

  get(name: string): Read {
    const stored = this.#tensors.get(name) ?? this.#read(name);
    this.#tensors.set(name, stored);
    return stored;
  }

  /** Tensors with equal keys are one, as tied weights are. */
  keyOf(name: string): string {
    const [folder, entry] = this.#entry(name);
    return JSON.stringify([folder, entry.path_name, entry.tensor_meta]);
  }

  #entry(name: string): [string, Fields] {
    const [folder, entry] = this.#entries.get(name) ?? malformed(`it lacks the weight ${quoted(name)}`);
    return [folder, fieldsIn(entry)];
  }

  #read(name: string): Read {
    const [folder, { path_name, use_pickle, tensor_meta }] = this.#entry(name);
    if (use_pickle !== false) refuse('a pickle in the place of a plain tensor');
    const meta = metaIn(tensor_meta);
    if (!meta.isStrided) refuse('a sparse tensor; store its indices and values, and use index_add');
    const part = COMPLEX_PARTS.get(meta.dtype);
    const [dtype, width] = [dtypeNamed(part ?? meta.dtype), part ? 2 : 1];
    const shape = [...meta.sizes.map(natural), ...(part ? [2] : [])];
    const strides = [...meta.strides.map((stride) => natural(stride) * width), ...(part ? [1] : [])];
    if (strides.length !== shape.length) malformed(`the weight ${quoted(name)} has strides of another rank`);
    checkShape(shape);
    const [count, each] = [countOf(shape), BYTES_PER_ELEMENT[dtype]];
    const isDense = stridesOf(shape).every((stride, axis) => stride === 0 || stride === strides[axis]);
    const traits = { isComplex: width === 2, isDense, requiresGrad: meta.requiresGrad };
    if (count === 0) return { value: makeTensor(dtype, shape, []), ...traits };
    this.#elements += count;
    if (this.#elements * each > LIMITS.weightBytes) refuse(`over ${LIMITS.weightBytes / 2 ** 30} GiB of weights`);

    const member = folder + textIn(path_name);
    const bytes = this.#members.get(member) ?? this.archive.read(member);
    this.#members.set(member, bytes);
    const first = natural(meta.offset) * width;
    const span = shape.reduce((total, extent, axis) => total + (extent - 1) * strides[axis], 1);
    if ((first + span) * each > bytes.length || bytes.length % each !== 0) {
      malformed(`the weight ${quoted(name)} needs ${(first + span) * each} bytes, and has ${bytes.length}`);
    }
    const { elements } = tensorFromBytes(dtype, [span], bytes.subarray(first * each, (first + span) * each));
    const locate = locator(shape, strides);
    const ordered = isDense ? elements : numericElements(dtype, count).map((_, at) => elements[locate(at)] as number);
    return { value: makeTensor(dtype, shape, ordered), ...traits };
  }
}
