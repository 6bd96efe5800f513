import { decoders, type Message } from '../common/protobuf.js';

/**
 * The fields of TensorFlow's files that the compiler reads. The decoder skips the others. A function's
 * `effects` are the nodes that run for their side effects. Only TensorFlow 2 saves `objects`: those of the model in Python.
 */
const SCHEMA = `
  syntax = "proto2";
  message Extent { optional int64 size = 1; }
  message Shape { repeated Extent extents = 2; optional bool unknownRank = 3; }
  message Tensor {
    optional int32 dtype = 1; optional Shape shape = 2; optional bytes content = 4;
    repeated float floats = 5; repeated double doubles = 6; repeated int32 ints = 7; repeated bytes strings = 8;
    repeated float floatPairs = 9; repeated int64 longs = 10; repeated bool bools = 11;
    repeated double doublePairs = 12;
  }
  message Named { optional string name = 1; }
  message List { repeated bytes texts = 2; repeated int64 ints = 3; repeated float floats = 4; }
  message Attribute {
    optional List list = 1; optional bytes text = 2; optional int64 int = 3; optional float float = 4;
    optional bool bool = 5; optional int32 type = 6; optional Shape shape = 7; optional Tensor tensor = 8;
    optional string placeholder = 9; optional Named function = 10;
  }
  message Node {
    optional string name = 1; optional string op = 2; repeated string inputs = 3;
    map<string, Attribute> attributes = 5;
  }
  message Prototype { optional string name = 1; repeated Named parameters = 2; repeated Named results = 3; }
  message Function {
    optional Prototype header = 1; repeated Node nodes = 3;
    map<string, string> returned = 4; map<string, string> effects = 6;
  }
  message Library { repeated Function functions = 1; }
  message Versions { optional int32 producer = 1; }
  message Graph { repeated Node nodes = 1; optional Library library = 2; optional Versions versions = 4; }
  message Endpoint { optional string name = 1; optional int32 dtype = 2; optional Shape shape = 3; }
  message Signature { map<string, Endpoint> inputs = 1; map<string, Endpoint> outputs = 2; }
  message Information { repeated string tags = 4; optional string version = 5; }
  message Saver { optional string restoreNode = 3; }
  message Names { repeated string names = 1; }
  message Messages { repeated bytes all = 1; }
  message Collection { optional Names nodes = 1; optional Messages messages = 2; }
  message Child { optional int32 place = 1; optional string name = 2; }
  message Variable { optional bool isTrainable = 3; optional string name = 6; }
  message Object { repeated Child children = 1; optional Variable variable = 7; }
  message Objects { repeated Object all = 1; }
  message MetaGraph {
    optional Information information = 1; optional Graph graph = 2; optional Saver saver = 3;
    map<string, Collection> collections = 4; map<string, Signature> signatures = 5; optional Objects objects = 7;
  }
  message SavedModel { repeated MetaGraph metaGraphs = 2; }
  message BundleHeader { optional int32 shards = 1; optional int32 bigEndian = 2; }
  message BundleEntry {
    optional int32 dtype = 1; optional Shape shape = 2; optional int32 shard = 3; optional int64 offset = 4;
    optional int64 size = 5; optional fixed32 checksum = 6; repeated bytes slices = 7;
  }
`;

export type TfAttribute = Message<typeof SCHEMA, 'Attribute'>;
export type TfFunction = Message<typeof SCHEMA, 'Function'>;
export type TfGraph = Message<typeof SCHEMA, 'Graph'>;
export type TfMetaGraph = Message<typeof SCHEMA, 'MetaGraph'>;
export type TfNode = Message<typeof SCHEMA, 'Node'>;
export type TfObject = Message<typeof SCHEMA, 'Object'>;
export type TfShape = Message<typeof SCHEMA, 'Shape'>;
export type TfSignature = Message<typeof SCHEMA, 'Signature'>;
export type TfTensor = Message<typeof SCHEMA, 'Tensor'>;

const decoderOf = decoders(SCHEMA);
export const decodeNamed = decoderOf('Named');
export const decodeGraph = decoderOf('Graph');
export const decodeSavedModel = decoderOf('SavedModel');
export const decodeBundleHeader = decoderOf('BundleHeader');
export const decodeBundleEntry = decoderOf('BundleEntry');
