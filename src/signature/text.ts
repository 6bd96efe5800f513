import { UsageError } from '../errors.js';
import { DTYPES, type DType, type Extent, MAX_RANK, type TensorSpec } from './types.js';

const INPUT_FORM = 'Write NAME=DTYPE:DIMS, as in wind=float64:n,40; a scalar has no DIMS.';

function isDType(text: string): text is DType {
  return (DTYPES as readonly string[]).includes(text);
}

function parseExtent(text: string, whole: string): Extent {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  if (/^(none|null|\?|-1)$/i.test(text)) return null;
  if (/^[a-z_]\w*$/i.test(text)) return text;
  throw new UsageError(`'${text}' in '${whole}' is neither a size nor a word. ${INPUT_FORM}`);
}

/** Reads `NAME=DTYPE:DIMS`. A name may hold `=` and `:` itself. */
export function parseInputSpec(text: string): TensorSpec {
  const [, name, dtype, dims = ''] = /^(.+)=([^=:]+)(?::([^=]*))?$/s.exec(text) ?? [];
  if (name === undefined) throw new UsageError(`'${text}' does not describe an input. ${INPUT_FORM}`);
  if (!isDType(dtype)) throw new UsageError(`'${dtype}' in '${text}' is not a type. Use one of ${DTYPES.join(', ')}.`);
  const shape = dims.trim() === '' ? [] : dims.split(',').map((extent) => parseExtent(extent.trim(), text));
  if (shape.length > MAX_RANK) throw new UsageError(`'${text}' has rank ${shape.length}; the limit is ${MAX_RANK}.`);
  return { name, dtype, shape };
}

/** A shape as Python prints it: `[None, 40]`. */
export function formatShape(shape: readonly Extent[]): string {
  return `[${shape.map((extent) => extent ?? 'None').join(', ')}]`;
}

/** A model's name for something, with what could move the cursor or end the line written as an escape. */
export function printable(name: string): string {
  return name.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (found) => `\\u{${found.codePointAt(0)?.toString(16)}}`);
}

const LONGEST_NAME = 300;

/** A name from a model, safe to print. */
export function quoted(name: string): string {
  return `'${printable(name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME)}…` : name)}'`;
}

export function quotedList(names: Iterable<string>): string {
  return [...names].map(quoted).join(', ') || 'none';
}

/** Text as one word of a shell command. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${printable(text).replaceAll("'", `'\\''`)}'`;
}
