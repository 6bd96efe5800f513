// The procedures of a generated type, and the dummies that each takes. Callers are written against these names.
import { TensorbridgeError, UsageError } from '../errors.js';
import { quotedList } from '../signature/text.js';
import { MAX_RANK } from '../signature/types.js';
import { MAX_NAME_LENGTH } from './arguments.js';
import { type Field, type Fields, fieldsOf, isReal } from './fields.js';
import { isTaken } from './reserved.js';
import type { ModuleSpec } from './spec.js';

type Entry = 'predict' | 'tangent' | 'adjoint' | 'jacobian' | 'backward' | 'train';

/** Dummies that belong to no tensor. */
type Option = 'where' | 'valid' | 'accumulate' | 'loss' | 'step' | 'row_ids';

type Role = 'value' | 'tangent' | 'adjoint' | 'jacobian' | 'target' | 'weight' | 'min' | 'max' | Option;

export interface Dummy {
  readonly name: string;
  readonly role: Role;
  /** What it belongs to: for a Jacobian, the output. */
  readonly field?: Field;
  /** A Jacobian's input. */
  readonly by?: Field;
  readonly intent: 'in' | 'inout';
  readonly isOptional: boolean;
  /** Its place, from 1, in the list that core/fortran.c reads. */
  readonly slot: number;
}

export interface Procedure {
  readonly name: Entry | 'set_bounds';
  readonly dummies: readonly Dummy[];
  readonly slots: number;
}

export interface Procedures extends Fields {
  readonly procedures: readonly Procedure[];
  /** Jacobians that no array could hold. */
  readonly omitted: readonly string[];
}

const SUFFIXES = { tangent: 'tl', adjoint: 'ad', target: 'target', weight: 'weight', min: 'min', max: 'max' } as const;

/** Gives new names, which give way to the fields' and to each other. */
export function namer(fields: readonly Field[]): (wanted: string) => string {
  const used = new Set(fields.map(({ argument }) => argument.toLowerCase()));
  return (wanted) => {
    for (let n = 1; ; n++) {
      const ending = n === 1 ? '' : `_${n}`;
      const name = wanted.slice(0, MAX_NAME_LENGTH - ending.length) + ending;
      if (used.has(name.toLowerCase()) || isTaken(name)) continue;
      used.add(name.toLowerCase());
      return name;
    }
  };
}

function hasDerivative({ tensor, holding }: Field): boolean {
  return isReal(tensor.dtype) && (holding === undefined || holding.startsWith('real'));
}

function differentiated({ wrt, inputs: tensors }: ModuleSpec, { inputs }: Fields): Field[] {
  for (const name of wrt ?? []) {
    const own = inputs.filter(({ tensor }) => tensor.name === name && isReal(tensor.dtype));
    if (own.some(hasDerivative)) continue;
    if (own.length) {
      throw new UsageError(
        `--wrt ${name} and --as ${own[0].argument}=${own[0].holding} do not combine: only reals have derivatives. Leave one out.`,
      );
    }
    const reals = tensors.filter(({ dtype }) => isReal(dtype)).map((tensor) => tensor.name);
    throw new UsageError(`--wrt: there is no real input '${name}'. The model has ${quotedList(reals)}.`);
  }
  return inputs.filter((field) => hasDerivative(field) && (!wrt || wrt.includes(field.tensor.name)));
}

