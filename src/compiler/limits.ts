/** What the compiler accepts. docs/native-engine.md states the same figures. */
export const LIMITS = {
  /** Of one protobuf or index file, and of one stored tensor. */
  fileBytes: 2 ** 30,
  /** Of all the weights that are read. */
  weightBytes: 2 ** 31,
  /** Protobuf fields in one file; a packed array counts once, and a lone number as an eighth. */
  protobufFields: 4_000_000,
  /** Nodes visited, with functions inlined. */
  nodes: 200_000,
  /** Functions and branches inside each other. */
  nesting: 64,
  /** Of a loop that ends on the data, and has no bound of its own. */
  iterations: 100_000,
  /** Of a tensor inside the model, which may exceed the rank of an input or output. */
  rank: 10,
  /** Of one tensor, with its free extents at 1. */
  elements: 2 ** 31 - 1,
  /** Computed in folding constants, beyond what rearranging the stored weights takes. */
  foldedElements: 2 ** 25,
  /** Of a list that describes a shape, or that picks places along one axis. */
  listLength: 2 ** 20,
  /** Characters in the expression of one extent in terms of the free ones. */
  sizeText: 4000,
  /** The product of a transposed convolution's strides, and the factor of an upsampling. */
  copies: 4096,
  /** Inputs, outputs, and the inputs or outputs of one node. */
  tensors: 1024,
} as const;
