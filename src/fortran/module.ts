// A signature, as the text of a Fortran module.
import { encodeExtent, wordsIn } from '../signature/extent-codes.js';
import { DTYPES } from '../signature/types.js';
import type { Batch } from './batch.js';
import { declarationOf } from './dummies.js';
import type { Field } from './fields.js';
import { RANK_FUNCTIONS, RANK_PROCEDURES } from './mpi.js';
import { namer, type Procedures, proceduresOf } from './procedures.js';
import { type Argument, hasFields, type ModuleSpec } from './spec.js';
import { declareStatus, type Specific, specificsFor, writeAnyRankPassers, writeSpecific } from './specifics.js';
import { FortranWriter, list, literal } from './writer.js';

/** Starts every file that `generate` writes. */
export const WRITTEN_BY = 'Written by `tensorbridge generate';

const LOAD_OPTIONS = ['threads', 'independent_rows', 'zero_copy', 'stat', 'errmsg', 'seed', 'device', 'operators'];
const LOADERS = [
  {
    name: 'load_file',
    source: 'path',
    type: 'character(*), intent(in) :: path',
    about: 'Loads a model in any format, in place of the one that was loaded.',
  },
  {
    name: 'load_bytes',
    source: 'bytes',
    type: 'integer(c_int8_t), intent(in) :: bytes(:)',
    about: 'The same, from the content of a .tbm file.',
  },
];

export function omissionText(omitted: readonly string[]): string {
  return `There is no ${omitted.join(', ')}: a Jacobian needs a rank of at most 7, and a row for each row of the batch.`;
}

function writeHeader(
  writer: FortranWriter,
  { name, axes, grids }: ModuleSpec,
  { procedures, omitted }: Procedures,
): void {
  writer.comment(`${WRITTEN_BY}\`; do not edit. It holds a signature, and no weights.`);
  writer.comment('');
  writer.comment(`  type(${name}_model) :: net`);
  for (const dummy of procedures[0].dummies) writer.comment(`  ${declarationOf(dummy, axes, grids?.at(-1))}`);
  writer.comment('');
  writer.comment(
    axes === 'reversed'
      ? "Axes are in the reverse of Python's order, which is the same memory. A colon or a word is any extent."
      : "Axes are in Python's order, so arrays are transposed on the way. A colon or a word is any extent.",
  );
  if (omitted.length) writer.comment(omissionText(omitted));
}

/** Whether the request says where the batch is. A plain module leaves the usual place, a free axis 0, unsaid. */
function statesBatch({ grids, guards, inputs }: ModuleSpec, { isCertain }: Batch): boolean {
  const isUnusual = ({ batchAxis, shape: [first = 0] }: Argument): boolean =>
    batchAxis !== undefined && batchAxis !== (typeof first === 'number' ? null : 0);
  return isCertain && Boolean(grids || guards || inputs.some(isUnusual));
}

const SUPPORT = `adjoint argument backward base batch call get_message jacobian load mark_unsigned omit pass pass_number predict
  prediction request set_bounds stop tangent train trainable`;

/** The names that a module may take from each other one. A tensor's name may start as they do. */
const IMPORTS = {
  ', intrinsic :: iso_c_binding': /\bc_(bool|double|float|funloc|int|int\d+_t|ptr)\b/g,
  ' tensorbridge': /\btb_tensor\b/g,
  ' tensorbridge_generated': new RegExp(`\\btb_(${[...DTYPES, ...SUPPORT.split(/\s+/)].join('|')})\\b`, 'g'),
};

function writeImports(writer: FortranWriter, body: FortranWriter): void {
  const code = body
    .toString()
    .replace(/'.*?'|!.*/g, '')
    .replace(/(?<=[\d.])_c_/g, ' c_');
  for (const [module, pattern] of Object.entries(IMPORTS)) {
    const names = [...new Set(code.match(pattern))].sort();
    if (names.length) writer.statement(list(`use${module}, only: `, names));
  }
}

function writeType(writer: FortranWriter, spec: ModuleSpec, specifics: readonly Specific[]): void {
  const generics = new Map([['load', LOADERS.map(({ name }) => name)]]);
  for (const { name, procedure } of specifics) {
    if (name !== procedure.name) generics.set(procedure.name, [...(generics.get(procedure.name) ?? []), name]);
  }
  const inherited = [
    ...(spec.trainable ? ['set_optimizer', 'gradient', 'update'] : []),
    ...(spec.trainable || spec.stateful ? ['save'] : []),
    ...(spec.guards ? ['rejections'] : []),
  ];
  writer.comment(`Also has ${[...inherited, 'describe', 'record', 'stats'].join(', ')} and close.`);
  writer.block(
    [`type, extends(${spec.trainable ? 'tb_trainable' : 'tb_base'}) ::`, `${spec.name}_model`],
    `end type ${spec.name}_model`,
    () => {
      writer.divider('contains');
      for (const [generic, names] of generics) writer.statement(list(`generic :: ${generic} => `, names));
      for (const { name, procedure } of specifics)
        if (name === procedure.name) writer.statement(`procedure :: ${name}`);
      writer.statement(list('procedure, private :: ', [...generics.values()].flat()));
    },
  );
}

function loadOptionsOf({ mpi }: ModuleSpec): string[] {
  return mpi ? [...LOAD_OPTIONS, 'comm'] : LOAD_OPTIONS;
}

function requestDummiesOf(spec: ModuleSpec): string[] {
  return ['request', ...loadOptionsOf(spec).filter((name) => name !== 'stat' && name !== 'errmsg')];
}

function declareLoadOptions(writer: FortranWriter, { mpi }: ModuleSpec): void {
  writer.statement(`integer, intent(in), optional :: threads, seed${mpi ? ', comm' : ''}`);
  writer.statement('logical, intent(in), optional :: independent_rows, zero_copy');
  writer.statement('character(*), intent(in), optional :: device, operators(:)');
}

