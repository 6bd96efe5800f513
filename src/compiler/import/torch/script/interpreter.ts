/** Runs a method's statements. What depends only on shapes and constants is worked out; the rest becomes the graph. */

import { labelled } from '../../../graph/node.js';
import { LIMITS } from '../../../limits.js';
import { quoted, Refusal, refuse } from '../../../refusal.js';
import { Gap } from '../../common/gaps.js';
import { type AnyValue, applyToAny, Complex, knowsAny } from '../aten/complex.js';
import { MissingOperator } from '../common/interpreter.js';
import { Int, Scalar } from '../common/operands.js';
import { Tensor } from '../common/tensors.js';
import { Blocked, type Builtin, type Context } from '../python/context.js';
import { NUMBERS } from '../python/numbers.js';
import { Dictionary, expect, gapsIn, type Held, Instance, List, sizeOf, UNSET } from '../python/values.js';
import { Raised, runIf } from './branches.js';
import { COMPLEX_NUMBERS } from './complex-numbers.js';
import { CONTAINERS, METHODS } from './containers.js';
import type { Block, Statement } from './format.js';
import { GRADIENTS } from './gradients.js';
import type { Literals } from './literals.js';
import { runLoop } from './loops.js';
import { PROPERTIES } from './properties.js';

/** With loops written out. */
const MOST_STATEMENTS = 5 * LIMITS.nodes;

export class TooLong extends Error {}

const same: Builtin = (_, [value]) => value;

const BASICS: Readonly<Record<string, Builtin>> = {
  unchecked_cast: same,
  unchecked_unwrap_optional: same,
  _unwrap_optional: same,
  EnumValue: same,
  Uninitialized: () => UNSET,
  CreateObject: () => new Instance(new Map()),
  __is__: (_, [a, b]) => a === b,
  __isnot__: (_, [a, b]) => a !== b,
  Print: () => null,
  warn: () => null,
  is_scripting: () => true,
};

const BUILTINS = [BASICS, METHODS, CONTAINERS, COMPLEX_NUMBERS, NUMBERS, PROPERTIES, GRADIENTS];
/** They only move what they are given, so a gap in it spoils no more than its own place. */
const CARRIERS =
  /^(prim::(ListConstruct|TupleConstruct|DictConstruct|SetAttr|If|Print|RaiseException)|aten::(append|_set_item))$/;

function typeName(value: Held): string {
  if (value instanceof Scalar) return { int64: 'int', bool: 'bool' }[value.node.dtype as string] ?? 'float';
  if (value instanceof Tensor || value instanceof Complex) return 'Tensor';
  if (value instanceof Int) return 'int';
  if (value instanceof List) return '[]';
  if (value instanceof Dictionary) return 'Dict';
  if (Array.isArray(value)) return '(';
  return { number: 'float', boolean: 'bool', string: 'str' }[typeof value as string] ?? 'NoneType';
}

function isInstance(value: Held, tested: string): boolean {
  const own = typeName(value);
  if (tested.endsWith('?')) return value === null || isInstance(value, tested.slice(0, -1));
  if (tested.endsWith('[]') || tested === 'list') return own === '[]';
  return tested === 'tuple' ? own === '(' : tested.startsWith(own);
}

/** A trace holds their Python numbers as constants of rank 0, which must not widen the result as tensors would. */
const TAKE_NUMBERS = /^(add|sub|mul|div|floor_divide)_?$/;

function asNumber(context: Context, value: AnyValue): AnyValue {
  const isPlain = (part: AnyValue): part is Tensor =>
    part instanceof Tensor && part.form.shape.length === 0 && /64|bool/.test(part.form.dtype);
  if (!(value instanceof Complex)) return isPlain(value) ? (context.numberIn(value.read()) as AnyValue) : value;
  return new Complex(...([value.re, value.im].map((part) => asNumber(context, part)) as [number, number]));
}

function hasEffect({ kind, blocks, schema, outputs }: Statement): boolean {
  const isKnown = /^(aten|prim)::/.test(kind) && !/^prim::Call/.test(kind);
  return (
    !isKnown ||
    blocks.length > 0 ||
    outputs.length === 0 ||
    (schema?.parameters.some(({ written }) => written) ?? false)
  );
}

export class Interpreter {
  private readonly variables = new Map<number, Held>();
  private readonly constants = new Set<number>();
  private statements = 0;

  constructor(
    private readonly context: Context,
    private readonly literals: Literals,
  ) {}

  run(block: Block, inputs: readonly Held[]): Held[] {
    this.assign(block.inputs, inputs);
    for (const statement of block.nodes) {
      if (this.statements++ > MOST_STATEMENTS)
        throw new TooLong(`it takes over ${MOST_STATEMENTS} steps, with its loops written out`);
      this.assign(statement.outputs, this.attempt(statement));
    }
    return this.fetch(block.outputs);
  }

  private assign(variables: readonly number[], values: readonly Held[]): void {
    for (const [at, variable] of variables.entries()) this.variables.set(variable, values[at]);
  }

  private fetch(variables: readonly number[]): Held[] {
    return variables.map((variable) => this.variables.get(variable) as Held);
  }

