import type { Arguments, Call, CallOptions, Jacobians } from './calls.js';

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

export function derivativesOf(call: Call): Derivatives {
  return {
    tangent: (given, input_tangents, output_tangents, options) =>
      void call('tangent', given, { input_tangents, output_tangents }, options),
    adjoint: (given, output_adjoints, input_adjoints, options) =>
      void call('adjoint', given, { output_adjoints, input_adjoints }, options),
    jacobian: (given, jacobians, options) => void call('jacobian', given, { jacobians }, options),
  };
}
