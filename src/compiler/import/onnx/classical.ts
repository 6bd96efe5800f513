/** ONNX-ML's preprocessing, and its linear and support-vector models. */

import type { Node } from '../../graph/node.js';
import { filled } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { concat } from '../../graph/ops/concat.js';
import { scalar, vector } from '../../graph/ops/constant.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { iota } from '../../graph/ops/iota.js';
import { matmul } from '../../graph/ops/matmul.js';
import { reduce } from '../../graph/ops/reduce.js';
import { dropAxes, insertAxes, reshape, withRank } from '../../graph/ops/reshape.js';
import { transpose } from '../../graph/ops/transpose.js';
import { power, sumOfSquares } from '../../layers/arithmetic.js';
import { split, stack } from '../../layers/axes.js';
import { oneHot, placeOfExtreme } from '../../layers/places.js';
import { entryAt } from '../../layers/python-slice.js';
import { LIMITS } from '../../limits.js';
import { refuse } from '../../refusal.js';
import { fixed, product, range, withLength } from '../../vocabulary/shapes.js';
import { add } from '../../vocabulary/size.js';
import { isFloat } from '../../vocabulary/types.js';
import type { Value } from '../common/gaps.js';
import { Operands } from '../common/operands.js';
import type { OnnxCall } from './call.js';
import { classesOf, classified, featuresOf, matrixOf, transformed } from './scores.js';
import type { ItemLowerings } from './sequences.js';

function affine(call: OnnxCall, rows: number, offsetsName: string): Node {
  const x = featuresOf(call);
  const products = matmul(x, transpose(matrixOf(x.dtype, call.floats('coefficients'), rows), [1, 0]));
  const offsets = call.floats(offsetsName, []);
  return offsets.length > 0 ? compute('add', products, vector(x.dtype, offsets)) : products;
}

function linearClassifier(call: OnnxCall): Value[] {
  call.attribute('multi_class');
  const rows = call.floats('intercepts', []).length || classesOf(call, 'classlabels_ints').count;
  return classified(call, 'classlabels_ints', affine(call, rows, 'intercepts'));
}

/** Each row's kernel with each of `count` support vectors. */
function kernelsOf(call: OnnxCall, count: number): Node {
  const x = featuresOf(call);
  const supports = matrixOf(x.dtype, call.floats('support_vectors'), count);
  const [gamma = 0, offset = 0, degree = 0] = call.floats('kernel_params', []);
  const products = (): Node => matmul(x, transpose(supports, [1, 0]));
  const shifted = (): Node => compute('add', compute('multiply', products(), gamma), offset);
  // Expanding the square would cancel where features are far from 0.
  const distances = (): Node => dropAxes(sumOfSquares(compute('subtract', insertAxes(x, [1]), supports), [2]), [2]);
  return call.choice('kernel_type', 'LINEAR', {
    LINEAR: products,
    POLY: () => power(shifted(), scalar(x.dtype, degree), degree),
    RBF: () => compute('exp', compute('multiply', distances(), -gamma)),
    SIGMOID: () => compute('tanh', shifted()),
  })();
}

function supportVectorRegressor(call: OnnxCall): Node {
  const kernels = kernelsOf(call, call.int('n_supports'));
  const weights = transpose(matrixOf(kernels.dtype, call.floats('coefficients'), 1), [1, 0]);
  const scores = compute(
    'add',
    matmul(kernels, weights),
    vector(kernels.dtype, withLength(call.floats('rho'), 1, 'offsets')),
  );
  const sides = select(compute('greater', scores, 0), scalar(scores.dtype, 1), -1);
  return transformed(call, call.flag('one_class') ? sides : scores);
}

/** Each pair of classes has a score, and gives a vote to its first if that is positive. */
function supportVectorClassifier(call: OnnxCall): Value[] {
  const { count, labelsAt } = classesOf(call, 'classlabels_ints');
  const owners = withLength(call.ints('vectors_per_class'), count, 'counts of vectors');
  const kernels = kernelsOf(call, fixed(add(...owners)));
  const { dtype } = kernels;
  const coefficients = split(matrixOf(dtype, call.floats('coefficients'), count - 1), 1, owners);
  const pairs = range(0, count).flatMap((first) => range(first + 1, count).map((second) => [first, second]));
  if (pairs.length > LIMITS.tensors) refuse(`${count} classes`);
  const columns = pairs.map(([first, second]) => {
    const partOf = (own: Node, at: number): Node =>
      at === first || at === second
        ? entryAt(own, 0, at === first ? second - 1 : first)
        : filled(dtype, [owners[at]], 0);
    return concat(coefficients.map(partOf), 0);
  });
  const offsets = vector(dtype, withLength(call.floats('rho'), pairs.length, 'offsets'));
  const scores = compute('add', matmul(kernels, stack(columns, 1)), offsets);
  const [firsts, seconds] = [0, 1].map((side) =>
    vector(
      'int64',
      pairs.map((pair) => pair[side]),
    ),
  );
  const winners = select(compute('greater', scores, 0), firsts, seconds);
  const votes = reduce('sum', oneHot(winners, count, 2, scalar(dtype, 1), scalar(dtype, 0)), [1]);
  const label = labelsAt(placeOfExtreme('max', dropAxes(votes, [1]), 1, false));
  const isCalibrated = ['prob_a', 'prob_b'].flatMap((name) => call.floats(name, [])).length > 0;
  const shown = transformed(call, count === 2 ? concat([compute('negate', scores), scores], 1) : scores);
  return [label, isCalibrated ? call.gap('calibrated probabilities; choose its label with --output') : shown];
}

