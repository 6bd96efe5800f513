// Uses every TypeScript name of release 0.1. Arguments: the folder of the arrays, and a plan.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import {
  type Arguments,
  allocate,
  type DLPackOptions,
  type DType,
  type Extent,
  type FoundSpec,
  type LoadOptions,
  loadModel,
  type Model,
  type NdArray,
  type Stats,
  Tensor,
  TensorbridgeError,
  type TensorSpec,
  type TypedArray,
} from 'tensorbridge';

const [folder, plan] = process.argv.slice(2);
const [ROWS, NPY_HEADER] = [10, 128];
const dtype: DType = 'float32';

function stored(name: string): TypedArray {
  return new Float32Array(new Uint8Array(readFileSync(`${folder}/${name}.npy`)).buffer, NPY_HEADER);
}

function assertIsHeat({ data }: NdArray): void {
  for (const [i, right] of stored('heat').entries()) assert.ok(Math.abs(Number(data[i]) - Number(right)) < 1e-5);
}

const shape: Extent[] = ['n', 2];
const declared: TensorSpec = { name: 'height', dtype, shape };
const options: LoadOptions = {
  signature: undefined,
  tags: undefined,
  inputs: [declared],
  outputs: ['heat'],
  threads: 1,
  independentRows: true,
  zeroCopy: true,
};
const net: Model = loadModel(plan, options);
const outputs: readonly FoundSpec[] = net.outputs;
assert.deepEqual([outputs[0].name, outputs[0].dtype, outputs[0].shape?.[1]], ['heat', dtype, 2]);
assert.deepEqual([net.inputs.length, net.signature ?? null, net.signatures], [2, null, []]);

const height = Tensor.from({ data: stored('height'), shape: [ROWS, 2], strides: [2, 1], dtype });
const inputs: Arguments = { wind: { data: stored('wind'), shape: [ROWS, 3, 4] }, height };
const heat = allocate(dtype, [ROWS, 2]);
net.predict(inputs, { heat });
assertIsHeat(heat);
assertIsHeat(net.run(inputs).heat.intoArray());

const owned = new Tensor();
net.predict(inputs, { heat: owned });
assert.deepEqual([owned.dtype, owned.shape], [dtype, [ROWS, 2]]);
const form: DLPackOptions = { legacy: true };
assertIsHeat(Tensor.fromDLPack(owned.clone().toDLPack(form), form).intoArray());
owned.release();

const { calls, bytesBorrowed, bytesCopiedIn, bytesCopiedOut, arenaBytes }: Stats = net.stats();
assert.deepEqual([calls, bytesBorrowed, bytesCopiedIn, bytesCopiedOut], [3, 3 * 4 * 14 * ROWS, 0, 0]);
assert.ok(arenaBytes >= 0);
net.close();
assert.throws(() => net.run(inputs), TensorbridgeError);
