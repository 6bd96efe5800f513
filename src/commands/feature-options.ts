// The flags that ask for more than a plain module.
import type { Command } from 'commander';
import { UsageError } from '../errors.js';
import { HOLDINGS, type Holding, type ModuleFeatures, type Split } from '../fortran/spec.js';
import { MAX_RANK } from '../signature/types.js';
import { collect } from './model-options.js';

export interface DerivativeFlags {
  derivatives?: boolean;
  wrt?: string[];
}

export interface FeatureFlags extends DerivativeFlags {
  grid?: string[];
  split?: string[];
  as?: string[];
  guards?: boolean;
  trainable?: boolean;
}

export function withDerivativeOptions(
  command: Command,
  heading = 'Derivatives and training:',
  effect = 'add tangent, adjoint and jacobian',
): Command {
  return command
    .optionsGroup(heading)
    .option('--derivatives', effect)
    .option('--wrt <input>', 'only by this input (repeatable)', collect);
}

export function wrtFrom({ derivatives, wrt }: DerivativeFlags): string[] | undefined {
  if (wrt && !derivatives) throw new UsageError('--wrt is for --derivatives. Add that, or leave it out.');
  return wrt;
}

export function withFeatureOptions(command: Command): Command {
  command
    .optionsGroup('Fields:')
    .option('--grid <ranks>', 'axes in place of the batch: 3, 0 or 0,3', collect)
    .option('--split <tensor=a,b:n>', 'pass it as several arrays (repeatable)', collect)
    .option('--as <argument=type>', `hold it as ${HOLDINGS.join(', ')} (repeatable)`, collect)
    .option('--guards', 'add the masks where and valid, and set_bounds');
  return withDerivativeOptions(command).option('--trainable', 'add train, backward, update and save');
}

const itemsOf = (text: string): string[] => text.split(',').map((item) => item.trim());

function parseGrids(texts: readonly string[]): number[] {
  const ranks = texts.flatMap(itemsOf);
  if (ranks.every((rank) => /^\d$/.test(rank) && Number(rank) <= MAX_RANK))
    return [...new Set(ranks.map(Number))].sort();
  throw new UsageError(
    `--grid '${texts.join(',')}' is not a list of ranks from 0 to ${MAX_RANK}. Write --grid 3, or --grid 0,3.`,
  );
}

/** A tensor's name may hold `=` itself. */
function parseSplit(text: string): Split {
  const [, tensor, axis, list = ''] = /^(.+?)(?:@(-?\d))?\s*=([^=]*)$/s.exec(text) ?? [];
  const parts = itemsOf(list).map((item) => /^([^:\s]+)(?:\s*:\s*([1-9]\d{0,8}))?$/.exec(item));
  if (parts.some((part) => !part)) {
    throw new UsageError(
      `'${text}' is not a split. Write --split TENSOR=A,B:N or TENSOR@AXIS=A,B:N, where N is 1 or more.`,
    );
  }
  return {
    tensor,
    axis: axis === undefined ? undefined : Number(axis),
    parts: (parts as RegExpExecArray[]).map(([, name, width]) => ({ name, width: width ? Number(width) : undefined })),
  };
}

function parseHolding(text: string): [string, Holding] {
  const [, argument, type] = /^\s*(\w+)\s*=\s*(\w+)\s*$/.exec(text) ?? [];
  const holding = HOLDINGS.find((each) => each === type?.toLowerCase());
  if (holding) return [argument, holding];
  throw new UsageError(
    `'${text}' is not a type to hold. Write --as ARGUMENT=TYPE, with one of ${HOLDINGS.join(', ')}.`,
  );
}

export function featuresFrom({ grid, split, as, guards, derivatives, wrt, trainable }: FeatureFlags): ModuleFeatures {
  return {
    grids: grid && parseGrids(grid),
    splits: split?.map(parseSplit),
    holdings: as?.map(parseHolding),
    guards,
    derivatives,
    wrt: wrtFrom({ derivatives, wrt }),
    trainable,
  };
}
