// Whether a module on disk still serves.

/** Only release 0.1 wrote this. */
const FIRST_RELEASE = /^ {2}implicit none \(type, external\)\r?$/m;

/** What callers and the load depend on: the names, the request and the dummies. Outputs' free extents are all alike. */
function signatureIn(text: string): string {
  const statements = text.replace(/ &\r?\n */g, ' ').split(/\r?\n/);
  return statements
    .filter((line) => /^(module |\s*(type, extends|(call )?request%|call tb_pass\(|[^!]*, target ::))/.test(line))
    .map((line) => line.replace(/(, target :: [^!]*?) *!<.*/, '$1'))
    .map((line) => (line.includes('%add_output') ? line.replace(/ -\d+/g, ' -1') : line))
    .join('\n');
}

/** A module from an earlier release has other text than today's, and is as good while its signature holds. */
export function isCurrent(present: string, text: string): boolean {
  return present === text || (FIRST_RELEASE.test(present) && signatureIn(present) === signatureIn(text));
}
