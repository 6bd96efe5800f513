// Everything that can be entered in a race.
import type { Procedure } from '../../dist/bench/caller.js';
import type { CompileOptions } from '../../dist/compiler/compile.js';
import type { Signature } from '../../dist/signature/types.js';
import type { Format } from './nets.js';
import type { Peer } from './programs.js';

export type Entry = 'tangent' | 'adjoint' | 'jacobian' | 'train';

export interface Contender {
  readonly title: string;
  /** The file that it loads, or that its plan is compiled from, if not the net's usual one. */
  readonly format?: Format;
  /** A program of bench/peers. Without one, it is our Fortran caller. */
  readonly peer?: Peer;
  /** Given, it runs as a plan. */
  readonly compiled?: CompileOptions;
  /** What a call does, if not `predict`. */
  readonly entry?: Entry;
  readonly threads?: number;
  /** A library that works in the simulation's own axis order, and so only converts. */
  readonly rowsFirst?: boolean;
  /** It is built by the tree that --against names. */
  readonly earlier?: boolean;
}

const DERIVED = { derivatives: true };

/** Peers come first, so that the others must match their outputs. Rivals are neighbours, so that their turns are too. */
const TABLE = {
  'tensorflow-peer': { title: 'TensorFlow', format: 'tensorflow', peer: 'tensorflow' },
  tensorflow: { title: 'On TensorFlow', format: 'tensorflow' },
  'torch-peer': { title: 'LibTorch', format: 'torch', peer: 'torch' },
  torch: { title: 'On LibTorch', format: 'torch' },
  onnxruntime: { title: 'On ONNX Runtime', format: 'onnx' },
  'onnxruntime-peer': { title: 'ONNX Runtime', format: 'onnx', peer: 'onnxruntime' },
  native: { title: 'Ours', compiled: {} },
  'openvino-peer': { title: 'OpenVINO', format: 'onnx', peer: 'openvino' },
  openblas: { title: 'OpenBLAS', format: 'layers', peer: 'openblas' },
  'openblas-rows': { title: 'OpenBLAS, rows first', format: 'layers', peer: 'openblas', rowsFirst: true },
  libxsmm: { title: 'libxsmm', format: 'layers', peer: 'libxsmm' },
  'libxsmm-rows': { title: 'libxsmm, rows first', format: 'layers', peer: 'libxsmm', rowsFirst: true },
  xnnpack: { title: 'XNNPACK', format: 'layers', peer: 'xnnpack' },
  'native-jax': { title: 'From Flax', format: 'jax', compiled: {} },
  'native-threads': { title: 'Two threads', compiled: {}, threads: 2 },
  'native-bfloat16': { title: 'bfloat16', compiled: { precision: 'bfloat16' } },
  'derived-predict': { title: 'With derivatives', compiled: DERIVED },
  tangent: { title: 'Tangent', compiled: DERIVED, entry: 'tangent' },
  'torch-adjoint': { title: 'LibTorch', format: 'torch', peer: 'torch', entry: 'adjoint' },
  adjoint: { title: 'Adjoint', compiled: DERIVED, entry: 'adjoint' },
  'torch-jacobian': { title: 'LibTorch', format: 'torch', peer: 'torch', entry: 'jacobian' },
  jacobian: { title: 'Jacobian', compiled: DERIVED, entry: 'jacobian' },
  'torch-train': { title: 'LibTorch', format: 'torch', peer: 'torch', entry: 'train' },
  train: { title: 'Ours', compiled: { trainable: true, train: ['*'] }, entry: 'train' },
} as const satisfies Record<string, Contender>;

export type ContenderId = `${keyof typeof TABLE}${'' | '-earlier'}`;

export const earlierOf = (id: ContenderId) => `${id}-earlier` as ContenderId;

export const CONTENDERS = Object.fromEntries(
  Object.entries(TABLE).flatMap(([id, contender]) => [
    [id, contender],
    [`${id}-earlier`, { ...contender, earlier: true }],
  ]),
) as Readonly<Record<ContenderId, Contender>>;

/** For a network of one input and one output. */
export function procedureOf(name: Entry, { inputs: [x], outputs: [y] }: Signature): Procedure {
  const signatures: Record<Entry, Signature> = {
    tangent: { inputs: [x, x], outputs: [y] },
    adjoint: { inputs: [x, y], outputs: [x] },
    jacobian: { inputs: [x], outputs: [{ ...y, shape: [...x.shape, ...y.shape.slice(1)] }] },
    train: { inputs: [x, y], outputs: [] },
  };
  return { name, features: name === 'train' ? { trainable: true } : DERIVED, signature: signatures[name] };
}
