// What is timed, against whom, and the targets. Each suite is one table.
import { readFileSync } from 'node:fs';
import { type Column, cost, footprint, ratio, SHARE_OF_PEAK, time } from './columns.js';
import { CONTENDERS, type ContenderId } from './contenders.js';
import type { Heat, Row } from './measure.js';
import { CHAINS, chainNamed } from './nets.js';

export interface Suite {
  readonly name: string;
  readonly heats: readonly Heat[];
  readonly columns: readonly Column[];
  /** A target for the geometric mean of one column's ratios. */
  readonly mean?: { readonly column: Column; readonly target: number };
}

function heats(batchesByNet: Readonly<Record<string, readonly number[]>>): Heat[] {
  return Object.entries(batchesByNet).map(([net, batches]) => ({ net, batches }));
}

const CHAIN_HEATS = CHAINS.map(({ name, batches }) => ({ net: name, batches }));
const familyOf = (net: string): string => chainNamed(net)?.family ?? '';
const isSingle = (net: string): boolean => chainNamed(net)?.dtype !== 'float64';

const CHAIN_TARGETS: Readonly<Record<string, Readonly<Record<number, number>>>> = {
  tiny: { 1: 8, 128: 1.7, 8192: 1.4 },
  column: { 1: 2.3, 128: 1.05, 8192: 1.2 },
  wide: { 1: 1.1, 128: 1, 8192: 1.2 },
};

/** OpenVINO has no float64. */
const FASTER_PEER = ratio(
  'Against the faster',
  'native',
  (net) => (isSingle(net) ? ['onnxruntime-peer', 'openvino-peer'] : ['onnxruntime-peer']),
  (_, { avx2 }) => (avx2 ? 0.9 : 1),
);
const PEER_TIMES = [time('onnxruntime-peer'), time('openvino-peer', isSingle), time('native')];

export const FAMILIES: Suite = {
  name: 'families',
  heats: heats({
    transformer: [1, 16, 256],
    depthwise: [1, 4, 16],
    residual: [1, 64, 2048],
    gelu: [1, 128, 4096],
    'unet-2d': [1, 3, 8],
    'unet-1d': [1, 16, 256],
    'wide-dense': [1, 64, 1024],
    'cnn-3d': [1, 3, 8],
    'lstm-36': [1, 16, 256],
    'lstm-128': [1, 16, 256],
    'gru-32': [1, 16, 256],
    'gru-100': [1, 16, 256],
  }),
  columns: [
    ...PEER_TIMES,
    ratio('Against ONNX Runtime', 'native', ['onnxruntime-peer'], ({ net, batch }) =>
      /^(lstm|gru)/.test(net) && batch === 1 ? 1.3 : undefined,
    ),
    FASTER_PEER,
  ],
  mean: { column: FASTER_PEER, target: 1.5 },
};

const smallOnTensorFlow = ({ net, batch }: Row): boolean => batch === 1 && ['tiny', 'column'].includes(familyOf(net));
const hasBfloat16 = (): boolean => readFileSync('/proc/cpuinfo', 'utf8').includes('avx512_bf16');
const isSweeps = (net: string): boolean => net === 'sweeps';

export const SUITES: readonly Suite[] = [
  FAMILIES,
  {
    name: 'chains',
    heats: CHAIN_HEATS,
    columns: [
      ...PEER_TIMES,
      ratio(
        'Against ONNX Runtime',
        'native',
        (net) => [
          'onnxruntime-peer',
          ...(familyOf(net) === 'other' ? (['torch-peer', 'tensorflow-peer'] as const) : []),
        ],
        ({ net, batch }) => CHAIN_TARGETS[familyOf(net)]?.[batch] ?? 1,
      ),
      FASTER_PEER,
      SHARE_OF_PEAK,
    ],
  },
  {
    name: 'others',
    heats: heats({ forest: [1, 128, 8192], mesh: [10000], sweeps: [1, 384] }),
    columns: [
      time('onnxruntime-peer', (net) => !isSweeps(net)),
      time('torch-peer', isSweeps),
      time('native'),
      ratio(
        'Ratio',
        'native',
        (net) => [isSweeps(net) ? 'torch-peer' : 'onnxruntime-peer'],
        ({ net, batch }) => (isSweeps(net) && batch === 1 ? 2 : 1),
      ),
    ],
  },
  {
    name: 'threads',
    heats: heats({ column: [8192], transformer: [256], 'unet-2d-large': [1] }),
    columns: [
      { ...time('native'), title: 'One thread, µs' },
      time('native-threads'),
      ratio('Ratio', 'native-threads', ['native'], ({ batch }) => (batch === 1 ? 1.5 : 1.7)),
    ],
  },
  {
    name: 'bfloat16',
    heats: heats({ 'wide-dense': [1024] }),
    columns: [
      { ...time('native'), title: 'float32, µs' },
      time('native-bfloat16'),
      ratio('Ratio', 'native-bfloat16', ['native'], () => (hasBfloat16() ? 1.6 : undefined)),
    ],
  },
  {
    name: 'derivatives',
    heats: heats({ column: [1, 1024], cnn: [1, 16], 'lstm-36': [1, 256] }),
    columns: [
      { ...time('native'), title: 'Predict, µs' },
      cost('The same, with derivatives', 'derived-predict', 'native', 1.05),
      cost('Tangent', 'tangent', 'native', 2.5),
      cost('Adjoint', 'adjoint', 'native', 3),
      ratio('Adjoint against LibTorch', 'adjoint', ['torch-adjoint'], ({ net, batch }) =>
        batch > 1 ? 1.5 : net === 'column' ? 10 : undefined,
      ),
    ],
  },
  {
    name: 'jacobian',
    heats: heats({ column: [1] }),
    columns: [
      time('torch-jacobian'),
      { ...time('jacobian'), title: 'Ours, µs' },
      ratio('Ratio', 'jacobian', ['torch-jacobian'], () => 10),
    ],
  },
  {
    name: 'training',
    heats: heats({ column: [32, 1024] }),
    columns: [
      time('torch-train'),
      time('train'),
      ratio('Ratio', 'train', ['torch-train'], ({ batch }) => (batch <= 32 ? 3 : 1.2)),
    ],
  },
  {
    name: 'runtimes',
    heats: CHAIN_HEATS,
    columns: [
      ratio('TensorFlow', 'tensorflow', ['tensorflow-peer'], (row) => (smallOnTensorFlow(row) ? 3 : 0.9)),
      ratio('LibTorch', 'torch', ['torch-peer'], () => 1),
      ratio('ONNX Runtime', 'onnxruntime', ['onnxruntime-peer'], ({ batch }) => (batch === 1 ? 0.85 : 0.97)),
    ],
  },
  {
    name: 'loading',
    heats: heats({ column: [1] }),
    columns: [
      ...(['tensorflow', 'torch', 'onnxruntime'] as const).map((id) => footprint(id)),
      footprint('native', { milliseconds: 5, megabytes: 10 }),
    ],
  },
];

export function contendersOn({ columns }: Suite, net: string): ContenderId[] {
  const needed = columns.flatMap(({ needs }) => needs(net));
  return (Object.keys(CONTENDERS) as ContenderId[]).filter((id) => needed.includes(id));
}
