import { COMPLEX_OPERATORS } from './aten/complex-functions.js';
import { ATEN_OPERATORS } from './aten/table.js';
import { CONTROL_OPERATORS } from './exported/control.js';

/** For the manual. Each also works in place, and as its `_copy` form, where PyTorch has those. */
export const PYTORCH_OPERATORS = [...new Set([...ATEN_OPERATORS, ...COMPLEX_OPERATORS, ...CONTROL_OPERATORS])].sort();
