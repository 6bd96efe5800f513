import type { FoundSpec } from '../signature/types.js';
import {
  type Arguments,
  CALL_OPTIONS,
  type CallOptions,
  callEntry,
  everyArgument,
  type Jacobians,
  jacobianArguments,
  optionArguments,
  someArguments,
} from './calls.js';
import { checkOptions, RECORD, SWITCH } from './checks.js';
import type { CCall, Handle } from './shim.js';

export interface DerivativeOptions extends CallOptions {
  /** Any of the model's own outputs, to be filled by the same call. */
  readonly outputs?: Arguments;
}

export interface AdjointOptions extends DerivativeOptions {
  /** Adds to the inputs' adjoints. */
  readonly accumulate?: boolean;
}

/** These need a plan from `compile --derivatives`. A tangent or adjoint that is left out is read as 0, or not written. */
export interface Derivatives {
  /** Fills `outputTangents` with J times `inputTangents`. */
  tangent(inputs: Arguments, inputTangents: Arguments, outputTangents: Arguments, options?: DerivativeOptions): void;
  /** Fills `inputAdjoints` with Jᵀ times `outputAdjoints`. */
  adjoint(inputs: Arguments, outputAdjoints: Arguments, inputAdjoints: Arguments, options?: AdjointOptions): void;
  /** Fills `jacobians[output][input]`, whose axes are the batch's, the output's, then the input's. */
  jacobian(inputs: Arguments, jacobians: Jacobians, options?: DerivativeOptions): void;
}

export function derivativesOf(
  handle: Handle,
  inputs: readonly FoundSpec[],
  outputs: readonly FoundSpec[],
): Derivatives {
  const primal = (given: Arguments, options: DerivativeOptions): CCall => ({
    inputs: everyArgument('input', inputs, given),
    outputs: someArguments('output', outputs, options.outputs ?? {}),
    ...optionArguments(options),
  });
  return {
    tangent(given, inputTangents, outputTangents, options = {}) {
      checkOptions(options, { ...CALL_OPTIONS, outputs: RECORD });
      callEntry(handle, 'tangent', {
        ...primal(given, options),
        input_tangents: someArguments('input tangent', inputs, inputTangents),
        output_tangents: someArguments('output tangent', outputs, outputTangents),
      });
    },
    adjoint(given, outputAdjoints, inputAdjoints, options = {}) {
      checkOptions(options, { ...CALL_OPTIONS, outputs: RECORD, accumulate: SWITCH });
      callEntry(handle, 'adjoint', {
        ...primal(given, options),
        output_adjoints: someArguments('output adjoint', outputs, outputAdjoints),
        input_adjoints: someArguments('input adjoint', inputs, inputAdjoints),
        accumulate: options.accumulate ?? false,
      });
    },
    jacobian(given, jacobians, options = {}) {
      checkOptions(options, { ...CALL_OPTIONS, outputs: RECORD });
      callEntry(handle, 'jacobian', {
        ...primal(given, options),
        jacobians: jacobianArguments(inputs, outputs, jacobians),
        output_axes_first: true,
      });
    },
  };
}
