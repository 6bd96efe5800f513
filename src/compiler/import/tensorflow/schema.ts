import { type Int64, schema } from '../common/protobuf.js';

/** The fields of TensorFlow's files that the compiler reads. The decoder skips the others. */
const message = schema(`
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
  message Information { repeated string tags = 4; }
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
`);

type Table<Value> = Readonly<Record<string, Value>>;

interface Named {
  readonly name: string;
}

export interface TfShape {
  readonly extents: readonly { readonly size: Int64 }[];
  readonly unknownRank: boolean;
}

export interface TfTensor {
  readonly dtype: number;
  readonly shape: TfShape | null;
  readonly content: Uint8Array;
  readonly floats: readonly number[];
  readonly doubles: readonly number[];
  readonly floatPairs: readonly number[];
  readonly doublePairs: readonly number[];
  readonly ints: readonly number[];
  readonly strings: readonly Uint8Array[];
  readonly longs: readonly Int64[];
  readonly bools: readonly boolean[];
}

export interface TfAttribute {
  readonly list: {
    readonly texts: readonly Uint8Array[];
    readonly ints: readonly Int64[];
    readonly floats: readonly number[];
  } | null;
  readonly text: Uint8Array;
  readonly int: Int64;
  readonly float: number;
  readonly bool: boolean;
  readonly type: number;
  readonly shape: TfShape | null;
  readonly tensor: TfTensor | null;
  readonly placeholder: string;
  readonly function: Named | null;
}

export interface TfNode extends Named {
  readonly op: string;
  readonly inputs: readonly string[];
  readonly attributes: Table<TfAttribute>;
}

export interface TfFunction {
  readonly header: (Named & { readonly parameters: readonly Named[]; readonly results: readonly Named[] }) | null;
  readonly nodes: readonly TfNode[];
  readonly returned: Table<string>;
  /** Nodes that run for their side effects. */
  readonly effects: Table<string>;
}

export interface TfGraph {
  readonly nodes: readonly TfNode[];
  readonly library: { readonly functions: readonly TfFunction[] } | null;
  readonly versions: { readonly producer: number } | null;
}

interface TfEndpoint extends Named {
  readonly dtype: number;
  readonly shape: TfShape | null;
}

export interface TfSignature {
  readonly inputs: Table<TfEndpoint>;
  readonly outputs: Table<TfEndpoint>;
}

/** One of the Python objects that a model was made of. */
export interface TfObject {
  readonly children: readonly (Named & { readonly place: number })[];
  readonly variable: (Named & { readonly isTrainable: boolean }) | null;
}

export interface TfMetaGraph {
  readonly information: { readonly tags: readonly string[] } | null;
  readonly graph: TfGraph | null;
  readonly saver: { readonly restoreNode: string } | null;
  readonly collections: Table<{
    readonly nodes: { readonly names: readonly string[] } | null;
    readonly messages: { readonly all: readonly Uint8Array[] } | null;
  }>;
  /** Only TensorFlow 2 saves these. */
  readonly objects: { readonly all: readonly TfObject[] } | null;
  readonly signatures: Table<TfSignature>;
}

interface BundleHeader {
  readonly shards: number;
  readonly bigEndian: number;
}

interface BundleEntry {
  readonly dtype: number;
  readonly shape: TfShape | null;
  readonly shard: number;
  readonly offset: Int64;
  readonly size: Int64;
  readonly checksum: number;
  readonly slices: readonly Uint8Array[];
}

export const decodeNamed = message<Named>('Named');
export const decodeGraph = message<TfGraph>('Graph');
export const decodeSavedModel = message<{ readonly metaGraphs: readonly TfMetaGraph[] }>('SavedModel');
export const decodeBundleHeader = message<BundleHeader>('BundleHeader');
export const decodeBundleEntry = message<BundleEntry>('BundleEntry');
