/** Reads MLIR's bytecode, in which JAX stores a program as VHLO: StableHLO with a version for each operation. */

import { LIMITS } from '../../limits.js';
import { refuse } from '../../refusal.js';
import { lookUp } from '../common/operands.js';
import { type Attribute, Attributes, type Encoded, type HloType, Location } from './attributes.js';
import { Cursor, itemOf, malformed } from './cursor.js';

/** An operation's result or a block's argument, known by its identity. */
export interface Variable {
  readonly type: HloType;
  readonly location?: Location;
}

export interface Operation {
  /** Without `vhlo.` and the version. */
  readonly name: string;
  readonly location: Location;
  readonly attributes: ReadonlyMap<unknown, Attribute>;
  readonly operands: readonly Variable[];
  readonly results: readonly Variable[];
  readonly regions: readonly Block[];
}

/** StableHLO's regions have one block each. */
export interface Block {
  readonly parameters: readonly Variable[];
  readonly operations: readonly Operation[];
}

const MAGIC = Buffer.from('ML\xefR', 'latin1');
const NEWEST_VERSION = 6;
const SECTIONS = { strings: 0, dialects: 1, entries: 2, sizes: 3, operations: 4, properties: 8 };
const HAS = { attributes: 1, results: 2, operands: 4, successors: 8, regions: 16, useOrders: 32, properties: 64 };

const AXES = [
  'input_batch_dimension input_feature_dimension input_spatial_dimensions kernel_input_feature_dimension',
  'kernel_output_feature_dimension kernel_spatial_dimensions output_batch_dimension output_feature_dimension output_spatial_dimensions',
].join(' ');
const CONVOLUTION = `${AXES} batch_group_count feature_group_count lhs_dilation precision_config rhs_dilation window_reversal window_strides`;
const CUSTOM_CALL =
  'api_version backend_config call_target_name called_computations has_side_effect operand_layouts output_operand_aliases result_layouts';
const DOT =
  'lhs_batching_dimensions lhs_contracting_dimensions precision_config rhs_batching_dimensions rhs_contracting_dimensions';
const ALGORITHM =
  'accumulation_type allow_imprecise_accumulation lhs_component_count lhs_precision_type num_primitive_operations rhs_component_count rhs_precision_type';
const GATHER = 'collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims start_index_map';
const GATHER_BATCHES = 'operand_batching_dims start_indices_batching_dims';
const SCATTER =
  'index_vector_dim indices_are_sorted inserted_window_dims scatter_dims_to_operand_dims unique_indices update_window_dims';
const COMPOSITE = 'composite_attributes decomposition name version';

/** The file has these attributes without their names, in the order of the names. */
const PROPERTIES: Readonly<Record<string, string>> = {
  broadcast_in_dim_v1: 'broadcast_dimensions',
  call_v1: 'callee',
  cholesky_v1: 'lower',
  compare_v1: 'compare_type comparison_direction',
  composite_v1: COMPOSITE,
  composite_v2: COMPOSITE,
  concatenate_v1: 'dimension',
  constant_v1: 'value',
  convolution_v1: `${CONVOLUTION} padding`,
  custom_call_v1: CUSTOM_CALL,
  custom_call_v2: `${CUSTOM_CALL} result_tilings`,
  dot_general_v1: DOT,
  dot_general_v2: `${DOT} ${ALGORITHM}`,
  dynamic_broadcast_in_dim_v1: 'broadcast_dimensions known_expanding_dimensions known_nonexpanding_dimensions',
  dynamic_conv_v1: `${CONVOLUTION} padding`,
  dynamic_conv_v2: CONVOLUTION,
  dynamic_gather_v1: GATHER,
  dynamic_gather_v2: `${GATHER} ${GATHER_BATCHES}`,
  dynamic_iota_v1: 'iota_dimension',
  dynamic_slice_v1: 'slice_sizes',
  fft_v1: 'fft_length fft_type',
  func_v1: 'arg_attrs function_type res_attrs sym_name sym_visibility',
  gather_v1: `${GATHER} slice_sizes`,
  gather_v2: `${GATHER} ${GATHER_BATCHES} slice_sizes`,
  get_dimension_size_v1: 'dimension',
  iota_v1: 'iota_dimension',
  pad_v1: 'edge_padding_high edge_padding_low interior_padding',
  reduce_v1: 'dimensions',
  reduce_precision_v1: 'exponent_bits mantissa_bits',
  reduce_window_v1: 'base_dilations padding window_dilations window_dimensions window_strides',
  reverse_v1: 'dimensions',
  scatter_v1: SCATTER,
  scatter_v2: `${SCATTER} input_batching_dims scatter_indices_batching_dims`,
  select_and_scatter_v1: 'padding window_dimensions window_strides',
  slice_v1: 'limit_indices start_indices strides',
  sort_v1: 'dimension is_stable',
  transpose_v1: 'permutation',
  triangular_solve_v1: 'left_side lower transpose_a unit_diagonal',
};

function stringsIn(section: Cursor): string[] {
  const lengths = section.list(() => section.number()).reverse();
  return lengths.map((length) => section.take(length).subarray(0, -1).toString());
}

/** A table that lists its items in groups, one for each dialect. */
function grouped<Item>(section: Cursor, dialects: readonly string[], read: (dialect: string) => Item): Item[] {
  const groups: Item[][] = [];
  while (!section.isDone) {
    const dialect = itemOf(dialects, section.number());
    groups.push(section.list(() => read(dialect)));
  }
  return groups.flat();
}

class Reader {
  readonly #names: readonly string[];
  readonly #table: Attributes;
  readonly #properties: readonly Buffer[];
  #count = 0;

