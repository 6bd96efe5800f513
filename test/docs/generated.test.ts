/** Files that are written from the compiler's tables. `make generated` writes them again. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ONNX_OPERATORS } from '../../src/compiler/import/onnx/translate.js';
import { HLO_OPERATORS } from '../../src/compiler/import/stablehlo/interpreter.js';
import { TENSORFLOW_OPERATORS } from '../../src/compiler/import/tensorflow/translate.js';
import { PYTORCH_OPERATORS } from '../../src/compiler/import/torch/operators.js';
import { PRIMITIVES, SCALAR_OPERATORS } from '../../src/compiler/vocabulary/scalar-operators.js';
import { ROOT } from '../support/commands.js';

const primitives = [...PRIMITIVES].map(([code, name]) => ({ name, ...SCALAR_OPERATORS[name], code }));

it("the engine's list of scalar operators is current", async () => {
  const lines = primitives.map(({ name, code, slopes, types }) => {
    const snake = name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    const kind = { reals: 'TBP_REALS', integers: 'TBP_INTEGERS' }[types] ?? 'TBP_ANY_TYPE';
    return `    X(${snake.toUpperCase()}, ${snake}, ${code}, ${slopes.length}, ${kind})`;
  });
  await expect(`/* The scalar operators: the constant, the name, the code in a file, the arity and the types.
 * \`make generated\` writes this from src/compiler/vocabulary/scalar-operators.ts. */
#ifndef TBP_OPERATORS_H
#define TBP_OPERATORS_H

// clang-format off
${['#define TBP_OPERATORS(X)', ...lines].join(' \\\n')}
// clang-format on

#endif
`).toMatchFileSnapshot(join(ROOT, 'c-shim/plan/operators.h'));
});

const paragraph = (names) => `${names.join(', ')}.`.replace(/(.{1,118})(?: |$)/g, '$1\n');
const code = (names) => names.map((name) => `\`${name}\``);

it("the manual's lists of operators are current", async () => {
  const named = Object.keys(SCALAR_OPERATORS).filter((name) => 'expansion' in SCALAR_OPERATORS[name]);
  const rows = primitives.map(
    ({ name, code, slopes, types }) =>
      `| ${code} | \`${name}\` | ${slopes.length} | ${types === 'test' ? 'any' : types} |`,
  );
  const page = join(ROOT, 'docs/operators.md');
  const [introduction] = readFileSync(page, 'utf8').split('## PyTorch\n');
  await expect(`${introduction}## PyTorch

Each also works in place, and as its \`_copy\` form, where PyTorch has those.

${paragraph(code(PYTORCH_OPERATORS))}
## TensorFlow

${paragraph(TENSORFLOW_OPERATORS)}
## ONNX

${paragraph(ONNX_OPERATORS)}
## JAX

These are StableHLO's operations, and the targets of its custom calls. \`lapack_\` ones take float32 or float64.

${paragraph(code([...Object.keys(HLO_OPERATORS), 'case', 'while'].sort()))}
## Scalar operators in a plan

| Code | Name | Operands | Types |
|--:|---|--:|---|
${rows.join('\n')}

A comparison gives 1 or 0, and \`scale\` is a product that is 0 wherever its first operand is. These functions have their
own derivatives, and are then written in terms of the operators above:

${paragraph(code(named))}`).toMatchFileSnapshot(page);
});
