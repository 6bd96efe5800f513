/** Attention, and the other layers of transformers. */

import { Loop } from '../../graph/loop.js';
import type { Node } from '../../graph/node.js';
import { filled } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { concat } from '../../graph/ops/concat.js';
import { scalar } from '../../graph/ops/constant.js';
import { convolve } from '../../graph/ops/convolve.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { placesAlong } from '../../graph/ops/iota.js';
import { matmul } from '../../graph/ops/matmul.js';
import { padAxis } from '../../graph/ops/pad.js';
import { dropAxes, insertAxes, reshape } from '../../graph/ops/reshape.js';
import { slice } from '../../graph/ops/slice.js';
import { moveAxis, transpose } from '../../graph/ops/transpose.js';
import { sharedAmongHeads, softmaxOrZero } from '../../layers/attention.js';
import { alongAxis, onChannelsFirst, repeat, stack } from '../../layers/axes.js';
import { complexProduct } from '../../layers/complex.js';
import { einsum } from '../../layers/einsum.js';
import { refuse } from '../../refusal.js';
import { axisIn, fixed, product, type Shape, withLength } from '../../vocabulary/shapes.js';
import { floorDivide, isFixed, subtract } from '../../vocabulary/size.js';
import type { Lowerings } from '../common/operands.js';
import type { OnnxCall } from './call.js';

/** From `[batch, length, heads * width]` to `[batch, length, heads, width]`. */
function withHeads(x: Node, heads: number): Node {
  const [batch, length, all] = withLength(x.shape, 3, 'axes');
  return heads >= 1 ? reshape(x, [batch, length, heads, floorDivide(all, heads)]) : refuse(`${heads} heads`);
}

const withoutHeads = (x: Node): Node => reshape(x, [x.shape[0], x.shape[1], product(x.shape.slice(2))]);

/** The tests that a key must pass to be seen, other than the mask. */
function sightOf(call: OnnxCall, shape: Shape): Node[] {
  const [query, key] = [2, 3].map((axis) => placesAlong(shape, axis));
  const lengths = call.has(6) ? reshape(call.input(6), [shape[0], 1, 1, 1]) : undefined;
  const offset = lengths
    ? compute('subtract', lengths, scalar('int64', shape[2]))
    : scalar('int64', call.has(4) ? call.input(4).shape[2] : 0);
  const lead = compute('subtract', key, compute('add', query, offset));
  const [left, right] = ['left', 'right'].map((side) => call.int(`${side}_window_size`, -1));
  return [
    call.flag('is_causal') && compute('lessOrEqual', lead, 0),
    left >= 0 && compute('greaterOrEqual', lead, -left),
    right >= 0 && compute('lessOrEqual', lead, right),
    lengths && compute('less', key, lengths),
  ].filter((test) => !!test);
}

/** A mask may cover only the first keys. */
function masked(scores: Node, given: Node): Node {
  const [last, isTest] = [axisIn(given.shape.length, -1), given.dtype === 'bool'];
  const [own, all] = [given.shape[last], scores.shape[3]];
  const mask =
    isFixed(own) || isFixed(all) ? padAxis(given, last, 0, subtract(all, own), isTest ? 0 : -Infinity) : given;
  return isTest ? select(mask, scores, -Infinity) : compute('add', scores, cast(mask, scores.dtype));
}

function attention(call: OnnxCall): Node[] {
  const isPacked = call.x.shape.length === 3;
  const [queries, ...present] = ['q', 'kv', 'kv'].map((kind, at) => {
    const heads = call.int(`${kind}_num_heads`, 0);
    const own = isPacked ? moveAxis(withHeads(call.input(at), heads), 2, 1) : call.input(at);
    withLength(own.shape, 4, 'axes');
    return at > 0 && call.has(at + 3) ? concat([call.input(at + 3), own], 2) : own;
  });
  const [keys, values] = present.map((own) => sharedAmongHeads(own, queries));
  const { dtype } = queries;
  const scale = call.attribute('scale') ? call.float('scale') : compute('rsqrt', scalar(dtype, queries.shape[3]));
  const raw = matmul(compute('multiply', queries, scale), moveAxis(keys, 3, 2));
  const cap = call.float('softcap', 0);
  const capped = cap > 0 ? compute('multiply', compute('tanh', compute('divide', raw, cap)), cap) : raw;
  const biased = sightOf(call, raw.shape).reduce(
    (scores, isSeen) => select(isSeen, scores, -Infinity),
    call.has(3) ? masked(capped, call.input(3)) : capped,
  );
  const weights = cast(softmaxOrZero(cast(biased, call.type('softmax_precision', dtype)), [3]), dtype);
  const result = matmul(cast(weights, values.dtype), values);
  const stage =
    [raw, capped, biased, weights][call.int('qk_matmul_output_mode', 0)] ?? refuse('an unknown output mode');
  return [isPacked ? withoutHeads(moveAxis(result, 1, 2)) : result, ...present, stage];
}

