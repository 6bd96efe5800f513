/**
 * Recurrent layers, each one `Loop`. Time is axis 0 and the batch axis 1. Weights are `[inputs, gates * width]`: pass
 * a view, such as a transpose, of a tensor that is stored in another way.
 */

import { Loop } from '../graph/loop.js';
import type { Node } from '../graph/node.js';
import { broadcast, filled } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { compute, select, sumOf } from '../graph/ops/elementwise.js';
import { iota } from '../graph/ops/iota.js';
import { matmul } from '../graph/ops/matmul.js';
import { insertAxes } from '../graph/ops/reshape.js';
import { slice } from '../graph/ops/slice.js';
import { refuse } from '../refusal.js';
import { fixed, repeated, withLength } from '../vocabulary/shapes.js';
import { split } from './axes.js';

export type Activation = (x: Node) => Node;

const sigmoid: Activation = (x) => compute('sigmoid', x);
const tanh: Activation = (x) => compute('tanh', x);

/** One iteration of a layer. Its first state is its output. */
export interface Cell {
  readonly widths: readonly number[];
  step(x: Node, states: readonly Node[]): Node[];
}

export interface CellWeights {
  readonly input: Node;
  readonly recurrent: Node;
  readonly inputBias?: Node;
  readonly recurrentBias?: Node;
}

const added = (...terms: (Node | undefined)[]): Node => sumOf(terms) as Node;
const multiplied = (x: Node, y: Node): Node => compute('multiply', x, y);

/** The width of the state that is fed back, and of one gate. */
function widthsOf({ recurrent }: CellWeights, gates: number): [number, number] {
  const [state, all] = withLength(recurrent.shape, 2, 'axes of recurrent weights').map(fixed);
  return all % gates === 0 ? [state, all / gates] : refuse(`${all} columns of weights for ${gates} gates`);
}

/** The terms are in this order so that all but the last leave the loop. */
function allGates(weights: CellWeights, x: Node, state: Node): Node {
  const bias = sumOf([weights.inputBias, weights.recurrentBias]);
  return added(matmul(x, weights.input), bias, matmul(state, weights.recurrent));
}

/** The parts of the last axis, by the letters of `order`. */
function gatesOf(all: Node, order: string, width: number): Record<string, Node> {
  const parts = split(all, all.shape.length - 1, repeated(width, order.length));
  return Object.fromEntries(parts.map((part, at) => [order[at], part]));
}

export function simpleCell(weights: CellWeights, activation = tanh): Cell {
  return { widths: [widthsOf(weights, 1)[1]], step: (x, [state]) => [activation(allGates(weights, x, state))] };
}

export interface LstmOptions {
  /** Of the input, forget, candidate and output gates: `ifco` in PyTorch and Keras, and `iofc` in ONNX. */
  readonly order: string;
  readonly gate?: Activation;
  readonly candidate?: Activation;
  /** Applied to the memory on its way out. */
  readonly output?: Activation;
  /** Each `[width]`: how the memory acts on a gate. */
  readonly peepholes?: { readonly i: Node; readonly f: Node; readonly o: Node };
  /** The forget gate is 1 less the input gate. */
  readonly isCoupled?: boolean;
  /** `[width, outputs]`, applied to the output before it is fed back. */
  readonly projection?: Node;
}

/** Its states are the output and the memory. */
export function lstmCell(weights: CellWeights, options: LstmOptions): Cell {
  const { order, gate = sigmoid, candidate = tanh, output = tanh, peepholes, isCoupled, projection } = options;
  const widths = widthsOf(weights, 4);
  return {
    widths,
    step(x, [state, memory]) {
      const gates = gatesOf(allGates(weights, x, state), order, widths[1]);
      const opening = (name: 'i' | 'f' | 'o', seen: Node): Node =>
        gate(added(gates[name], peepholes && multiplied(peepholes[name], seen)));
      const taken = opening('i', memory);
      const kept = isCoupled ? compute('subtract', 1, taken) : opening('f', memory);
      const nextMemory = added(multiplied(kept, memory), multiplied(taken, candidate(gates.c)));
      const shown = multiplied(opening('o', nextMemory), output(nextMemory));
      return [projection ? matmul(shown, projection) : shown, nextMemory];
    },
  };
}

interface GruOptions {
  /** Of the update and reset gates and the candidate: `rzh` in PyTorch, and `zrh` in Keras and ONNX. */
  readonly order: 'rzh' | 'zrh';
  /** The reset gate acts on the recurrent product, as in PyTorch, and not on the state that goes into it. */
  readonly resetsAfter: boolean;
  readonly gate?: Activation;
  readonly candidate?: Activation;
}

export function gruCell(weights: CellWeights, options: GruOptions): Cell {
  const { order, resetsAfter, gate = sigmoid, candidate = tanh } = options;
  const { input, recurrent, inputBias, recurrentBias } = weights;
  const [, width] = widthsOf(weights, 3);
  const [early, late] = resetsAfter ? [inputBias, recurrentBias] : [sumOf([inputBias, recurrentBias]), undefined];
  const [direct, directOrder] = resetsAfter
    ? [recurrent, order]
    : [slice(recurrent, 1, 0, 2 * width), order.slice(0, 2)];
  return {
    widths: [width],
    step(x, [state]) {
      const fromInput = gatesOf(added(matmul(x, input), early), order, width);
      const fromState = gatesOf(added(matmul(state, direct), late), directOrder, width);
      const [update, reset] = ['z', 'r'].map((name) => gate(added(fromInput[name], fromState[name])));
      const recalled = resetsAfter
        ? multiplied(reset, fromState.h)
        : matmul(multiplied(reset, state), slice(recurrent, 1, 2 * width, width));
      const proposed = candidate(added(fromInput.h, recalled));
      return [added(multiplied(compute('subtract', 1, update), proposed), multiplied(update, state))];
    },
  };
}

interface Run {
  /** Each `[batch, width]`, or anything that broadcasts to that. One that is absent is zero. */
  readonly initial?: readonly (Node | undefined)[];
  /** From the last entry to the first. Each output stays at the place of its input. */
  readonly backwards?: boolean;
  /** Bool, `[time, batch]`. Where it is false, the states stay as they are and the output is zero. */
  readonly mask?: Node;
}

interface Recurrence {
  /** `[time, batch, width]` */
  readonly outputs: Node;
  readonly finals: Node[];
}

/** Runs a cell over `[time, batch, features]`. */
export function recur(cell: Cell, x: Node, { initial = [], backwards, mask }: Run = {}): Recurrence {
  const [tripCount, batch] = withLength(x.shape, 3, 'axes');
  const loop = new Loop(tripCount, backwards);
  const states = cell.widths.map((width, at) =>
    loop.carry(broadcast(initial[at] ?? filled(x.dtype, [], 0), [batch, width])),
  );
  const stepped = cell.step(loop.scanInput(x), states);
  const isLive = mask && loop.scanInput(insertAxes(mask, [2]));
  const masked = (value: Node, otherwise: Node | number): Node => (isLive ? select(isLive, value, otherwise) : value);
  for (const [at, state] of states.entries()) loop.next(state, masked(stepped[at], state));
  return { outputs: loop.stacked(masked(stepped[0], 0)), finals: states.map((state) => loop.final(state)) };
}

/** The mask of a sequence `x` whose rows have `lengths`. */
export function maskOfLengths(x: Node, lengths: Node): Node {
  return compute('less', insertAxes(iota(x.shape[0]), [1]), cast(lengths, 'int64'));
}