  constructor(
    private readonly version: number,
    sectionOf: (name: keyof typeof SECTIONS) => Cursor,
  ) {
    const [strings, listed, entries, sizes] = [
      stringsIn(sectionOf('strings')),
      sectionOf('dialects'),
      sectionOf('entries'),
      sectionOf('sizes'),
    ];
    const dialects = listed.list(() => {
      const [name, hasVersion] = listed.flagged();
      if (hasVersion) listed.section();
      return itemOf(strings, name);
    });
    if (version >= 4) listed.number();
    const nameOf = (): string => itemOf(strings, version >= 5 ? listed.flagged()[0] : listed.number());
    this.#names = grouped(listed, dialects, (dialect) => (dialect === 'vhlo' ? nameOf() : `${dialect}.${nameOf()}`));
    const [attributeCount] = [sizes.number(), sizes.number()];
    const encoded = grouped(sizes, dialects, (dialect): Encoded => {
      const [size, isBinary] = sizes.flagged();
      const content = entries.part(size);
      return isBinary ? { dialect, content } : { dialect };
    });
    this.#table = new Attributes(strings, encoded.slice(0, attributeCount), encoded.slice(attributeCount));
    const properties = sectionOf('properties');
    this.#properties = properties.isDone ? [] : properties.list(() => properties.take(properties.number()));
  }

  /** `scope` numbers the variables that the block can see. The block's own begin at `next`. */
  block(from: Cursor, scope: Variable[], next: number, depth: number): Block {
    let free = next;
    const define = (variables: Variable[]): Variable[] => {
      for (const variable of variables) scope[free++] = variable;
      return variables;
    };
    const [count, hasParameters] = from.flagged();
    const parameters = define(hasParameters ? from.list(() => this.#parameter(from)) : []);
    if (hasParameters && this.version >= 3 && from.byte() !== 0) skipUseOrders(from, parameters.length);
    const operations = from.list(() => {
      const operation = this.#operation(from, scope, depth);
      define([...operation.results]);
      return operation;
    }, count);
    return { parameters, operations };
  }

  #location(index: number): Location {
    const found = this.#table.attribute(index);
    return found instanceof Location ? found : new Location();
  }

  #parameter(from: Cursor): Variable {
    const [type, hasLocation] = this.version >= 4 ? from.flagged() : [from.number(), true];
    return { type: this.#table.type(type), location: hasLocation ? this.#location(from.number()) : undefined };
  }

  #operation(from: Cursor, scope: Variable[], depth: number): Operation {
    if (++this.#count > LIMITS.nodes) refuse(`over ${LIMITS.nodes} nodes`);
    const [name, mask, location] = [itemOf(this.#names, from.number()), from.byte(), this.#location(from.number())];
    const named = mask & HAS.attributes ? this.#table.attribute(from.number()) : undefined;
    const attributes = new Map(named instanceof Map ? named : []);
    if (mask & HAS.properties) {
      const values = new Cursor(itemOf(this.#properties, from.number()));
      for (const key of lookUp(PROPERTIES, name)?.split(' ').sort() ?? [])
        attributes.set(key, this.#table.attribute(values.number()));
    }
    const results = mask & HAS.results ? from.list(() => ({ type: this.#table.type(from.number()) })) : [];
    const operands = mask & HAS.operands ? from.list(() => itemOf(scope, from.number())) : [];
    if (mask & HAS.successors) malformed('it has jumps');
    if (mask & HAS.useOrders) skipUseOrders(from, results.length);
    const [count, isIsolated] = mask & HAS.regions ? from.flagged() : [0, false];
    const inner = isIsolated && this.version >= 2 ? from.section()[1] : from;
    const regions = inner.list(() => this.#region(inner, isIsolated ? [] : scope, depth + 1), count);
    return { name: name.replace(/_v\d+$/, ''), location, attributes, operands, results, regions };
  }

  #region(from: Cursor, scope: Variable[], depth: number): Block {
    if (depth > LIMITS.nesting) refuse(`regions that nest more than ${LIMITS.nesting} deep`);
    const [blocks, outer] = [from.number(), scope.length];
    if (blocks === 0) return { parameters: [], operations: [] };
    const count = from.number();
    if (blocks > 1 || count > LIMITS.nodes * LIMITS.nesting) malformed('a region is no plain list of operations');
    scope.length += count;
    const block = this.block(from, scope, outer, depth);
    scope.length = outer;
    return block;
  }
}

function skipUseOrders(from: Cursor, variables: number): void {
  const skipOne = (): unknown => [variables > 1 && from.number(), from.list(() => from.number(), from.flagged()[0])];
  from.list(skipOne, variables > 1 ? from.number() : 1);
}

export function isBytecode(bytes: Uint8Array): boolean {
  return MAGIC.equals(bytes.subarray(0, MAGIC.length));
}

/** The functions of a module, by name. */
export function functionsIn(bytes: Uint8Array): Map<string, Operation> {
  if (!isBytecode(bytes)) malformed('its program is not MLIR bytecode');
  const file = new Cursor(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), MAGIC.length);
  const version = file.number();
  if (version < 1 || version > NEWEST_VERSION)
    refuse(`bytecode of version ${version}, and this tensorbridge reads 1 to ${NEWEST_VERSION}`);
  while (file.byte() !== 0);
  const sections = new Map<number, Cursor>();
  while (!file.isDone) sections.set(...file.section());
  const sectionOf = (name: keyof typeof SECTIONS): Cursor =>
    sections.get(SECTIONS[name]) ?? new Cursor(Buffer.alloc(0));
  const [module] = new Reader(version, sectionOf).block(sectionOf('operations'), [], 0, 0).operations;
  const functions =
    module?.regions[0]?.operations.filter(({ name, regions }) => name === 'func' && regions.length === 1) ?? [];
  return new Map(functions.map((own) => [`${own.attributes.get('sym_name')}`, own]));
}