function writeField(writer: FortranWriter, { argument, features, holding }: Field): void {
  const place = features ? [`axis=${features.axis}`, ...(features.width ? [`width=${features.width}`] : [])] : [];
  const counting = holding === 'index' ? ['from_one=.true._c_bool'] : [];
  writer.statement(list('call request%add_field(', [`'${argument}'`, ...place, ...counting], ')'));
}

function writeRequest(writer: FortranWriter, spec: ModuleSpec, { batch, ...sides }: Procedures): void {
  const { axes, inputs, outputs, signature, tags, grids, mpi } = spec;
  const fields = hasFields(spec) ? [...sides.inputs, ...sides.outputs] : [];
  const words = wordsIn(inputs);
  const batchAxes = statesBatch(spec, batch) ? batch.axes : undefined;
  const add = (binding: string, tensor: Argument): void => {
    const { name, dtype, shape, units } = tensor;
    const extents = shape.map((extent, axis) => {
      const code = encodeExtent(extent, words);
      return axis === batchAxes?.get(tensor) ? 'tb_batch' : code < 2 ** 31 ? `${code}` : `${code}_c_int64_t`;
    });
    const constructed = list(`[integer(c_int64_t) ::${extents.length ? ' ' : ''}`, extents, ']');
    const stated = [literal(name), `tb_${dtype}`, constructed, ...(units ? [literal(units)] : [])];
    writer.statement(list(`call request%${binding}(`, stated, ')'));
    for (const field of fields) if (field.tensor === tensor) writeField(writer, field);
  };
  writer.blank();
  writer.comment(
    `What \`load\` checks a model against, in Python's axis order. Negative extents are free${words.length ? '; those below -1 must agree' : ''}.`,
  );
  writer.subroutine('make_request', requestDummiesOf(spec), () => {
    writer.statement('type(tb_request), intent(out) :: request');
    declareLoadOptions(writer, spec);
    writer.blank();
    for (const input of inputs) add('add_input', input);
    for (const output of outputs) add('add_output', output);
    if (signature !== undefined) writer.statement(['request%signature =', ...literal(signature)]);
    if (tags !== undefined) writer.statement(['request%tags =', ...literal(tags.join(','))]);
    writer.statement(`request%reversed_axes = .${axes === 'reversed'}.`);
    if (grids || batch.isFixed) writer.statement('request%independent_rows = .true.');
    for (const option of ['threads', 'independent_rows', 'zero_copy', 'seed'])
      writer.statement(`if (present(${option})) request%${option} = ${option}`);
    writer.statement('if (present(device)) request%device = trim(device)');
    writer.statement('if (present(operators)) call request%set_operators(operators)');
    if (mpi)
      writer.statement(list('if (present(comm)) call request%set_ranks(int(comm, c_int), [', RANK_FUNCTIONS, '])'));
  });
}

function writeLoader(writer: FortranWriter, loader: (typeof LOADERS)[number], spec: ModuleSpec): void {
  writer.blank();
  writer.comment(loader.about);
  writer.subroutine(loader.name, ['self', loader.source, ...loadOptionsOf(spec)], () => {
    writer.statement(`class(${spec.name}_model), intent(inout) :: self`);
    writer.statement(loader.type);
    declareLoadOptions(writer, spec);
    declareStatus(writer);
    writer.statement('type(tb_request) :: request');
    writer.blank();
    writer.statement(list('call make_request(', requestDummiesOf(spec), ')'));
    writer.statement(`call report(int(tb_load(self, request, ${loader.source})), stat, errmsg)`);
  });
}

const REPORT = `!> As \`allocate\` does. It is here, and not in the library, so that \`stat\` has this program's default kind.
recursive subroutine report(status, stat, errmsg)
  integer, intent(in) :: status
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg

  if (present(stat)) stat = status
  if (status == 0) return
  if (.not. present(stat)) call tb_stop()
  call tb_get_message(errmsg)
end subroutine report`;

/** All that follows the imports, which are worked out from it. */
function bodyOf(spec: ModuleSpec, found: Procedures): FortranWriter {
  const writer = new FortranWriter(1);
  const single = namer([...found.inputs, ...found.outputs])('single');
  const specifics = found.procedures.flatMap((procedure) => specificsFor(spec, procedure, single));
  writer.verbatim(`implicit none\nprivate\n\npublic :: ${spec.name}_model\n`);
  if (specifics.some(({ types }) => types.includes(`real(${single})`))) {
    writer.comment('c_float; or, if -freal-4-real-8 has made that c_double, a kind that keeps procedures distinct.');
    writer.verbatim(`integer, parameter :: ${single} = merge(int(c_float), 16, kind(0.0_c_float) /= c_double)\n`);
  }
  writeType(writer, spec, specifics);
  writer.blank();
  writer.divider('contains');
  writeRequest(writer, spec, found);
  for (const specific of specifics) writeSpecific(writer, spec, specific);
  for (const loader of LOADERS) writeLoader(writer, loader, spec);
  writeAnyRankPassers(writer, spec, specifics, found.outputs);
  writer.verbatim(`\n${REPORT}${spec.mpi ? `\n\n${RANK_PROCEDURES}` : ''}`);
  return writer;
}

export function moduleText(spec: ModuleSpec): string {
  const [writer, found] = [new FortranWriter(), proceduresOf(spec)];
  const body = bodyOf(spec, found);
  writeHeader(writer, spec, found);
  writer.block(`module ${spec.name}_mod`, `end module ${spec.name}_mod`, () => {
    writeImports(writer, body);
    writer.append(body);
  });
  return writer.toString();
}
