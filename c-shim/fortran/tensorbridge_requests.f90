!> What a generated module asks of `load`.
module tensorbridge_requests
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_funptr, c_int, c_int32_t, c_int64_t, c_loc, c_null_char, c_null_ptr, &
    c_ptr, c_size_t, c_sizeof
  use tensorbridge_c, only: c_field, c_options, c_ranks, c_spec
  implicit none
  private

  public :: tb_request, count_from, prepare

  type :: c_text
    character(kind=c_char), allocatable :: letters(:)
  end type c_text

  !> A signature, and the options of one `load`. The compiler must add no padding, which -fpack-derived would drop.
  type :: tb_request
    integer(c_int64_t) :: threads = 1
    logical(c_bool) :: independent_rows = .false., zero_copy = .false., reversed_axes = .true.
    logical(c_bool), private :: padding(5) = .false.
    character(:, c_char), allocatable :: signature, tags, device
    integer(c_int64_t), allocatable :: seed
    integer(c_size_t), private :: input_count = 0, input_field_count = 0
    type(c_spec), allocatable, private :: specs(:)
    type(c_field), allocatable, private :: fields(:)
    type(c_ptr), allocatable, private :: operators(:), units(:)
    type(c_ranks), allocatable, private :: ranks
    type(c_text), allocatable, private :: texts(:)  !< what all those point to
  contains
    procedure :: add_input, add_output, add_field, set_operators, set_ranks
  end type tb_request

contains

  !> An integer of either usual kind, or `absent`; and below -1 for one that is negative or of another type.
  recursive integer(c_int64_t) function count_from(given, absent) result(number)
    class(*), intent(in), optional :: given
    integer(c_int64_t), intent(in) :: absent

    number = absent
    if (.not. present(given)) return
    number = -1
    select type (given)
    type is (integer(c_int32_t))
      number = given
    type is (integer(c_int64_t))
      number = given
    end select
    if (number < 0) number = -2
  end function count_from

  !> A copy for C, at an address that holds as long as the request; or null.
  recursive type(c_ptr) function keep(self, text)
    class(tb_request), intent(inout), target :: self
    character(*), intent(in), optional :: text
    type(c_text), allocatable :: texts(:)
    integer :: i

    keep = c_null_ptr
    if (.not. present(text)) return
    allocate(texts(size(self%texts) + 1))
    do i = 1, size(self%texts)
      call move_alloc(self%texts(i)%letters, texts(i)%letters)
    end do
    texts(i)%letters = transfer(text//c_null_char, [c_null_char])
    call move_alloc(texts, self%texts)
    keep = c_loc(self%texts(i)%letters)
  end function keep

  !> `extents` are in the model's axis order, as in C's tb_spec. Inputs come before outputs.
  recursive subroutine add_input(self, name, dtype, extents, units)
    class(tb_request), intent(inout) :: self
    character(*), intent(in) :: name
    integer(c_int32_t), intent(in) :: dtype
    integer(c_int64_t), intent(in) :: extents(:)
    character(*), intent(in), optional :: units

    call self%add_output(name, dtype, extents, units)
    self%input_count = self%input_count + 1
  end subroutine add_input

  recursive subroutine add_output(self, name, dtype, extents, units)
    class(tb_request), intent(inout) :: self
    character(*), intent(in) :: name
    integer(c_int32_t), intent(in) :: dtype
    integer(c_int64_t), intent(in) :: extents(:)
    character(*), intent(in), optional :: units
    type(c_spec) :: spec
    type(c_ptr) :: kept_units

    if (.not. allocated(self%specs)) allocate(self%specs(0), self%fields(0), self%operators(0), self%units(0), self%texts(0))
    spec = c_spec(keep(self, name), dtype, size(extents))
    spec%shape(:size(extents)) = extents
    kept_units = keep(self, units)
    self%specs = [self%specs, spec]
    self%units = [self%units, kept_units]
  end subroutine add_output

  !> A field of the tensor that was added last, as in C's tb_field. Either every tensor has fields, or none has.
  recursive subroutine add_field(self, name, axis, width, from_one)
    class(tb_request), intent(inout) :: self
    character(*), intent(in) :: name
    class(*), intent(in), optional :: axis, width
    logical(c_bool), intent(in), optional :: from_one
    type(c_field) :: field

    field = c_field(keep(self, name), self%specs(size(self%specs))%name, count_from(width, 0_c_int64_t), &
      int(count_from(axis, -1_c_int64_t)), .false.)
    if (present(from_one)) field%from_one = from_one
    self%fields = [self%fields, field]
    if (size(self%specs) == self%input_count) self%input_field_count = size(self%fields)
  end subroutine add_field

  recursive subroutine set_operators(self, paths)
    class(tb_request), intent(inout) :: self
    character(*), intent(in) :: paths(:)
    integer :: i

    self%operators = [(c_null_ptr, i = 1, size(paths))]
    do i = 1, size(paths)
      self%operators(i) = keep(self, trim(paths(i)))
    end do
  end subroutine set_operators

  !> The functions are those of C's tb_ranks, in its order.
  recursive subroutine set_ranks(self, comm, functions)
    class(tb_request), intent(inout) :: self
    integer(c_int), intent(in) :: comm
    type(c_funptr), intent(in) :: functions(5)

    self%ranks = c_ranks(comm, functions)
  end subroutine set_ranks

  !> Makes options that point into `request`.
  recursive subroutine prepare(request, options)
    type(tb_request), intent(inout), target :: request
    type(c_options), intent(out) :: options

    options%size = c_sizeof(options)
    options%inputs = c_loc(request%specs(1))
    options%input_units = c_loc(request%units(1))
    options%input_count = request%input_count
    options%outputs = c_loc(request%specs(request%input_count + 1))
    options%output_units = c_loc(request%units(request%input_count + 1))
    options%output_count = size(request%specs) - request%input_count
    options%signature = keep(request, request%signature)
    options%tags = keep(request, request%tags)
    options%device = keep(request, request%device)
    options%threads = request%threads
    options%independent_rows = request%independent_rows
    options%zero_copy = request%zero_copy
    options%reversed_axes = request%reversed_axes
    options%has_seed = allocated(request%seed)
    if (allocated(request%seed)) options%seed = request%seed
    if (allocated(request%ranks)) options%ranks = c_loc(request%ranks)
    options%operator_count = size(request%operators)
    if (options%operator_count > 0) options%operators = c_loc(request%operators)
    if (size(request%fields) == 0) return
    options%input_fields = c_loc(request%fields(1))
    options%input_field_count = request%input_field_count
    options%output_fields = c_loc(request%fields(request%input_field_count + 1))
    options%output_field_count = size(request%fields) - request%input_field_count
  end subroutine prepare
end module tensorbridge_requests
