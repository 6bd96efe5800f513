import fc from 'fast-check';
import { expect, test } from 'vitest';
import { allocate, loadModel, Tensor, TensorbridgeError } from '../../src/index.js';
import { compiledPlan, fixture, ROOT, succeed } from '../support/commands.js';

const plan = compiledPlan(fixture('twin/model.onnx'));
const x = allocate('float32', [2, 6]);

test.each([
  [() => loadModel(null), "the model's path must be a string with no NUL, but is null"],
  [() => loadModel(`${plan}\0.txt`), 'no NUL'],
  [() => loadModel(plan, null), 'the options must be an object'],
  [() => loadModel(plan, { threads: 'two' }), "option 'threads' must be a whole number from 0, but is 'two'"],
  [() => loadModel(plan, { threads: 1.5 }), "option 'threads'"],
  [() => loadModel(plan, { outputs: [7] }), "option 'outputs' must be a list of strings"],
  [() => loadModel(plan, { inputs: [{ name: 'x', dtype: 'float32', shape: [0.5, 6] }] }), "option 'inputs'"],
  [() => loadModel(plan, { zerocopy: true }), "no option 'zerocopy'"],
  [() => loadModel(plan, { operators: ['mine.so'] }), "'operators' does not apply"],
  [() => loadModel(plan, { device: 'abacus' }), /device/],
  [() => loadModel(plan).predict({ x }), 'the outputs must be an object'],
  [() => loadModel(plan).run({ x: { ...x, shape: new Array(2) } }), "the shape of input 'x'"],
  [() => allocate('float32', [2 ** 40, 2 ** 40]), 'out of memory'],
  [() => Tensor.fromDLPack(12345), 'a bigint'],
  [() => Tensor.from(x).toDLPack({ legacy: 'yes' }), "option 'legacy'"],
])('refuses %s', (call, words) => {
  expect(call).toThrow(TensorbridgeError);
  expect(call).toThrow(words);
});

test('any value, in any place, works or throws our own error', () => {
  const model = loadModel(plan, { seed: -5, device: 'cpu' });
  const options = [
    'signature',
    'tags',
    'inputs',
    'outputs',
    'threads',
    'independentRows',
    'zeroCopy',
    'seed',
    'device',
  ];
  const places = [
    (value) => loadModel(value),
    (value) => loadModel(plan, value).close(),
    ...options.map((name) => (value) => loadModel(plan, { [name]: value }).close()),
    ...['name', 'dtype', 'shape'].map(
      (key) => (value) => loadModel(plan, { inputs: [{ ...model.inputs[0], [key]: value }] }),
    ),
    (value) => model.run(value),
    (value) => model.predict({ x }, { y: value }),
    ...['data', 'shape', 'strides', 'dtype'].map((key) => (value) => Tensor.from({ ...x, [key]: value })),
    (value) => allocate(value, [1]),
    (value) => allocate('int8', [0, value]),
    (value) => model.setOptimizer(value, value),
  ];
  const values = fc.anything({
    withBigInt: true,
    withTypedArray: true,
    withSparseArray: true,
    withNullPrototype: true,
    maxDepth: 2,
  });
  const property = fc.property(fc.constantFrom(...places), values, (place, value) => {
    try {
      place(value);
    } catch (error) {
      expect(error).toBeInstanceOf(TensorbridgeError);
    }
  });
  fc.assert(property, { seed: 9, numRuns: 1500 });
});

test("an array's memory survives a transfer of its buffer", () => {
  // Node 20 has the method behind a flag.
  const flags = 'transfer' in ArrayBuffer.prototype ? [] : ['--harmony-rab-gsab-transfer'];
  const script = `import { allocate, Tensor } from '${ROOT}/dist/index.js';
    const source = allocate('float32', [1 << 22]);
    source.data.fill(7);
    const take = ({ buffer, byteOffset, length }) => new Float32Array(buffer.transfer(), byteOffset, length);
    const moved = take(Tensor.from(source).intoArray().data);
    for (let i = 0; i < 3; i++) { gc(); await new Promise((resume) => setTimeout(resume, 10)); }
    console.log(moved.every((value) => value === 7));`;
  expect(succeed(process.execPath, [...flags, '--expose-gc', '--input-type=module', '-e', script]).stdout).toBe(
    'true\n',
  );
});
