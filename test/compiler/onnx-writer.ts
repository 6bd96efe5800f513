/** Writes small ONNX models. Its schema is apart from the compiler's, and ONNX Runtime reads what it writes. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import protobuf from 'protobufjs';
import { scratch } from '../support/commands.js';
import { typedArray } from './plans.js';

const Model = protobuf
  .parse(`
  syntax = "proto2";
  message Entry { optional string key = 1; optional string value = 2; }
  message Data {
    repeated int64 dims = 1; optional int32 type = 2; optional string name = 8; optional bytes raw = 9;
    repeated Entry where = 13; optional int32 isExternal = 14;
  }
  message Setting {
    optional string name = 1; optional float f = 2; optional int64 i = 3; optional string s = 4; optional Data t = 5;
    optional Body g = 6; repeated int64 ints = 8; optional int32 type = 20; optional string from = 21;
  }
  message Step {
    repeated string input = 1; repeated string output = 2; optional string name = 3; optional string op = 4;
    repeated Setting settings = 5; optional string domain = 7;
  }
  message Dim { optional int64 value = 1; optional string param = 2; }
  message Dims { repeated Dim dim = 1; }
  message Dense { optional int32 type = 1; optional Dims shape = 2; }
  message Kind { optional Dense dense = 1; }
  message Port { optional string name = 1; optional Kind kind = 2; }
  message Body {
    repeated Step steps = 1; optional string name = 2; repeated Data data = 5;
    repeated Port input = 11; repeated Port output = 12;
  }
  message Opset { optional string domain = 1; optional int64 version = 2; }
  message Routine {
    optional string name = 1; repeated string input = 4; repeated string output = 5; repeated Step steps = 7;
    optional string domain = 10;
  }
  message Model {
    optional int64 ir = 1; optional string producer = 2; optional Body body = 7; repeated Opset opsets = 8;
    repeated Routine routines = 25;
  }
`)
  .root.lookupType('Model');

const TYPE_CODES = { float32: 1, int8: 3, int32: 6, int64: 7, bool: 9, float16: 10, float64: 11 };

function setting([name, value]) {
  if (Array.isArray(value)) return { name, type: 7, ints: value };
  if (typeof value === 'string') return { name, type: 3, s: value };
  if (typeof value === 'object') return { name, ...value };
  return Number.isInteger(value) ? { name, type: 2, i: value } : { name, type: 1, f: value };
}

/** A whole number is an int attribute. `op` may start with a domain and a dot. */
export function step(op, input, output, settings = {}) {
  const dot = op.lastIndexOf('.');
  const [domain, outputs] = [op.slice(0, Math.max(dot, 0)), [output].flat()];
  const name = `${outputs[0]} node`;
  return {
    op: op.slice(dot + 1),
    domain,
    name,
    input,
    output: outputs,
    settings: Object.entries(settings).map(setting),
  };
}

export function port(name, shape, dtype = 'float32') {
  const dim = shape?.map((extent) => (typeof extent === 'number' ? { value: extent } : { param: extent ?? undefined }));
  return { name, kind: { dense: { type: TYPE_CODES[dtype], shape: dim && { dim } } } };
}

export function data(name, shape, values, dtype = 'float32') {
  return { name, dims: shape, type: TYPE_CODES[dtype], raw: new Uint8Array(typedArray({ dtype, values }).buffer) };
}

export const list = (name, values) => data(name, [values.length], values, 'int64');

/** `body` has `steps`, `data`, `input` and `output`; an output may be just a name. Gives the file's path. */
export function writeOnnx({ routines = [], version = 20, producer, ...body }, path = join(scratch(), 'model.onnx')) {
  const output = body.output.map((own) => (typeof own === 'string' ? port(own) : own));
  const model = {
    ir: 9,
    producer,
    opsets: [{ domain: '', version }],
    body: { ...body, name: 'test', output },
    routines,
  };
  writeFileSync(path, Model.encode(model).finish());
  return path;
}
