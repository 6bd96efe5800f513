import { ANY } from '../signature/extent-codes.js';
import type { NdArray } from './arrays.js';
import type { Arguments, Call, CallOptions } from './calls.js';
import { AMOUNT, check, checkOptions, TEXT } from './checks.js';
import { shim } from './session.js';
import { type Handle, OPTIMIZER_AMOUNTS, STRUCT_BYTES } from './shim.js';
import { handleOf, Tensor } from './tensor.js';

/** What is left out takes PyTorch's default. */
export interface OptimizerOptions {
  readonly rate?: number;
  readonly weightDecay?: number;
  readonly momentum?: number;
  readonly beta1?: number;
  readonly beta2?: number;
  readonly epsilon?: number;
  /** A gradient of a greater norm is scaled down to this one. */
  readonly clip?: number;
}

export interface TrainOptions extends CallOptions {
  /** The factor of an output's squared errors: a number, or an array of one row's shape. */
  readonly weights?: Readonly<Record<string, number | NdArray>>;
}

/** These need a plan from `compile --trainable`, but `save` also takes one that keeps state. */
export interface Training {
  /** The optimiser keeps its state unless its name changes. */
  setOptimizer(name: 'sgd' | 'adam' | 'adamw', options?: OptimizerOptions): void;
  /** Takes one step on the sum of the outputs' mean squared errors, and gives that loss as it was before the step. */
  train(inputs: Arguments, targets: Arguments, options?: TrainOptions): number;
  /** For a loss of your own: adds to the weights' gradient. */
  backward(inputs: Arguments, outputAdjoints: Arguments, options?: CallOptions): void;
  /** A copy of the weights' gradient. */
  gradient(): NdArray;
  /** Takes one step, and sets the gradient to 0. */
  update(): void;
  /** Writes a plan with the present weights, state and optimiser. */
  save(path: string): void;
}

export function trainingOf(handle: Handle, call: Call): Training {
  return {
    setOptimizer(name, options = {}) {
      check("the optimiser's name", name, TEXT);
      checkOptions<object>(options, Object.fromEntries(OPTIMIZER_AMOUNTS.map((key) => [key, AMOUNT])));
      const amounts = Object.fromEntries(OPTIMIZER_AMOUNTS.map((key) => [key, options[key] ?? ANY]));
      shim().call('tb_model_set_optimizer', handle[0], { size: STRUCT_BYTES.optimizer, name, ...amounts });
    },
    train(given, targets, options) {
      const weights = Object.entries(options?.weights ?? {}).map(([name, weight]) => [
        name,
        typeof weight === 'number' ? { data: Float64Array.of(weight), shape: [] } : weight,
      ]);
      return call('train', given, { targets, loss_weights: Object.fromEntries(weights) }, options);
    },
    backward: (given, output_adjoints, options) => void call('backward', given, { output_adjoints }, options),
    gradient() {
      // A view would outlive `close`.
      const copy = new Tensor();
      shim().call('tb_tensor_from_array', ...shim().call('tb_model_gradient', handle[0]), handleOf(copy));
      return copy.intoArray();
    },
    update: () => void shim().call('tb_model_update', handle[0]),
    save(path) {
      check("the plan's path", path, TEXT);
      shim().call('tb_model_save', handle[0], path);
    },
  };
}
