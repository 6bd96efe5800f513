// The README's chart. It has no background, and its colours read on both light and dark pages.
import { threeFigures } from '../../dist/bench/figures.js';
import { TensorbridgeError } from '../../dist/errors.js';
import type { ContenderId, Row } from './measure.js';

const PANELS = [
  { net: 'tiny', batch: 1, title: '8-32-32-4, one row' },
  { net: 'column', batch: 1, title: '42-128×4-40, one row' },
  { net: 'column', batch: 8192, title: '42-128×4-40, 8192 rows' },
];
const BARS: readonly { id: ContenderId; label: string }[] = [
  { id: 'tensorflow-peer', label: 'TensorFlow, plain C API' },
  { id: 'torch-peer', label: 'LibTorch, plain C++' },
  { id: 'onnxruntime-peer', label: 'ONNX Runtime, bound arrays' },
  { id: 'tensorflow', label: 'tensorbridge on TensorFlow' },
  { id: 'native', label: 'tensorbridge, native engine' },
];
const [TEXT, PEER, OURS] = ['#768390', '#99a3ad', '#2f81f7'];
const [LABEL_WIDTH, PANEL_WIDTH, LONGEST_BAR, TOP, ROW_HEIGHT, BAR_HEIGHT] = [204, 200, 136, 30, 25, 16];

const barTop = (index: number): number => TOP + index * ROW_HEIGHT;
const isPeer = (id: ContenderId): boolean => id.endsWith('-peer');

function text(x: number, y: number, content: string, attributes = ''): string {
  return `<text x="${x.toFixed(1)}" y="${y}"${attributes}>${content}</text>`;
}

function panel(rows: readonly Row[], { net, batch, title }: (typeof PANELS)[number], left: number): string[] {
  const timings = rows.find((row) => row.net.name === net && row.batch === batch)?.timings;
  const times = BARS.map(({ id }) => timings?.[id]?.microseconds ?? 0);
  if (times.includes(0)) throw new TensorbridgeError(`the chart needs every back end on ${net} at batch ${batch}.`);
  const bars = BARS.flatMap(({ id }, i) => {
    const width = Math.max(1, (LONGEST_BAR * times[i]) / Math.max(...times));
    const fill = isPeer(id) ? PEER : OURS;
    return [
      `<rect x="${left}" y="${barTop(i)}" width="${width.toFixed(1)}" height="${BAR_HEIGHT}" rx="2" fill="${fill}"/>`,
      text(left + width + 6, barTop(i) + 13, threeFigures(times[i])),
    ];
  });
  return [text(left, 16, title, ' font-weight="600"'), ...bars];
}

export function chart(rows: readonly Row[]): string {
  const [width, height] = [LABEL_WIDTH + PANELS.length * PANEL_WIDTH, barTop(BARS.length) + 24];
  const caption = 'Microseconds for a call on one core; shorter is better';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img"`,
    `  font-family="Helvetica, Arial, sans-serif" font-size="13" fill="${TEXT}">`,
    `<title>${caption}</title>`,
    ...BARS.map(({ id, label }, i) =>
      text(LABEL_WIDTH - 10, barTop(i) + 13, label, ` text-anchor="end"${isPeer(id) ? '' : ` fill="${OURS}"`}`),
    ),
    ...PANELS.flatMap((which, i) => panel(rows, which, LABEL_WIDTH + i * PANEL_WIDTH)),
    text(LABEL_WIDTH, height - 8, caption, ' font-size="12"'),
    '</svg>\n',
  ].join('\n');
}
