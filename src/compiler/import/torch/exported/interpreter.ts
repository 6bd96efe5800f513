/** Runs a program's statements on the interpreter. What cannot be compiled leaves a gap, so that all of it can be named. */

import { TensorbridgeError } from '../../../../errors.js';
import { labelled } from '../../../graph/node.js';
import { compute } from '../../../graph/ops/elementwise.js';
import { quoted, Refusal, refuse } from '../../../refusal.js';
import { fixed, shapeText } from '../../../vocabulary/shapes.js';
import { isFixed } from '../../../vocabulary/size.js';
import { Gap, type Problem } from '../../common/gaps.js';
import { type Effort, lookUp } from '../../common/operands.js';
import { type AnyValue, applyToAny, Complex, knowsAny } from '../aten/complex.js';
import { withDefaultDtype } from '../aten/types.js';
import type { AtenInterpreter } from '../common/interpreter.js';
import { Int, Scalar } from '../common/operands.js';
import { Tensor } from '../common/tensors.js';
import { Blocked, type Context } from '../python/context.js';
import { converted, NUMBERS } from '../python/numbers.js';
import type { Translation } from '../python/translation.js';
import { extentOf, gapsIn } from '../python/values.js';
import { ASSERTIONS, check, NEEDLESS, noteTraining } from './checks.js';
import { controlNamed } from './control.js';
import { type Names, sizeMeant } from './expressions.js';
import { malformed } from './json.js';
import type { Argument, Body, Statement, Symbolic, TensorMeta } from './schema.js';

export type Held = AnyValue | Gap;
/** An argument of a higher-order operator may be a graph. */
export type Given = AnyValue | Body;
type Action = (args: readonly Given[]) => AnyValue;

/** Where Python's function has another name in TorchScript. */
// biome-ignore format: a list of names reads best in rows
const TWINS: Readonly<Record<string, string>> = {
  truediv: 'div', mod: 'remainder', and_: '__and__', or_: '__or__', not: '__not__', int: 'trunc', lshift: '__lshift__',
  rshift: '__rshift__',
};

/** `name` is a function of Python's `operator` or `math`, or of `torch`. Nothing if we lack it. */
function numberFunction(context: Context, name: string, isWhole: boolean): Action | undefined {
  const type = isWhole ? 'int' : /^(eq|ne|[gl][et]|not|and_|or_)$/.test(name) ? 'bool' : 'float';
  if (name === 'pos' || name === 'float') return ([x]) => converted(context, x as Held, type) as AnyValue;
  if (name === 'ite')
    return (args) => context.numberIn(compute('select', ...args.map((own) => context.nodeOf(own as Held)))) as AnyValue;
  const builtin = lookUp(NUMBERS, lookUp(TWINS, name) ?? name);
  return builtin && ((args) => (builtin(context, args as Held[], [type]) ?? refuse('these operands')) as AnyValue);
}

/** Our result must have the file's type and fixed extents. Its rank may differ: export gives some LSTM states one axis too many. */
function disagreement(value: AnyValue, { dtype, sizes }: TensorMeta): string | undefined {
  const tensor = value instanceof Complex ? value.re : value;
  if (!(tensor instanceof Tensor)) return 'a result that it does not compute';
  const { shape, dtype: part } = tensor.form;
  const own = value instanceof Complex ? { float32: 'complex64', float64: 'complex128' }[part as string] : part;
  if (own !== dtype) return `a result of type ${dtype}`;
  const differs = (size: Symbolic, axis: number): boolean =>
    typeof size === 'number' && isFixed(shape[axis]) && size !== shape[axis];
  return sizes.length === shape.length && sizes.some(differs)
    ? `a result whose shape it takes to be ${shapeText(shape)}`
    : undefined;
}

export class Interpreter {
  readonly aten: AtenInterpreter;
  /** The file does not say what Python's default type was, but each real result does. */
  #defaultType: 'float32' | 'float64' = 'float32';

  constructor(
    readonly translation: Translation,
    private readonly names: Names,
    private readonly effort: Effort,
  ) {
    this.aten = translation.aten;
  }

  run(body: Body, inputs: readonly Held[]): Held[] {
    if (inputs.length !== body.inputs.length) malformed('a graph gets the wrong number of arguments');
    const scope = new Map<string, Held>();
    for (const [at, input] of body.inputs.entries()) if (input.kind === 'name') scope.set(input.name, inputs[at]);
    this.effort.spend(body.statements.length);
    for (const statement of body.statements) this.#execute(statement, body, scope);
    return body.outputs.map((output) => {
      if (output.kind === 'graph') malformed('a graph is a result');
      return this.#valueOf(output, scope) as Held;
    });
  }

  /** For a graph within a statement. */
  call(body: Body, inputs: readonly AnyValue[]): AnyValue[] {
    const results = this.effort.nested(() => this.run(body, inputs));
    if (gapsIn(results).length > 0) throw new Blocked(gapsIn(results));
    return results as AnyValue[];
  }

  #valueOf(argument: Argument, scope: ReadonlyMap<string, Held>): Given | Gap {
    switch (argument.kind) {
      case 'literal':
        return argument.value;
      case 'complex':
        return new Complex(argument.re, argument.im);
      case 'graph':
        return argument.body;
      case 'list':
        return argument.items.map((item) => this.#valueOf(item, scope) as AnyValue);
      case 'name':
        return scope.has(argument.name)
          ? (scope.get(argument.name) as Held)
          : malformed(`${quoted(argument.name)} is never made`);
      case 'unknown':
        return new Gap([], { operator: 'an argument', node: '', reason: `the type ${quoted(argument.what)}` });
    }
  }

