// A model's tensors. They come from its file and from the importers' graph; a runtime is asked only where those fail.
import { readFileSync } from 'node:fs';
import { decodePlan, type Plan } from '../compiler/emit/tbm/decode.js';
import { CannotCompile } from '../compiler/import/common/gaps.js';
import {
  type DeclaredInput,
  givenFor,
  mergedShape,
  type OpenModel,
  selectOutputs,
} from '../compiler/import/common/ports.js';
import { naming, RuntimeRefusal, TensorbridgeError, UsageError } from '../errors.js';
import { quoted } from '../signature/text.js';
import { DTYPES, type DType, type Extent, type FoundSpec, MAX_RANK, type Signature } from '../signature/types.js';
import { isOnlyCompiled, type ModelFile } from './identify.js';
import { type Loadable, type ModelOptions, onItsRuntime } from './loadable.js';
import { NOT_COMPILED, openModel, openScript } from './open.js';
import { onRuntime } from './runtime.js';
import type { Description } from './tasks.js';
import { type Traits, traitsOfModel, traitsOfPlan } from './traits.js';

export interface Contents extends Omit<Description, 'script' | 'doubt'> {
  /** It changes its own buffers or variables, as far as the compiler can see. */
  readonly stateful: boolean;
  /** The tensors with the compiler's names for free extents, which tell those that must be equal. */
  readonly named?: Signature;
  /** The file's content, if it is a plan. */
  readonly plan?: Plan;
}

const isFixed = (extent: Extent): boolean => typeof extent === 'number';

type Declared = NonNullable<OpenModel['declared']>;

function foundSpec(role: string, { name, dtype, shape }: DeclaredInput): FoundSpec {
  const isKnown = DTYPES.includes(dtype as DType);
  if (dtype === undefined || (isKnown && (shape?.length ?? 0) <= MAX_RANK))
    return { name, dtype: dtype as DType, shape: shape?.map((n) => (isFixed(n) ? n : null)) ?? null };
  const kind = isKnown ? `of a rank above ${MAX_RANK}` : dtype.startsWith('of ') ? dtype : `a ${dtype} tensor`;
  throw new TensorbridgeError(
    `${role} ${quoted(name)} is ${kind}, which cannot be passed. ` +
      'Choose another signature or other outputs, or export the model without it.',
  );
}

/** The only words in these shapes are those of --input. */
function fromDeclared({ inputs, outputs, signature, signatures = [] }: Declared, options: ModelOptions): Description {
  const given = givenFor(inputs, options.inputs ?? []);
  return {
    inputs: inputs.map((own, at) => {
      const spec = foundSpec('input', own);
      return given[at] ? { ...spec, shape: mergedShape({ ...own, shape: spec.shape ?? undefined }, given[at]) } : spec;
    }),
    outputs: outputs.map((own) => foundSpec('output', own)),
    signature: signature ?? null,
    signatures: signatures.toSorted(),
    stochastic: false,
  };
}

/** ONNX's exporters guess widths and keep the batch of their example, so there the computed shape counts. */
function corrected(declared: FoundSpec['shape'], computed: readonly Extent[], isOnnx: boolean): readonly Extent[] {
  if (declared && !isOnnx) return declared;
  return computed.map((extent, axis) => (isFixed(extent) && (axis > 0 || declared?.[0] !== null) ? extent : null));
}

/** --input may fix what a plan leaves free. */
const narrowed = (shape: readonly Extent[], given: FoundSpec['shape']): Extent[] =>
  shape.map((extent, axis) => (given && isFixed(given[axis]) ? given[axis] : extent));

function withTraits({ script, doubt, ...found }: Description, traits: Traits | undefined, isOnnx = false): Contents {
  if (!traits && doubt) throw new TensorbridgeError(doubt);
  if (!traits) return { ...found, stateful: false };
  const { named, stochastic, stateful } = traits;
  return {
    ...found,
    inputs: found.inputs.map((spec, at) => ({ ...named.inputs[at], ...spec })),
    outputs: found.outputs.map((spec) => {
      const own = named.outputs.find(({ name }) => name === spec.name);
      return own ? { ...own, dtype: spec.dtype ?? own.dtype, shape: corrected(spec.shape, own.shape, isOnnx) } : spec;
    }),
    named: {
      ...named,
      inputs: named.inputs.map((own, at) => ({ ...own, shape: narrowed(own.shape, found.inputs[at].shape) })),
    },
    stochastic: stochastic || found.stochastic,
    stateful,
  };
}

async function fromRuntime({ file, options }: Loadable): Promise<Contents> {
  const found = await onRuntime('describe', file, { file, options });
  let traits: Traits | undefined;
  try {
    traits = found.script && traitsOfModel(await openScript(file.path, found.script, options));
  } catch (error) {
    if (!(error instanceof TensorbridgeError)) throw error;
  }
  return withTraits(found, traits);
}

async function fromPlan(path: string, options: ModelOptions): Promise<Contents> {
  if (options.operators) throw new UsageError(`'${path}' is a plan, which takes no --operators. Leave it out.`);
  return naming(`cannot load '${path}'`, () => {
    const plan = decodePlan(readFileSync(path));
    const traits = traitsOfPlan(plan);
    const { inputs, outputs } = traits.named;
    const names = outputs.map(({ name }) => name);
    const chosen = selectOutputs(names, options).map((name) => outputs[names.indexOf(name)]);
    return { ...withTraits(fromDeclared({ inputs, outputs: chosen }, options), traits), plan };
  });
}

const hasRanks = (specs: readonly FoundSpec[]): boolean => specs.every(({ shape }) => shape);
const isFree = ({ shape }: FoundSpec): boolean => !shape?.every(isFixed);

async function fromFile(source: ModelFile, options: ModelOptions): Promise<Contents> {
  const isOnnx = source.format === 'onnx';
  let declared: Description | undefined;
  try {
    const model = await openModel(source.format, source.path, options);
    const own = isOnlyCompiled(source) ? undefined : model.declared;
    declared = own && naming(`cannot load '${source.path}'`, () => fromDeclared(own, options));
    if (declared && !hasRanks(declared.inputs)) return withTraits(declared, undefined);
    const traits = traitsOfModel(model);
    return withTraits(declared ?? fromDeclared(traits.named, options), traits, isOnnx);
  } catch (error) {
    if (!(error instanceof CannotCompile) || isOnlyCompiled(source)) throw error;
    const isWhole = declared && hasRanks(declared.outputs);
    // A fixed output of free inputs may hold the batch of the exporter's example, which only a run can tell.
    const isStale = (spec: FoundSpec) => isOnnx && spec.shape?.length && !isFree(spec) && declared?.inputs.some(isFree);
    if (declared && isWhole && !declared.outputs.some(isStale)) return withTraits(declared, undefined);
    try {
      return await fromRuntime(onItsRuntime(source, options));
    } catch (refusal) {
      if (!(refusal instanceof RuntimeRefusal && declared && isWhole)) throw refusal;
      const outputs = declared.outputs.map((spec) =>
        isStale(spec) ? { ...spec, shape: spec.shape?.with(0, null) ?? null } : spec,
      );
      return withTraits({ ...declared, outputs }, undefined);
    }
  }
}

export function contentsOf(source: ModelFile, options: ModelOptions): Promise<Contents> {
  if (source.format === 'plan') return fromPlan(source.path, options);
  const needsRuntime = source.format === 'torchscript' || NOT_COMPILED[source.format] || options.operators;
  return needsRuntime ? fromRuntime(onItsRuntime(source, options)) : fromFile(source, options);
}
