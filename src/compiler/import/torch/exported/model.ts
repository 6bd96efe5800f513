/** What `torch.export.save` writes. */

import { TensorbridgeError, UsageError } from '../../../../errors.js';
import { printable } from '../../../../signature/text.js';
import type { Extent, ModelSelection } from '../../../../signature/types.js';
import type { Assumption } from '../../../graph/assumptions.js';
import { stateOf } from '../../../graph/effects.js';
import type { Node, Output } from '../../../graph/node.js';
import { constant } from '../../../graph/ops/constant.js';
import { proveRows } from '../../../passes/prove-rows.js';
import { DamagedModel, quoted, quotedList, Refusal, refuse } from '../../../refusal.js';
import { range, shapeText } from '../../../vocabulary/shapes.js';
import { isFixed, sameSizes } from '../../../vocabulary/size.js';
import { isFloat } from '../../../vocabulary/types.js';
import { attempt, cannotCompile, type Origin, type Value, wholeOutputs } from '../../common/gaps.js';
import { Effort } from '../../common/operands.js';
import { type DeclaredInput, givenFor, makeInputs, type OpenModel, selectOutputs } from '../../common/ports.js';
import { Complex } from '../aten/complex.js';
import { nodeAs, resultType } from '../aten/types.js';
import { type Operand, Scalar } from '../common/operands.js';
import { type Translated, withState } from '../common/state.js';
import { asComplex } from '../common/stored.js';
import { Tensor } from '../common/tensors.js';
import { withUnitExtents } from '../common/unit-extents.js';
import { Archive } from './archive.js';
import type { Names } from './expressions.js';
import { conditionsOf, demand, extentNamer, namesIn } from './extents.js';
import { attempted, type Held, Interpreter } from './interpreter.js';
import { fieldsIn, Malformed, malformed, wholeIn } from './json.js';
import { type Program, programIn, type Role, SCHEMA_MAJOR, type Symbolic } from './schema.js';
import { namedLeaves } from './trees.js';
import { Weights } from './weights.js';

const USER_INPUTS = ['user_input', 'constant_input'];
const REMEDY =
  'Change those parts of the model, or save it with torch._inductor.aoti_compile_and_package or torch.jit.trace, ' +
  'which the LibTorch back end runs as they are.';
const SAVE_AGAIN = 'Export the model again with PyTorch 2.9 or later.';

interface UserInput extends DeclaredInput {
  readonly path: string;
  readonly sizes: readonly Symbolic[];
  /** Among the inputs of the program's body. */
  readonly place: number;
}

/** The arguments that a call gives. Numbers and the like were fixed by exporting, unless declared dynamic. */
function userInputsOf(
  { body, inputRoles, arguments: leaves }: Program,
  extentOf: (size: Symbolic) => Extent,
): UserInput[] {
  const places = range(0, inputRoles.length).filter((place) => USER_INPUTS.includes(inputRoles[place].kind));
  if (places.length !== leaves.length) malformed('its arguments do not match its signature');
  return places.flatMap((place, at) => {
    const argument = body.inputs[place];
    if (argument.kind !== 'name') return [];
    const { dtype, sizes } = body.tensors.get(argument.name) ?? {
      dtype: body.integers.has(argument.name) ? 'int64' : 'float64',
      sizes: [],
    };
    if (dtype.startsWith('complex'))
      refuse(`the complex input ${quoted(leaves[at].name)}; take its parts, and call torch.complex`);
    return [{ ...leaves[at], place, dtype, sizes, shape: sizes.map(extentOf) }];
  });
}

/** Exporting writes a fixed extent into the program, so no flag can free it. */
function checkFreed(declared: readonly UserInput[], { inputs = [] }: ModelSelection): void {
  for (const [at, given] of givenFor(declared, inputs).entries()) {
    const { name, sizes } = declared[at];
    const axis = sizes.findIndex((size, own) => typeof size === 'number' && typeof given?.shape[own] === 'string');
    if (axis < 0) continue;
    throw new UsageError(
      `--input leaves axis ${axis} of ${quoted(name)} free, but exporting fixed it at ${sizes[axis]}. Export the model ` +
        `again with dynamic_shapes, as in dynamic_shapes=({${axis}: torch.export.Dim('n')},), or give that size.`,
    );
  }
}

