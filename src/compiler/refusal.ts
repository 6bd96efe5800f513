import { TensorbridgeError } from '../errors.js';
import { printable } from '../signature/text.js';

/** A part of a model that makes no sense, or that the native engine lacks. Importers gather these, to name them all. */
export class Refusal extends TensorbridgeError {}

/** A file that cannot be read as what it should be. */
export class DamagedModel extends TensorbridgeError {
  constructor(path: string, cause: string) {
    super(`${quoted(path)} is damaged or cut short: ${cause}. Copy or export the model again.`);
  }
}

export function refuse(reason: string): never {
  throw new Refusal(reason);
}

const LONGEST_NAME = 300;

/** A name from a model, safe to print. */
export function quoted(name: string): string {
  return `'${printable(name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME)}…` : name)}'`;
}

export function quotedList(names: Iterable<string>): string {
  return [...names].map(quoted).join(', ') || 'none';
}
