/** Attention, and the fused layers that PyTorch's transformers use in inference. */

import type { Node } from '../../../graph/node.js';
import { compute, select } from '../../../graph/ops/elementwise.js';
import { matmul } from '../../../graph/ops/matmul.js';
import { uniform } from '../../../graph/ops/random.js';
import { dropAxes, insertAxes, reshape } from '../../../graph/ops/reshape.js';
import { moveAxis } from '../../../graph/ops/transpose.js';
import { mean } from '../../../layers/arithmetic.js';
import { attend, attentionWeights, sharedAmongHeads } from '../../../layers/attention.js';
import { split } from '../../../layers/axes.js';
import { scaleAndShift, standardise } from '../../../layers/normalisation.js';
import { repeated } from '../../../vocabulary/shapes.js';
import type { Args, Table } from './arguments.js';
import { linear } from './products.js';
import { nodeAs } from './types.js';

function scaledDotProduct(args: Args): Node {
  const queries = args.x;
  const [keys, values] = ['key', 'value'].map((key) =>
    args.flag('enable_gqa') || args.name.includes('flash')
      ? sharedAmongHeads(args.tensor(key), queries)
      : args.tensor(key),
  );
  const options = {
    scale: args.has('scale') ? nodeAs(args.need('scale'), queries.dtype) : undefined,
    mask: args.optional('attn_mask'),
    causalOffset: args.flag('is_causal') ? 0 : undefined,
  };
  const rate = args.number('dropout_p', 0);
  if (rate === 0) return attend(queries, keys, values, options);
  const shares = attentionWeights(queries, keys, options);
  const isKept = compute('greater', uniform(shares.dtype, shares.shape), rate);
  return matmul(select(isKept, compute('divide', shares, 1 - rate), 0), values);
}

/** The output and the weights of all heads, from `[batch, places, features]`. The mask is true where a key is hidden. */
function multiHead(args: Args, sources: readonly Node[]): Node[] {
  const [width, heads] = [args.number('embed_dim'), args.number('num_head num_heads')];
  const [weights, biases] = ['qkv_weight', 'qkv_bias'].map((key) => split(args.tensor(key), 0, repeated(width, 3)));
  const [queries, keys, values] = sources.map((x, at) =>
    moveAxis(reshape(linear(x, weights[at], biases[at]), [...x.shape.slice(0, 2), heads, width / heads]), 2, 1),
  );
  const hidden = args.optional('mask');
  const isPadding = hidden?.shape.length === 2 && args.number('mask_type', 1) === 1;
  const mask = hidden && compute('not', isPadding ? insertAxes(hidden, [1, 2]) : hidden);
  const shares = attentionWeights(queries, keys, { mask });
  const mixed = reshape(moveAxis(matmul(shares, values), 1, 2), sources[0].shape);
  return [linear(mixed, args.tensor('proj_weight'), args.tensor('proj_bias')), shares];
}

function encoderLayer(args: Args): Node {
  const dense = (x: Node, at: number): Node =>
    linear(x, args.tensor(`ffn_weight_${at}`), args.tensor(`ffn_bias_${at}`));
  const blocks = [
    (x: Node): Node => multiHead(args, [x, x, x])[0],
    (x: Node): Node => dense(compute(args.flag('use_gelu') ? 'gelu' : 'relu', dense(x, 1)), 2),
  ];
  return blocks.reduce((x, block, at) => {
    const [scale, offset] = ['weight', 'bias'].map((key) => args.tensor(`norm_${key}_${at + 1}`));
    const normalised = (y: Node): Node => scaleAndShift(standardise(y, [-1], args.number('eps')).y, -1, scale, offset);
    return args.flag('norm_first') ? compute('add', x, block(normalised(x))) : normalised(compute('add', x, block(x)));
  }, args.x);
}

export const ATTENTION: Table = {
  scaled_dot_product_attention: scaledDotProduct,
  '_scaled_dot_product_flash_attention_for_cpu _scaled_dot_product_attention_math': (args) => [
    scaledDotProduct(args),
    null,
  ],
  _native_multi_head_attention(args) {
    const [output, shares] = multiHead(args, [args.x, args.tensor('key'), args.tensor('value')]);
    return [output, args.flag('average_attn_weights', true) ? dropAxes(mean(shares, [1]), [1]) : shares];
  },
  _transformer_encoder_layer_fwd: encoderLayer,
};
