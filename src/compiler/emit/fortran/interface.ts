/** The procedures that a user calls. They give the steps flat arrays of the plan's own types. */

import { meaningOf } from '../../../fortran/dummies.js';
import type { Dummy } from '../../../fortran/procedures.js';
import { type Axes, deferredShape, fortranShape, fortranType } from '../../../fortran/types.js';
import { type FortranWriter, list } from '../../../fortran/writer.js';
import type { Port } from '../../plan/steps.js';
import { countOf, permuted } from '../../vocabulary/shapes.js';
import { isFloat, type PlanDType } from '../../vocabulary/types.js';
import { Body, type Move, subscript } from './body.js';
import { converted } from './expressions.js';
import { type ModuleScope, writePure } from './scope.js';

/** A dummy, and the input or output of the plan that it stands for. */
export interface Binding {
  readonly dummy: Dummy;
  readonly port: Port;
  /** One row's, in the plan's order. Only an input that is never read has a free extent. */
  readonly shape: readonly (number | null)[];
  /** Which of those axes each of Python's subscripts is. Only a Jacobian's differ. */
  readonly order: readonly number[];
}

type Passed = Omit<Binding, 'shape'> & { readonly shape: readonly number[] };

export function isPassed(binding: Binding): binding is Passed {
  return !binding.shape.includes(null);
}

export interface Call {
  readonly name: string;
  /** It takes one flat array for each binding that is passed. */
  readonly worker: string;
  readonly bindings: readonly Binding[];
  readonly dummies: readonly Dummy[];
  readonly axes: Axes;
  readonly isForDevices: boolean;
}

/** The types in which a caller may hold the reals: as the plan has them, and then all in one other kind. */
export function realKindsOf({ bindings }: Call): ((dtype: PlanDType) => PlanDType)[] {
  const required = bindings.filter(({ dummy }) => !dummy.isOptional).map(({ port }) => port.storage.dtype);
  const others = (['float64', 'float32'] as const).filter((kind) =>
    required.some((dtype) => isFloat(dtype) && dtype !== kind),
  );
  return [(dtype) => dtype, ...others.map((kind) => (dtype: PlanDType) => (isFloat(dtype) ? kind : dtype))];
}

export function writeSpecific(
  writer: FortranWriter,
  scope: ModuleScope,
  name: string,
  call: Call,
  heldAs: (dtype: PlanDType) => PlanDType,
): void {
  const { worker, dummies, axes, isForDevices } = call;
  const bindings = call.bindings.filter(isPassed);
  const body = new Body(scope);
  const accumulate = dummies.find(({ role }) => role === 'accumulate')?.name;
  const adds = ({ role, intent }: Dummy): boolean => accumulate !== undefined && role === 'adjoint' && intent !== 'in';
  const subscriptsOf = ({ shape, order }: Binding): readonly number[] =>
    axes === 'same' ? order : [...shape.keys()].reverse();
  const arrays = bindings.map(({ dummy, port: { storage }, shape }, at) => {
    const isAsItLies = shape.length === 1 || (shape.length > 1 && axes === 'reversed');
    const isDirect = isAsItLies && heldAs(storage.dtype) === storage.dtype && !dummy.isOptional && !adds(dummy);
    return isDirect ? dummy.name : body.array(`flat${at + 1}`, storage.dtype, countOf(shape));
  });
  const copy = (binding: Passed, array: string): void => {
    const { dummy, port, shape } = binding;
    const { dtype } = port.storage;
    body.over(shape, (indices) => {
      const places = subscriptsOf(binding).map((axis) => subscript(1, [[indices[axis], 1]]));
      const held = {
        text: places.length > 0 ? `${dummy.name}(${places.join(', ')})` : dummy.name,
        dtype: heldAs(dtype),
      };
      const flat = {
        text: `${array}(${subscript(
          0,
          indices.map((index, axis): Move => [index, countOf(shape.slice(axis + 1))]),
        )})`,
        dtype,
      };
      const [to, from] = dummy.intent === 'in' ? [flat, held] : [held, flat];
      const value = converted(scope, from, to.dtype).text;
      if (!adds(dummy)) body.line(`${to.text} = ${value}`);
      else
        body.either(
          adding,
          () => body.line(`${to.text} = ${to.text} + ${value}`),
          () => body.line(`${to.text} = ${value}`),
        );
    });
  };
  const adding = accumulate ? body.scalar('adding', 'logical') : '';
  if (accumulate) {
    body.line(`${adding} = .false.`);
    body.line(`if (present(${accumulate})) ${adding} = ${accumulate}`);
  }
  const staged = bindings
    .map((binding, at) => [binding, arrays[at]] as const)
    .filter(([{ dummy }, array]) => array !== dummy.name);
  for (const [binding, array] of staged) if (binding.dummy.intent === 'in') copy(binding, array);
  body.line(list(`call ${worker}(`, arrays, ')').join(' '));
  for (const [binding, array] of staged.filter(([{ dummy }]) => dummy.intent !== 'in')) {
    if (binding.dummy.isOptional)
      body.block(`if (present(${binding.dummy.name})) then`, 'end if', () => copy(binding, array));
    else copy(binding, array);
  }

  writePure(
    writer,
    'subroutine',
    name,
    dummies.map((dummy) => dummy.name),
    () => {
      writer.annotated(
        dummies.map((dummy) => {
          const binding = call.bindings.find((own) => own.dummy === dummy);
          const type = binding ? fortranType(heldAs(binding.port.storage.dtype)) : 'logical';
          const intent = dummy.intent === 'in' ? 'in' : adds(dummy) ? 'inout' : 'out';
          const extents = binding ? permuted(binding.shape, subscriptsOf(binding)) : [];
          const shape = extents.includes(null) ? deferredShape(extents.length) : fortranShape(extents, 'same');
          return [
            [`${type}, intent(${intent})${dummy.isOptional ? ', optional' : ''} ::`, dummy.name + shape],
            meaningOf(dummy),
          ];
        }),
      );
      body.write(writer);
    },
    '',
    isForDevices,
  );
}
