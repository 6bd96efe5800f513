!> What generated modules are written in. Simulations do not use it, but released modules do: only add to it.
!> Nothing here has a default kind, as a generated module may be compiled with other defaults than this library.
module tensorbridge_generated
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_int, c_int8_t, c_int32_t, c_int64_t, c_loc, c_null_char, &
    c_null_ptr, c_ptr, c_size_t, c_sizeof
  use tensorbridge_arguments, only: tb_pass
  use tensorbridge_c, only: c_close, c_load, c_load_bytes, c_model_stats, c_options, c_predict, c_spec, c_stats, &
    tb_argument, tb_bool, tb_complex64, tb_complex128, tb_float32, tb_float64, tb_int8, tb_int16, tb_int32, tb_int64, tb_uint8
  use tensorbridge_errors, only: report, tb_get_message, tb_stop
  implicit none (type, external)
  private

  public :: tb_base, tb_request, tb_argument, tb_stats, tb_load, tb_pass, tb_mark_unsigned, tb_predict, tb_get_message, tb_stop
  public :: tb_bool, tb_complex64, tb_complex128, tb_float32, tb_float64, tb_int8, tb_int16, tb_int32, tb_int64, tb_uint8

  !> Totals since `load`, over all threads; `arena_bytes` is the scratch memory held now.
  type :: tb_stats
    integer(c_int64_t) :: calls = 0, bytes_borrowed = 0, bytes_copied_in = 0, bytes_copied_out = 0, arena_bytes = 0
    integer(c_int64_t) :: rows_skipped = 0, rows_rejected = 0
  end type tb_stats

  !> The parent of every generated type.
  type, abstract :: tb_base
    private
    integer(c_int64_t) :: id = 0
    integer(c_size_t) :: input_count = 0, output_count = 0
  contains
    procedure, non_overridable :: stats
    procedure, non_overridable :: close => close_model
  end type tb_base

  !> A signature, and the options of one `load`.
  type :: tb_request
    integer(c_int64_t) :: threads = 1
    logical(c_bool) :: independent_rows = .false., zero_copy = .false., reversed_axes = .true.
    character(:, c_char), allocatable :: signature, tags, device
    integer(c_int64_t), allocatable :: seed
    integer(c_size_t), private :: input_count = 0
    type(c_spec), allocatable, private :: specs(:)
    character(:, c_char), allocatable, private :: names  !< each ends with a null
    character(:, c_char), allocatable, private :: paths  !< likewise
    type(c_ptr), allocatable, private :: operators(:)
  contains
    procedure :: add_input, add_output, set_operators
  end type tb_request

  interface tb_load
    module procedure load_file, load_bytes
  end interface tb_load

