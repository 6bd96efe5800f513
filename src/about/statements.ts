// A plan with all that `compile` is told to put in it.
import type { CompileOptions } from '../compiler/compile.js';
import { type Facts, type Statements, sectionsOf } from '../compiler/emit/tbm/about.js';
import { encodeWithSections } from '../compiler/emit/tbm/encode.js';
import { type Program, viewsOf } from '../compiler/plan/steps.js';
import { compileSource, type ModelOptions } from '../models/loadable.js';
import { portsOf } from '../models/traits.js';
import { namedArrays } from '../npy/named-files.js';
import { formatShape, quoted } from '../signature/text.js';
import { BFLOAT16_TOLERANCE, defaultTolerance } from '../verify/compare.js';
import { withFiles } from '../verify/inputs.js';
import { boundsFrom } from './bounds.js';
import { exampleFor } from './example.js';
import { parseFacts } from './facts.js';

export interface AboutFlags {
  example?: string;
  tolerance?: number;
  boundsFrom?: string;
  margin?: number;
  units?: string[];
  meta?: string[];
  source?: string;
}

export interface DescribedPlan {
  readonly bytes: Uint8Array;
  /** By how much its outputs may differ from one processor to another. */
  readonly rounding: number;
  readonly stochastic: boolean;
}

const USUAL_MARGIN = 0.1;

function roundingOf({ steps }: Program): number {
  if (steps.some((step) => step.kind === 'product' && step.isBfloat16)) return BFLOAT16_TOLERANCE;
  return defaultTolerance(steps.flatMap(viewsOf).map(({ storage }) => storage));
}

/** A live model's file is temporary, and its bytes differ from run to run. */
function withSource(source: string, about?: Facts): Facts {
  return new Map([['source', source], ...[...(about ?? [])].filter(([key]) => !/^source|sha256/.test(key))]);
}

export async function describedPlan(
  path: string,
  options: ModelOptions,
  flags: AboutFlags,
  features: CompileOptions & { readonly note: (text: string) => void },
): Promise<DescribedPlan> {
  const [example, data] = [flags.example, flags.boundsFrom].map((own) =>
    own === undefined ? own : namedArrays({ path: own }),
  );
  const meta = parseFacts('--meta', flags.meta);
  const { programs, statements: own } = await withFiles(path, options, example ?? [], async (_, chosen) => {
    const compiled = await compileSource(path, chosen, features);
    const guessed = chosen.inputs?.map(({ name, dtype, shape }) => `${quoted(name)} ${dtype} ${formatShape(shape)}`);
    if (!options.inputs && guessed) features.note(`Going by the example, it takes ${guessed.join(', ')}. See --input.`);
    return compiled;
  });
  const signature = portsOf(programs[0]);
  const names = [...signature.inputs, ...signature.outputs].map(({ name }) => name);
  const statements: Statements = {
    ...own,
    about: flags.source === undefined ? own.about : withSource(flags.source, own.about),
    meta: new Map([...(own.meta ?? []), ...meta]),
    units: parseFacts('--units', flags.units, names),
    ...(data && boundsFrom(signature, data, flags.margin ?? USUAL_MARGIN, features.note)),
  };
  const rounding = roundingOf(programs[0]);
  const order = example && { signature, files: example, tolerance: flags.tolerance, rounding };
  const checks = order && exampleFor(encodeWithSections(programs.slice(0, 1), new Map()), order, features.note);
  const bytes = encodeWithSections(programs, sectionsOf({ ...statements, ...checks }));
  return { bytes, rounding, stochastic: programs[0].steps.some(({ kind }) => kind === 'random') };
}
