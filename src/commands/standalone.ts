// What `generate --standalone` writes and says.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { type StandaloneOptions, standaloneModule } from '../compiler/emit/fortran/module.js';
import { decodePlan } from '../compiler/emit/tbm/decode.js';
import { HEADER } from '../compiler/emit/tbm/format.js';
import { TensorbridgeError, UsageError } from '../errors.js';
import { identifyModel } from '../ffi/identify.js';
import { FortranWriter, list } from '../fortran/writer.js';
import { temporaryPlan } from '../isolated/loadable.js';
import type { ModelSelection } from '../signature/types.js';
import { tell } from './output.js';

/** As `sha256sum` prints them. */
function checksumsOf(path: string): string[] {
  const names = statSync(path).isDirectory() ? readdirSync(path, { recursive: true, encoding: 'utf8' }).sort() : [''];
  return names
    .filter((name) => /^$|^saved_model\.pb$|^variables\/./.test(name) && statSync(join(path, name)).isFile())
    .map(
      (name) =>
        `  ${createHash('sha256')
          .update(readFileSync(join(path, name)))
          .digest('hex')}  ${join(basename(resolve(path)), name)}`,
    );
}

async function planOf(
  path: string,
  selection: ModelSelection,
  { derivatives, wrt }: Partial<StandaloneOptions>,
): Promise<Buffer> {
  const file = identifyModel(path);
  if (file.format !== 'plan')
    return readFileSync((await temporaryPlan(path, selection, { derivatives, wrt })).file.path);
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
  const origin = ['It was made from this, by its SHA-256:', ...checksumsOf(identifyModel(path).path)];
  const { text, calls } = standaloneModule(plan, { ...options, origin, note: tell });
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
