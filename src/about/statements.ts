// A plan with all that `compile` is told to put in it.
import type { CompileOptions } from '../compiler/compile.js';
import { type Statements, sectionsOf } from '../compiler/emit/tbm/about.js';
import { encodeWithSections } from '../compiler/emit/tbm/encode.js';
import { type Program, viewsOf } from '../compiler/plan/steps.js';
import { compileSource, type ModelOptions } from '../models/loadable.js';
import { portsOf } from '../models/traits.js';
import { namedArrays } from '../signature/named-files.js';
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
}

const USUAL_MARGIN = 0.1;

/** By how much its outputs may differ from one processor to another. */
function roundingOf({ steps }: Program): number {
  if (steps.some((step) => step.kind === 'product' && step.isBfloat16)) return BFLOAT16_TOLERANCE;
  return defaultTolerance(steps.flatMap(viewsOf).map(({ storage }) => storage));
}

export async function describedPlan(
  path: string,
  options: ModelOptions,
  flags: AboutFlags,
  features: CompileOptions & { readonly note: (text: string) => void },
): Promise<Uint8Array> {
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
    meta: new Map([...(own.meta ?? []), ...meta]),
    units: parseFacts('--units', flags.units, names),
    ...(data && boundsFrom(signature, data, flags.margin ?? USUAL_MARGIN, features.note)),
  };
  const order = example && { signature, files: example, tolerance: flags.tolerance, rounding: roundingOf(programs[0]) };
  const checks = order && exampleFor(encodeWithSections(programs.slice(0, 1), new Map()), order, features.note);
  return encodeWithSections(programs, sectionsOf({ ...statements, ...checks }));
}