function outputNode(value: Held): Node {
  if (value instanceof Complex) refuse('complex numbers; return torch.view_as_real of them');
  if (value instanceof Tensor) return value.read();
  return nodeAs(value as Operand, isFloat(resultType([value as Operand])) ? 'float64' : resultType([value as Operand]));
}

/** One import of a program. */
class Translation {
  /** Each stored tensor, as it is before a call, by what tells tied weights from others. */
  readonly #stored = new Map<string, { readonly name: string; readonly node: Node; readonly tensor: Tensor }>();

  constructor(
    private readonly origin: Origin,
    private readonly program: Program,
    private readonly weights: Weights,
    private readonly interpreter: Interpreter,
    private readonly states: ReadonlySet<string>,
  ) {}

  run(given: ReadonlyMap<number, Node>, selection: ModelSelection): Translated {
    const { body, inputRoles, outputRoles, results } = this.program;
    const values = this.interpreter.run(
      body,
      inputRoles.map((role, place) => this.#argument(role, place, given.get(place))),
    );
    const named = namedLeaves(
      results,
      values.filter((_, at) => outputRoles[at].kind === 'user_output'),
    );
    const nodesOf = (names: readonly string[], find: (name: string) => Held | undefined): Output[] => {
      const nodeOf = (name: string, value = find(name) ?? null): Value =>
        attempt({ operator: 'an output', node: name }, [value, ...this.interpreter.faults], () => outputNode(value))[0];
      return wholeOutputs(this.origin, new Map(names.map((name) => [name, nodeOf(name)])));
    };
    const outputs = nodesOf(selectOutputs([...named.keys()], selection), (name) => named.get(name));
    // A functional program gives a new value as a result, where another writes in place.
    const returned = new Map(
      outputRoles.flatMap(({ stored }, at) => (stored ? [[this.weights.keyOf(stored), values[at]]] : [])),
    );
    const changes = [...this.#stored]
      .filter(([key, { node, tensor }]) => returned.has(key) || tensor.storage.cell.peek() !== node)
      .map(([key, { name, node, tensor }]) => ({
        name,
        first: node,
        last: () => nodesOf([name], () => returned.get(key) ?? tensor)[0].node,
      }));
    return { outputs, changes };
  }

  #argument({ kind, stored: name }: Role, place: number, node: Node | undefined): Held {
    const [{ aten }, { body }] = [this.interpreter, this.program];
    const argument = body.inputs[place];
    if (node) return argument.kind === 'name' && body.tensors.has(argument.name) ? aten.tensor(node) : new Scalar(node);
    if (name === undefined) return null;
    return attempted({ operator: `a ${kind.replace('tensor_', '')}`, node: name }, () => {
      const [{ value, isComplex, isDense, requiresGrad }, key] = [this.weights.get(name), this.weights.keyOf(name)];
      const { dtype, sizes } =
        (argument.kind === 'name' && body.tensors.get(argument.name)) || malformed('a weight has no type');
      if (
        !sameSizes(sizes, value.shape.slice(0, isComplex ? -1 : undefined)) ||
        (!isComplex && dtype !== value.dtype)
      ) {
        malformed(
          `the weight ${quoted(name)} is ${value.dtype} ${shapeText(value.shape)}, and its program needs ${dtype} ${printable(shapeText(sizes))}`,
        );
      }
      const weight =
        kind === 'tensor_constant' ? undefined : { name, isParameter: kind === 'parameter' && requiresGrad };
      const own = this.states.has(name) ? stateOf(name, value) : constant(value, weight);
      const entry = this.#stored.get(key) ?? { name, node: own, tensor: aten.tensor(own, isDense) };
      this.#stored.set(key, entry);
      return isComplex ? asComplex(aten, entry.tensor) : entry.tensor;
    });
  }
}

function readProgram(archive: Archive): [Program, Weights] {
  const unreadable = (cause: string): TensorbridgeError => new TensorbridgeError(`${quoted(archive.path)} ${cause}`);
  if (archive.has('serialized_exported_program.json'))
    throw unreadable(`is from PyTorch 2.7 or earlier, and keeps its weights in a pickle. ${SAVE_AGAIN}`);
  const version = archive
    .read('archive_version', 2 ** 20)
    .toString()
    .trim();
  const models = archive.names.flatMap((name) => /^models\/([^/]+)\.json$/.exec(name)?.[1] ?? []);
  const model = models.length === 1 ? models[0] : 'model';
  if (version !== '0')
    throw unreadable(
      `is an archive of version ${quoted(version)}, and this tensorbridge reads version 0. Update tensorbridge, or export with PyTorch 2.10.`,
    );
  if (models.length > 1 && !models.includes(model))
    throw unreadable(`holds the programs ${quotedList(models)}. Save just one, with torch.export.save.`);
  const document = archive.json(`models/${model}.json`);
  const [major, minor] = ['major', 'minor'].map((part) => wholeIn(fieldsIn(document.schema_version)[part]));
  if (major !== SCHEMA_MAJOR) {
    const remedy = major > SCHEMA_MAJOR ? 'Update tensorbridge, or export with PyTorch 2.10.' : SAVE_AGAIN;
    throw unreadable(
      `has schema version ${major}.${minor}, and this tensorbridge reads version ${SCHEMA_MAJOR}. ${remedy}`,
    );
  }
  if (archive.has(`data/weights/${model}.pt`))
    throw unreadable(`is from PyTorch 2.8, and keeps its weights in a pickle. ${SAVE_AGAIN}`);
  if (archive.has('byteorder') && archive.read('byteorder', 2 ** 20).toString() !== 'little')
    throw unreadable('is big-endian. Export the model on a little-endian aten.');
  return [programIn(document), new Weights(archive, model)];
}

export function openExported(path: string, selection: ModelSelection): OpenModel {
  const origin: Origin = { path, runtime: 'LibTorch', remedy: REMEDY };
  const reporting = <Result>(action: () => Result): Result => {
    try {
      return action();
    } catch (error) {
      if (error instanceof Malformed) throw new DamagedModel(path, error.message);
      throw error instanceof Refusal ? cannotCompile(origin, [`it has ${error.message}`]) : error;
    }
  };
  const [program, weights] = reporting(() => readProgram(new Archive(path)));
  const toGraph: OpenModel['toGraph'] = (aliases) => {
    const declared = userInputsOf(program, extentNamer(selection.inputs?.flatMap(({ shape }) => shape) ?? []));
    const inputs = makeInputs(origin, declared, selection, aliases);
    checkFreed(declared, selection);
    const namesFor = (nodes: readonly Node[]): Names =>
      namesIn(declared.map((own, at) => ({ ...own, node: nodes[at] })));
    const outputs = withUnitExtents(inputs, (nodes, observe) =>
      withState((states) => {
        const interpreter = new Interpreter(namesFor(nodes), new Effort((reason) => cannotCompile(origin, [reason])));
        interpreter.aten.observe = observe;
        const given = new Map(declared.map(({ place }, at) => [place, nodes[at]]));
        return new Translation(origin, program, weights, interpreter, states).run(given, selection);
      }),
    );
    // Where rows are independent, a batch past the exporter's bound is just several smaller ones.
    const { extent: batch } = outputs.length > 0 ? proveRows({ inputs, outputs, assumptions: [] }) : {};
    const boundsBatch = ({ left, relation, right }: Assumption): boolean =>
      relation !== 'equal' && right === batch && isFixed(left);
    for (const condition of conditionsOf(program, namesFor(inputs))) if (!boundsBatch(condition)) demand(condition);
    return { inputs, outputs };
  };
  return { origin, toGraph: (aliases) => reporting(() => toGraph(aliases)) };
}