contains

  !> `extents` are in the model's axis order, as in C's tb_spec. Inputs come before outputs.
  subroutine add_input(self, name, dtype, extents)
    class(tb_request), intent(inout) :: self
    character(*), intent(in) :: name
    integer(c_int32_t), intent(in) :: dtype
    integer(c_int64_t), intent(in) :: extents(:)

    call self%add_output(name, dtype, extents)
    self%input_count = self%input_count + 1
  end subroutine add_input

  subroutine add_output(self, name, dtype, extents)
    class(tb_request), intent(inout) :: self
    character(*), intent(in) :: name
    integer(c_int32_t), intent(in) :: dtype
    integer(c_int64_t), intent(in) :: extents(:)
    type(c_spec) :: spec

    if (.not. allocated(self%specs)) then
      allocate(self%specs(0))
      self%names = ''
    end if
    spec%dtype = dtype
    spec%rank = size(extents)
    spec%shape(:size(extents)) = extents
    self%specs = [self%specs, spec]
    self%names = self%names//name//c_null_char
  end subroutine add_output

  subroutine set_operators(self, paths)
    class(tb_request), intent(inout) :: self
    character(*), intent(in) :: paths(:)
    integer :: i

    self%operators = [(c_null_ptr, i = 1, size(paths))]
    self%paths = ''
    do i = 1, size(paths)
      self%paths = self%paths//trim(paths(i))//c_null_char
    end do
  end subroutine set_operators

  !> The address of the text at `start`, which then moves past its null.
  type(c_ptr) function next_text(texts, start)
    character(*, c_char), intent(in), target :: texts
    integer, intent(inout) :: start

    next_text = c_loc(texts(start:start))
    start = start + index(texts(start:), c_null_char)
  end function next_text

  !> Makes options that point into `request`, whose texts get a null at their end.
  subroutine prepare(model, request, options)
    class(tb_base), intent(inout) :: model
    type(tb_request), intent(inout), target :: request
    type(c_options), intent(out) :: options
    integer :: i, start

    start = 1
    do i = 1, size(request%specs)
      request%specs(i)%name = next_text(request%names, start)
    end do
    if (.not. allocated(request%operators)) allocate(request%operators(0))
    start = 1
    do i = 1, size(request%operators)
      request%operators(i) = next_text(request%paths, start)
    end do
    options%operator_count = size(request%operators)
    options%operators = c_null_ptr
    if (options%operator_count > 0) options%operators = c_loc(request%operators)
    options%has_seed = allocated(request%seed)
    options%seed = 0
    if (allocated(request%seed)) options%seed = request%seed
    call terminate(request%device, options%device)
    options%size = c_sizeof(options)
    options%inputs = c_loc(request%specs(1))
    options%input_count = request%input_count
    options%outputs = c_loc(request%specs(request%input_count + 1))
    options%output_count = size(request%specs) - request%input_count
    call terminate(request%signature, options%signature)
    call terminate(request%tags, options%tags)
    options%threads = request%threads
    options%independent_rows = request%independent_rows
    options%zero_copy = request%zero_copy
    options%reversed_axes = request%reversed_axes
    model%input_count = options%input_count
    model%output_count = options%output_count
  end subroutine prepare

  subroutine terminate(text, address)
    character(:, c_char), allocatable, intent(inout), target :: text
    type(c_ptr), intent(out) :: address

    address = c_null_ptr
    if (.not. allocated(text)) return
    text = text//c_null_char
    address = c_loc(text(1:1))
  end subroutine terminate

  integer(c_int) function load_file(model, request, path) result(status)
    class(tb_base), intent(inout) :: model
    type(tb_request), intent(inout), target :: request
    character(*), intent(in) :: path
    type(c_options) :: options

    call prepare(model, request, options)
    status = c_load(trim(path)//c_null_char, options, model%id)
  end function load_file

  integer(c_int) function load_bytes(model, request, bytes) result(status)
    class(tb_base), intent(inout) :: model
    type(tb_request), intent(inout), target :: request
    integer(c_int8_t), intent(in) :: bytes(:)
    type(c_options) :: options

    call prepare(model, request, options)
    status = c_load_bytes(bytes, size(bytes, kind=c_size_t), options, model%id)
  end function load_bytes

  !> Fortran has one kind for int8 and uint8, so the module says which it means.
  subroutine tb_mark_unsigned(argument)
    type(tb_argument), intent(inout) :: argument

    argument%dtype = tb_uint8
  end subroutine tb_mark_unsigned

  integer(c_int) function tb_predict(model, arguments) result(status)
    class(tb_base), intent(in) :: model
    ! allow(assumed-size)
    type(tb_argument), intent(inout) :: arguments(*)

    status = c_predict(model%id, arguments, model%input_count, model%output_count)
  end function tb_predict

  !> All zero when no model is loaded.
  type(tb_stats) function stats(self, stat, errmsg)
    class(tb_base), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_stats) :: counts
    integer(c_int) :: status

    counts = c_stats(c_sizeof(counts), 0, 0, 0, 0, 0, 0, 0)
    status = 0
    if (self%id /= 0) status = c_model_stats(self%id, counts)
    stats = tb_stats(counts%calls, counts%bytes_borrowed, counts%bytes_copied_in, counts%bytes_copied_out, counts%arena_bytes, &
      counts%rows_skipped, counts%rows_rejected)
    call report(status, stat, errmsg)
  end function stats

  subroutine close_model(self)
    class(tb_base), intent(inout) :: self

    ! The only failure is that a copy of this handle closed the model already, and a second close is harmless.
    if (c_close(self%id) /= 0) self%id = 0
  end subroutine close_model
end module tensorbridge_generated
