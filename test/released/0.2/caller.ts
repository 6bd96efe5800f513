// Uses every TypeScript name that release 0.2 added. Arguments: the folder of the plans, and one of them.
import assert from 'node:assert/strict';
import { loadModel, type NdArray } from 'tensorbridge';

const row = (...values: number[]): NdArray => ({ data: Float32Array.from(values), shape: [1, values.length] });
const near = (found: number | bigint, expected: number): void => assert.ok(Math.abs(Number(found) - expected) < 1e-5);

// The model is y = tanh(x W + b). Its first output is tanh(0.25 x0 + 0.75 x1 + 0.125 x2 + 0.1).
const slope = 1 - Math.tanh(-0.275) ** 2;
const [x, y, dx, dy] = [row(0.5, -1, 2), row(0, 0), row(0, 0, 0), row(0, 0)];
const matrix: NdArray = { data: new Float32Array(6), shape: [1, 2, 3] };
const net = loadModel(process.argv[3], { seed: 1, device: 'cpu' });
assert.equal(net.stochastic, false);

net.tangent({ x }, { x: row(1, 0, 0) }, { y: dy }, { outputs: { y } });
near(dy.data[0], 0.25 * slope);
net.adjoint({ x }, { y: row(1, 0) }, { x: dx }, { accumulate: true });
near(dx.data[1], 0.75 * slope);
net.jacobian({ x }, { y: { x: matrix } });
near(matrix.data[2], 0.125 * slope);

net.setOptimizer('adam', { rate: 1e-3, weightDecay: 0, beta1: 0.9, beta2: 0.999, epsilon: 1e-8 });
assert.equal(net.train({ x }, { y }), 0);
net.backward({ x }, { y: row(1, 0) });
assert.ok(net.gradient());
net.update();
net.save('saved.tbm');

const [where, valid]: NdArray[] = [1, 1].map((flag) => ({ data: Uint8Array.of(flag), shape: [1], dtype: 'bool' }));
const bound = (...values: number[]): NdArray => ({ ...row(...values), shape: [values.length] });
net.record('rows', { every: 1, most: 10 });
net.setBounds({ inputMin: { x: bound(-1, -1, -1) }, inputMax: { x: bound(1, 1, 1) } });
net.setBounds({ outputMin: { y: bound(-1, -1) }, outputMax: { y: bound(1, 1) } });
net.predict({ x }, { y }, { where, valid });
assert.deepEqual([valid.data[0], net.stats().rowsSkipped, net.stats().rowsRejected], [0, 0, 1]);
net.record(null);
net.close();
