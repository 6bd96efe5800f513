!> What generated modules are written in. Simulations do not use it, but released modules do: only add to it.
!> Nothing here has a default kind, as a generated module may be compiled with other defaults than this library.
module tensorbridge_generated
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_double, c_f_pointer, c_float, c_int, c_int8_t, c_int32_t, c_int64_t, &
    c_loc, c_null_char, c_ptr, c_size_t, c_sizeof
  use tensorbridge_arguments, only: tb_omit, tb_pass, tb_pass_number
  use tensorbridge_c, only: c_array, c_call, c_close, c_describe, c_free, c_gradient, c_load, c_model_stats, c_optimizer, &
    c_options, c_predict, c_record, c_save, c_set_optimizer, c_strlen, c_update, tb_argument, tb_bool, tb_complex64, &
    tb_complex128, tb_float32, tb_float64, tb_int8, tb_int16, tb_int32, tb_int64, tb_uint8
  use tensorbridge_errors, only: report, tb_get_message, tb_stop
  use tensorbridge_requests, only: count_from, prepare, tb_request
  implicit none
  private

  public :: tb_base, tb_request, tb_argument, tb_stats, tb_load, tb_pass, tb_mark_unsigned, tb_predict, tb_get_message, tb_stop
  public :: tb_bool, tb_complex64, tb_complex128, tb_float32, tb_float64, tb_int8, tb_int16, tb_int32, tb_int64, tb_uint8
  public :: tb_trainable, tb_call, tb_omit, tb_pass_number, tb_set_bounds

  !> C's tb_entry.
  integer(c_int32_t), parameter, public :: tb_prediction = 0, tb_tangent = 1, tb_adjoint = 2, tb_jacobian = 3, tb_backward = 4, &
    tb_train = 5
  integer(c_int64_t), parameter, public :: tb_batch = -1000000  !< C's TB_BATCH

  !> Totals since `load`, over all threads; `arena_bytes` is the scratch memory held now.
  type :: tb_stats
    integer(c_int64_t) :: calls = 0, bytes_borrowed = 0, bytes_copied_in = 0, bytes_copied_out = 0, arena_bytes = 0
    integer(c_int64_t) :: rows_skipped = 0, rows_rejected = 0
  end type tb_stats

  !> The parent of every generated type.
  type, abstract :: tb_base
    private
    integer(c_int64_t) :: id = 0
    integer(c_size_t) :: input_count = 0, output_count = 0  !< of arguments
    logical(c_bool) :: same_axes = .false.
    logical(c_bool) :: padding(7) = .false.  !< which -fpack-derived would otherwise drop
  contains
    procedure :: describe, record, rejections, stats
    procedure :: save => save_model
    procedure :: close => close_model
  end type tb_base

  !> The parent of those that are generated with --trainable.
  type, abstract, extends(tb_base) :: tb_trainable
  contains
    procedure :: set_optimizer, update
    generic :: gradient => gradient_real32, gradient_real64
    procedure, private :: gradient_real32, gradient_real64
  end type tb_trainable

  interface tb_load
    module procedure load_file, load_bytes
  end interface tb_load

