/** The program in a .pt2 file, as `torch._export.serde.schema` describes it. */

import { LIMITS } from '../../../limits.js';
import { refuse } from '../../../refusal.js';
import { SCALAR_TYPES } from '../aten/types.js';
import { Int } from '../common/operands.js';
import { type Fields, fieldsIn, itemsIn, malformed, mapIn, textIn, variantIn, wholeIn } from './json.js';
import { argumentLeaves, type Leaf, type Tree, treeIn } from './trees.js';

/** The newest schema that we know. A later minor version only adds what we would refuse by name. */
export const SCHEMA_MAJOR = 8;

export type Argument =
  | { readonly kind: 'literal'; readonly value: Int | number | boolean | string | null }
  | { readonly kind: 'complex'; readonly re: number; readonly im: number }
  | { readonly kind: 'name'; readonly name: string }
  | { readonly kind: 'list'; readonly items: readonly Argument[] }
  | { readonly kind: 'graph'; readonly body: Body }
  | { readonly kind: 'unknown'; readonly what: string };

/** A number, or an expression in SymPy's notation. */
export type Symbolic = number | string;

export interface TensorMeta {
  readonly dtype: string;
  readonly sizes: readonly Symbolic[];
  readonly strides: readonly Symbolic[];
  readonly offset: Symbolic;
  readonly isStrided: boolean;
  readonly requiresGrad: boolean;
}

export interface Statement {
  /** As in `torch.ops.aten.add.Tensor` or `_operator.mul`. */
  readonly target: string;
  readonly inputs: readonly (readonly [name: string, argument: Argument])[];
  readonly outputs: readonly Argument[];
  /** The module that it belongs to, and the line of the user's source. Either may be empty. */
  readonly module: string;
  readonly line: string;
  /** That module's class, and the function of PyTorch that it called. */
  readonly origin: string;
}

export interface Body {
  readonly inputs: readonly Argument[];
  readonly outputs: readonly Argument[];
  readonly statements: readonly Statement[];
  readonly tensors: ReadonlyMap<string, TensorMeta>;
  readonly integers: ReadonlyMap<string, Symbolic>;
}

/** What one of the body's inputs or outputs is, such as `user_input` or `buffer`, and the name of a stored tensor. */
export interface Role {
  readonly kind: string;
  readonly stored?: string;
}

export interface Program {
  readonly body: Body;
  readonly inputRoles: readonly Role[];
  readonly outputRoles: readonly Role[];
  /** For each of the user's inputs in turn, the argument's name and the keys within it. */
  readonly arguments: readonly Leaf[];
  readonly results: Tree;
  readonly ranges: ReadonlyMap<string, readonly [least: number, most: number]>;
  /** Conditions on the inputs' sizes under which the program is the model, in Python. */
  readonly guards: readonly string[];
}

/** The file counts from 1, with bool and bfloat16 moved up behind the complex types. */
function typeCode(value: unknown): number {
  const code = wholeIn(value);
  return code === 13 ? SCALAR_TYPES.indexOf('bfloat16') : code > 13 ? -1 : code - 1;
}

/** c10's code for each of the file's: unknown, contiguous, channels last in two and three dimensions, and preserve. */
const MEMORY_FORMATS = [0, 0, 2, 3, 1];

function realIn(value: unknown): number {
  if (typeof value === 'number') return value;
  return ['Infinity', '-Infinity', 'NaN'].includes(value as string) ? Number(value) : malformed('a number is missing');
}

const given = (value: Int | number | boolean | string | null): Argument => ({ kind: 'literal', value });

function argumentIn(value: unknown, depth: number): Argument {
  if (depth > LIMITS.nesting) refuse(`arguments or graphs that nest more than ${LIMITS.nesting} deep`);
  const [tag, content] = variantIn(value);
  const inner = (own: unknown): Argument => argumentIn(own, depth + 1);
  const listOf = (each: string): Argument => ({
    kind: 'list',
    items: itemsIn(content).map((item) => inner({ [each]: item })),
  });
  switch (tag) {
    case 'as_none':
    case 'as_layout':
      return given(null);
    case 'as_memory_format':
      return given(new Int(MEMORY_FORMATS[wholeIn(content)] ?? 0));
    case 'as_int':
      return given(new Int(wholeIn(content)));
    case 'as_float':
      return given(realIn(content));
    case 'as_bool':
      return given(content === true);
    case 'as_string':
      return given(textIn(content));
    case 'as_device':
      return given('cpu');
    case 'as_scalar_type':
      return given(new Int(typeCode(content)));
    case 'as_complex':
      return { kind: 'complex', re: realIn(fieldsIn(content).real), im: realIn(fieldsIn(content).imag) };
    case 'as_name':
      return { kind: 'name', name: textIn(content) };
    case 'as_tensor':
      return { kind: 'name', name: textIn(fieldsIn(content).name) };
    case 'as_graph':
      return { kind: 'graph', body: bodyIn(fieldsIn(content).graph, depth + 1) };
    case 'as_int_lists':
      return listOf('as_ints');
    default:
      if (/^as_(sym_(int|float|bool)|optional_tensor)$/.test(tag)) return inner(content);
      if (/^as_(sym_|optional_)?(int|float|bool|string|tensor)s$/.test(tag)) return listOf(tag.slice(0, -1));
      return { kind: 'unknown', what: tag.replace(/^as_/, '') };
  }
}

