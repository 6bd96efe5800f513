/** The procedure that runs an entry's steps on flat arrays. */

import { fortranType } from '../../../fortran/types.js';
import { type FortranWriter, list } from '../../../fortran/writer.js';
import type { Entry } from '../../plan/memory.js';
import type { Step } from '../../plan/steps.js';
import { refuse } from '../../refusal.js';
import { countOf } from '../../vocabulary/shapes.js';
import { BYTES_PER_ELEMENT } from '../../vocabulary/types.js';
import { Body } from './body.js';
import { type Call, isPassed } from './interface.js';
import { type ModuleScope, writePure } from './scope.js';
import { StepPrinter } from './steps.js';
import type { Weights } from './weights.js';

/** docs/standalone.md states the same figures. */
const MOST_STACK_BYTES = 2 ** 20;
/** libgomp gives a warp 128 KiB, of which the user's kernel needs some. */
const MOST_DEVICE_STACK_BYTES = 96 * 1024;
/** An optimiser's time grows faster than a procedure's length, so a long entry is written in parts. */
const STEPS_IN_A_PART = 10;

/** A loop of the model stays whole. */
function partsOf(steps: readonly Step[]): Step[][] {
  const parts: Step[][] = [[]];
  for (const step of steps) {
    const last = parts[parts.length - 1];
    const goesOn = step.loops.length > 0 && step.loops[0] === last.at(-1)?.loops[0];
    if (goesOn || last.length < STEPS_IN_A_PART) last.push(step);
    else parts.push([step]);
  }
  return parts;
}

const namesIn = (code: FortranWriter): Set<string> => new Set(`${code}`.replace(/'.*?'|!.*/g, '').match(/\w+/g));

export function workerOf(
  scope: ModuleScope,
  weights: Weights,
  entry: Entry,
  { worker, bindings: all }: Omit<Call, 'isForDevices'>,
): { isForDevices: boolean; writeWorker: (writer: FortranWriter) => void } {
  const bindings = all.filter(isPassed);
  const body = new Body(scope);
  const printer = new StepPrinter(
    body,
    weights,
    entry,
    new Map(bindings.map(({ port, dummy }) => [port.storage, dummy.name])),
  );
  // No other local outlives its step.
  const intermediates = new Set(body.names);
  const codes = partsOf(entry.program.steps).map((steps) => {
    printer.print(steps);
    return body.takeCode();
  });
  if (body.stackBytes > MOST_STACK_BYTES) {
    refuse(
      `needs ${body.stackBytes} bytes of stack for one row of ${entry.program.name}, and the limit is ${MOST_STACK_BYTES}`,
    );
  }
  // The procedure that a user calls may hold a copy of each argument.
  const copied = bindings.reduce(
    (sum, { port, shape }) => sum + countOf(shape) * BYTES_PER_ELEMENT[port.storage.dtype],
    0,
  );
  const isForDevices = body.stackBytes + copied <= MOST_DEVICE_STACK_BYTES;
  const ports = bindings.map(({ dummy }) => dummy.name);

  const writeWorker = (writer: FortranWriter): void => {
    const subroutine = (name: string, dummies: readonly string[], inside: () => void): void => {
      const declared = (): void => {
        for (const { dummy, port, shape } of bindings.filter((own) => dummies.includes(own.dummy.name))) {
          const intent = dummy.intent === 'in' ? 'in' : name === worker ? 'out' : 'inout';
          writer.statement([
            `${fortranType(port.storage.dtype)}, intent(${intent}) ::`,
            `${dummy.name}(0:${countOf(shape) - 1})`,
          ]);
        }
        inside();
      };
      writePure(writer, 'subroutine', name, dummies, declared, '', isForDevices);
    };
    const parts = (codes.length > 1 ? codes : []).map((code, at) => {
      const used = namesIn(code);
      const dummies = [...ports, ...intermediates].filter((name) => used.has(name));
      return { name: scope.name(`${worker}_part${at + 1}`), code, used, dummies };
    });
    subroutine(worker, ports, () => {
      body.declare(writer, (name) => !parts.length || intermediates.has(name));
      if (!parts.length) writer.append(codes[0]);
      for (const { name, dummies } of parts) writer.statement(list(`call ${name}(`, dummies, ')'));
    });
    for (const { name, code, used, dummies } of parts)
      subroutine(name, dummies, () => {
        body.declare(writer, (local) => used.has(local) && intermediates.has(local), ', intent(inout)');
        body.declare(writer, (local) => used.has(local) && !intermediates.has(local));
        writer.append(code);
      });
  };
  return { isForDevices, writeWorker };
}
