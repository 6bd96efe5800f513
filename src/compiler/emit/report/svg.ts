/** Draws a memory plan: a line for each step, and a box for each intermediate, as wide as its bytes and as tall as its life. */

import { printable } from '../../../signature/text.js';
import { arenaSummary, type PlanDescription, type TensorDescription } from './describe.js';

const MARGIN = 16;
const TOP = 64;
const LINE = 22;
const CHARACTER = 7.3;
const LONGEST_LABEL = 64;
const ARENA_WIDTH = 560;
const COLOURS = ['#9ecae1', '#fdd0a2', '#a1d99b', '#dadaeb', '#fcbba1', '#c7e9e4'];

function escaped(text: string): string {
  return printable(text)
    .replace(/[&<>"']/g, (found) => `&#${found.charCodeAt(0)};`)
    .replace(/[\ufffe\uffff]/g, '\ufffd');
}

function label(x: number, y: number, text: string, anchor = 'start'): string {
  return `<text x="${x.toFixed(1)}" y="${y.toFixed(1)}" text-anchor="${anchor}">${escaped(text)}</text>`;
}

function box(x: number, y: number, width: number, height: number, paint: string, title = ''): string {
  const place = `x="${x.toFixed(1)}" y="${y.toFixed(1)}" width="${width.toFixed(1)}" height="${height.toFixed(1)}"`;
  return `<rect ${place} ${paint}>${title && `<title>${escaped(title)}</title>`}</rect>`;
}

export function drawPlan(plan: PlanDescription): string {
  const labels = plan.steps.map(({ kind, detail, output }, index) => {
    const characters = [...printable(`${index} ${output} = ${kind} ${detail}`)];
    return characters.length > LONGEST_LABEL
      ? `${characters.slice(0, LONGEST_LABEL - 1).join('')}…`
      : characters.join('');
  });
  const left = 2 * MARGIN + CHARACTER * labels.reduce((longest, text) => Math.max(longest, text.length), 0);
  const summary = arenaSummary(plan);
  const width = Math.ceil(Math.max(left + ARENA_WIDTH, MARGIN + CHARACTER * summary.length) + MARGIN);
  const height = TOP + LINE * labels.length + MARGIN;
  const scale = ARENA_WIDTH / Math.max(plan.arenaBytes, 1);

  // A tensor that is updated in place leaves its last line to its successor.
  const tensor = ({ name, offset, bytes, firstStep, lastStep }: TensorDescription, index: number): string[] => {
    const isReplaced = plan.tensors.some(
      (next) => next.offset === offset && next.firstStep === lastStep && next.name !== name,
    );
    const [x, y, tall] = [
      left + offset * scale,
      TOP + LINE * firstStep,
      LINE * (lastStep - firstStep + (isReplaced ? 0 : 1)),
    ];
    const paint = `fill="${COLOURS[index % COLOURS.length]}" stroke="#555"`;
    const fits = bytes * scale > CHARACTER * (name.length + 1);
    return [
      box(x, y, bytes * scale, tall, paint, `${name}: ${bytes} bytes at ${offset}, steps ${firstStep} to ${lastStep}`),
      ...(fits ? [label(x + (bytes * scale) / 2, y + tall / 2 + 4, name, 'middle')] : []),
    ];
  };
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" height="${height}" font-family="monospace" font-size="12">`,
    box(0, 0, width, height, 'fill="white"'),
    label(MARGIN, MARGIN + 8, summary),
    label(left, TOP - 8, '0'),
    label(left + ARENA_WIDTH, TOP - 8, `${plan.arenaBytes} bytes`, 'end'),
    ...labels.flatMap((text, index) => [
      box(
        MARGIN - 4,
        TOP + LINE * index,
        left + ARENA_WIDTH - MARGIN + 4,
        LINE,
        `fill="${index % 2 ? 'white' : '#f3f3f3'}"`,
      ),
      label(MARGIN, TOP + LINE * index + 15, text),
    ]),
    ...plan.tensors.flatMap(tensor),
    '</svg>\n',
  ].join('\n');
}
