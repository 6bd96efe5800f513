/** What `torch.export.save` writes. */

import { TensorbridgeError, UsageError } from '../../../../errors.js';
import { printable } from '../../../../signature/text.js';
import type { Extent, ModelSelection } from '../../../../signature/types.js';
import type { Assumption } from '../../../graph/assumptions.js';
import type { Node } from '../../../graph/node.js';
import { proveRows } from '../../../passes/prove-rows.js';
import { DamagedModel, quoted, quotedList, Refusal, refuse } from '../../../refusal.js';
import { range, shapeText } from '../../../vocabulary/shapes.js';
import { isFixed, sameSizes } from '../../../vocabulary/size.js';
import { cannotCompile, type Origin } from '../../common/gaps.js';
import { Effort } from '../../common/operands.js';
import { type DeclaredInput, givenFor, makeInputs, type OpenModel, selectOutputs } from '../../common/ports.js';
import { Scalar } from '../common/operands.js';
import { type Kept, type Stored, translate } from '../python/translation.js';
import { Archive } from './archive.js';
import type { Names } from './expressions.js';
import { conditionsOf, demand, extentNamer, namesIn } from './extents.js';
import { attempted, type Held, Interpreter } from './interpreter.js';
import { fieldsIn, Malformed, malformed, wholeIn } from './json.js';
import { type Program, programIn, type Role, SCHEMA_MAJOR, type Symbolic, type TensorMeta } from './schema.js';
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

function storedFor({ kind }: Role, name: string, meta: TensorMeta | undefined, weights: Weights): Stored {
  const [{ requiresGrad, ...stored }, { dtype, sizes }] = [
    weights.get(name),
    meta ?? malformed('a weight has no type'),
  ];
  const { value, isComplex } = stored;
  if (!sameSizes(sizes, value.shape.slice(0, isComplex ? -1 : undefined)) || (!isComplex && dtype !== value.dtype)) {
    malformed(
      `the weight ${quoted(name)} is ${value.dtype} ${shapeText(value.shape)}, and its program needs ${dtype} ${printable(shapeText(sizes))}`,
    );
  }
  const role = kind === 'tensor_constant' ? 'constant' : kind === 'parameter' && requiresGrad ? kind : 'buffer';
  return { ...stored, name, role };
}

/** The results by their names. `given` has the user's inputs, by their places among the body's. */
function runProgram(
  { body, inputRoles, outputRoles, results }: Program,
  weights: Weights,
  interpreter: Interpreter,
  given: ReadonlyMap<number, Node>,
): Map<string, Held> {
  const [{ translation }, kept] = [interpreter, new Map<string | undefined, Kept>()];
  const args = inputRoles.map((role, place): Held => {
    const [argument, node, name] = [body.inputs[place], given.get(place), role.stored];
    const meta = argument.kind === 'name' ? body.tensors.get(argument.name) : undefined;
    if (node) return meta ? translation.aten.tensor(node) : new Scalar(node);
    if (name === undefined) return null;
    return attempted({ operator: `a ${role.kind.replace('tensor_', '')}`, node: name }, () => {
      const own = translation.keep(weights.keyOf(name), storedFor(role, name, meta, weights));
      kept.set(name, own);
      return own.held;
    });
  });
  const values = interpreter.run(body, args);
  // A functional program gives a new value as a result, where another writes in place.
  for (const [at, { stored }] of outputRoles.entries())
    if (kept.has(stored)) translation.replace(kept.get(stored) as Kept, values[at]);
  return namedLeaves(
    results,
    values.filter((_, at) => outputRoles[at].kind === 'user_output'),
  );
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
    const outputs = translate(origin, inputs, (translation) => {
      const effort = new Effort((reason) => cannotCompile(origin, [reason]));
      const interpreter = new Interpreter(translation, namesFor(translation.inputs), effort);
      const given = new Map(declared.map(({ place }, at) => [place, translation.inputs[at]]));
      const named = runProgram(program, weights, interpreter, given);
      return translation.nodesOf(selectOutputs([...named.keys()], selection), (name) => named.get(name));
    });
    // Where rows are independent, a batch past the exporter's bound is just several smaller ones.
    const { extent: batch } = outputs.length > 0 ? proveRows({ inputs, outputs, assumptions: [] }) : {};
    const boundsBatch = ({ left, relation, right }: Assumption): boolean =>
      relation !== 'equal' && right === batch && isFixed(left);
    for (const condition of conditionsOf(program, namesFor(inputs))) if (!boundsBatch(condition)) demand(condition);
    return { inputs, outputs };
  };
  return { origin, toGraph: (aliases) => reporting(() => toGraph(aliases)) };
}