contains

  recursive integer(c_int) function load_file(model, request, path) result(status)
    class(tb_base), intent(inout) :: model
    type(tb_request), intent(inout), target :: request
    character(*), intent(in) :: path

    status = load_bytes(model, request, transfer(trim(path)//c_null_char, [0_c_int8_t]), are_a_path=.true.)
  end function load_file

  recursive integer(c_int) function load_bytes(model, request, bytes, are_a_path) result(status)
    class(tb_base), intent(inout) :: model
    type(tb_request), intent(inout), target :: request
    integer(c_int8_t), intent(in) :: bytes(:)
    logical, intent(in), optional :: are_a_path
    type(c_options) :: options

    call prepare(request, options)
    model%input_count = max(options%input_count, options%input_field_count)
    model%output_count = max(options%output_count, options%output_field_count)
    model%same_axes = .not. request%reversed_axes
    status = c_load(bytes, merge(-1_c_int64_t, size(bytes, kind=c_int64_t), present(are_a_path)), options, model%id)
  end function load_bytes

  !> Fortran has one kind for int8 and uint8, so the module says which it means.
  recursive subroutine tb_mark_unsigned(argument)
    type(tb_argument), intent(inout) :: argument

    argument%dtype = tb_uint8
  end subroutine tb_mark_unsigned

  recursive integer(c_int) function tb_predict(model, arguments) result(status)
    class(tb_base), intent(in) :: model
    ! allow(assumed-size)
    type(tb_argument), intent(inout) :: arguments(*)

    status = c_predict(model%id, arguments, model%input_count, model%output_count)
  end function tb_predict

  !> core/fortran.c gives the order of the arguments.
  recursive integer(c_int) function tb_call(model, entry_code, arguments) result(status)
    class(tb_base), intent(in) :: model
    integer(c_int32_t), intent(in) :: entry_code
    type(tb_argument), intent(inout), contiguous :: arguments(:)

    status = c_call(model%id, entry_code, arguments, size(arguments, kind=c_size_t), model%input_count, model%output_count, &
      model%same_axes)
  end function tb_call

  recursive integer(c_int) function tb_set_bounds(model, arguments) result(status)
    class(tb_base), intent(in) :: model
    type(tb_argument), intent(inout), contiguous :: arguments(:)

    status = tb_call(model, -1_c_int32_t, arguments)
  end function tb_set_bounds

  !> Makes one call in `every` append its rows to an .npy file for each tensor, until they hold `most` rows.
  recursive subroutine record(self, folder, every, most, stat, errmsg)
    class(tb_base), intent(in) :: self
    character(*), intent(in) :: folder
    class(*), intent(in), optional :: every, most
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(c_record(self%id, trim(folder)//c_null_char, count_from(every, 1_c_int64_t), count_from(most, -1_c_int64_t)), &
      stat, errmsg)
  end subroutine record

  !> C takes -1 for the default, so a negative number becomes one that it refuses.
  recursive real(c_double) function setting(given)
    class(*), intent(in), optional :: given

    setting = -1
    if (.not. present(given)) return
    select type (given)
    type is (real(c_float))
      setting = given
    type is (real(c_double))
      setting = given
    class default
      setting = real(count_from(given, 0_c_int64_t), c_double)
    end select
    if (transfer(setting, 0_c_int64_t) == transfer(-1.0_c_double, 0_c_int64_t)) setting = -2
  end function setting

  recursive subroutine set_optimizer(self, name, rate, weight_decay, momentum, beta1, beta2, epsilon, stat, errmsg, clip)
    class(tb_trainable), intent(in) :: self
    character(*), intent(in) :: name
    class(*), intent(in), optional :: rate, weight_decay, momentum, beta1, beta2, epsilon, clip
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(len_trim(name) + 1, c_char), target :: text
    type(c_optimizer) :: optimizer

    text = trim(name)//c_null_char
    optimizer = c_optimizer(c_sizeof(optimizer), c_loc(text(1:1)), setting(rate), setting(weight_decay), setting(momentum), &
      setting(beta1), setting(beta2), setting(epsilon), setting(clip))
    call report(c_set_optimizer(self%id, optimizer), stat, errmsg)
  end subroutine set_optimizer

  recursive subroutine gradient_real32(self, g, stat, errmsg)
    class(tb_trainable), intent(in) :: self
    real(c_float), pointer, intent(out) :: g(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_array) :: view
    integer(c_int) :: status

    nullify(g)
    status = c_gradient(self%id, tb_float32, view)
    if (status == 0) call c_f_pointer(view%data, g, view%shape(:1))
    call report(status, stat, errmsg)
  end subroutine gradient_real32

  recursive subroutine gradient_real64(self, g, stat, errmsg)
    class(tb_trainable), intent(in) :: self
    real(c_double), pointer, intent(out) :: g(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_array) :: view
    integer(c_int) :: status

    nullify(g)
    status = c_gradient(self%id, tb_float64, view)
    if (status == 0) call c_f_pointer(view%data, g, view%shape(:1))
    call report(status, stat, errmsg)
  end subroutine gradient_real64

  recursive subroutine update(self, stat, errmsg)
    class(tb_trainable), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(c_update(self%id), stat, errmsg)
  end subroutine update

  recursive subroutine save_model(self, path, stat, errmsg)
    class(tb_base), intent(in) :: self
    character(*), intent(in) :: path
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(c_save(self%id, trim(path)//c_null_char), stat, errmsg)
  end subroutine save_model

  !> Leaves out the last line's end, as `print` adds one.
  recursive integer(c_int) function fetch_text(model, lists_rejections, text) result(status)
    class(tb_base), intent(in) :: model
    logical(c_bool), intent(in) :: lists_rejections
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    type(c_ptr) :: address

    text = ''
    status = c_describe(model%id, lists_rejections, address)
    if (status /= 0) return
    call c_f_pointer(address, letters, [c_strlen(address)])
    if (size(letters) > 0) text = transfer(letters, repeat(' ', size(letters)))
    text = text(:verify(text, new_line(text), back=.true.))
    call c_free(address)
  end function fetch_text

  !> Where the model is from, what it states of itself, and what it runs on.
  recursive function describe(self, stat, errmsg) result(text)
    class(tb_base), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: text

    call report(fetch_text(self, .false._c_bool, text), stat, errmsg)
  end function describe

  !> A line for each argument and element that has been out of bounds since `load`.
  recursive function rejections(self, stat, errmsg) result(text)
    class(tb_base), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: text

    call report(fetch_text(self, .true._c_bool, text), stat, errmsg)
  end function rejections

  !> All zero when no model is loaded.
  recursive type(tb_stats) function stats(self, stat, errmsg)
    class(tb_base), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: counts(8)
    integer(c_int) :: status

    counts = [c_sizeof(counts), spread(0_c_int64_t, 1, 7)]
    status = 0
    if (self%id /= 0) status = c_model_stats(self%id, counts)
    stats = transfer(counts(2:), stats)
    call report(status, stat, errmsg)
  end function stats

  recursive subroutine close_model(self)
    class(tb_base), intent(inout) :: self

    ! The only failure is that a copy of this handle closed the model already, and a second close is harmless.
    if (c_close(self%id) /= 0) self%id = 0
  end subroutine close_model
end module tensorbridge_generated
