/** A plan as one module of standard Fortran, which works on one row and links to nothing. */

import { TensorbridgeError } from '../../../errors.js';
import { assignArguments } from '../../../fortran/arguments.js';
import { type Dummy, type Procedure, proceduresOf } from '../../../fortran/procedures.js';
import type { ModuleSpec } from '../../../fortran/spec.js';
import { FortranWriter, list } from '../../../fortran/writer.js';
import { printable } from '../../../signature/text.js';
import { type Port, type Program, sizesIn, viewsOf } from '../../plan/steps.js';
import { quoted, Refusal, refuse } from '../../refusal.js';
import { range } from '../../vocabulary/shapes.js';
import { extentsIn, isFixed } from '../../vocabulary/size.js';
import type { Plan } from '../tbm/decode.js';
import { type Binding, realKindsOf, writeSpecific } from './interface.js';
import { ModuleScope } from './scope.js';
import { inOneRow } from './steps.js';
import { Weights } from './weights.js';
import { workerOf } from './worker.js';

/** docs/standalone.md states the same figure. */
const MOST_WEIGHTS = 4_000_000;

export interface StandaloneOptions extends Pick<ModuleSpec, 'name' | 'axes' | 'derivatives' | 'wrt'> {
  readonly renames?: ReadonlyMap<string, string>;
  /** Lines for the head of the module, that say what it was made from. */
  readonly origin: readonly string[];
  /** By the tensor's name. */
  readonly units?: ReadonlyMap<string, string>;
  readonly note?: (text: string) => void;
}

export interface Standalone {
  readonly text: string;
  /** Each public procedure, with the dummies that it needs. */
  readonly calls: readonly { readonly name: string; readonly dummies: readonly string[] }[];
}

/**
 * The shape of one row of each port. An input that no step reads may have free extents of its own, which are null, and
 * a batch of its own.
 */
function rowShapesOf({ inputs, outputs, rowExtent, checks, steps }: Program): (port: Port) => (number | null)[] {
  const read = new Set(steps.flatMap(viewsOf).map(({ storage }) => storage));
  const ports = [...inputs.filter(({ storage }) => read.has(storage)), ...outputs];
  const sizes = [...ports.flatMap(({ shape }) => shape), ...steps.flatMap(sizesIn), ...checks.map(({ size }) => size)];
  const free = sizes
    .flatMap(extentsIn)
    .filter((name) => name !== rowExtent && inputs.some(({ shape }) => shape.includes(name)));
  if (free.length > 0 && rowExtent === undefined && ports.every(({ shape }) => shape[0] === free[0])) {
    refuse('has rows that are not known to be independent; `tensorbridge compile` says why');
  }
  if (free.length > 0) refuse(`has the free extent ${quoted(free[0])}. Fix it with --input`);
  for (const { size, message } of checks)
    if (inOneRow(size) !== 0) refuse(`cannot take one row: ${printable(message)}`);
  const isOneRow = rowExtent === undefined && ports.every(({ shape }) => shape[0] === 1);
  return ({ shape }) => {
    const hasOwnBatch = (isOneRow || rowExtent !== undefined) && !isFixed(shape[0] ?? 0);
    const axis = shape.includes(rowExtent as string)
      ? shape.indexOf(rowExtent as string)
      : hasOwnBatch || (isOneRow && shape[0] === 1)
        ? 0
        : -1;
    return shape.filter((_, own) => own !== axis).map((extent) => (isFixed(extent) ? extent : null));
  };
}

function bindingsOf(
  { inputs, outputs }: Program,
  predict: Program,
  spec: ModuleSpec,
  dummies: readonly Dummy[],
): Binding[] {
  const rowOf = rowShapesOf(predict);
  return [...inputs, ...outputs].map((port) => {
    const { role, input = -1, output = -1 } = port.purpose;
    const [x, y] = [spec.inputs[input], spec.outputs[output]];
    const dummy = dummies.find(
      (own) => own.role === role && own.field?.tensor === (y ?? x) && (!own.by || own.by.tensor === x),
    );
    if (!dummy) refuse('has derivatives by other inputs than these. Give generate the same --wrt as compile');
    const [across, down] = [predict.inputs[input], predict.outputs[output]].map((own) => (own ? rowOf(own) : []));
    const shape = [...across, ...down];
    if (shape.includes(null) && dummy.intent !== 'in') {
      refuse(`has derivatives by ${quoted(x.name)}, which it does not read. Name the other inputs with --wrt`);
    }
    return { dummy, port, shape, order: [...range(across.length, shape.length), ...range(0, across.length)] };
  });
}

