// A plan's facts, as the user gives them and as `describe` shows them.
import { type Facts, factsIn } from '../compiler/emit/tbm/about.js';
import type { Plan } from '../compiler/emit/tbm/decode.js';
import { UsageError } from '../errors.js';
import { printable, quoted, quotedList } from '../signature/text.js';

/** Reads each KEY=TEXT. A key may hold `=` itself if it is among `keys`. */
export function parseFacts(flag: string, texts: readonly string[] = [], keys?: readonly string[]): Facts {
  const facts = new Map<string, string>();
  for (const text of texts) {
    const key = keys?.find((own) => text.startsWith(`${own}=`)) ?? text.split('=')[0].trim();
    const value = text.slice(text.indexOf('=', key.length) + 1).trim();
    if (!text.includes('=') || !key || (keys && !value))
      throw new UsageError(
        `'${text}' is not what ${flag} takes. Write ${keys ? 'TENSOR=TEXT, as in q=g/kg' : 'KEY=TEXT'}.`,
      );
    if (keys && !keys.includes(key))
      throw new UsageError(`${flag} names ${quoted(key)}, which is no tensor. The model has ${quotedList(keys)}.`);
    if (facts.has(key)) throw new UsageError(`${flag} names ${quoted(key)} twice. Give it once.`);
    facts.set(key, value);
  }
  return facts;
}

/** For `inspect --json`. */
export function aboutJson(plan: Plan, sha256: string): object {
  const [about, meta, units] = (['about', 'meta', 'units'] as const).map((name) =>
    Object.fromEntries(factsIn(plan, name)),
  );
  return {
    'plan sha256': sha256,
    ...about,
    meta,
    units,
    example: plan.sections.has('example'),
    bounds: plan.sections.has('lowest'),
  };
}

export function aboutLines(plan: Plan, sha256?: string): string[] {
  const units = [...factsIn(plan, 'units')].map(([name, text]) => [`units of ${name}`, text]);
  const facts = [
    ...(sha256 ? [['plan sha256', sha256]] : []),
    ...factsIn(plan, 'about'),
    ...factsIn(plan, 'meta'),
    ...units,
  ];
  return facts.map(([key, text]) => printable(`${key}: ${text}`));
}