  /** What only the file knows: into how many parts a free extent is split, and how a tensor lies in memory. */
  #recorded(name: string, { inputs, outputs: [first] }: Statement, body: Body): [string, AnyValue][] {
    if (/split$/.test(name) && first?.kind === 'list') return [['parts', new Int(first.items.length)]];
    const self = inputs[0]?.[1];
    const meta = name.startsWith('as_strided') && self?.kind === 'name' ? body.tensors.get(self.name) : undefined;
    const strides = meta?.strides.map((own) => (typeof own === 'number' ? own : sizeMeant(own, this.names)));
    return meta?.offset === 0 && strides?.every((own) => own !== undefined)
      ? [['own_strides', strides.map((own) => new Int(own))]]
      : [];
  }

  /** Nothing for an operator that we lack. */
  #actionFor(statement: Statement, body: Body): Action | undefined {
    const { target, inputs, outputs } = statement;
    const [space, name = '', overload = ''] = target.replace(/^torch\.ops\./, '').split('.');
    if (space === 'higher_order') {
      const control = controlNamed(name);
      return control && ((args) => control(this, args, body));
    }
    if (inputs.some(([, argument]) => argument.kind === 'graph')) return undefined;
    if (!target.startsWith('torch.ops.')) {
      const isWhole = outputs[0]?.kind === 'name' && body.integers.has(outputs[0].name);
      return numberFunction(this.translation.context, target.replace(/^.*\.(_?sym_)?/, ''), isWhole);
    }
    if (!(space === 'aten' || space === 'prims') || !knowsAny(this.aten, name)) return undefined;
    if (space === 'prims' && name !== 'convert_element_type') return undefined;
    const recorded = this.#recorded(name, statement, body);
    return (args) => {
      const [self, dim] = args;
      if (name === 'sym_size' && self instanceof Tensor && dim instanceof Int) return extentOf(self, fixed(dim.size));
      const named = inputs.map(([key], at) => [key, args[at] as AnyValue] as const);
      return applyToAny(this.aten, name, overload, new Map<string, AnyValue>([...named, ...recorded]));
    };
  }

  #execute(statement: Statement, body: Body, scope: Map<string, Held>): void {
    const { target, inputs, outputs, module, line } = statement;
    const operator = /^torch\.ops\.aten\.(\w+)/.exec(target)?.[1] ?? target.replace(/^torch\.ops\.|\.default$/g, '');
    const args = inputs.map(([, argument]) => this.#valueOf(argument, scope));
    if (NEEDLESS.test(operator)) return;
    const own = outputs[0]?.kind === 'name' ? outputs[0].name : '';
    const problem = { operator, node: module || own, place: line };
    if (ASSERTIONS.test(operator)) {
      const failure = attempted(problem, () => check(statement, args, body));
      if (failure instanceof Gap) this.translation.context.addFault(failure);
      return;
    }
    const { dtype = '' } = body.tensors.get(own) ?? {};
    if (/^(float|complex)/.test(dtype)) this.#defaultType = /float64|128/.test(dtype) ? 'float64' : 'float32';
    const [action, causes] = [this.#actionFor(statement, body), gapsIn(args)];
    const result =
      !action || causes.length > 0
        ? new Gap(causes, action ? undefined : problem)
        : attempted(problem, () => withDefaultDtype(this.#defaultType, () => action(args as Given[])));
    noteTraining(statement, operator, args, result);
    const writes =
      /[^_]_$|^__i|^higher_order/.test(operator) ||
      inputs.some(([key]) => key === 'out') ||
      (!action && outputs.every(({ kind }) => kind === 'literal'));
    if (result instanceof Gap && writes) this.translation.context.addFault(result);

    const bind = (output: Argument, value: Held | undefined): void => {
      if (output.kind === 'list') {
        const fits = Array.isArray(value) && value.length === output.items.length;
        const whole =
          value instanceof Gap || fits ? value : new Gap([], { ...problem, reason: 'another number of results' });
        for (const [at, item] of output.items.entries()) bind(item, Array.isArray(whole) ? whole[at] : whole);
      }
      if (output.kind === 'name') scope.set(output.name, this.#checked(value ?? null, output.name, body, problem));
    };
    const isSpread = outputs.length > 1 || (Array.isArray(result) && outputs[0]?.kind !== 'list');
    for (const [at, output] of outputs.entries()) bind(output, isSpread && Array.isArray(result) ? result[at] : result);
  }

  #checked(value: Held, name: string, body: Body, problem: Problem): Held {
    const [meta, expression] = [body.tensors.get(name), body.integers.get(name)];
    // The file has a closed form for a size that went by way of a real number.
    const size =
      value instanceof Scalar && typeof expression === 'string' ? sizeMeant(expression, this.names) : undefined;
    if (size !== undefined) return new Int(size);
    // Export records the operand's type for the places and counts that `unique` gives.
    const reason =
      meta && !(value instanceof Gap) && !problem.operator.includes('unique') ? disagreement(value, meta) : undefined;
    return reason ? new Gap([], { ...problem, reason }) : value;
  }
}

export function attempted(problem: Problem, action: () => AnyValue): Held {
  try {
    return labelled(problem.node, action);
  } catch (error) {
    if (error instanceof Blocked) return new Gap(error.gaps);
    if (error instanceof Refusal) return new Gap([], { ...problem, reason: error.message });
    // The table does not test for arguments that an operator's schema rules out, which only an edited file has.
    if (error instanceof TypeError || error instanceof RangeError) {
      throw new TensorbridgeError(
        `tensorbridge failed while it compiled ${quoted(problem.operator)} (${error.message}). Unless the file has been ` +
          "edited, the fault is ours and not the model's: please report it.",
        { cause: error },
      );
    }
    throw error;
  }
}