  /** The statement's results, or gaps, so that one run can name all that is missing. */
  private attempt(statement: Statement): readonly Held[] {
    const { kind, place = '', outputs } = statement;
    const operands = this.fetch(statement.inputs);
    try {
      const needed = CARRIERS.test(kind) ? [] : operands;
      const gaps = needed.filter((operand) => operand instanceof Gap);
      if (gaps.length > 0) throw new Blocked(gaps);
      return labelled(place, () => this.execute(statement, operands));
    } catch (error) {
      if (!(error instanceof Refusal || error instanceof Blocked)) throw error;
      const gap = this.gapFor(statement, error);
      if (hasEffect(statement)) this.context.addFault(gap);
      return outputs.map(() => gap);
    }
  }

  private gapFor({ kind, place = '', schema }: Statement, error: Refusal | Blocked): Gap {
    const [operator, name] = [kind.replace('prim::', ''), kind.replace(/^.*::/, '')];
    const isKnown = knowsAny(this.context.aten, name) || BUILTINS.some((table) => Object.hasOwn(table, name));
    const problem = { operator: operator.replace(/^aten::/, '').replace('::', '.'), node: '', place };
    if (error instanceof Blocked) return new Gap(error.gaps, schema && !isKnown ? problem : undefined);
    return new Gap([], error instanceof MissingOperator ? problem : { ...problem, reason: error.message });
  }

  private execute(statement: Statement, operands: readonly Held[]): readonly Held[] {
    const { context } = this;
    const { kind, blocks, name = '' } = statement;
    const [first, ...rest] = operands;
    switch (kind) {
      case 'prim::Constant':
        this.constants.add(statement.outputs[0]);
        return [this.literals.read(statement.value ?? null)];
      case 'prim::If':
        return runIf(
          context,
          first,
          () => this.run(blocks[0], []),
          () => this.run(blocks[1], []),
        );
      case 'prim::Loop':
        return runLoop(
          context,
          (iteration, state) => this.run(blocks[0], [iteration, ...state.slice(1)]),
          sizeOf(first),
          rest,
        ).slice(1);
      case 'prim::RaiseException': {
        const said = typeof first === 'string' ? first.replace(/^AssertionError: /, '') : '';
        throw new Raised(`${said || 'an assertion failed'}${statement.place ? ` (${statement.place})` : ''}`);
      }
      case 'prim::GetAttr':
        return [(expect(first, Instance).attributes.get(name) ?? refuse(`no attribute ${quoted(name)}`)).get()];
      case 'prim::SetAttr': {
        const { attributes } = expect(first, Instance);
        if (attributes.has(name)) attributes.get(name)?.set(rest[0]);
        else attributes.set(name, context.aten.heap.cell(rest[0]));
        return [];
      }
      case 'prim::isinstance':
        return [statement.tested?.some((type) => isInstance(first, type)) ?? false];
      case 'prim::ListUnpack':
      case 'prim::TupleUnpack': {
        const items = context.itemsOf(first);
        return items.length === statement.outputs.length
          ? items
          : refuse(`${items.length} values for ${statement.outputs.length} names`);
      }
      default: {
        const result = this.callBuiltin(statement, operands) ?? this.callOperator(statement, operands);
        return statement.outputs.length > 1 ? context.itemsOf(result.value) : [result.value];
      }
    }
  }

  private callBuiltin({ kind, types }: Statement, operands: readonly Held[]): { value: Held } | undefined {
    const name = kind.replace(/^(aten|prim)::/, '');
    // Tensors compare element by element, and sum as the table says.
    if (types[0] === 'Tensor' && Object.hasOwn(NUMBERS, name)) return undefined;
    for (const table of BUILTINS) {
      const value = Object.hasOwn(table, name) ? table[name](this.context, operands, types) : undefined;
      if (value !== undefined) return { value };
    }
    return undefined;
  }

  private callOperator(statement: Statement, operands: readonly Held[]): { value: Held } {
    const [{ context }, { kind, schema, types }] = [this, statement];
    const name = kind.replace(/^aten::|^prim::(?=data$)/, '');
    const gaps = gapsIn(operands);
    if (gaps.length > 0) throw new Blocked(gaps);
    if (!schema || !knowsAny(context.aten, name)) throw new MissingOperator(kind);
    const args = new Map(
      schema.parameters.map((parameter, at) => [parameter.name, context.forAten(operands[at] ?? null)]),
    );
    if (TAKE_NUMBERS.test(name) && this.constants.has(statement.inputs[1]))
      args.set(schema.parameters[1].name, asNumber(context, context.forAten(operands[1])));
    const result = applyToAny(context.aten, name, schema.overload, args);
    const asList = (value: Held, type: string): Held =>
      type.endsWith('[]') && Array.isArray(value) ? context.list(value) : value;
    if (types.length <= 1) return { value: asList(result, types[0] ?? '') };
    // None would pass for an output that the model leaves out.
    const absent = (type: string): Held =>
      type === 'Tensor' ? this.gapFor(statement, new Refusal('a result that it does not compute')) : null;
    return { value: types.map((type, at) => asList((result as Held[])[at] ?? absent(type), type)) };
  }
}
