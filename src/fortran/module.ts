// A signature, as the text of a Fortran module.
import { encodeExtent, wordsIn } from '../signature/extent-codes.js';
import { type Argument, declareStatus, type Specific, specificsFor, writeSpecific } from './specifics.js';
import { type Axes, declaration, fortranType } from './types.js';
import { FortranWriter, list, literal } from './writer.js';

export interface ModuleSpec {
  /** The module is NAME_mod, and its type NAME_model. */
  readonly name: string;
  readonly axes: Axes;
  readonly inputs: readonly Argument[];
  readonly outputs: readonly Argument[];
  readonly signature?: string;
  readonly tags?: readonly string[];
}

const LOAD_OPTIONS = ['threads', 'independent_rows', 'zero_copy'];
// After `stat` and `errmsg`, so that a released call with no keywords keeps its meaning.
const LATER_LOAD_OPTIONS = ['seed', 'device', 'operators'];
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

function sortedOnce(names: readonly string[]): string[] {
  return [...new Set(names)].sort();
}

function writeHeader(writer: FortranWriter, { name, axes, inputs, outputs }: ModuleSpec): void {
  writer.comment('Written by `tensorbridge generate`; do not edit. It holds a signature, and no weights.');
  writer.comment('');
  writer.comment(`  type(${name}_model) :: net`);
  for (const tensor of [...inputs, ...outputs]) writer.comment(`  ${declaration(tensor, axes)}`);
  writer.comment('');
  writer.comment(
    axes === 'reversed'
      ? "Axes are in the reverse of Python's order, which is the same memory. A colon or a word is any extent."
      : "Axes are in Python's order, so arrays are transposed on the way. A colon or a word is any extent.",
  );
}

function writeImports(writer: FortranWriter, tensors: readonly Argument[], specifics: readonly Specific[]): void {
  const arrayTypes = specifics.flatMap(({ dummies }) => dummies.flatMap(({ dtype }) => dtype ?? []));
  const kinds = arrayTypes.map((dtype) => fortranType(dtype).replace(/^.*\(|\)$/g, ''));
  const support = [
    'tb_argument',
    'tb_base',
    'tb_get_message',
    'tb_load',
    'tb_pass',
    'tb_predict',
    'tb_request',
    'tb_stop',
  ];
  const codes = tensors.flatMap(({ dtype }) => [`tb_${dtype}`, ...(dtype === 'uint8' ? ['tb_mark_unsigned'] : [])]);
  writer.statement(
    list('use, intrinsic :: iso_c_binding, only: ', sortedOnce([...kinds, 'c_int', 'c_int8_t', 'c_int64_t'])),
  );
  writer.statement('use tensorbridge, only: tb_tensor');
  writer.statement(list('use tensorbridge_generated, only: ', sortedOnce([...support, ...codes])));
}

function writeType(writer: FortranWriter, type: string, specifics: readonly Specific[]): void {
  const [loaders, predictors] = [LOADERS, specifics].map((procedures) => procedures.map(({ name }) => name));
  writer.comment('Also has `stats()` and `close()`.');
  writer.block(`type, extends(tb_base) :: ${type}`, `end type ${type}`, () => {
    writer.contains();
    writer.statement(list('generic :: load => ', loaders));
    writer.statement(list('generic :: predict => ', predictors));
    writer.statement(list('procedure, private :: ', [...loaders, ...predictors]));
  });
}

function declareLoadOptions(writer: FortranWriter): void {
  writer.statement('integer, intent(in), optional :: threads, seed');
  writer.statement('logical, intent(in), optional :: independent_rows, zero_copy');
  writer.statement('character(*), intent(in), optional :: device, operators(:)');
}