function scaled(call: OnnxCall): Node {
  const x = isFloat(call.x.dtype) ? call.x : cast(call.x, 'float32');
  const [offset, scale] = ['offset', 'scale'].map((name, at) => vector(x.dtype, call.floats(name, [at])));
  return cast(compute('multiply', compute('subtract', x, offset), scale), 'float32');
}

function normalised(call: OnnxCall): Node {
  const x = cast(call.x, 'float32');
  const norm = call.choice('norm', 'MAX', {
    MAX: () => reduce('max', x, [-1]),
    L1: () => reduce('sum', compute('abs', x), [-1]),
    L2: () => compute('rootOfSquares', sumOfSquares(x, [-1])),
  })();
  return compute('divide', x, select(compute('equal', norm, 0), 1, norm));
}

const matches = (x: Node, key: number): Node => (Number.isNaN(key) ? compute('isNan', x) : compute('equal', x, key));

function imputed(call: OnnxCall): Node {
  const [reals, integers] = [call.floats('imputed_value_floats', []), call.table('imputed_value_int64s')];
  const [real, integer] = [call.float('replaced_value_float', 0), call.int('replaced_value_int64', 0)];
  const [values, missing] = isFloat(call.x.dtype) ? [reals, real] : [integers, integer];
  return select(matches(call.x, missing), vector(call.x.dtype, values), call.x);
}

/** The place of each element among the keys, or their number if it is none of them. */
function placesAmong(x: Node, keys: readonly number[]): Node {
  const [spread, listed] = [insertAxes(x, [-1]), vector(x.dtype, keys)];
  const isKey = compute(
    'or',
    compute('equal', spread, listed),
    compute('and', compute('isNan', spread), compute('isNan', listed)),
  );
  return dropAxes(reduce('min', select(isKey, iota(keys.length), keys.length), [-1]), [-1]);
}

function encodedLabels(call: OnnxCall): Node {
  const listOf = (name: string): Node => {
    if (call.attribute(`${name}_tensor`)) return call.tensor(`${name}_tensor`);
    if (call.attribute(`${name}_floats`)) return vector('float32', call.floats(`${name}_floats`));
    return call.attribute(`${name}_int64s`)
      ? vector('int64', call.table(`${name}_int64s`))
      : refuse('labels that are text');
  };
  const [keys, values] = [listOf('keys'), listOf('values')];
  const [real, integer] = [call.float('default_float', -0), call.int('default_int64', -1)];
  call.attribute('default_string');
  const otherwise = call.attribute('default_tensor')
    ? call.tensor('default_tensor')
    : vector(values.dtype, [isFloat(values.dtype) ? real : integer]);
  const places = placesAmong(call.x, new Operands([keys], call.site.evaluator).sizes(0).map(fixed));
  return take(concat([values, otherwise], 0), places, 0, 'strict');
}

function encodedOneHot(call: OnnxCall): Node {
  if (call.attribute('cats_strings')) refuse('categories that are text');
  const categories = call.table('cats_int64s');
  const found = placesAmong(cast(call.x, 'int64'), categories);
  // Without `zeros`, an unknown category fails the call.
  const places = call.flag('zeros', true) ? found : take(iota(categories.length), found, 0, 'strict');
  return oneHot(places, categories.length, -1, scalar('float32', 1), scalar('float32', 0));
}

function vectorised(call: OnnxCall): Node {
  const widths = withLength(call.ints('inputdimensions'), call.all.length, 'widths');
  const parts = call.all.map((x) => cast(withRank(x, Math.max(2, x.shape.length)), 'float32'));
  return concat(
    parts.map((x, at) => reshape(x, [x.shape[0], widths[at]])),
    1,
  );
}

export const CLASSICAL: ItemLowerings = {
  ArrayFeatureExtractor: (call) =>
    take(
      withRank(call.x, Math.max(2, call.x.shape.length)),
      reshape(call.input(1), [product(call.input(1).shape)]),
      -1,
      'strict',
    ),
  Binarizer: (call) => cast(compute('greater', call.x, call.float('threshold', 0)), call.x.dtype),
  FeatureVectorizer: vectorised,
  Imputer: imputed,
  LabelEncoder: encodedLabels,
  LinearClassifier: linearClassifier,
  LinearRegressor: (call) => transformed(call, affine(call, call.int('targets', 1), 'intercepts')),
  Normalizer: normalised,
  OneHotEncoder: encodedOneHot,
  Scaler: scaled,
  SVMClassifier: supportVectorClassifier,
  SVMRegressor: supportVectorRegressor,
  /** A map from each class to its score stays a row of scores, in the order of the classes. */
  ZipMap: (call) => {
    classesOf(call, 'classlabels_int64s');
    return call.x;
  },
};
