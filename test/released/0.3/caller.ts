// Uses every TypeScript name that release 0.3 added. Arguments: the folder of the plans, and one of them.
import assert from 'node:assert/strict';
import { loadModel, type NdArray } from 'tensorbridge';

const row = (...values: number[]): NdArray => ({ data: Float32Array.from(values), shape: [1, values.length] });

// The plan's bounds are -4 and 4.
const [x, y] = [row(0.5, -1, 2), row(0, 0)];
const net = loadModel(process.argv[3]);
assert.match(net.describe(), /checkpoint/);
assert.throws(() => net.predict({ x: row(0, 0, 6) }, { y }));
assert.match(net.rejections(), /6/);

net.predict({ x }, { y });
net.setOptimizer('sgd', { rate: 0.01, clip: 1 });
const targets = { y: row(Number(y.data[0]) + 1, Number(y.data[1]) + 1) };
const weights = { y: { data: Float32Array.of(1, 3), shape: [2] } };
assert.ok(Math.abs(net.train({ x }, targets, { weights }) - 2) < 1e-5);
net.close();

const noisy = loadModel(`${process.argv[2]}/noisy.tbm`, { seed: 42 });
const draws = [row(0, 0, 0), row(0, 0, 0)];
for (const y of draws) noisy.predict({ x }, { y }, { step: 7, rowIds: { data: Int32Array.of(10), shape: [1] } });
assert.deepEqual(draws[0].data, draws[1].data);
assert.notDeepEqual(draws[0].data, x.data);
noisy.close();
