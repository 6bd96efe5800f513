import { declarationOf } from './dummies.js';
import { proceduresOf } from './procedures.js';
import type { ModuleSpec } from './spec.js';
import { FortranWriter, list, literal } from './writer.js';

/** Past this many, optional arguments are left to the module to show. */
const MOST_OPTIONAL = 4;

/** The lines that call a generated module, for the user to adapt. */
export function usageText(spec: ModuleSpec, modelPath: string): string {
  const { name, axes, grids } = spec;
  const writer = new FortranWriter();
  const calls = proceduresOf(spec).procedures.map((procedure) => {
    const chosen = procedure.dummies.filter(
      ({ role, isOptional }) => isOptional && !['value', 'accumulate', 'weight'].includes(role),
    );
    const shown = chosen.length > MOST_OPTIONAL ? chosen.slice(0, 2) : chosen;
    return { ...procedure, dummies: procedure.dummies.filter((dummy) => !dummy.isOptional || shown.includes(dummy)) };
  });
  writer.statement(`use ${name}_mod, only: ${name}_model`);
  writer.statement(`type(${name}_model) :: net`);
  const declared = calls.flatMap(({ dummies }) => dummies.map((dummy) => declarationOf(dummy, axes, grids?.at(-1))));
  for (const line of new Set(declared)) writer.statement(`! ${line.replace('class(*)', 'real')}`);
  const comm = spec.mpi ? ['comm=mpi_comm_world%mpi_val'] : [];
  const plainPath = /^[^\p{Cc}'\\]{1,100}$/u.test(modelPath);
  writer.statement(list('call net%load(', [plainPath ? `'${modelPath}'` : literal(modelPath), ...comm], ')'));
  if (spec.trainable) writer.statement("call net%set_optimizer('adam', rate=1d-3)");
  const isSetting = ({ name: called }: (typeof calls)[number]): number => Number(called === 'set_bounds');
  for (const { name: called, dummies } of calls.toSorted((a, b) => isSetting(b) - isSetting(a))) {
    const keywords = dummies.map((dummy) => `${dummy.name}=${dummy.name}`);
    writer.statement(list(`call net%${called}(`, keywords, ')'));
  }
  writer.statement('call net%close()');
  return writer.toString();
}
