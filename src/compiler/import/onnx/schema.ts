import { decoders, type Message } from '../common/protobuf.js';

/**
 * The fields of an ONNX file that the compiler reads. The decoder skips the others. Inside a function, an
 * attribute's `reference` is the caller's attribute that gives its value.
 */
const SCHEMA = `
  syntax = "proto2";
  message Pair { optional string key = 1; optional string value = 2; }
  message Tensor {
    repeated int64 extents = 1; optional int32 dtype = 2; repeated float floats = 4; repeated int32 ints = 5;
    repeated int64 longs = 7; optional string name = 8; optional bytes content = 9; repeated double doubles = 10;
    repeated Pair external = 13; optional int32 location = 14;
  }
  message Attribute {
    optional string name = 1; optional float float = 2; optional int64 int = 3; optional bytes text = 4;
    optional Tensor tensor = 5; optional Graph graph = 6; repeated float floats = 7; repeated int64 ints = 8;
    repeated bytes texts = 9; optional string reference = 21;
  }
  message Node {
    repeated string inputs = 1; repeated string outputs = 2; optional string name = 3; optional string op = 4;
    repeated Attribute attributes = 5; optional string domain = 7; optional string overload = 8; repeated Pair notes = 9;
  }
  message Extent { optional int64 size = 1 [default = -1]; optional string word = 2; }
  message Shape { repeated Extent extents = 1; }
  message TensorType { optional int32 dtype = 1; optional Shape shape = 2; }
  message Type { optional TensorType tensor = 1; }
  message Value { optional string name = 1; optional Type type = 2; }
  message Graph {
    repeated Node nodes = 1; repeated Tensor initialisers = 5; repeated Value inputs = 11; repeated Value outputs = 12;
    repeated bytes sparseInitialisers = 15; repeated Pair notes = 16;
  }
  message OperatorSet { optional string domain = 1; optional int64 version = 2; }
  message Function {
    optional string name = 1; repeated string inputs = 4; repeated string outputs = 5; repeated Node nodes = 7;
    repeated OperatorSet operatorSets = 9; optional string domain = 10; repeated Attribute defaults = 11;
    optional string overload = 13;
  }
  message Model {
    optional string producer = 2; optional string version = 3; optional Graph graph = 7;
    repeated OperatorSet operatorSets = 8; repeated Pair notes = 14; repeated Function functions = 25;
  }
`;

export type OnnxAttribute = Message<typeof SCHEMA, 'Attribute'>;
export type OnnxFunction = Message<typeof SCHEMA, 'Function'>;
export type OnnxGraph = Message<typeof SCHEMA, 'Graph'>;
export type OnnxModel = Message<typeof SCHEMA, 'Model'>;
export type OnnxNode = Message<typeof SCHEMA, 'Node'>;
export type OnnxTensor = Message<typeof SCHEMA, 'Tensor'>;
export type OnnxValue = Message<typeof SCHEMA, 'Value'>;
export type OperatorSet = Message<typeof SCHEMA, 'OperatorSet'>;

const decoderOf = decoders(SCHEMA);
export const decodeModel = decoderOf('Model');
export const decodeTensor = decoderOf('Tensor');
