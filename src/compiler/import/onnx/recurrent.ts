/** LSTM, GRU and RNN. Their weights have a first axis for the directions. */

import { assumeEqual } from '../../graph/assumptions.js';
import type { Node } from '../../graph/node.js';
import { compute, map, select } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { iota } from '../../graph/ops/iota.js';
import { insertAxes } from '../../graph/ops/reshape.js';
import { moveAxis, transpose } from '../../graph/ops/transpose.js';
import { split, stack } from '../../layers/axes.js';
import { elu, hardSigmoid, leakyRelu, thresholdedRelu } from '../../layers/formulas.js';
import { entryAt } from '../../layers/python-slice.js';
import {
  type Activation,
  type Cell,
  type CellWeights,
  gruCell,
  type LstmOptions,
  lstmCell,
  maskOfLengths,
  recur,
  simpleCell,
} from '../../layers/recurrent.js';
import { quoted, refuse } from '../../refusal.js';
import { call as applied, type Formula, plus, times, X } from '../../vocabulary/formula.js';
import { fixed, repeated, withLength } from '../../vocabulary/shapes.js';
import { add, type Size } from '../../vocabulary/size.js';
import { type Lowerings, lookUp } from '../common/operands.js';
import { toText } from '../common/protobuf.js';
import type { OnnxCall } from './call.js';
import { isFilledWith } from './indexing.js';

interface ActivationForm {
  readonly alpha?: number;
  readonly beta?: number;
  formula(alpha: number, beta: number): Formula;
}

/** By their names in lower case. Each takes the next entry of a list only for the parameters that it has. */
const ACTIVATIONS: Readonly<Record<string, ActivationForm>> = {
  affine: { alpha: 1, beta: 0, formula: (alpha, beta) => plus(times(X, alpha), beta) },
  elu: { alpha: 1, formula: (alpha) => elu(alpha) },
  hardsigmoid: { alpha: 0.2, beta: 0.5, formula: hardSigmoid },
  leakyrelu: { alpha: 0.01, formula: leakyRelu },
  relu: { formula: () => applied('relu', X) },
  scaledtanh: { alpha: 1, beta: 1, formula: (alpha, beta) => times(applied('tanh', times(X, beta)), alpha) },
  sigmoid: { formula: () => applied('sigmoid', X) },
  softplus: { formula: () => applied('softplus', X) },
  softsign: { formula: () => applied('softsign', X) },
  tanh: { formula: () => applied('tanh', X) },
  thresholdedrelu: { alpha: 1, formula: thresholdedRelu },
};

/** The activations of all directions, in a row. */
function activationsOf(call: OnnxCall, defaults: readonly string[], directions: number): Activation[] {
  const all = repeated(defaults, directions).flat();
  const names = call.read('activations', ({ texts }) => texts.map(toText), all);
  if (names.length < all.length) refuse(`${names.length} activations`);
  const [alphas, betas] = ['alpha', 'beta'].map((name) => [...call.floats(`activation_${name}`, [])]);
  const bound = call.float('clip', Infinity);
  return names.map((name, at) => {
    const { alpha, beta, formula } =
      lookUp(ACTIVATIONS, name.toLowerCase()) ?? refuse(`the activation ${quoted(name)}`);
    const own = formula(
      alpha === undefined ? 0 : (alphas.shift() ?? alpha),
      beta === undefined ? 0 : (betas.shift() ?? beta),
    );
    // The third of an LSTM acts on the memory, which is not clipped.
    const isClipped = bound < Infinity && at % defaults.length < 2;
    return (x) => map(own, [isClipped ? compute('hardTanh', x, -bound, bound) : x]);
  });
}

/** Nothing if every row is whole. A length that is out of range fails the call. */
function lengthsOf(call: OnnxCall, most: Size): Node | undefined {
  return call.has(4) && !isFilledWith(call, 4, most) ? take(iota(add(most, 1)), call.input(4), 0, 'strict') : undefined;
}

type CellMaker = (call: OnnxCall, weights: CellWeights, activations: Activation[], direction: number) => Cell;

function layer(defaults: readonly string[], cellOf: CellMaker): (call: OnnxCall) => Node[] {
  return (call) => {
    const ways = call.choice('direction', 'forward', {
      forward: [false],
      reverse: [true],
      bidirectional: [false, true],
    });
    const isBatchFirst = call.flag('layout');
    const turned = (x: Node): Node => (isBatchFirst ? moveAxis(x, 0, 1) : x);
    const [x, activations] = [turned(call.x), activationsOf(call, defaults, ways.length)];
    const width = withLength(call.input(2).shape, 3, 'axes of weights')[2];
    assumeEqual(call.int('hidden_size', fixed(width)), width);
    call.attribute('output_sequence');
    const lengths = lengthsOf(call, x.shape[0]);
    const runs = ways.map((backwards, direction) => {
      const [input, recurrent] = [1, 2].map((at) => transpose(entryAt(call.input(at), 0, direction), [1, 0]));
      const biases = call.has(3) ? split(entryAt(call.input(3), 0, direction), 0, repeated(input.shape[1], 2)) : [];
      const weights = { input, recurrent, inputBias: biases[0], recurrentBias: biases[1] };
      const cell = cellOf(call, weights, activations.slice(direction * defaults.length), direction);
      const initial = [5, 6].map((at) => (call.has(at) ? entryAt(turned(call.input(at)), 0, direction) : undefined));
      return recur(cell, x, { initial, backwards, mask: lengths && maskOfLengths(x, lengths) });
    });
    const finals = runs[0].finals.map((_, at) => {
      const states = stack(
        runs.map((run) => run.finals[at]),
        0,
      );
      // As in ONNX Runtime, a sequence of no entries gives zeros, and not its initial state.
      return turned(lengths ? select(compute('equal', insertAxes(lengths, [1]), 0), 0, states) : states);
    });
    // Exporters go on to put the directions beside the width, which this order makes free.
    const outputs = stack(
      runs.map((run) => run.outputs),
      2,
    );
    return [isBatchFirst ? moveAxis(outputs, 1, 0) : moveAxis(outputs, 2, 1), ...finals];
  };
}

function peepholesOf(call: OnnxCall, direction: number): LstmOptions['peepholes'] {
  if (!call.has(7)) return undefined;
  const [i, o, f] = split(entryAt(call.input(7), 0, direction), 0, repeated(call.input(2).shape[2], 3));
  return { i, o, f };
}

export const RECURRENT: Lowerings<OnnxCall> = {
  GRU: layer(['sigmoid', 'tanh'], (call, weights, [gate, candidate]) =>
    gruCell(weights, { order: 'zrh', resetsAfter: call.flag('linear_before_reset'), gate, candidate }),
  ),
  LSTM: layer(['sigmoid', 'tanh', 'tanh'], (call, weights, [gate, candidate, output], direction) => {
    const [isCoupled, peepholes] = [call.flag('input_forget'), peepholesOf(call, direction)];
    return lstmCell(weights, { order: 'iofc', gate, candidate, output, isCoupled, peepholes });
  }),
  RNN: layer(['tanh'], (_, weights, [activation]) => simpleCell(weights, activation)),
};
