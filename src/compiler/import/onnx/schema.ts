import { type Int64, schema } from '../common/protobuf.js';

/** The fields of an ONNX file that the compiler reads. The decoder skips the others. */
const message = schema(`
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
    optional string producer = 2; optional Graph graph = 7; repeated OperatorSet operatorSets = 8;
    repeated Pair notes = 14; repeated Function functions = 25;
  }
`);

interface Pair {
  readonly key: string;
  readonly value: string;
}

export interface OnnxTensor {
  readonly extents: readonly Int64[];
  readonly dtype: number;
  readonly floats: readonly number[];
  readonly ints: readonly number[];
  readonly longs: readonly Int64[];
  readonly name: string;
  readonly content: Uint8Array;
  readonly doubles: readonly number[];
  readonly external: readonly Pair[];
  readonly location: number;
}

export interface OnnxAttribute {
  readonly name: string;
  readonly float: number;
  readonly int: Int64;
  readonly text: Uint8Array;
  readonly tensor: OnnxTensor | null;
  readonly graph: OnnxGraph | null;
  readonly floats: readonly number[];
  readonly ints: readonly Int64[];
  readonly texts: readonly Uint8Array[];
  /** Inside a function, the caller's attribute that gives the value. */
  readonly reference: string;
}

export interface OnnxNode {
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  readonly name: string;
  readonly op: string;
  readonly attributes: readonly OnnxAttribute[];
  readonly domain: string;
  readonly overload: string;
  readonly notes: readonly Pair[];
}

export interface OnnxValue {
  readonly name: string;
  readonly type: {
    readonly tensor: {
      readonly dtype: number;
      readonly shape: { readonly extents: readonly { readonly size: Int64; readonly word: string }[] } | null;
    } | null;
  } | null;
}

export interface OnnxGraph {
  readonly nodes: readonly OnnxNode[];
  readonly initialisers: readonly OnnxTensor[];
  readonly inputs: readonly OnnxValue[];
  readonly outputs: readonly OnnxValue[];
  readonly sparseInitialisers: readonly Uint8Array[];
  readonly notes: readonly Pair[];
}

export interface OperatorSet {
  readonly domain: string;
  readonly version: Int64;
}

export interface OnnxFunction {
  readonly name: string;
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  readonly nodes: readonly OnnxNode[];
  readonly operatorSets: readonly OperatorSet[];
  readonly domain: string;
  readonly defaults: readonly OnnxAttribute[];
  readonly overload: string;
}

export interface OnnxModel {
  readonly producer: string;
  readonly notes: readonly Pair[];
  readonly graph: OnnxGraph | null;
  readonly operatorSets: readonly OperatorSet[];
  readonly functions: readonly OnnxFunction[];
}

export const decodeModel = message<OnnxModel>('Model');
export const decodeTensor = message<OnnxTensor>('Tensor');
