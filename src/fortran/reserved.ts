// Names that an argument must not have.

/** What the generated procedures use themselves. */
const GENERATED =
  /^(self|stat|errmsg|arguments|report|tb_(argument|mark_unsigned|pass|predict|tensor)|.*_(mod|model))$/;
const SPECIFICS = /^predict_(real32|real64|own|tensors)(_(to|from)_tensors)?$/;
const KINDS = /^c_(bool|float|double|int(8|16|32|64)?_t|int)$/;

/** A dummy may hide an intrinsic, but readers and compilers' warnings object. */
const INTRINSICS: ReadonlySet<string> = new Set(
  `abs achar acos acosh adjustl adjustr aimag aint all allocated anint any asin asinh associated atan atan2 atanh
  atomic_add atomic_and atomic_cas atomic_define atomic_or atomic_ref atomic_xor bessel_j0 bessel_j1 bessel_jn
  bessel_y0 bessel_y1 bessel_yn bge bgt bit_size ble blt btest ceiling char cmplx co_broadcast co_max co_min co_reduce
  co_sum command_argument_count conjg cos cosh coshape count cpu_time cshift date_and_time dble digits dim dot_product
  dprod dshiftl dshiftr eoshift epsilon erf erfc erfc_scaled event_query execute_command_line exp exponent
  extends_type_of failed_images findloc floor fraction gamma get_command get_command_argument get_environment_variable
  get_team huge hypot iachar iall iand iany ibclr ibits ibset ichar ieor image_index image_status index int ior iparity
  is_contiguous is_iostat_end is_iostat_eor ishft ishftc kind lbound lcobound leadz len len_trim lge lgt lle llt log
  log10 log_gamma logical maskl maskr matmul max maxexponent maxloc maxval merge merge_bits min minexponent minloc minval
  mod modulo move_alloc mvbits nearest new_line nint norm2 not null num_images out_of_range pack parity popcnt poppar
  precision present product radix random_init random_number random_seed range rank real reduce repeat reshape rrspacing
  same_type_as scale scan selected_char_kind selected_int_kind selected_real_kind set_exponent shape shifta shiftl
  shiftr sign sin sinh size spacing spread sqrt stopped_images storage_size sum system_clock tan tanh team_number
  this_image tiny trailz transfer transpose trim ubound ucobound unpack verify`.split(/\s+/),
);

/** Whether the generated code could not have a dummy of this name. */
export function isTaken(name: string): boolean {
  const lower = name.toLowerCase();
  return GENERATED.test(lower) || SPECIFICS.test(lower) || KINDS.test(lower);
}

export function isIntrinsic(name: string): boolean {
  return INTRINSICS.has(name.toLowerCase());
}
