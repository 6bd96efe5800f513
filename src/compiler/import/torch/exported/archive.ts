/** The zip archive that `torch.export.save` writes. Its pickles are never opened. */

import { isUtf8 } from 'node:buffer';
import AdmZip from 'adm-zip';
import { messageOf, TensorbridgeError } from '../../../../errors.js';
import { printable } from '../../../../signature/text.js';
import { LIMITS } from '../../../limits.js';
import { quoted } from '../../../refusal.js';
import { ModelFiles } from '../../common/files.js';
import { type Fields, fieldsIn, malformed, parsed } from './json.js';

/** The limits on a description in JSON, which takes many times its size in memory, and on the number of members. */
const TEXT_BYTES = 2 ** 28;
const MEMBERS = 2 ** 17;
const EXTRA_BYTES = 4096;

export class Archive {
  /** By their names below the top folder. */
  readonly #members = new Map<string, AdmZip.IZipEntry>();
  #bytesRead = 0;

  constructor(readonly path: string) {
    const bytes = new ModelFiles().read(path);
    const zip = this.#unzipped(() => new AdmZip(bytes));
    if (zip.getEntryCount() > MEMBERS) throw this.#tooLarge(`${MEMBERS} members`);
    for (const member of this.#unzipped(() => zip.getEntries())) {
      this.#members.set(member.entryName.replace(/^[^/]*\//, ''), member);
    }
  }

  get names(): string[] {
    return [...this.#members.keys()];
  }

  has(name: string): boolean {
    return this.#members.has(name);
  }

  /** The library compares its checksum. */
  read(name: string, limit: number = LIMITS.fileBytes): Buffer {
    const member = this.#members.get(name) ?? malformed(`it lacks ${quoted(name)}`);
    this.#bytesRead += member.header.size;
    if (member.header.size > limit) throw this.#tooLarge(`${limit / 2 ** 20} MiB for ${quoted(name)}`);
    if (this.#bytesRead > LIMITS.weightBytes) throw this.#tooLarge(`${LIMITS.weightBytes / 2 ** 30} GiB of weights`);
    return this.#unzipped(() => member.getData());
  }

  /** The user's `extra_files` that are short texts. TorchScript's archive holds them in the same place. */
  extraTexts(): Map<string, string> {
    const texts = [...this.#members].flatMap(([path, { header }]) => {
      const name = /^extra\/(?!(?:producer|mobile)_info\.json$)(.+)/.exec(path)?.[1];
      const bytes = name && header.size <= EXTRA_BYTES && this.read(path);
      return bytes && isUtf8(bytes) && !bytes.includes(0) ? [[name, bytes.toString()] as const] : [];
    });
    return new Map(texts);
  }

  json(name: string): Fields {
    return fieldsIn(parsed(this.read(name, TEXT_BYTES).toString(), quoted(name)));
  }

  #unzipped<Result>(action: () => Result): Result {
    try {
      return action();
    } catch (error) {
      return malformed(`it cannot be unzipped (${printable(messageOf(error).replace('ADM-ZIP: ', ''))})`);
    }
  }

  #tooLarge(limit: string): TensorbridgeError {
    return new TensorbridgeError(`${quoted(this.path)} is too large to compile: the limit is ${limit}.`);
  }
}
