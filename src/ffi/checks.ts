// JavaScript callers have no types, and a wrong value that reaches koffi can end the process.
import { inspect } from 'node:util';
import { TensorbridgeError } from '../errors.js';
import { DTYPES, type DType, MAX_RANK } from '../signature/types.js';

export interface Kind {
  /** Completes "must be". */
  readonly wanted: string;
  readonly holds: (value: unknown) => boolean;
}

function isSize(value: unknown): boolean {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

/** Unlike `every`, this sees the holes in an array. */
function isListOf(value: unknown, holds: Kind['holds'], most = Infinity): boolean {
  return Array.isArray(value) && value.length <= most && Array.from(value).every(holds);
}

// C would end a string at its first NUL.
const isText = (value: unknown): boolean => typeof value === 'string' && !value.includes('\0');
const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const isExtent = (value: unknown): boolean => value === null || value === -1 || isText(value) || isSize(value);
const isSpec = (value: unknown): boolean =>
  isRecord(value) &&
  isText(value.name) &&
  DTYPES.includes(value.dtype as DType) &&
  isListOf(value.shape, isExtent, MAX_RANK);

export const TEXT: Kind = { wanted: 'a string with no NUL', holds: isText };
export const TEXTS: Kind = { wanted: 'a list of strings', holds: (value) => isListOf(value, isText) };
export const SWITCH: Kind = { wanted: 'true or false', holds: (value) => typeof value === 'boolean' };
export const SIZE: Kind = { wanted: 'a whole number from 0', holds: isSize };
export const INTEGER: Kind = { wanted: 'a whole number', holds: Number.isSafeInteger };
export const AMOUNT: Kind = {
  wanted: 'a number from 0',
  holds: (value) => Number.isFinite(value) && (value as number) >= 0,
};
export const RECORD: Kind = { wanted: 'an object', holds: isRecord };
export const DTYPE: Kind = { wanted: `one of ${DTYPES.join(', ')}`, holds: (value) => DTYPES.includes(value as DType) };
export const SIZES: Kind = {
  wanted: `a list of up to ${MAX_RANK} whole, non-negative numbers`,
  holds: (value) => isListOf(value, isSize, MAX_RANK),
};
export const SPECS: Kind = {
  wanted: `a list of { name, dtype, shape }, each with ${DTYPE.wanted}, and up to ${MAX_RANK} sizes, words or nulls`,
  holds: (value) => isListOf(value, isSpec),
};
export const ADDRESS: Kind = {
  wanted: 'an address, as a bigint',
  holds: (value) => typeof value === 'bigint' && value === BigInt.asUintN(64, value),
};

export function check(label: string, value: unknown, { wanted, holds }: Kind): void {
  if (holds(value)) return;
  const shown = inspect(value, { depth: 2, maxArrayLength: 8, maxStringLength: 80, breakLength: Infinity });
  throw new TensorbridgeError(`${label} must be ${wanted}, but is ${shown}.`);
}

/** An option that is null or undefined takes its default. A misspelt one is refused, since it would be ignored. */
export function checkOptions<Options>(options: Options, kinds: Readonly<Record<keyof Options, Kind>>): void {
  check('the options', options, RECORD);
  const known = Object.keys(kinds);
  const unknown = Object.keys(options as object).find((name) => !known.includes(name));
  if (unknown !== undefined) throw new TensorbridgeError(`there is no option '${unknown}'. Use ${known.join(', ')}.`);
  for (const name of known as (keyof Options & string)[]) {
    if (options[name] !== undefined && options[name] !== null) check(`option '${name}'`, options[name], kinds[name]);
  }
}
