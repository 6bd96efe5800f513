/**
 * `x.squeeze()` drops a batch of 1, so the graph assumes another. Most models then put the axis back, or broadcast, and
 * compute the same. Running the model for both cases shows whether it does, and then a plan can take a single row.
 */
import { TensorbridgeError } from '../../../../errors.js';
import { assumeAll, assumeDifferent, withAssumptions } from '../../../graph/assumptions.js';
import { withEffects } from '../../../graph/effects.js';
import type { NodeOf, Output } from '../../../graph/node.js';
import { input } from '../../../graph/ops/input.js';
import { Refusal } from '../../../refusal.js';
import type { Shape } from '../../../vocabulary/shapes.js';
import { extentsIn, isFixed, type Size, sizeKey, substituteExtents } from '../../../vocabulary/size.js';
import { type AtenInterpreter, tensorsIn, type Value } from '../common/interpreter.js';
import { Int } from '../common/operands.js';

/** They keep the elements in their order, so the shapes say all. */
const RESHAPES = /^(squeeze|unsqueeze|view|reshape|flatten|unflatten|atleast_\dd|contiguous)_?$/;
const AXES = /^(dim[s012]?|source|destination|axis[01]?)$/;

interface Step {
  readonly name: string;
  readonly args: ReadonlyMap<string, Value>;
  /** Of the tensors among the operands and the results. */
  readonly shapes: readonly Shape[];
}

function axesOf({ args }: Step): number[] {
  const axes = [...args].flatMap(([key, value]) => (AXES.test(key) ? [value].flat() : []));
  return axes.flatMap((axis) => (axis instanceof Int && isFixed(axis.size) ? [axis.size] : []));
}

function atOne(size: Size, extents: readonly string[]): Size {
  return substituteExtents(size, (name) => (extents.includes(name) ? 1 : name));
}

/** What the steps do when the `extents` are 1, whichever axes of extent 1 they have. */
function textOf(steps: readonly Step[], extents: readonly string[]): string {
  const sizeText = (size: Size): string => sizeKey(atOne(size, extents));
  const longAxes = (shape: Shape): string[] => shape.map(sizeText).filter((size) => size !== '1');
  const lines = steps.map((step) => {
    const { name, shapes } = step;
    const shape = (name === 'stack' ? shapes.at(-1) : shapes[0]) ?? [];
    const places = RESHAPES.test(name) ? [] : axesOf(step);
    const among = places.map((axis) => [longAxes(shape.slice(0, axis)).length, sizeText(shape.at(axis) ?? 1)]);
    return JSON.stringify([name, shapes.map(longAxes), among]);
  });
  return lines.join('\n');
}

/** Notes what a squeeze assumes, too. */
function stepOf(name: string, args: ReadonlyMap<string, Value>, result: Value): Step {
  const step = { name, args, shapes: tensorsIn([...args.values(), result]).map(({ form }) => form.shape) };
  if (name === 'squeeze') {
    const extents = args.has('dim') ? axesOf(step).map((axis) => step.shapes[0].at(axis) ?? 1) : step.shapes[0];
    for (const extent of extents)
      if (!isFixed(extent) && atOne(extent, extentsIn(extent)) === 1) assumeDifferent(extent, 1);
  }
  return step;
}

type Inputs = readonly NodeOf<'input'>[];
type Translate = (inputs: Inputs, observe: AtenInterpreter['observe']) => Output[];

function observed(translate: Translate, inputs: Inputs): [Output[], Step[]] {
  const steps: Step[] = [];
  return [translate(inputs, (name, args, result) => steps.push(stepOf(name, args, result))), steps];
}

/** False too where the model itself fails, since there is then no result to differ from. */
function differsAtOne(translate: Translate, inputs: Inputs, steps: readonly Step[], extents: string[]): boolean {
  const single = inputs.map(({ name, dtype, shape }) =>
    input(
      name,
      dtype,
      shape.map((own) => atOne(own, extents)),
    ),
  );
  try {
    const [[[, others]]] = withAssumptions(() => withEffects(() => observed(translate, single)));
    return textOf(others, extents) !== textOf(steps, extents);
  } catch (error) {
    if (error instanceof TensorbridgeError || error instanceof Refusal) return false;
    throw error;
  }
}

/** Translates the model, and assumes that a squeezed extent is not 1 only where that makes a difference. */
export function withUnitExtents(inputs: Inputs, translate: Translate): Output[] {
  const [[outputs, steps], assumptions] = withAssumptions(() => observed(translate, inputs));
  assumeAll(
    assumptions.filter(({ left, relation, right }) => {
      const isOfOne = relation === 'differ from' && right === 1 && atOne(left, extentsIn(left)) === 1;
      return !isOfOne || differsAtOne(translate, inputs, steps, extentsIn(left));
    }),
  );
  return outputs;
}
