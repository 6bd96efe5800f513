/** What a plan states of itself, and its state, through the C library. */
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadModel } from '../../src/index.js';
import { scratch } from '../support/commands.js';
import { statingPlan } from './stating.js';
import { tensorOf } from './tensors.js';

const folder = scratch();
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

function load(plan) {
  writeFileSync(join(folder, 'net.tbm'), plan);
  return loadModel(join(folder, 'net.tbm'));
}

function predict(model, x = 1) {
  const y = tensorOf('float32', [1, 1], [0]);
  model.predict({ x: tensorOf('float32', [1, 1], [x]) }, { y });
  return y.data[0];
}

function saved(model) {
  model.save(join(folder, 'saved.tbm'));
  return readFileSync(join(folder, 'saved.tbm'));
}

test("describe gives the facts, and the file's SHA-256 whatever its length", () => {
  for (let length = 0; length < 64; length++) {
    const plan = statingPlan([3, 15], 'é'.padEnd(length, '%'));
    const model = load(plan);
    expect(model.describe().split('\n').slice(2)).toEqual([
      `plan sha256: ${sha256(plan)}`,
      'source: doubling.pt2',
      `note: ${'é'.padEnd(length, '%')}`,
      'units of tensor0: hPa',
      'example: passed at the load',
      expect.stringMatching(/^runs on: the native engine, with \w+, 1 thread$/),
    ]);
    model.close();
  }
});

test('a load fails where the example gives other numbers, beyond its tolerance', () => {
  load(statingPlan([3.01, 15])).close();
  expect(() => load(statingPlan([3.5, 15]))).toThrow(/other numbers on the native engine.*'tensor1' has 3 for 3\.5/);
  load(statingPlan([3.5, 15], '', { scale: [{ tensor: 1, ...tensorOf('float64', [], [1000]) }] })).close();
  expect(() => load(statingPlan([3, NaN]))).toThrow(/has 15 for nan/);
});

test("the example leaves the state and the counts alone, and so does a call that breaks the plan's bounds", () => {
  const model = load(statingPlan());
  expect(model.stats()).toMatchObject({ calls: 0, arenaBytes: 0 });
  expect(predict(model)).toBe(3);
  expect(() => predict(model, 101)).toThrow(/100/);
  expect(predict(model)).toBe(6);
  model.close();
});

test('a saved state restarts, with an example that holds and the plan that it came from', () => {
  const plan = statingPlan();
  const whole = load(plan);
  expect([predict(whole), predict(whole)]).toEqual([3, 6]);
  const restarted = load(saved(whole));
  expect(restarted.describe()).toMatch(new RegExp(`parent: ${sha256(plan)}\n[^]*example: passed`));
  expect([predict(whole), predict(restarted)]).toEqual([12, 12]);
  expect(saved(restarted).equals(saved(whole))).toBe(true);
  for (const model of [whole, restarted]) model.close();
});
