// Extents as a tb_spec holds them: a free one is ANY, and each word has a code of its own below that.
import type { Extent, TensorSpec } from './types.js';

export const ANY = -1;

export function wordsIn(specs: readonly TensorSpec[]): string[] {
  return [...new Set(specs.flatMap(({ shape }) => shape.filter((extent) => typeof extent === 'string')))];
}

export function encodeExtent(extent: Extent, words: readonly string[]): number {
  return typeof extent === 'string' ? ANY - 1 - words.indexOf(extent) : (extent ?? ANY);
}

export function decodeExtent(code: number, words: readonly string[]): Extent {
  return code < 0 ? (words[ANY - 1 - code] ?? null) : code;
}
