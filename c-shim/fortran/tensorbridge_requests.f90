!> What a generated module asks of `load`.
module tensorbridge_requests
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_funptr, c_int, c_int32_t, c_int64_t, c_loc, c_null_char, c_null_ptr, &
    c_ptr, c_size_t, c_sizeof
  use tensorbridge_c, only: c_field, c_options, c_ranks, c_spec
  implicit none
  private

  public :: tb_request, count_from, prepare

  !> A signature, and the options of one `load`. The compiler must add no padding, which -fpack-derived would drop.
  type :: tb_request
    integer(c_int64_t) :: threads = 1
    logical(c_bool) :: independent_rows = .false., zero_copy = .false., reversed_axes = .true.
    logical(c_bool), private :: padding(5) = .false.
    character(:, c_char), allocatable :: signature, tags, device
    integer(c_int64_t), allocatable :: seed
    integer(c_size_t), private :: input_count = 0
    type(c_spec), allocatable, private :: specs(:)
    character(:, c_char), allocatable, private :: names  !< each ends with a null
    character(:, c_char), allocatable, private :: paths, unit_texts  !< likewise
    type(c_ptr), allocatable, private :: operators(:), units(:)
    type(c_ranks), allocatable, private :: ranks
    type(c_field), allocatable, private :: fields(:)
    integer(c_size_t), allocatable, private :: owners(:)  !< each field's index in `specs`
    character(:, c_char), allocatable, private :: field_names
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

    if (.not. allocated(self%specs)) then
      allocate(self%specs(0), self%fields(0), self%owners(0))
      self%names = ''
      self%field_names = ''
      self%unit_texts = ''
    end if
    spec%dtype = dtype
    spec%rank = size(extents)
    spec%shape(:size(extents)) = extents
    self%specs = [self%specs, spec]
    self%names = self%names//name//c_null_char
    if (present(units)) self%unit_texts = self%unit_texts//units
    self%unit_texts = self%unit_texts//c_null_char
  end subroutine add_output

  !> A field of the tensor that was added last, as in C's tb_field. Either every tensor has fields, or none has.
  recursive subroutine add_field(self, name, axis, width, from_one)
    class(tb_request), intent(inout) :: self
    character(*), intent(in) :: name
    class(*), intent(in), optional :: axis, width
    logical(c_bool), intent(in), optional :: from_one
    type(c_field) :: field

    field = c_field(c_null_ptr, c_null_ptr, count_from(width, 0_c_int64_t), int(count_from(axis, -1_c_int64_t)), .false.)
    if (present(from_one)) field%from_one = from_one
    self%fields = [self%fields, field]
    self%owners = [self%owners, size(self%specs, kind=c_size_t)]
    self%field_names = self%field_names//name//c_null_char
  end subroutine add_field

  recursive subroutine set_operators(self, paths)
    class(tb_request), intent(inout) :: self
    character(*), intent(in) :: paths(:)
    integer :: i

    self%operators = [(c_null_ptr, i = 1, size(paths))]
    self%paths = ''
    do i = 1, size(paths)
      self%paths = self%paths//trim(paths(i))//c_null_char
    end do
  end subroutine set_operators

  !> The functions are those of C's tb_ranks, in its order.
  recursive subroutine set_ranks(self, comm, functions)
    class(tb_request), intent(inout) :: self
    integer(c_int), intent(in) :: comm
    type(c_funptr), intent(in) :: functions(5)

    self%ranks = c_ranks(comm, functions)
  end subroutine set_ranks

  !> The address of the text at `start`, which then moves past its null.
  recursive type(c_ptr) function next_text(texts, start)
    character(*, c_char), intent(in), target :: texts
    integer, intent(inout) :: start

    next_text = c_loc(texts(start:start))
    start = start + index(texts(start:), c_null_char)
  end function next_text

  !> Makes options that point into `request`, whose texts get a null at their end.
  recursive subroutine prepare(request, options)
    type(tb_request), intent(inout), target :: request
    type(c_options), intent(out) :: options
    integer :: i, start

    start = 1
    do i = 1, size(request%specs)
      request%specs(i)%name = next_text(request%names, start)
    end do
    request%units = [(c_null_ptr, i = 1, size(request%specs))]
    start = 1
    do i = 1, size(request%units)
      if (request%unit_texts(start:start) /= c_null_char) request%units(i) = c_loc(request%unit_texts(start:start))
      start = start + index(request%unit_texts(start:), c_null_char)
    end do
    options%input_units = c_loc(request%units(1))
    options%output_units = c_loc(request%units(request%input_count + 1))
    if (allocated(request%ranks)) options%ranks = c_loc(request%ranks)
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
    if (size(request%fields) == 0) return
    start = 1
    do i = 1, size(request%fields)
      request%fields(i)%name = next_text(request%field_names, start)
      request%fields(i)%tensor = request%specs(request%owners(i))%name
    end do
    options%input_field_count = count(request%owners <= request%input_count)
    options%output_field_count = size(request%fields) - options%input_field_count
    options%input_fields = c_loc(request%fields(1))
    options%output_fields = c_loc(request%fields(options%input_field_count + 1))
  end subroutine prepare

  recursive subroutine terminate(text, address)
    character(:, c_char), allocatable, intent(inout), target :: text
    type(c_ptr), intent(out) :: address

    address = c_null_ptr
    if (.not. allocated(text)) return
    text = text//c_null_char
    address = c_loc(text(1:1))
  end subroutine terminate
end module tensorbridge_requests
