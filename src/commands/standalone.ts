// What `generate --standalone` writes and says.
import { readFileSync } from 'node:fs';
import { aboutLines } from '../about/facts.js';
import { type StandaloneOptions, standaloneModule } from '../compiler/emit/fortran/module.js';
import { factsIn } from '../compiler/emit/tbm/about.js';
import { decodePlan } from '../compiler/emit/tbm/decode.js';
import { HEADER } from '../compiler/emit/tbm/format.js';
import { TensorbridgeError, UsageError } from '../errors.js';
import { FortranWriter, list } from '../fortran/writer.js';
import { identifyModel } from '../models/identify.js';
import { planBytes } from '../models/loadable.js';
import { sha256Of } from '../models/provenance.js';
import type { ModelSelection } from '../signature/types.js';
import { tell } from './output.js';

async function planOf(
  path: string,
  selection: ModelSelection,
  { derivatives, wrt }: Partial<StandaloneOptions>,
): Promise<Uint8Array> {
  const file = identifyModel(path);
  if (file.format !== 'plan') return planBytes(path, selection, { derivatives, wrt });
  if (Object.values(selection).some((value) => value !== undefined)) {
    throw new UsageError(
      '--standalone takes a plan as it is. Give --input, --output, --signature and --tags to compile.',
    );
  }
  const plan = readFileSync(file.path);
  if (plan[HEADER.version] === 1)
    throw new TensorbridgeError('--standalone needs a newer plan. Give it the model, or compile that again.');
  return plan;
}

/** The module's text, and the lines that call it. */
export async function standaloneSource(
  path: string,
  selection: ModelSelection,
  options: Omit<StandaloneOptions, 'origin'>,
): Promise<{ text: string; usage: string }> {
  const plan = decodePlan(await planOf(path, selection, options));
  const isPlan = identifyModel(path).format === 'plan';
  const origin = aboutLines(plan, isPlan ? await sha256Of(path) : undefined);
  if (plan.sections.has('lowest')) tell("standalone source is pure, so it does not check the plan's bounds.");
  const { text, calls } = standaloneModule(plan, { ...options, origin, units: factsIn(plan, 'units'), note: tell });
  const writer = new FortranWriter(1);
  writer.statement(
    list(
      `use ${options.name}_mod, only: `,
      calls.map(({ name }) => name),
    ),
  );
  for (const { name, dummies } of calls)
    writer.statement(
      list(
        `call ${name}(`,
        dummies.map((dummy) => `${dummy}=${dummy}`),
        ')',
      ),
    );
  return { text, usage: writer.toString() };
}
