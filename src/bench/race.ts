// Times contenders on the same inputs. They run in alternating bursts, so that a change in the machine's speed falls on all.
import { messageOf } from '../errors.js';
import type { Values } from '../npy/values.js';
import type { TensorSpec } from '../signature/types.js';
import { disagreement } from './agreement.js';
import { type Contender, coresFor, Session } from './session.js';

const BURST_SECONDS = 0.01;
const WARM_UP_SECONDS = 0.05;
/** TorchScript optimises a model during its first calls. */
const WARM_UP_CALLS = 2;
const [FEWEST_ROUNDS, MOST_ROUNDS] = [3, 15];
/** Rounds past the fewest stop after this long. */
const ROUNDS_SECONDS = 3;

export interface Network {
  /** For each batch that is to be timed. */
  readonly inputs: ReadonlyMap<number, readonly Values[]>;
  readonly outputs: readonly TensorSpec[];
  /** Its outputs are random, so they are not compared. */
  readonly stochastic?: boolean;
  /** Its outputs depend on earlier calls, so it is loaded anew before they are compared. */
  readonly stateful?: boolean;
}

export interface Entrant extends Contender {
  /** Entrants that share one must give the same outputs as the first of them that runs. */
  readonly network: Network;
}

interface Race {
  readonly entrants: readonly Entrant[];
  /** For the input and output files. */
  readonly folder: string;
  /** How many cores each entrant may use; 0 is all. */
  readonly cores: number;
  /** How often every process is started afresh. Where its memory happens to lie changes a time by a few percent. */
  readonly launches: number;
  /** The most turns that an entrant has in each launch. */
  readonly rounds?: number;
}

export interface Timing {
  readonly id: string;
  readonly batch: number;
  /** The median over all bursts. */
  readonly microseconds: number;
  /** Microseconds for a call in each round, so that entrants can be compared round by round. */
  readonly rounds: readonly number[];
  readonly loadMilliseconds: number;
  /** The whole process's peak, up to and including this batch. */
  readonly residentBytes: number;
}

interface Failure {
  readonly id: string;
  readonly batch: number;
  readonly reason: string;
  /** It ran, but its outputs differ from another's. */
  readonly wrong: boolean;
}

interface Lane {
  readonly entrant: Entrant;
  readonly session: Session;
  loadSeconds: number;
  /** Why its process ended. */
  death?: string;
}

interface Tally {
  readonly id: string;
  readonly batch: number;
  readonly seconds: number[];
  readonly loadSeconds: number[];
  readonly residentBytes: number[];
  failure?: Failure;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** One entrant's failure must not end the race for the others. */
async function whileAlive(lane: Lane, action: () => Promise<void>): Promise<void> {
  try {
    if (lane.death === undefined) await action();
  } catch (error) {
    lane.death = messageOf(error);
  }
}

async function callsPerBurst(session: Session): Promise<number> {
  for (let calls = WARM_UP_CALLS; ; calls *= 2) {
    // By our own clock, since a contender may do untimed work between its calls.
    const start = performance.now();
    await session.secondsPerCall(calls);
    const seconds = (performance.now() - start) / 1e3 / calls;
    if (seconds * calls >= WARM_UP_SECONDS / 2) return Math.ceil(BURST_SECONDS / seconds);
  }
}

/** Runs each lane once, and gives the reason for each whose outputs are not those of its network. */
async function prepare(lanes: readonly Lane[], batch: number): Promise<Map<Lane, string>> {
  const [references, wrong] = [new Map<Network, Values[]>(), new Map<Lane, string>()];
  for (const lane of lanes) {
    const { network } = lane.entrant;
    await whileAlive(lane, async () => {
      if (network.stateful) await lane.session.reload(false);
      const outputs = await lane.session.prepare(network.inputs.get(batch) as Values[], network.outputs);
      const expected = references.get(network);
      const reason = expected && !network.stochastic && disagreement(network.outputs, outputs, expected);
      if (reason) wrong.set(lane, reason);
      references.set(network, expected ?? outputs);
    });
  }
  return wrong;
}

async function runRounds(lanes: readonly Lane[], tallyOf: (lane: Lane) => Tally, rounds: number): Promise<void> {
  const calls = new Map<Lane, number>();
  for (const lane of lanes) await whileAlive(lane, async () => void calls.set(lane, await callsPerBurst(lane.session)));
  const deadline = performance.now() + 1000 * ROUNDS_SECONDS;
  for (let round = 0; round < FEWEST_ROUNDS || (round < rounds && performance.now() < deadline); round++) {
    for (const lane of round % 2 ? lanes.toReversed() : lanes) {
      await whileAlive(lane, async () => {
        const count = calls.get(lane) as number;
        // The last contender emptied the caches.
        if (count > 1) await lane.session.secondsPerCall(Math.ceil(count / 10));
        tallyOf(lane).seconds.push(await lane.session.secondsPerCall(count));
      });
    }
  }
}

async function timeBatch(
  all: readonly Lane[],
  batch: number,
  tallies: readonly Tally[],
  rounds: number,
): Promise<void> {
  const lanes = all.filter(({ entrant }) => entrant.network.inputs.has(batch));
  const tallyOf = ({ entrant }: Lane): Tally =>
    tallies.find((tally) => tally.id === entrant.id && tally.batch === batch) as Tally;
  const wrong = await prepare(lanes, batch);
  const right = lanes.filter((lane) => !wrong.has(lane));
  await runRounds(right, tallyOf, rounds);
  for (const lane of lanes) {
    const [tally, reason] = [tallyOf(lane), lane.death ?? wrong.get(lane)];
    if (reason !== undefined) tally.failure = { id: tally.id, batch, reason, wrong: wrong.has(lane) };
    else tally.residentBytes.push(lane.session.peakResidentBytes());
    tally.loadSeconds.push(lane.loadSeconds);
  }
}

async function launch(
  { entrants, folder, cores, rounds = MOST_ROUNDS }: Race,
  tallies: readonly Tally[],
): Promise<void> {
  const lanes: Lane[] = [];
  try {
    for (const entrant of entrants) {
      const lane: Lane = { entrant, session: new Session(entrant, folder, coresFor(cores)), loadSeconds: 0 };
      lanes.push(lane);
      await whileAlive(lane, async () => {
        lane.loadSeconds = await lane.session.loaded();
      });
    }
    const batches = [...new Set(tallies.map(({ batch }) => batch))].sort((a, b) => a - b);
    for (const batch of batches) await timeBatch(lanes, batch, tallies, rounds);
  } finally {
    await Promise.all(lanes.map(({ session }) => session.close()));
  }
}

/** Gives a timing or a failure for each entrant at each of its batches. */
export async function runRace(race: Race): Promise<{ timings: Timing[]; failures: Failure[] }> {
  const tallies = race.entrants.flatMap(({ id, network }) =>
    [...network.inputs.keys()].map((batch): Tally => ({ id, batch, seconds: [], loadSeconds: [], residentBytes: [] })),
  );
  for (let i = 0; i < race.launches; i++) await launch(race, tallies);
  return {
    timings: tallies
      .filter(({ failure }) => !failure)
      .map(({ id, batch, seconds, loadSeconds, residentBytes }) => ({
        id,
        batch,
        microseconds: 1e6 * median(seconds),
        rounds: seconds.map((time) => 1e6 * time),
        loadMilliseconds: 1e3 * median(loadSeconds),
        residentBytes: Math.max(...residentBytes),
      })),
    failures: tallies.flatMap(({ failure }) => failure ?? []),
  };
}
