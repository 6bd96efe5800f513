import type { ModuleSpec } from './module.js';
import { declaration } from './types.js';
import { FortranWriter, list, literal } from './writer.js';

/** The lines that call a generated module, for the user to adapt. */
export function usageText({ name, axes, inputs, outputs }: ModuleSpec, modelPath: string): string {
  const writer = new FortranWriter();
  const tensors = [...inputs, ...outputs];
  writer.statement(`use ${name}_mod, only: ${name}_model`);
  writer.statement(`type(${name}_model) :: net`);
  for (const tensor of tensors) writer.statement(`! ${declaration(tensor, axes)}`);
  const plainPath = /^[^\p{Cc}'\\]{1,100}$/u.test(modelPath);
  writer.statement(list('call net%load(', [plainPath ? `'${modelPath}'` : literal(modelPath)], ')'));
  writer.statement(
    list(
      'call net%predict(',
      tensors.map(({ argument }) => `${argument}=${argument}`),
      ')',
    ),
  );
  writer.statement('call net%close()');
  return writer.toString();
}
