// The specific procedures behind each generic name: one for each grid and each way to hold the reals.
import { UsageError } from '../errors.js';
import { type Kind, OWN_KIND, remarkOn, shapeOf, TENSOR_TYPE, typeOf } from './dummies.js';
import type { Field } from './fields.js';
import type { Dummy, Procedure } from './procedures.js';
import { hasFields, type ModuleSpec } from './spec.js';
import { deferredShape } from './types.js';
import type { FortranWriter } from './writer.js';

export interface Specific {
  readonly name: string;
  readonly procedure: Procedure;
  readonly grid?: number;
  /** Of each dummy. */
  readonly types: readonly string[];
}

const KINDS: readonly [string, Kind][] = [
  ['real32', (dtype) => (dtype === 'float64' ? 'float32' : dtype)],
  ['real64', (dtype) => (dtype === 'float32' ? 'float64' : dtype)],
  ['own', OWN_KIND],
];

/** These have no place in the documented order of arguments, so they are passed by keyword. */
const AFTER_STATUS: readonly Dummy['role'][] = ['step', 'row_ids', 'weight'];
const PASSERS: Partial<Record<Dummy['role'], string>> = {
  min: 'tb_pass_number',
  max: 'tb_pass_number',
  weight: 'pass_any_rank',
};

function takesTensors(spec: ModuleSpec, { name }: Procedure): boolean {
  return name === 'predict' && !hasFields(spec);
}

/** A plain `predict` has no slot to leave empty. */
function isPlain(spec: ModuleSpec, procedure: Procedure): boolean {
  return takesTensors(spec, procedure) && !spec.stochastic;
}

/** Those that a compiler could not tell apart are listed once. */
export function specificsFor(spec: ModuleSpec, procedure: Procedure, single: string): Specific[] {
  const { name, dummies } = procedure;
  const typesFor = (input: Kind, output: Kind): string[] =>
    dummies.map((dummy) => typeOf(dummy, dummy.intent === 'in' ? input : output));
  if (name === 'set_bounds') return [{ name, procedure, types: typesFor(OWN_KIND, OWN_KIND) }];
  const keyOf = (types: readonly string[]): string => types.filter((_, i) => !dummies[i].isOptional).join();
  const kindsDiffer = new Set(KINDS.map(([, kind]) => keyOf(typesFor(kind, kind)))).size > 1;
  const kinds = KINDS.filter(([label]) => kindsDiffer || label === 'own');
  const kindOf = (type: string, i: number): string =>
    kindsDiffer && !dummies[i].field?.holding ? type.replace('real(c_float)', `real(${single})`) : type;
  const forms = kinds.map(([label, kind]): [string, string[]] => [label, typesFor(kind, kind)]);
  if (takesTensors(spec, procedure)) {
    forms.push(['tensors', typesFor(null, null)]);
    for (const [label, kind] of kinds) forms.push([`${label}_to_tensors`, typesFor(kind, null)]);
    for (const [label, kind] of kinds) forms.push([`${label}_from_tensors`, typesFor(null, kind)]);
  }
  const keys = forms.map(([, types]) => keyOf(types));
  const distinct = forms.filter((_, i) => keys.indexOf(keys[i]) === i);
  return (spec.grids ?? [undefined]).flatMap((grid) =>
    distinct.map(([label, types]) => ({
      name: `${name}_${label}${grid === undefined ? '' : `_${grid}d`}`,
      procedure,
      grid,
      types: types.map(kindOf),
    })),
  );
}

export function declareStatus(writer: FortranWriter): void {
  writer.statement('integer, intent(out), optional :: stat');
  writer.statement('character(*), intent(inout), optional :: errmsg');
}

function isUnsigned({ field, role }: Dummy, type: string): boolean {
  return role === 'value' && field?.tensor.dtype === 'uint8' && !field.holding && type !== TENSOR_TYPE;
}

function body(spec: ModuleSpec, { procedure, types }: Specific): string[][] {
  const { name, dummies } = procedure;
  const plain = isPlain(spec, procedure);
  const passes = dummies.flatMap((dummy, i) => {
    const guard = dummy.isOptional ? [`if (present(${dummy.name}))`] : [];
    const slot = `arguments(${dummy.slot})`;
    const pass = [...guard, `call ${PASSERS[dummy.role] ?? 'tb_pass'}(${dummy.name}, ${slot})`];
    return isUnsigned(dummy, types[i]) ? [pass, [...guard, `call tb_mark_unsigned(${slot})`]] : [pass];
  });
  const general = `tb_call(self, tb_${name === 'predict' ? 'prediction' : name}, arguments)`;
  const call = plain || name === 'set_bounds' ? `tb_${name}(self, arguments)` : general;
  return [...(plain ? [] : [['call tb_omit(arguments)']]), ...passes, [`call report(int(${call}), stat, errmsg)`]];
}

export function writeSpecific(writer: FortranWriter, spec: ModuleSpec, specific: Specific): void {
  const { name, procedure, grid, types } = specific;
  const { dummies } = procedure;
  const names = dummies.map((dummy) => dummy.name);
  const statements = body(spec, specific);
  const called = statements.flat().flatMap((words) => words.match(/\w+(?=\()|(?<=\(self, )tb_\w+/g) ?? []);
  const needed = new Set([name, ...called]);
  const clash = names.find((dummy) => needed.has(dummy.toLowerCase()));
  if (clash)
    throw new UsageError(`with these flags, the module uses the name '${clash}' itself. Choose another with --rename.`);
  const declare = (dummy: Dummy, i: number): [string[], string] => {
    const rank = types[i] === TENSOR_TYPE ? 0 : shapeOf(dummy, spec.axes, grid).length;
    const colons = dummy.role === 'weight' ? '(..)' : deferredShape(rank);
    const attributes = `${types[i]}, intent(${dummy.intent})${dummy.isOptional ? ', optional' : ''}, target ::`;
    return [[attributes, dummy.name + colons], remarkOn(dummy, types[i], spec.axes, grid)];
  };
  const early = dummies.filter(({ role }) => !AFTER_STATUS.includes(role)).length;
  const mayBeOnDevice = names.flatMap((dummy, i) =>
    dummies[i].field && !/^(type|class)/.test(types[i]) ? `(d) ${dummy}` : [],
  );
  writer.blank();
  writer.subroutine(name, ['self', ...names.toSpliced(early, 0, 'stat', 'errmsg')], () => {
    writer.statement(`class(${spec.name}_model), intent(in) :: self`);
    writer.annotated(dummies.map(declare));
    // CUDA Fortran's compilers then take `device` arrays too.
    writer.directive('ignore_tkr', mayBeOnDevice);
    declareStatus(writer);
    writer.statement(`type(tb_argument) :: arguments(${isPlain(spec, procedure) ? dummies.length : procedure.slots})`);
    writer.blank();
    for (const words of statements) writer.statement(words);
  });
}

/** It is not in the library, which must build with compilers that have no assumed rank. */
export function writeAnyRank(writer: FortranWriter, outputs: readonly Field[]): void {
  writer.blank();
  writer.subroutine('pass_any_rank', ['weight', 'argument'], () => {
    writer.statement('class(*), intent(in), target :: weight(..)');
    writer.statement('type(tb_argument), intent(inout) :: argument');
    writer.blank();
    writer.block('select rank (weight)', 'end select', () => {
      for (const rank of new Set([0, ...outputs.map(({ row }) => row.length)])) {
        writer.divider(`rank (${rank})`);
        writer.statement('call tb_pass_number(weight, argument)');
      }
      writer.divider('rank default');
      writer.statement("call tb_pass_number('is refused', argument)");
    });
  });
}
