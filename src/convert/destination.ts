// The folder that `convert` fills. It appears whole or not at all, and replaces nothing but an earlier conversion.
import { cpSync, existsSync, readdirSync, realpathSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { TensorbridgeError } from '../errors.js';
import { cannotWrite, temporarySibling, writeFileAtomically } from '../files.js';
import { makeFolder } from '../folders.js';

/** TensorFlow keeps this folder of a SavedModel for other tools' files. */
const MARK = join('assets.extra', 'tensorbridge.txt');
const PARTS = ['saved_model.pb', 'fingerprint.pb', 'variables', 'assets', dirname(MARK)];

export function refuseOccupied(folder: string): void {
  if (!existsSync(folder)) return;
  const entries = statSync(folder).isDirectory() ? readdirSync(folder) : undefined;
  if (entries?.length === 0) return;
  // TensorFlow leaves the mark when it saves another model there.
  const [marked, saved] = [MARK, PARTS[0]].map(
    (name) => entries && statSync(join(folder, name), { throwIfNoEntry: false }),
  );
  if (marked && saved && marked.mtimeMs >= saved.mtimeMs && entries?.every((entry) => PARTS.includes(entry))) return;
  throw new TensorbridgeError(
    `'${folder}' exists, and is not just an earlier conversion. Give -o a new or empty folder.`,
  );
}

export function publish(savedModel: string, folder: string): void {
  refuseOccupied(folder);
  const target = existsSync(folder) ? realpathSync(folder) : resolve(folder);
  const [fresh, old] = [temporarySibling(target), temporarySibling(target)];
  try {
    makeFolder(dirname(target));
    cpSync(savedModel, fresh, { recursive: true });
    writeFileAtomically(join(fresh, MARK), 'Written by `tensorbridge convert`, which may replace this folder.\n');
    if (existsSync(target)) renameSync(target, old);
    renameSync(fresh, target);
  } catch (error) {
    if (existsSync(old)) renameSync(old, target);
    if (existsSync(fresh)) rmSync(fresh, { recursive: true });
    throw cannotWrite(folder, error);
  }
  rmSync(old, { recursive: true, force: true });
}
