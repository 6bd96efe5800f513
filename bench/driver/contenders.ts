// Everything that can be entered in a race.
import type { Format } from './nets.js';
import type { Peer } from './programs.js';

export interface Contender {
  readonly title: string;
  /** The file that it loads, or that its plan is compiled from. */
  readonly format: Format;
  /** A program of bench/peers. Without one, it is our Fortran caller. */
  readonly peer?: Peer;
  readonly compiled?: boolean;
  readonly threads?: number;
}

/** Peers come first, so that the others must match their outputs. Rivals are neighbours, so that their turns are too. */
const TABLE = {
  'tensorflow-peer': { title: 'TensorFlow', format: 'tensorflow', peer: 'tensorflow' },
  tensorflow: { title: 'On TensorFlow', format: 'tensorflow' },
  'torch-peer': { title: 'LibTorch', format: 'torch', peer: 'torch' },
  torch: { title: 'On LibTorch', format: 'torch' },
  onnxruntime: { title: 'On ONNX Runtime', format: 'onnx' },
  'onnxruntime-peer': { title: 'ONNX Runtime', format: 'onnx', peer: 'onnxruntime' },
  native: { title: 'Ours', format: 'onnx', compiled: true },
  'openvino-peer': { title: 'OpenVINO', format: 'onnx', peer: 'openvino' },
  'native-threads': { title: 'Two threads', format: 'onnx', compiled: true, threads: 2 },
} as const satisfies Record<string, Contender>;

export type ContenderId = keyof typeof TABLE;
export const CONTENDERS: Readonly<Record<ContenderId, Contender>> = TABLE;

/** ONNX Runtime has no such setting. */
export const HELD_TO_AVX2: Readonly<Record<string, string>> = {
  TENSORBRIDGE_ISA: 'avx2',
  ONEDNN_MAX_CPU_ISA: 'AVX2',
  ATEN_CPU_CAPABILITY: 'avx2',
  MKL_ENABLE_INSTRUCTIONS: 'AVX2',
};
