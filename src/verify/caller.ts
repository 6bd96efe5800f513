// Has the Fortran program make the calls that `verify` wants.
import { resolve } from 'node:path';
import { buildProgram, callOf } from '../bench/caller.js';
import { inputName, outputName, type Program } from '../bench/program.js';
import { type LoadSettings, Session, settingsArguments } from '../bench/session.js';
import { messageOf } from '../errors.js';
import { folderUntilExit } from '../files.js';
import type { Argument, ModuleSpec } from '../fortran/spec.js';
import { gather, transposition, type Values } from '../npy/values.js';

export interface Call {
  readonly inputs: readonly Values[];
  /** Load the model anew, so that earlier calls cannot matter. */
  readonly reload?: boolean;
}

/** The outputs, or why there are none. */
export type Outcome = readonly Values[] | string;

export interface Load {
  readonly loads: string;
  readonly settings: LoadSettings;
  /** With `independent_rows`. */
  readonly inBlocks: boolean;
}

/** Makes the calls in one run of the program. */
export type Caller = (load: Load, calls: readonly Call[]) => Promise<Outcome[]>;

/** The inputs and the outputs that have derivatives in this module. */
export function differentiated({
  inputs,
  outputs,
  derivatives,
  wrt,
}: ModuleSpec): Record<'sources' | 'results', Argument[]> {
  const has = ({ dtype }: Argument): boolean => Boolean(derivatives) && dtype.startsWith('float');
  return {
    sources: inputs.filter((input) => has(input) && (wrt?.includes(input.name) ?? true)),
    results: outputs.filter(has),
  };
}

/** With derivatives, a call also reads a tangent dx for each source, and also writes dy = J dx and then Jᵀ dy. */
function programFor(spec: ModuleSpec): Program {
  const { inputs, outputs } = spec;
  const plain = { ...callOf(spec), hasScout: true };
  if (!spec.derivatives) return plain;
  const { sources, results } = differentiated(spec);
  const x = inputs.map((_, i) => inputName(i));
  const dx = sources.map((_, i) => inputName(inputs.length + i));
  const written = [...results, ...sources].map((_, i) => outputName(outputs.length + i));
  const like = (tensor: Argument, name: string) => ({ ...tensor, extents: `shape(${name})` });
  return {
    ...plain,
    inputs: [...inputs, ...sources],
    outputs: [
      ...plain.outputs,
      ...results.map((result) => like(result, outputName(outputs.indexOf(result)))),
      ...sources.map((source, i) => like(source, dx[i])),
    ],
    calls: [
      ['tangent', ...x, ...dx, ...written.slice(0, results.length)],
      ['adjoint', ...x, ...written],
      ...plain.calls,
    ],
  };
}

function withAxesReversed(values: Values): Values {
  const { shape, from } = transposition(values.shape, [...values.shape.keys()].reverse());
  return gather(values, shape, from);
}

export function buildCaller(spec: ModuleSpec, compiler: string): Caller {
  const [text, folder] = [programFor(spec), folderUntilExit('verify')];
  const program = buildProgram(folder, spec, text, compiler);
  const turned = (all: readonly Values[]) => (spec.axes === 'same' ? all.map(withAxesReversed) : all);
  return async ({ loads, settings, inBlocks }, calls) => {
    const session = new Session(
      { id: 'result', program, model: resolve(loads), args: settingsArguments(settings) },
      folder,
    );
    const outcomes: Outcome[] = [];
    try {
      // In blocks, a model may load that does not otherwise.
      await (inBlocks
        ? session
            .loaded()
            .catch(messageOf)
            .then(() => session.reload(true))
        : session.loaded());
      for (const { inputs, reload } of calls) {
        if (reload && outcomes.length) await session.reload(inBlocks);
        outcomes.push(await session.prepare(turned(inputs), text.outputs).then(turned, messageOf));
      }
      return outcomes;
    } catch (error) {
      return calls.map((_, i) => outcomes[i] ?? messageOf(error));
    } finally {
      await session.close();
    }
  };
}
