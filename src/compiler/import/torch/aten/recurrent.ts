/** Recurrent layers and their cells. */

import type { Node } from '../../../graph/node.js';
import { concat } from '../../../graph/ops/concat.js';
import { compute } from '../../../graph/ops/elementwise.js';
import { moveAxis, transpose } from '../../../graph/ops/transpose.js';
import { stack } from '../../../layers/axes.js';
import { entryAt } from '../../../layers/python-slice.js';
import { type Cell, gruCell, lstmCell, recur, simpleCell } from '../../../layers/recurrent.js';
import { refuse } from '../../../refusal.js';
import { range, withLength } from '../../../vocabulary/shapes.js';
import type { Args, Table } from './arguments.js';

const turned = (weight: Node): Node => transpose(weight, [1, 0]);

/** `tensors` are in PyTorch's order: two weights, two biases if there are any, and an LSTM's projection. */
function cellOf(name: string, [input, recurrent, ...rest]: readonly Node[], hasBiases: boolean): Cell {
  const [inputBias, recurrentBias] = hasBiases ? rest : [];
  const weights = { input: turned(input), recurrent: turned(recurrent), inputBias, recurrentBias };
  const projection = rest[hasBiases ? 2 : 0];
  if (name.startsWith('lstm'))
    return lstmCell(weights, { order: 'ifco', projection: projection && turned(projection) });
  if (name.startsWith('gru')) return gruCell(weights, { order: 'rzh', resetsAfter: true });
  return simpleCell(weights, (x) => compute(name.includes('relu') ? 'relu' : 'tanh', x));
}

function layers(args: Args): Node[] {
  if (args.has('batch_sizes')) refuse('a packed sequence');
  const [depth, directions] = [args.number('num_layers'), args.flag('bidirectional') ? 2 : 1];
  if (args.flag('train') && args.number('dropout') > 0 && depth > 1)
    refuse('training mode; call .eval() before saving');
  const [parameters, starts] = [args.tensors('params'), args.tensors('hx')];
  const each = parameters.length / (depth * directions);
  if (!Number.isInteger(each) || each < 2) refuse(`${parameters.length} weights for ${depth} layers`);
  const inOrder = (x: Node): Node => (args.flag('batch_first') ? moveAxis(x, 0, 1) : x);
  const finals: Node[][] = [];
  const outputs = range(0, depth).reduce((x, layer) => {
    const runs = range(layer * directions, (layer + 1) * directions).map((at) => {
      const cell = cellOf(args.name, parameters.slice(at * each, (at + 1) * each), args.flag('has_biases'));
      return recur(cell, x, {
        initial: starts.map((start) => entryAt(start, 0, at)),
        backwards: at % directions === 1,
      });
    });
    finals.push(...runs.map((run) => run.finals));
    return concat(
      runs.map((run) => run.outputs),
      2,
    );
  }, inOrder(args.x));
  return [
    inOrder(outputs),
    ...starts.map((_, at) =>
      stack(
        finals.map((states) => states[at]),
        0,
      ),
    ),
  ];
}

function oneStep(args: Args): Node[] {
  const biases = args.has('b_ih') ? [args.tensor('b_ih'), args.tensor('b_hh')] : [];
  const cell = cellOf(args.name, [args.tensor('w_ih'), args.tensor('w_hh'), ...biases], biases.length > 0);
  return cell.step(args.x, withLength(args.tensors('hx'), cell.widths.length, 'states'));
}

export const RECURRENT: Table = {
  'lstm gru rnn_tanh rnn_relu': layers,
  lstm_cell: oneStep,
  'gru_cell rnn_tanh_cell rnn_relu_cell': (args) => oneStep(args)[0],
};
