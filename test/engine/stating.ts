/** A plan that keeps state and states all that it can of itself: `y = state · x`, and the state doubles in each call. */
import { codeOf, whole, writePlan } from './handwritten.js';
import { tensorOf } from './tensors.js';

const storage = (place, shape) => ({ place, dtype: 'float32', shape });
const map = (formula, ...views) => ({ kind: 'map', options: [codeOf('float32')], views, formula });
const array = (tensor, shape, values, dtype = 'float32') => ({ tensor, ...tensorOf(dtype, shape, values) });

/** `example` is what it says of y, where x is 1 and 5. */
export function statingPlan(example = [3, 15], note = 'two\nlines', more = {}) {
  const state = { ...storage('constant', [1, 1]), data: Float32Array.of(3), isState: true };
  const [x, y] = ['input', 'output'].map((place) => whole(storage(place, ['n', 1])));
  const steps = [
    map(['multiply', 0, 1], y, x, { storage: state, shape: ['n', 1], strides: [0, 0] }),
    map(['add', 0, 0], whole({ ...storage('sum', [1, 1]), nextOf: state }), whole(state)),
  ];
  const sections = {
    about: [['source', 'doubling.pt2']],
    meta: [['note', note]],
    units: [['tensor0', 'hPa']],
    lowest: [array(0, [1], [0])],
    highest: [array(0, [1], [100])],
    example: [array(0, [2, 1], [1, 5]), array(1, [2, 1], example)],
    tolerance: [array(1, [], [1e-3], 'float64')],
  };
  return writePlan({ predict: { steps, rows: 'n' } }, { ...sections, ...more });
}
