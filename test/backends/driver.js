// Loads and calls models for `exercise`, in a process that has the runtimes' libstdc++.
import { readdirSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { allocate, loadModel } from '../../dist/index.js';

const MARK = 77;

function toArray({ dtype = 'float32', shape, strides, values }) {
  const { data } = allocate(dtype, [values.length]);
  data.set(dtype === 'int64' ? values.map(BigInt) : values);
  return { data, dtype, shape, strides };
}

const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([k, v]) => [k, change(v, k)]));
const plain = ({ data, shape }) => ({ shape, values: Array.from(data, Number) });

function marked(model, name, shape) {
  const array = allocate(model.outputs.find((spec) => spec.name === name).dtype, shape);
  array.data.fill(MARK);
  return array;
}

const HARMS = {
  overwrite: (file) => writeFileSync(file, Buffer.alloc(statSync(file).size, '1'), { flag: 'r+' }),
  truncate: (file) => truncateSync(file),
  remove: (file) => rmSync(file),
};

function spoilFiles({ folder, harm }) {
  const paths = readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
  for (const path of paths) if (statSync(path).isFile()) HARMS[harm](path);
}

function call(model, { inputs, into, scribble, spoil }) {
  if (spoil) spoilFiles(spoil);
  const given = mapValues(inputs, toArray);
  let outputs = into && mapValues(into, (shape, name) => marked(model, name, shape));
  let error;
  try {
    if (into) model.predict(given, outputs);
    else outputs = mapValues(model.run(given), (tensor) => tensor.intoArray());
  } catch (failure) {
    error = failure.message;
  }
  const result = { error, inputs: mapValues(given, plain), outputs: mapValues(outputs ?? {}, plain), ...model.stats() };
  if (scribble) for (const { data } of [...Object.values(given), ...Object.values(outputs)]) data.fill(MARK);
  return result;
}

process.on('message', ({ path, options, calls }) => {
  try {
    const model = loadModel(path, options);
    const { inputs, outputs, stochastic } = model;
    process.send({ inputs, outputs, stochastic, calls: calls.map((each) => call(model, each)) });
    model.close();
  } catch (failure) {
    process.send({ error: failure.message });
  }
});
