export { TensorbridgeError } from './errors.js';
export { allocate, type NdArray, type TypedArray } from './ffi/arrays.js';
export { type Arguments, type LoadOptions, loadModel, type Model, type Stats } from './ffi/model.js';
export { type DLPackOptions, Tensor } from './ffi/tensor.js';
export type { DType, Extent, FoundSpec, TensorSpec } from './signature/types.js';
