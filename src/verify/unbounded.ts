import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { withoutBounds } from '../compiler/emit/tbm/about.js';
import { report } from '../ffi/session.js';
import { folderUntilExit } from '../files.js';
import type { KnownModel } from '../models/signature.js';

/** The file to load for made-up inputs, which would break a plan's bounds. */
export function unbounded(path: string, { plan }: Partial<KnownModel>): string {
  if (!plan?.sections.has('lowest')) return path;
  report(`the bounds of '${path}' are left out, for inputs that are made up.`);
  const copy = join(folderUntilExit('plan'), basename(path));
  writeFileSync(copy, withoutBounds(readFileSync(path)));
  return copy;
}