/** A recurrence whose state is a matrix for each head. */
function linearAttention(call: OnnxCall): Node[] {
  const rules = { linear: [0, 0], gated: [1, 0], delta: [0, 1], gated_delta: [1, 1] };
  const [decays, corrects] = call.choice('update_rule', 'gated_delta', rules);
  const [queryHeads, keyHeads] = [call.int('q_num_heads'), call.int('kv_num_heads')];
  const heads = call.int('v_num_heads', 0) || keyHeads;
  call.attribute('chunk_size');
  const loop = new Loop(call.x.shape[1]);
  const iterationOf = (at: number, own: number): Node => {
    const spread = repeat(withHeads(call.input(at), own), 2, Math.ceil(heads / own), false);
    return loop.scanInput(moveAxis(spread, 1, 0));
  };
  const [query, key, value] = [queryHeads, keyHeads, heads].map((own, at) => iterationOf(at, own));
  const [batch, , width] = key.shape;
  const state = loop.carry(call.has(3) ? call.input(3) : filled(key.dtype, [batch, heads, width, value.shape[2]], 0));
  const decayed = decays ? compute('multiply', state, compute('exp', insertAxes(iterationOf(4, heads), [3]))) : state;
  const error = (): Node => compute('subtract', value, dropAxes(matmul(insertAxes(key, [2]), decayed), [2]));
  const written = corrects ? compute('multiply', error(), iterationOf(5, fixed(call.input(5).shape[2] ?? 0))) : value;
  const next = compute('add', decayed, compute('multiply', insertAxes(key, [3]), insertAxes(written, [2])));
  loop.next(state, next);
  const read = matmul(reshape(query, [batch, heads, floorDivide(query.shape[1], heads), width]), next);
  const scaled = compute('multiply', read, call.float('scale', 0) || compute('rsqrt', scalar(key.dtype, width)));
  const [outputs, states] = [scaled, next].map((own) => moveAxis(loop.stacked(own), 0, 1));
  return [withoutHeads(outputs), loop.final(state), states];
}

function rotaryEmbedding(call: OnnxCall): Node {
  const [isPacked, heads] = [call.x.shape.length === 3, call.int('num_heads', 0)];
  const x = isPacked ? withHeads(call.x, heads) : moveAxis(call.x, 1, 2);
  const width = fixed(withLength(x.shape, 4, 'axes')[3]);
  const half = (call.int('rotary_embedding_dim', 0) || width) / 2;
  const [cos, sin] = [1, 2].map((at) =>
    insertAxes(call.has(3) ? take(call.input(at), call.input(3), 0, 'strict') : call.input(at), [2]),
  );
  const isWoven = call.flag('interleaved');
  const [re, im] = [0, 1].map((part) => (isWoven ? slice(x, 3, part, half, 2) : slice(x, 3, part * half, half)));
  const turned = complexProduct({ re, im }, { re: cos, im: sin });
  const pairs = reshape(stack([turned.re, turned.im as Node], isWoven ? 4 : 3), x.shape.with(3, 2 * half));
  const result = concat([pairs, slice(x, 3, 2 * half, width - 2 * half)], 3);
  return isPacked ? withoutHeads(result) : moveAxis(result, 2, 1);
}

/** A convolution of each channel with its own past, which is a state. */
function causalConvolution(call: OnnxCall): Node[] {
  const [[batch, channels, length], weights] = [withLength(call.x.shape, 3, 'axes'), call.input(1)];
  const dilation = call.int('dilation', 1);
  const memory = (fixed(withLength(weights.shape, 3, 'axes of weights')[2]) - 1) * dilation;
  const all = concat([call.has(3) ? call.input(3) : filled(call.x.dtype, [batch, channels, memory], 0), call.x], 2);
  const window = { strides: [1], dilations: [dilation], before: [0], after: [0] };
  const sums =
    length === 0
      ? call.x
      : onChannelsFirst(all, (x) => convolve(x, transpose(weights, [2, 1, 0]), window, fixed(channels)));
  const y = call.has(2) ? compute('add', sums, alongAxis(call.input(2), sums, 1)) : sums;
  const isGated = call.choice('activation', 'none', { none: false, silu: true, swish: true });
  return [isGated ? compute('silu', y) : y, slice(all, 2, length, memory)];
}

/** Each row times the matrices of the groups that it picks. */
function groupedProduct(call: OnnxCall): Node {
  const picked = (at: number): Node => take(call.input(at), call.input(2), 0, 'strict');
  const y = einsum(call.flag('transB') ? 'mk,msnk->msn' : 'mk,mskn->msn', [call.x, picked(1)]);
  return call.has(3) ? compute('add', y, picked(3)) : y;
}

export const ATTENTION: Lowerings<OnnxCall> = {
  Attention: attention,
  CausalConvWithState: causalConvolution,
  GroupedMatMul: groupedProduct,
  LinearAttention: linearAttention,
  RotaryEmbedding: rotaryEmbedding,
};
