/** A While passes all that its body uses from iteration to iteration, lists and complex numbers among it. */

import type { Node } from '../../graph/node.js';
import { refuse } from '../../refusal.js';
import { add, isFixed, multiply, type Size, sameSize, subtract } from '../../vocabulary/size.js';
import type { Value } from '../common/gaps.js';
import type { Body } from '../common/scans.js';
import { type Carrier, partsCarrier, whileLoop } from '../common/while.js';
import { withEntries } from './lists.js';
import { asList, Complex, GrowingList, type TensorList, type TfValue, type Whole } from './values.js';

const UNEVEN = 'a list that changes in another way in each iteration';

const complexParts = (value: Whole): Node[] => (value instanceof Complex ? [value.re, value.im] : []);

/** What the iterations put into a list that grows is a scan output. */
function growingCarrier(body: Body, first: TensorList, length: Size): Carrier<Whole> {
  return {
    state: new GrowingList(first, length),
    next(value) {
      const { place, item } = (value instanceof GrowingList && value.first === first && value.change) || refuse(UNEVEN);
      body.rows.push(item);
      return (results) =>
        withEntries(first, results.progressionOf(place) ?? refuse(UNEVEN), results.stacked(item), true);
    },
  };
}

function listCarrier(body: Body, first: TensorList, second: TensorList): Carrier<Whole> {
  const step = subtract(second.fields.length, first.fields.length);
  const lengthIn = (iteration: Size): Size => add(first.fields.length, multiply(step, iteration));
  if (second.fields.grows && second.fields.items !== first.fields.items)
    return growingCarrier(body, first, add(first.fields.length, body.iteration));
  if (step === 0) {
    const partsOf = (value: Whole): Node[] => [asList(value).stacked(second.stacked().shape.slice(1))];
    return partsCarrier<Whole>(body, first, partsOf, ([items]) => first.with(items));
  }
  // A gradient's loop takes from the end of a list what the model's own loop put there.
  return {
    state: first.cutTo(lengthIn(body.iteration)),
    next(value) {
      const { items, length } = asList(value).fields;
      if (!isFixed(step) || items !== first.fields.items || !sameSize(length, lengthIn(add(body.iteration, 1))))
        refuse(UNEVEN);
      return ({ tripCount }) => first.cutTo(lengthIn(tripCount));
    },
  };
}

/** The values after the last iteration. `step` gives one value for each that it takes. */
export function runWhile(
  starts: readonly TfValue[],
  condition: (values: readonly TfValue[]) => Value,
  step: (values: readonly TfValue[]) => readonly TfValue[],
): TfValue[] {
  return whileLoop<Whole>({
    starts,
    enters: condition(starts),
    carrierOf: (body, first, second) =>
      first instanceof Complex
        ? partsCarrier<Whole>(body, first, complexParts, ([re, im]) => new Complex(re, im))
        : listCarrier(body, asList(first), asList(second)),
    body(states) {
      const nexts = step(states);
      return { goesOn: condition(nexts), nexts };
    },
  });
}
