import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { attemptCli, cli, fixture, scratch } from '../support/commands.js';
import { differences, readCase, runPlanFile } from './plans.js';

describe('tensorbridge compile', () => {
  it('writes a plan that loads and runs, with the same bytes wherever the model lies', () => {
    const [{ path, inputs, outputs }, folder] = [readCase('keras3-column'), scratch()];
    cpSync(path, join(folder, 'é model'), { recursive: true });
    expect(cli(['compile', path, '-o', join(folder, 'a.tbm')])).toContain('Rows are independent');
    cli(['compile', 'é model/saved_model.pb', '-o', 'b.tbm'], { cwd: folder });
    expect(readFileSync(join(folder, 'b.tbm'))).toEqual(readFileSync(join(folder, 'a.tbm')));

    expect(differences(runPlanFile(join(folder, 'a.tbm'), inputs), outputs)).toEqual([]);
  });

  it.each(['keras2-column', 'tf1-frozen', 'dynamo-mlp'])(
    "gives the plan of %s the signature that the model's runtime gives",
    (name) => {
      const [{ path }, plan] = [readCase(name), join(scratch(), 'net.tbm')];
      cli(['compile', path, '-o', plan]);
      const tensorsOf = (model) => {
        const { inputs, outputs } = JSON.parse(cli(['inspect', model, '--json']));
        return [inputs, outputs].map((side) =>
          side.map((own) => [own.name, own.dtype, own.argument, own.shape.slice(1)]),
        );
      };
      expect(tensorsOf(plan)).toEqual(tensorsOf(path));
    },
  );

  it('leaves the old plan as it was when it refuses a model', () => {
    const plan = join(scratch(), 'net.tbm');
    writeFileSync(plan, '\x89TBM', 'latin1');
    const { status, stdout, stderr } = attemptCli(['compile', fixture('onnx/unknown-operator.onnx'), '-o', plan]);
    expect([status, stdout]).toEqual([1, '']);
    expect(stderr).toMatch(/lacks the operator .*Convect.*ONNX Runtime back end/s);
    expect([readdirSync(dirname(plan)), readFileSync(plan, 'latin1')]).toEqual([['net.tbm'], '\x89TBM']);
  });

  it.each([
    [[], /required option '-o/],
    [['-o', 'model.onnx'], /names a model/],
    [['-o', 'net.tbm', '--signature', 'serve'], /are for a SavedModel/],
  ])('takes %j as wrong usage', (flags, message) => {
    const { status, stderr } = attemptCli(['compile', readCase('dynamo-mlp').path, ...flags], { cwd: scratch() });
    expect([status, stderr]).toEqual([2, expect.stringMatching(message)]);
  });
});
