// The README's chart. It has no background, and its colours read on both light and dark pages.
import { threeFigures } from '../../dist/bench/figures.js';
import { TensorbridgeError } from '../../dist/errors.js';
import { speedUp } from './columns.js';
import type { ContenderId } from './contenders.js';
import type { Row } from './measure.js';

interface Bar {
  readonly value: number | undefined;
  readonly ours: boolean;
}

/** Panels of bars side by side, which share their labels. */
interface Band {
  readonly caption: string;
  readonly labels: readonly string[];
  readonly panels: readonly { title: string; bars: readonly Bar[] }[];
  /** For ratios: all panels have one scale, with a line at 1. */
  readonly ratios?: boolean;
}

const TIMED = [
  { net: 'tiny', batch: 1, title: '8-32-32-4, one row' },
  { net: 'column', batch: 1, title: '42-128×4-40, one row' },
  { net: 'column', batch: 8192, title: '42-128×4-40, 8192 rows' },
];
const RACERS: Readonly<Partial<Record<ContenderId, string>>> = {
  'onnxruntime-peer': 'ONNX Runtime',
  'openvino-peer': 'OpenVINO',
  native: 'tensorbridge',
};
const BATCH_TITLES = ['Batch 1', 'A middling batch', 'A large batch'];
const [TEXT, PEER, OURS] = ['#768390', '#99a3ad', '#2f81f7'];
const [LABEL_WIDTH, PANEL_WIDTH, LONGEST_BAR, TOP, ROW_HEIGHT, BAR_HEIGHT] = [110, 200, 140, 46, 19, 13];

function timesBand(rows: readonly Row[]): Band {
  const panels = TIMED.map(({ net, batch, title }) => {
    const timings = rows.find((row) => row.net === net && row.batch === batch)?.timings;
    const bars = (Object.keys(RACERS) as ContenderId[]).map((id) => ({
      value: timings?.[id]?.microseconds,
      ours: id === 'native',
    }));
    if (bars.some(({ value }) => !value))
      throw new TensorbridgeError(`the chart needs every contender on ${net} at batch ${batch}.`);
    return { title, bars };
  });
  return { caption: 'Microseconds for a call on one core; shorter is better', labels: Object.values(RACERS), panels };
}

function ratiosBand(rows: readonly Row[]): Band {
  const labels = [...new Set(rows.map(({ net }) => net))];
  const panels = BATCH_TITLES.map((title, i) => ({
    title,
    bars: labels.map((net) => {
      const value = speedUp(rows.filter((row) => row.net === net)[i], 'native', ['onnxruntime-peer', 'openvino-peer']);
      return { value, ours: (value ?? 0) >= 1 };
    }),
  }));
  return {
    caption: 'How many times as fast as the faster of the two; longer is better, and the line is 1',
    labels,
    panels,
    ratios: true,
  };
}

function text(x: number, y: number, content: string, attributes = ''): string {
  return `<text x="${x.toFixed(1)}" y="${y}"${attributes}>${content}</text>`;
}

const heightOf = ({ labels }: Band): number => TOP + labels.length * ROW_HEIGHT + 14;

function draw({ caption, labels, panels, ratios }: Band, top: number): string[] {
  const barTop = (index: number): number => top + TOP + index * ROW_HEIGHT;
  const drawn = panels.flatMap(({ title, bars }, place) => {
    const left = LABEL_WIDTH + place * PANEL_WIDTH;
    const sharing = ratios ? panels.flatMap((panel) => panel.bars) : bars;
    const unit = LONGEST_BAR / Math.max(...sharing.map(({ value }) => value ?? 0));
    const shapes = bars.flatMap(({ value, ours }, i) => {
      if (value === undefined) return text(left + 4, barTop(i) + 11, 'failed');
      const width = Math.max(1, unit * value);
      return [
        `<rect x="${left}" y="${barTop(i)}" width="${width.toFixed(1)}" height="${BAR_HEIGHT}" rx="2" fill="${ours ? OURS : PEER}"/>`,
        text(
          left + Math.max(width, ratios ? unit : 0) + 6,
          barTop(i) + 11,
          ratios ? value.toFixed(2) : threeFigures(value),
        ),
      ];
    });
    const line = `<path d="M${(left + unit).toFixed(1)} ${barTop(0) - 3}V${barTop(bars.length) - 3}" stroke="${TEXT}"/>`;
    return [text(left, top + 37, title), ...shapes, ...(ratios ? [line] : [])];
  });
  return [
    text(LABEL_WIDTH, top + 16, caption, ' font-weight="600"'),
    ...labels.map((label, i) => text(LABEL_WIDTH - 10, barTop(i) + 11, label, ' text-anchor="end"')),
    ...drawn,
  ];
}

export function chart(chains: readonly Row[], families: readonly Row[]): string {
  const [upper, lower] = [timesBand(chains), ratiosBand(families)];
  const [width, height] = [LABEL_WIDTH + TIMED.length * PANEL_WIDTH, heightOf(upper) + heightOf(lower)];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img"`,
    `  font-family="Helvetica, Arial, sans-serif" font-size="13" fill="${TEXT}">`,
    '<title>The native engine against ONNX Runtime and OpenVINO</title>',
    ...draw(upper, 0),
    ...draw(lower, heightOf(upper)),
    '</svg>\n',
  ].join('\n');
}
