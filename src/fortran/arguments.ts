// Gives each tensor a legal, unique Fortran name. It depends on the names alone, never on their order, and callers
// are written against it: a change here breaks them.
import { createHash } from 'node:crypto';
import { TensorbridgeError, UsageError } from '../errors.js';
import { quotedList } from '../signature/text.js';
import { isIntrinsic, isTaken } from './reserved.js';

export const MAX_NAME_LENGTH = 63;

interface Named {
  readonly name: string;
}

export type WithArgument<T> = T & { readonly argument: string };

interface Candidate {
  readonly name: string;
  readonly role: 'in' | 'out';
  argument: string;
  chosen: boolean;
}

export function isFortranName(text: string): boolean {
  return /^[a-z]\w*$/i.test(text) && text.length <= MAX_NAME_LENGTH;
}

function withHash({ name, role, argument }: Candidate): string {
  const hash = createHash('sha256').update(`${role} ${name} ${argument}`).digest('hex').slice(0, 6);
  return `${argument.slice(0, MAX_NAME_LENGTH - hash.length - 1).replace(/_+$/, '')}_${hash}`;
}

function fitted(candidate: Candidate, argument: string): string {
  return argument.length > MAX_NAME_LENGTH ? withHash({ ...candidate, argument }) : argument;
}

function legalName(candidate: Candidate): string {
  const { name, role } = candidate;
  const words =
    name
      .normalize('NFKD')
      .replace(/\p{M}/gu, '')
      .match(/[a-z0-9]+/gi) ?? [];
  if (words.length === 0) return withHash({ ...candidate, argument: role });
  const plain = isFortranName(name) ? name : words.join('_');
  if (/^\d/.test(plain)) return fitted(candidate, `${role}_${plain}`.replace(/_mod(el)?$/i, '$&_'));
  return fitted(candidate, isTaken(plain) || isIntrinsic(plain) ? `${plain}_${role}` : plain);
}

function clashes(candidates: readonly Candidate[]): Candidate[][] {
  const groups = new Map<string, Candidate[]>();
  for (const candidate of candidates) {
    const key = candidate.argument.toLowerCase();
    groups.set(key, [...(groups.get(key) ?? []), candidate]);
  }
  return [...groups.values()].filter((group) => group.length > 1);
}

/** The user's choice stays, or else the one name that needed no change. */
function separate(group: readonly Candidate[]): void {
  const chosen = group.filter((candidate) => candidate.chosen);
  if (chosen.length > 1)
    throw new UsageError(`--rename gives '${chosen[0].argument}' to two tensors; Fortran ignores case.`);
  const keeping = chosen.length ? chosen : group.filter(({ name, argument }) => name === argument);
  const byRole = group.length === 2 && group[0].role !== group[1].role;
  for (const candidate of group) {
    if (keeping.length === 1 && keeping[0] === candidate) continue;
    candidate.argument = byRole ? fitted(candidate, `${candidate.argument}_${candidate.role}`) : withHash(candidate);
  }
}

/** The tensor that a flag names: by its own name or, where an input and an output share that, by its argument's. */
export function tensorNamed<T extends WithArgument<Named>>(flag: string, wanted: string, tensors: readonly T[]): T {
  const named = tensors.filter(({ name }) => name === wanted);
  const found = named.length ? named : tensors.filter(({ argument }) => argument === wanted);
  if (found.length === 1) return found[0];
  throw new UsageError(
    found.length
      ? `${flag}: '${wanted}' is an input and an output. Use one of ${quotedList(found.map(({ argument }) => argument))}.`
      : `${flag}: there is no tensor '${wanted}'. The model has ${quotedList(tensors.map(({ name }) => name))}.`,
  );
}

/** Refuses a name that a flag gives to an argument, if the module could not have it. */
export function checkChosenName(flag: string, name: string): void {
  if (!isFortranName(name))
    throw new UsageError(`${flag}: '${name}' is no Fortran name. Use a letter, then up to 62 letters, digits and _.`);
  if (isTaken(name))
    throw new UsageError(`${flag}: the generated module uses the name '${name}' itself. Choose another.`);
}

function rename(candidates: readonly Candidate[], renames: ReadonlyMap<string, string>): void {
  const targets = [...renames].map(([from, to]): [Candidate, string] => {
    const candidate = tensorNamed('--rename', from, candidates);
    checkChosenName('--rename', to);
    return [candidate, to];
  });
  for (const [candidate, argument] of targets) Object.assign(candidate, { argument, chosen: true });
}

function settle(candidates: readonly Candidate[]): void {
  for (let groups = clashes(candidates); groups.length; groups = clashes(candidates)) groups.forEach(separate);
}

export function assignArguments<T extends Named>(
  signature: { readonly inputs: readonly T[]; readonly outputs: readonly T[] },
  renames: ReadonlyMap<string, string> = new Map(),
): { inputs: WithArgument<T>[]; outputs: WithArgument<T>[] } {
  const { inputs, outputs } = signature;
  const candidates = [...inputs, ...outputs].map(({ name }, index): Candidate => {
    const candidate: Candidate = { name, role: index < inputs.length ? 'in' : 'out', argument: '', chosen: false };
    return { ...candidate, argument: legalName(candidate) };
  });
  const distinct = new Set(candidates.map(({ role, name }) => `${role} ${name}`));
  if (distinct.size < candidates.length)
    throw new TensorbridgeError('two tensors of the model have one name. Export it again.');
  settle(candidates);
  rename(candidates, renames);
  settle(candidates);
  const named = [...inputs, ...outputs].map((tensor, index) => ({ ...tensor, argument: candidates[index].argument }));
  return { inputs: named.slice(0, inputs.length), outputs: named.slice(inputs.length) };
}
