// The folder that `convert` fills. It appears whole or not at all, and replaces nothing but an earlier SavedModel.
import { cpSync, existsSync, mkdirSync, readdirSync, realpathSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { messageOf, TensorbridgeError } from '../errors.js';
import { temporarySibling } from '../files.js';

const SAVED_MODEL_PARTS = ['saved_model.pb', 'fingerprint.pb', 'variables', 'assets'];

export function refuseOccupied(folder: string): void {
  if (!existsSync(folder)) return;
  const entries = statSync(folder).isDirectory() ? readdirSync(folder) : undefined;
  if (entries?.length === 0) return;
  if (entries?.includes('saved_model.pb') && entries.every((entry) => SAVED_MODEL_PARTS.includes(entry))) return;
  throw new TensorbridgeError(`'${folder}' exists, and is not just a SavedModel. Give -o a new or empty folder.`);
}

export function publish(savedModel: string, folder: string): void {
  refuseOccupied(folder);
  const target = existsSync(folder) ? realpathSync(folder) : resolve(folder);
  const [fresh, old] = [temporarySibling(target), temporarySibling(target)];
  try {
    mkdirSync(dirname(target), { recursive: true });
    cpSync(savedModel, fresh, { recursive: true });
    if (existsSync(target)) renameSync(target, old);
    renameSync(fresh, target);
  } catch (error) {
    if (existsSync(old)) renameSync(old, target);
    if (existsSync(fresh)) rmSync(fresh, { recursive: true });
    throw new TensorbridgeError(
      `cannot write '${folder}' (${messageOf(error)}). Choose a place that you can write to.`,
    );
  }
  rmSync(old, { recursive: true, force: true });
}
