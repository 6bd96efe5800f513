// The specific procedures behind each generic name: one for each grid and each way to hold the reals.
import { UsageError } from '../errors.js';
import { MAX_RANK } from '../signature/types.js';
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
  /** The dummies that take an array of any rank, which the library then checks. */
  readonly anyRank: ReadonlySet<Dummy>;
}

/**
 * gfortran unpacks every assumed-shape dummy on entry, and its optimiser's time grows with the square of their number.
 * One of assumed rank is passed on as it came. Few models have so many, and not every compiler has assumed rank.
 */
const MOST_ASSUMED_SHAPES = 128;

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

function anyRankOf({ axes }: ModuleSpec, { dummies }: Procedure, types: readonly string[], grid?: number): Set<Dummy> {
  const arrays = dummies.filter(
    (dummy, i) => dummy.field && !/^(type|class)/.test(types[i]) && shapeOf(dummy, axes, grid).length,
  );
  const tellsGridsApart = arrays.find(({ field, isOptional }) => field?.isBatched && !isOptional);
  return new Set(arrays.slice(MOST_ASSUMED_SHAPES).filter((dummy) => dummy !== tellsGridsApart));
}

/** `pass_real_c_float`, for `real(c_float)`. */
const anyRankPasser = (type: string): string => `pass_${type.replace('(', '_').replace(')', '')}`;

/** Those that a compiler could not tell apart are listed once. */
export function specificsFor(spec: ModuleSpec, procedure: Procedure, single: string): Specific[] {
  const { name, dummies } = procedure;
  const typesFor = (input: Kind, output: Kind): string[] =>
    dummies.map((dummy) => typeOf(dummy, dummy.intent === 'in' ? input : output));
  if (name === 'set_bounds') return [{ name, procedure, types: typesFor(OWN_KIND, OWN_KIND), anyRank: new Set() }];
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
      anyRank: anyRankOf(spec, procedure, types, grid),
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

function body(spec: ModuleSpec, { procedure, types, anyRank }: Specific): string[][] {
  const { name, dummies } = procedure;
  const plain = isPlain(spec, procedure);
  const passes = dummies.flatMap((dummy, i) => {
    const guard = dummy.isOptional ? [`if (present(${dummy.name}))`] : [];
    const slot = `arguments(${dummy.slot})`;
    const passer = anyRank.has(dummy) ? anyRankPasser(types[i]) : (PASSERS[dummy.role] ?? 'tb_pass');
    const pass = [...guard, `call ${passer}(${dummy.name}, ${slot})`];
    return isUnsigned(dummy, types[i]) ? [pass, [...guard, `call tb_mark_unsigned(${slot})`]] : [pass];
  });
  const general = `tb_call(self, tb_${name === 'predict' ? 'prediction' : name}, arguments)`;
  const call = plain || name === 'set_bounds' ? `tb_${name}(self, arguments)` : general;
  return [...(plain ? [] : [['call tb_omit(arguments)']]), ...passes, [`call report(int(${call}), stat, errmsg)`]];
}

export function writeSpecific(writer: FortranWriter, spec: ModuleSpec, specific: Specific): void {
  const { name, procedure, grid, types, anyRank } = specific;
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
    const colons = dummy.role === 'weight' || anyRank.has(dummy) ? '(..)' : deferredShape(rank);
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

function writeAnyRank(writer: FortranWriter, name: string, type: string, ranks: Iterable<number>): void {
  writer.blank();
  writer.subroutine(name, ['x', 'argument'], () => {
    writer.statement(`${type}, intent(in), target :: x(..)`);
    if (type !== 'class(*)') writer.directive('ignore_tkr', ['(d) x']);
    writer.statement('type(tb_argument), intent(inout) :: argument');
    writer.blank();
    writer.block('select rank (x)', 'end select', () => {
      for (const rank of ranks) {
        writer.divider(`rank (${rank})`);
        writer.statement(`call ${type === 'class(*)' ? 'tb_pass_number' : 'tb_pass'}(x, argument)`);
      }
      writer.divider('rank default');
      writer.statement("call tb_pass_number('is refused', argument)");
    });
  });
}

/** These are not in the library, which must build with compilers that have no assumed rank. */
export function writeAnyRankPassers(
  writer: FortranWriter,
  spec: ModuleSpec,
  specifics: readonly Specific[],
  outputs: readonly Field[],
): void {
  if (spec.trainable)
    writeAnyRank(writer, 'pass_any_rank', 'class(*)', new Set([0, ...outputs.map(({ row }) => row.length)]));
  const held = specifics.flatMap(({ procedure, types, anyRank }) =>
    types.filter((_, i) => anyRank.has(procedure.dummies[i])),
  );
  for (const type of new Set(held)) writeAnyRank(writer, anyRankPasser(type), type, Array(MAX_RANK + 1).keys());
}
