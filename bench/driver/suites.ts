// What is timed, against whom, and the targets. Each suite is one table.
import { readFileSync } from 'node:fs';
import { type Column, cost, detail, fastest, footprint, ratio, SHARE_OF_LIMIT, shown, time } from './columns.js';
import { CONTENDERS, type ContenderId, earlierOf } from './contenders.js';
import type { Heat, Row } from './measure.js';
import { CHAINS, chainNamed } from './nets.js';

export interface Suite {
  readonly name: string;
  readonly heats: readonly Heat[];
  readonly columns: readonly Column[];
  /** No release has run it, so --against passes it by. */
  readonly isNew?: boolean;
  /** Nets that the manual sums up in a line. */
  readonly neighbours?: readonly string[];
  /** A target for the geometric mean of one column's ratios. */
  readonly mean?: { readonly column: Column; readonly target: number };
}

function heats(batchesByNet: Readonly<Record<string, readonly number[]>>): Heat[] {
  return Object.entries(batchesByNet).map(([net, batches]) => ({ net, batches }));
}

const CHAIN_HEATS = CHAINS.flatMap(({ name, batches }) => (batches.length ? { net: name, batches } : []));
const NEIGHBOURS = ['tiny-30', 'tiny-37', 'column-120', 'column-136'];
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
const PEER_TIMES = [time('onnxruntime-peer'), time('openvino-peer', isSingle)];

const SIMULATION_TARGETS: Readonly<Record<string, number>> = {
  'tiny 512': 2,
  'column 8': 1.7,
  'broad 8': 1.05,
  'transformer 16': 1.5,
  'lstm-72 8': 1.3,
};
const LIBRARIES = ['openblas', 'openblas-rows', 'libxsmm', 'libxsmm-rows', 'xnnpack'] as const;
const librariesOn = (net: string): readonly ContenderId[] => (chainNamed(net) ? LIBRARIES : []);
const FASTER_RUNTIME = ratio(
  'Against runtimes',
  'native',
  ['onnxruntime-peer', 'openvino-peer'],
  ({ net, batch }) => SIMULATION_TARGETS[`${net} ${batch}`] ?? 1,
);

const SIMULATION: Suite = {
  name: 'simulation',
  isNew: true,
  heats: heats({
    tiny: [48, 512],
    column: [8, 16, 48],
    broad: [8, 48],
    gelu: [32],
    residual: [8, 32],
    transformer: [16],
    'unet-1d': [8, 24],
    'lstm-72': [8, 32],
    'gru-32': [16],
    'gru-100': [24],
    sweeps: [16],
  }).map((heat) => ({ ...heat, sweptBytes: 4 << 20 })),
  columns: [
    ...PEER_TIMES,
    shown(time('native')),
    ...LIBRARIES.map((id) => time(id, (net) => librariesOn(net).length > 0)),
    FASTER_RUNTIME,
    ratio('Against libraries', 'native', librariesOn, () => 1),
    detail(fastest('Best library', librariesOn)),
    SHARE_OF_LIMIT,
  ],
  mean: { column: FASTER_RUNTIME, target: 1.7 },
};

const FAMILIES: Suite = {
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
    time('native'),
    detail(
      ratio('Against ONNX Runtime', 'native', ['onnxruntime-peer'], ({ net, batch }) =>
        /^(lstm|gru)/.test(net) && batch === 1 ? 1.3 : undefined,
      ),
    ),
    FASTER_PEER,
    SHARE_OF_LIMIT,
  ],
  mean: { column: FASTER_PEER, target: 1.5 },
};

const smallOnTensorFlow = ({ net, batch }: Row): boolean => batch === 1 && ['tiny', 'column'].includes(familyOf(net));
const hasBfloat16 = (): boolean => readFileSync('/proc/cpuinfo', 'utf8').includes('avx512_bf16');
const isSweeps = (net: string): boolean => net === 'sweeps';

export const SUITES: readonly Suite[] = [
  SIMULATION,
  FAMILIES,
  {
    name: 'chains',
    neighbours: NEIGHBOURS,
    heats: CHAIN_HEATS,
    columns: [
      ...PEER_TIMES,
      shown(time('native')),
      ratio(
        'Against ONNX Runtime',
        'native',
        (net) => [
          'onnxruntime-peer',
          ...(familyOf(net) === 'other' ? (['torch-peer', 'tensorflow-peer'] as const) : []),
        ],
        ({ net, batch }) => CHAIN_TARGETS[familyOf(net)]?.[batch] ?? 1,
      ),
      detail(FASTER_PEER),
      SHARE_OF_LIMIT,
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
    name: 'fourier',
    isNew: true,
    heats: heats({ fourier_line: [2], fourier_plane: [1], fourier_filter: [1] }),
    columns: [
      time('torch-peer'),
      time('native'),
      ratio('Against LibTorch', 'native', ['torch-peer'], ({ net }) => (net === 'fourier_filter' ? 1.1 : 2)),
    ],
  },
  {
    name: 'atoms',
    isNew: true,
    heats: heats({ 'atoms-gated': [192], 'atoms-local': [192], 'atoms-many-body': [192] }),
    columns: [time('torch-peer'), time('native'), ratio('Against LibTorch', 'native', ['torch-peer'], () => 3)],
  },
  {
    name: 'flax',
    isNew: true,
    heats: heats({
      'flax-dense': [128],
      'flax-transformer': [16],
      'flax-lstm': [16],
      'flax-gru': [16],
      'flax-images': [4],
    }),
    columns: [
      { ...time('native'), title: 'From PyTorch, µs' },
      cost('From Flax, times as long', 'native-jax', 'native', 1.15),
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
    heats: heats({ wide: [1, 2], 'wide-dense': [1024] }),
    columns: [
      { ...time('native'), title: 'float32, µs' },
      time('native-bfloat16'),
      ratio('Ratio', 'native-bfloat16', ['native'], ({ batch }) =>
        batch <= 2 ? 1.5 : hasBfloat16() ? 1.6 : undefined,
      ),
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
    neighbours: NEIGHBOURS,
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

/** `withEarlier` gives each plan a twin from another tree. */
export function contendersOn({ columns }: Suite, net: string, withEarlier: boolean): ContenderId[] {
  const named = columns.flatMap(({ needs }) => needs(net));
  const needed = [...named, ...named.filter((id) => withEarlier && CONTENDERS[id].compiled).map(earlierOf)];
  return (Object.keys(CONTENDERS) as ContenderId[]).filter((id) => needed.includes(id));
}
