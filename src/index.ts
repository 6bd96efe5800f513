export { TensorbridgeError } from './errors.js';
export { allocate, type NdArray, type TypedArray } from './ffi/arrays.js';
export type { Arguments, CallOptions, Jacobians, Masks } from './ffi/calls.js';
export type { AdjointOptions, DerivativeOptions } from './ffi/derivatives.js';
export type { Bounds, RecordOptions } from './ffi/guards.js';
export { type LoadOptions, loadModel, type Model, type Stats } from './ffi/model.js';
export { type DLPackOptions, Tensor } from './ffi/tensor.js';
export type { OptimizerOptions, TrainOptions } from './ffi/training.js';
export type { DType, Extent, FoundSpec, TensorSpec } from './signature/types.js';
