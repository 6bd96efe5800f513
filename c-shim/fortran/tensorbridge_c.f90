!> The C library, as Fortran sees it. tensorbridge.h and core/fortran.c describe each item.
!> A handle is a struct of one 64-bit integer, which is passed as that integer is.
module tensorbridge_c
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_double, c_funptr, c_int, c_int8_t, c_int32_t, c_int64_t, c_null_ptr, &
    c_ptr, c_size_t
  implicit none
  private

  public :: c_array, c_spec, c_field, c_options, c_optimizer, c_ranks, tb_argument
  public :: c_error_message, c_strlen, c_allocate, c_deallocate
  public :: c_load, c_close, c_predict, c_model_stats, c_describe, c_free
  public :: c_call, c_record, c_set_optimizer, c_gradient, c_update, c_save
  public :: c_view, c_from_array, c_release
  public :: c_to_dlpack, c_to_legacy_dlpack, c_from_dlpack, c_from_legacy_dlpack

  integer, parameter, public :: max_rank = 7
  integer(c_int32_t), parameter, public :: tb_float32 = 1, tb_float64 = 2, tb_int8 = 3, tb_int16 = 4, tb_int32 = 5, &
    tb_int64 = 6, tb_uint8 = 7, tb_bool = 8, tb_complex64 = 9, tb_complex128 = 10, tb_logical32 = 101, tb_logical64 = 102, &
    tb_unused = -1

  type, bind(c) :: c_array
    type(c_ptr) :: data
    integer(c_int32_t) :: dtype, rank
    integer(c_int64_t) :: shape(max_rank), strides(max_rank)
  end type c_array

  !> Laid out as C's tb_argument, with the address of each axis's second element in place of its stride.
  type, bind(c) :: tb_argument
    type(c_ptr) :: data
    integer(c_int32_t) :: dtype, rank
    integer(c_int64_t) :: shape(max_rank)
    type(c_ptr) :: neighbours(max_rank)
    type(c_ptr) :: tensor
  end type tb_argument

  type, bind(c) :: c_spec
    type(c_ptr) :: name = c_null_ptr
    integer(c_int32_t) :: dtype = 0, rank = 0
    integer(c_int64_t) :: shape(max_rank) = 0
  end type c_spec

  type, bind(c) :: c_field
    type(c_ptr) :: name, tensor
    integer(c_int64_t) :: width
    integer(c_int32_t) :: axis
    logical(c_bool) :: from_one
  end type c_field

  type, bind(c) :: c_optimizer
    integer(c_size_t) :: size
    type(c_ptr) :: name
    real(c_double) :: rate, weight_decay, momentum, beta1, beta2, epsilon, clip
  end type c_optimizer

  type, bind(c) :: c_ranks
    integer(c_int) :: comm
    type(c_funptr) :: functions(5)
  end type c_ranks

  type, bind(c) :: c_options
    integer(c_size_t) :: size
    type(c_ptr) :: inputs
    integer(c_size_t) :: input_count
    type(c_ptr) :: outputs
    integer(c_size_t) :: output_count
    type(c_ptr) :: signature, tags
    integer(c_int64_t) :: threads
    logical(c_bool) :: independent_rows, zero_copy, reversed_axes
    integer(c_int64_t) :: seed = 0
    logical(c_bool) :: has_seed
    type(c_ptr) :: device, operators = c_null_ptr
    integer(c_size_t) :: operator_count
    type(c_ptr) :: input_fields = c_null_ptr
    integer(c_size_t) :: input_field_count = 0
    type(c_ptr) :: output_fields = c_null_ptr
    integer(c_size_t) :: output_field_count = 0
    type(c_ptr) :: input_units, output_units
    type(c_ptr) :: ranks = c_null_ptr
  end type c_options

  interface
    type(c_ptr) function c_error_message() bind(c, name='tb_error_message')
      import
      implicit none
    end function c_error_message

    integer(c_size_t) function c_strlen(text) bind(c, name='strlen')
      import
      implicit none
      type(c_ptr), value :: text
    end function c_strlen

    integer(c_int) function c_allocate(dtype, rank, extents, are_whole, memory) bind(c, name='tb_internal_allocate')
      import
      implicit none
      integer(c_int32_t), value :: dtype, rank
      ! allow(assumed-size)
      integer(c_int64_t), intent(in) :: extents(*)
      logical(c_bool), value :: are_whole
      type(c_ptr), intent(out) :: memory
    end function c_allocate

    integer(c_int) function c_deallocate(memory) bind(c, name='tb_internal_deallocate')
      import
      implicit none
      type(c_ptr), value :: memory
    end function c_deallocate

    integer(c_int) function c_load(source, count, options, model) bind(c, name='tb_internal_load')
      import
      implicit none
      ! allow(assumed-size)
      integer(c_int8_t), intent(in) :: source(*)
      integer(c_int64_t), value :: count
      type(c_options), intent(in) :: options
      integer(c_int64_t), intent(inout) :: model
    end function c_load

    integer(c_int) function c_close(model) bind(c, name='tb_model_close')
      import
      implicit none
      integer(c_int64_t), intent(inout) :: model
    end function c_close

    integer(c_int) function c_predict(model, arguments, input_count, output_count) bind(c, name='tb_internal_predict')
      import
      implicit none
      integer(c_int64_t), value :: model
      ! allow(assumed-size)
      type(tb_argument), intent(inout) :: arguments(*)
      integer(c_size_t), value :: input_count, output_count
    end function c_predict

    integer(c_int) function c_call(model, entry_code, arguments, count, inputs, outputs, same_axes) &
      bind(c, name='tb_internal_call')
      import
      implicit none
      integer(c_int64_t), value :: model
      integer(c_int32_t), value :: entry_code
      ! allow(assumed-size)
      type(tb_argument), intent(inout) :: arguments(*)
      integer(c_size_t), value :: count, inputs, outputs
      logical(c_bool), value :: same_axes
    end function c_call

    integer(c_int) function c_record(model, folder, every, most) bind(c, name='tb_model_record')
      import
      implicit none
      integer(c_int64_t), value :: model
      ! allow(assumed-size)
      character(kind=c_char), intent(in) :: folder(*)
      integer(c_int64_t), value :: every, most
    end function c_record

    integer(c_int) function c_set_optimizer(model, optimizer) bind(c, name='tb_model_set_optimizer')
      import
      implicit none
      integer(c_int64_t), value :: model
      type(c_optimizer), intent(in) :: optimizer
    end function c_set_optimizer

    integer(c_int) function c_gradient(model, dtype, view) bind(c, name='tb_internal_gradient')
      import
      implicit none
      integer(c_int64_t), value :: model
      integer(c_int32_t), value :: dtype
      type(c_array), intent(out) :: view
    end function c_gradient

    integer(c_int) function c_update(model) bind(c, name='tb_model_update')
      import
      implicit none
      integer(c_int64_t), value :: model
    end function c_update

    integer(c_int) function c_save(model, path) bind(c, name='tb_model_save')
      import
      implicit none
      integer(c_int64_t), value :: model
      ! allow(assumed-size)
      character(kind=c_char), intent(in) :: path(*)
    end function c_save

    integer(c_int) function c_model_stats(model, stats) bind(c, name='tb_model_stats')
      import
      implicit none
      integer(c_int64_t), value :: model
      integer(c_int64_t), intent(inout) :: stats(8)  !< the struct's size, and then its counts
    end function c_model_stats

    integer(c_int) function c_describe(model, lists_rejections, text) bind(c, name='tb_internal_describe')
      import
      implicit none
      integer(c_int64_t), value :: model
      logical(c_bool), value :: lists_rejections
      type(c_ptr), intent(out) :: text
    end function c_describe

    subroutine c_free(memory) bind(c, name='tb_free')
      import
      implicit none
      type(c_ptr), value :: memory
    end subroutine c_free

    integer(c_int) function c_view(tensor, writable, dtype, rank, view) bind(c, name='tb_internal_view')
      import
      implicit none
      integer(c_int64_t), value :: tensor
      logical(c_bool), value :: writable
      integer(c_int32_t), value :: dtype, rank
      type(c_array), intent(out) :: view
    end function c_view

    integer(c_int) function c_from_array(source, tensor) bind(c, name='tb_tensor_from_array')
      import
      implicit none
      type(c_array), intent(in) :: source
      integer(c_int64_t), intent(inout) :: tensor
    end function c_from_array

    integer(c_int) function c_to_dlpack(tensor, managed) bind(c, name='tb_tensor_to_dlpack')
      import
      implicit none
      integer(c_int64_t), intent(inout) :: tensor
      type(c_ptr), intent(inout) :: managed
    end function c_to_dlpack

    integer(c_int) function c_from_dlpack(managed, tensor) bind(c, name='tb_tensor_from_dlpack')
      import
      implicit none
      type(c_ptr), value :: managed
      integer(c_int64_t), intent(inout) :: tensor
    end function c_from_dlpack
  end interface

  procedure(c_close), bind(c, name='tb_tensor_release') :: c_release
  procedure(c_to_dlpack), bind(c, name='tb_tensor_to_legacy_dlpack') :: c_to_legacy_dlpack
  procedure(c_from_dlpack), bind(c, name='tb_tensor_from_legacy_dlpack') :: c_from_legacy_dlpack
end module tensorbridge_c