function writeRequest(writer: FortranWriter, { axes, inputs, outputs, signature, tags }: ModuleSpec): void {
  const words = wordsIn(inputs);
  const add = (binding: string, { name, dtype, shape }: Argument): void => {
    const codes = shape.map((extent) => encodeExtent(extent, words));
    const extents = codes.map((code) => (code < 2 ** 31 ? `${code}` : `${code}_c_int64_t`));
    const constructed = list(`[integer(c_int64_t) ::${extents.length ? ' ' : ''}`, extents, ']');
    writer.statement(list(`call request%${binding}(`, [literal(name), `tb_${dtype}`, constructed], ')'));
  };
  writer.comment(
    `What \`load\` checks a model against, in Python's axis order. Negative extents are free${words.length ? '; those below -1 must agree' : ''}.`,
  );
  writer.block(
    list('subroutine describe(', ['request', ...LOAD_OPTIONS, ...LATER_LOAD_OPTIONS], ')'),
    'end subroutine describe',
    () => {
      writer.statement('type(tb_request), intent(out) :: request');
      declareLoadOptions(writer);
      writer.blank();
      for (const input of inputs) add('add_input', input);
      for (const output of outputs) add('add_output', output);
      if (signature !== undefined) writer.statement(['request%signature =', ...literal(signature)]);
      if (tags !== undefined) writer.statement(['request%tags =', ...literal(tags.join(','))]);
      writer.statement(`request%reversed_axes = .${axes === 'reversed'}.`);
      for (const option of [...LOAD_OPTIONS, 'seed'])
        writer.statement(`if (present(${option})) request%${option} = ${option}`);
      writer.statement('if (present(device)) request%device = trim(device)');
      writer.statement('if (present(operators)) call request%set_operators(operators)');
    },
  );
}

function writeLoader(writer: FortranWriter, loader: (typeof LOADERS)[number], type: string): void {
  const dummies = ['self', loader.source, ...LOAD_OPTIONS, 'stat', 'errmsg', ...LATER_LOAD_OPTIONS];
  writer.comment(loader.about);
  writer.block(list(`subroutine ${loader.name}(`, dummies, ')'), `end subroutine ${loader.name}`, () => {
    writer.statement(`class(${type}), intent(inout) :: self`);
    writer.statement(loader.type);
    declareLoadOptions(writer);
    declareStatus(writer);
    writer.statement('type(tb_request) :: request');
    writer.blank();
    writer.statement(list('call describe(', ['request', ...LOAD_OPTIONS, ...LATER_LOAD_OPTIONS], ')'));
    writer.statement(`call report(tb_load(self, request, ${loader.source}), stat, errmsg)`);
  });
}

function writeReport(writer: FortranWriter): void {
  writer.comment(
    "As `allocate` does. It is here, and not in the library, so that `stat` has this program's default kind.",
  );
  writer.block('subroutine report(status, stat, errmsg)', 'end subroutine report', () => {
    writer.statement('integer(c_int), intent(in) :: status');
    declareStatus(writer);
    writer.blank();
    writer.statement('if (present(stat)) stat = status');
    writer.statement('if (status == 0) return');
    writer.statement('if (.not. present(stat)) call tb_stop()');
    writer.statement('call tb_get_message(errmsg)');
  });
}

export function moduleText(spec: ModuleSpec): string {
  const writer = new FortranWriter();
  const type = `${spec.name}_model`;
  const specifics = specificsFor(spec.inputs, spec.outputs);
  const procedures: (() => void)[] = [
    () => writeRequest(writer, spec),
    ...specifics.map((specific) => () => writeSpecific(writer, specific, type, spec.axes)),
    ...LOADERS.map((loader) => () => writeLoader(writer, loader, type)),
    () => writeReport(writer),
  ];
  writeHeader(writer, spec);
  writer.block(`module ${spec.name}_mod`, `end module ${spec.name}_mod`, () => {
    writeImports(writer, [...spec.inputs, ...spec.outputs], specifics);
    writer.statement('implicit none (type, external)');
    writer.statement('private');
    writer.blank();
    writer.statement(`public :: ${type}`);
    writer.blank();
    writeType(writer, type, specifics);
    writer.blank();
    writer.contains();
    for (const write of procedures) {
      writer.blank();
      write();
    }
  });
  return writer.toString();
}
