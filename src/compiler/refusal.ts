import { TensorbridgeError } from '../errors.js';
import { quoted, quotedList } from '../signature/text.js';

export { quoted, quotedList };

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