function symbolicIn(value: unknown): Symbolic {
  const [tag, content] = variantIn(value);
  return tag === 'as_expr' ? textIn(fieldsIn(content).expr_str) : wholeIn(content);
}

const STRIDED_LAYOUT = 7;

export function metaIn(value: unknown): TensorMeta {
  const { dtype, sizes, strides, storage_offset, layout, requires_grad } = fieldsIn(value);
  return {
    dtype: SCALAR_TYPES[typeCode(dtype)] ?? 'of an unknown code',
    sizes: itemsIn(sizes).map(symbolicIn),
    strides: itemsIn(strides).map(symbolicIn),
    offset: symbolicIn(storage_offset),
    isStrided: layout === STRIDED_LAYOUT,
    requiresGrad: requires_grad === true,
  };
}

/** The innermost frame that is not PyTorch's own, without its folder. */
function lineIn(trace: string): string {
  const frames = trace
    .split('\n')
    .flatMap((text) => /^\s*File "([^"]*)", line (\d+)/.exec(text)?.slice(1).join(':') ?? []);
  const own = frames.findLast((frame) => !/^<|-packages[\\/]torch[\\/]/.test(frame)) ?? '';
  return own.split(/[\\/]/).at(-1) ?? '';
}

function statementIn(value: unknown, depth: number): Statement {
  const { target, inputs, outputs, metadata } = fieldsIn(value);
  const { nn_module_stack = '', stack_trace = '', torch_fn = '' } = fieldsIn(metadata ?? {});
  const [, module = '', type = ''] = textIn(nn_module_stack).split(';').at(-1)?.split(',') ?? [];
  return {
    target: textIn(target),
    inputs: itemsIn(inputs).map((input) => [textIn(fieldsIn(input).name), argumentIn(fieldsIn(input).arg, depth)]),
    outputs: itemsIn(outputs).map((output) => argumentIn(output, depth)),
    module: module.startsWith('_empty_nn_module') ? '' : module,
    origin: `${module && type.split('.').at(-1)} ${textIn(torch_fn)}`,
    line: lineIn(textIn(stack_trace)),
  };
}

function bodyIn(value: unknown, depth: number): Body {
  const { inputs, outputs, nodes, tensor_values, sym_int_values } = fieldsIn(value);
  if (itemsIn(nodes).length > LIMITS.nodes) refuse(`over ${LIMITS.nodes} nodes`);
  // What export adds, as for `torch._check`, has no line, and follows what it is about.
  const statements: Statement[] = [];
  for (const own of itemsIn(nodes).map((node) => statementIn(node, depth)))
    statements.push({ ...own, line: own.line || (statements.at(-1)?.line ?? '') });
  return {
    inputs: itemsIn(inputs).map((input) => argumentIn(input, depth)),
    outputs: itemsIn(outputs).map((output) => argumentIn(output, depth)),
    statements,
    tensors: mapIn(tensor_values, metaIn),
    integers: mapIn(sym_int_values, symbolicIn),
  };
}

function rolesIn(specs: unknown, count: number): Role[] {
  if (itemsIn(specs).length !== count) malformed('its signature does not match its graph');
  return itemsIn(specs).map((spec) => {
    const [kind, content] = variantIn(spec);
    const { parameter_name, buffer_name, tensor_constant_name } = fieldsIn(content);
    const stored = parameter_name ?? buffer_name ?? tensor_constant_name;
    return { kind, stored: stored === undefined ? stored : textIn(stored) };
  });
}

function rangeIn(value: unknown): [number, number] {
  const { min_val, max_val } = fieldsIn(value);
  return [wholeIn(min_val ?? 0), max_val === null ? Infinity : wholeIn(max_val)];
}

export function programIn(document: Fields): Program {
  const { graph, signature, module_call_graph, treespec_namedtuple_fields } = fieldsIn(document.graph_module);
  const { in_spec, out_spec, forward_arg_names } = fieldsIn(fieldsIn(itemsIn(module_call_graph)[0]).signature);
  const namedTuples = mapIn(treespec_namedtuple_fields, (own) => itemsIn(fieldsIn(own).field_names).map(textIn));
  const body = bodyIn(graph, 0);
  return {
    body,
    inputRoles: rolesIn(fieldsIn(signature).input_specs, body.inputs.length),
    outputRoles: rolesIn(fieldsIn(signature).output_specs, body.outputs.length),
    arguments: argumentLeaves(treeIn(in_spec, namedTuples), itemsIn(forward_arg_names ?? []).map(textIn)),
    results: treeIn(out_spec, namedTuples),
    ranges: mapIn(document.range_constraints, rangeIn),
    guards: itemsIn(document.guards_code ?? []).map(textIn),
  };
}