export function proceduresOf(spec: ModuleSpec): Procedures {
  const found = fieldsOf(spec);
  const { inputs, outputs } = found;
  const fields = [...inputs, ...outputs];
  const [sources, results] = [differentiated(spec, found), outputs.filter(hasDerivative)];
  if (spec.derivatives && !sources.length) throw new UsageError('--derivatives needs a real input, and there is none.');
  if ((spec.derivatives || spec.trainable) && !results.length) {
    throw new UsageError(
      `${spec.derivatives ? '--derivatives' : '--trainable'} needs a real output, and there is none.`,
    );
  }
  const gridRank = Math.max(...(spec.grids ?? [1]));
  const rankOf = (field: Field, by?: Field): number =>
    (field.isBatched ? gridRank : 0) + field.row.length + (by?.row.length ?? 0);
  const tooDeep = fields.find((field) => rankOf(field) > MAX_RANK);
  if (tooDeep) {
    throw new TensorbridgeError(
      `with --grid ${gridRank}, '${tooDeep.argument}' would have rank ${rankOf(tooDeep)}; the limit is ${MAX_RANK}.`,
    );
  }

  type Draft = Omit<Dummy, 'isOptional'> & { isOptional?: boolean };
  const places = new Map(fields.map((field, at) => [field, at + 1]));
  const placeOf = (field: Field): number => places.get(field) as number;
  const values = (side: readonly Field[], intent: Dummy['intent'], isOptional = false): Draft[] =>
    side.map((field) => ({ name: field.argument, role: 'value', field, intent, isOptional, slot: placeOf(field) }));
  const twins = (role: keyof typeof SUFFIXES, side: readonly Field[], intent: Dummy['intent']): Draft[] =>
    side.map((field) => ({
      name: `${field.argument}_${SUFFIXES[role]}`,
      role,
      field,
      intent,
      slot: fields.length + placeOf(field),
    }));
  const finish = (name: Procedure['name'], drafts: readonly Draft[], slots: number): Procedure => {
    const fresh = namer(fields);
    const dummies = drafts.map((draft) => ({
      isOptional: false,
      ...draft,
      name: draft.role === 'value' ? draft.name : fresh(draft.name),
    }));
    return { name, dummies, slots };
  };
  const entry = (name: Entry, drafts: readonly Draft[], own: number, extra?: 'accumulate' | 'loss'): Procedure => {
    const last = fields.length + own;
    const option = (role: Option, intent: Dummy['intent'], place: number): Draft => ({
      name: role,
      role,
      intent,
      isOptional: true,
      slot: last + place,
    });
    const weights = twins('weight', name === 'train' ? results : [], 'in').map(
      (weight): Draft => ({
        ...weight,
        isOptional: true,
        slot: weight.slot - fields.length - inputs.length + last + 5,
      }),
    );
    const options = [
      ...(extra ? [option(extra, extra === 'loss' ? 'inout' : 'in', 3)] : []),
      ...(spec.guards ? [option('where', 'in', 1), option('valid', 'inout', 2)] : []),
      ...(spec.stochastic ? [option('step', 'in', 4), option('row_ids', 'in', 5)] : []),
      ...weights,
    ];
    const slots = last + (weights.length ? 5 + outputs.length : spec.stochastic ? 5 : 3);
    return finish(name, [...values(inputs, 'in'), ...drafts, ...options], slots);
  };

  const procedures = [entry('predict', values(outputs, 'inout'), 0)];
  const omitted: string[] = [];
  if (spec.derivatives) {
    const optional = values(outputs, 'inout', true);
    procedures.push(
      entry(
        'tangent',
        [...twins('tangent', sources, 'in'), ...twins('tangent', results, 'inout'), ...optional],
        fields.length,
      ),
      entry(
        'adjoint',
        [...twins('adjoint', results, 'in'), ...twins('adjoint', sources, 'inout'), ...optional],
        fields.length,
        'accumulate',
      ),
    );
    const pairs = results.flatMap((field) =>
      sources.map((by) => ({
        name: `d${field.argument}_d${by.argument}`,
        role: 'jacobian' as const,
        field,
        by,
        intent: 'inout' as const,
        isOptional: results.length * sources.length > 1,
        slot: fields.length + outputs.indexOf(field) * inputs.length + placeOf(by),
      })),
    );
    const fitting = pairs.filter(
      ({ field, by }) => rankOf(field, by) <= MAX_RANK && (field.isBatched || !by.isBatched),
    );
    omitted.push(...pairs.filter((pair) => !fitting.includes(pair)).map(({ name }) => name));
    if (fitting.length) procedures.push(entry('jacobian', [...fitting, ...optional], inputs.length * outputs.length));
  }
  if (spec.trainable) {
    procedures.push(
      entry('train', twins('target', results, 'in'), fields.length, 'loss'),
      entry('backward', twins('adjoint', results, 'in'), fields.length),
    );
  }
  const bounded = fields.filter(
    ({ isBatched, tensor, holding }) => isBatched && /float|int/.test(tensor.dtype) && holding !== 'logical',
  );
  if (spec.guards && bounded.length) {
    const bounds = bounded.flatMap((field) => [
      { ...twins('min', [field], 'in')[0], slot: placeOf(field) },
      ...twins('max', [field], 'in'),
    ]);
    procedures.push(
      finish(
        'set_bounds',
        bounds.map((bound) => ({ ...bound, isOptional: true })),
        2 * fields.length,
      ),
    );
  }
  return { ...found, procedures, omitted };
}