function moduleOf(
  { entries, constants }: Plan,
  { renames, origin, units, note, ...options }: StandaloneOptions,
): Standalone {
  const tooMany = (count: number): unknown =>
    count > MOST_WEIGHTS && refuse(`needs ${count} weights in the source, and the limit is ${MOST_WEIGHTS}`);
  tooMany(constants.reduce((sum, { length }) => sum + (length as number), 0));
  const predict = entries[0].program;
  if (predict.steps.some(({ kind }) => kind === 'extent')) refuse('has a shape that depends on the values in a call');
  if (constants.some(({ weight }) => weight?.isState)) {
    refuse('keeps state from call to call, which a pure procedure cannot. Pass the state as an input and an output');
  }
  const [inputs, outputs] = [predict.inputs, predict.outputs].map((side) =>
    side.map(({ name, storage, shape }) => ({
      name,
      dtype: storage.dtype,
      units: units?.get(name),
      shape: shape.map((extent) => (isFixed(extent) ? extent : null)),
    })),
  );
  const spec = { ...options, ...assignArguments({ inputs, outputs }, renames) };
  const { procedures } = proceduresOf(spec);
  const publicName = ({ name }: Procedure): string => `${spec.name}_${name}`;
  const scope = new ModuleScope([
    `${spec.name}_mod`,
    ...procedures.flatMap((own) => [publicName(own), ...own.dummies.map(({ name }) => name)]),
  ]);
  const weights = new Weights(scope);

  const written = procedures.flatMap((procedure) => {
    const { name, dummies } = procedure;
    const entry = entries.find(({ program }) => program.name === name);
    const hasTangent = entries.some(({ program }) => program.name === 'tangent');
    if (!entry && hasTangent) {
      note?.(`There is no ${publicName(procedure)}. \`tensorbridge compile --derivatives\` says why.`);
      return [];
    }
    try {
      if (!entry) refuse(`has no ${name}. Compile it with --derivatives`);
      const bindings = bindingsOf(entry.program, predict, spec, dummies);
      if (dummies.some((dummy) => dummy.field && !bindings.some((own) => own.dummy === dummy))) {
        refuse('has derivatives by fewer inputs than these. Give generate the same --wrt as compile');
      }
      const call = {
        name: publicName(procedure),
        worker: scope.name(`${name}_row`),
        bindings,
        dummies,
        axes: spec.axes,
      };
      const { isForDevices, writeWorker } = workerOf(scope, weights, entry, call);
      if (!isForDevices) note?.(`${call.name} is for the CPU alone: one row needs more stack than a GPU kernel has.`);
      return [{ call: { ...call, isForDevices }, writeWorker }];
    } catch (error) {
      if (name !== 'jacobian' || !(error instanceof Refusal)) throw error;
      note?.(`There is no ${publicName(procedure)}: the model ${error.message}.`);
      return [];
    }
  });
  tooMany(weights.count);

  const [interfaces, data, code] = [1, 1, 1].map((depth) => new FortranWriter(depth));
  for (const { call, writeWorker } of written) {
    const specifics = realKindsOf(call).map((heldAs, at) => {
      const name = scope.name(`${call.worker}_${at === 0 ? 'own' : heldAs('float32').replace('float', 'real')}`);
      writeSpecific(code, scope, name, call, heldAs);
      return name;
    });
    interfaces.blank();
    interfaces.block(`interface ${call.name}`, `end interface ${call.name}`, () =>
      interfaces.statement(list('module procedure ', specifics)),
    );
    writeWorker(code);
  }
  weights.write(data);

  const writer = new FortranWriter();
  for (const line of [
    'Written by `tensorbridge generate --standalone`; do not edit. It holds the weights, and links to nothing.',
    ...origin,
    '',
  ]) {
    writer.comment(line);
  }
  writer.comment(
    `Each procedure is pure, and works on one row. Axes are in ${spec.axes === 'same' ? '' : 'the reverse of '}Python's order.`,
  );
  writer.block(`module ${spec.name}_mod`, `end module ${spec.name}_mod`, () => {
    const kinds = [
      ...new Set(
        [scope.parameters, data, code, scope.functions].join().match(/\bc_(bool|float|double|int\d+_t)\b|c_int\d+_t/g),
      ),
    ];
    writer.statement(list('use, intrinsic :: iso_c_binding, only: ', kinds.sort()));
    writer.statement('implicit none');
    writer.statement('private');
    writer.statement(
      list(
        'public :: ',
        written.map(({ call }) => call.name),
      ),
    );
    writer.append(interfaces);
    writer.blank();
    for (const line of scope.parameters) writer.statement(line);
    writer.append(data);
    writer.blank();
    writer.divider('contains');
    writer.append(code);
    writer.append(scope.functions);
  });
  const calls = written.map(({ call }) => ({
    name: call.name,
    dummies: call.dummies.filter((own) => !own.isOptional || own.role === 'jacobian').map(({ name }) => name),
  }));
  return { text: writer.toString(), calls };
}

export function standaloneModule(plan: Plan, options: StandaloneOptions): Standalone {
  try {
    return moduleOf(plan, options);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw new TensorbridgeError(
      `there can be no standalone source, since the model ${error.message}. Without --standalone, the module loads a plan, which has no such limit.`,
    );
  }
}
