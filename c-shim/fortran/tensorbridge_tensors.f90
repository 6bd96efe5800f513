!> Tensors that own their memory.
module tensorbridge_tensors
  use, intrinsic :: iso_c_binding, only: c_bool, c_int, c_int32_t, c_int64_t, c_loc, c_null_ptr, c_ptr
  use tensorbridge_c, only: c_array, c_from_array, c_from_dlpack, c_from_legacy_dlpack, c_release, c_to_dlpack, &
    c_to_legacy_dlpack, c_view, tb_argument
  use tensorbridge_errors, only: report
  implicit none
  private

  public :: tb_tensor, pass_tensor, typed_view

  logical(c_bool), parameter :: for_reading = .false.
  integer(c_int32_t), parameter :: any_type = 0

  !> A checked handle. Assignment copies the handle and not the memory, and nothing is released until you say so.
  type :: tb_tensor
    private
    integer(c_int64_t) :: id = 0
  contains
    procedure :: extents, clone, release
    procedure :: to_dlpack, to_legacy_dlpack, from_dlpack, from_legacy_dlpack
  end type tb_tensor

contains

  !> The shape, with the model's last axis first.
  recursive function extents(self, stat, errmsg)
    class(tb_tensor), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t), allocatable :: extents(:)
    type(c_array) :: view
    integer(c_int) :: status

    status = c_view(self%id, for_reading, any_type, 0, view)
    if (status /= 0) view%rank = 0
    extents = view%shape(view%rank:1:-1)
    call report(status, stat, errmsg)
  end function extents

  !> Fills `copy` with a contiguous, writable copy, and releases what it held.
  recursive subroutine clone(self, copy, stat, errmsg)
    class(tb_tensor), intent(in) :: self
    type(tb_tensor), intent(inout) :: copy
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_array) :: view
    integer(c_int) :: status

    status = c_view(self%id, for_reading, any_type, 0, view)
    if (status == 0) status = c_from_array(view, copy%id)
    call report(status, stat, errmsg)
  end subroutine clone

  recursive subroutine release(self, stat, errmsg)
    class(tb_tensor), intent(inout) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(c_release(self%id), stat, errmsg)
  end subroutine release

  !> Hands the memory over as a DLManagedTensorVersioned, and leaves this tensor empty.
  recursive subroutine to_dlpack(self, dlpack, stat, errmsg)
    class(tb_tensor), intent(inout) :: self
    type(c_ptr), intent(out) :: dlpack
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    dlpack = c_null_ptr
    call report(c_to_dlpack(self%id, dlpack), stat, errmsg)
  end subroutine to_dlpack

  !> The same, as a DLManagedTensor.
  recursive subroutine to_legacy_dlpack(self, dlpack, stat, errmsg)
    class(tb_tensor), intent(inout) :: self
    type(c_ptr), intent(out) :: dlpack
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    dlpack = c_null_ptr
    call report(c_to_legacy_dlpack(self%id, dlpack), stat, errmsg)
  end subroutine to_legacy_dlpack

  !> Adopts a DLManagedTensorVersioned, whose deleter then runs at the release.
  recursive subroutine from_dlpack(self, dlpack, stat, errmsg)
    class(tb_tensor), intent(inout) :: self
    type(c_ptr), intent(in) :: dlpack
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(c_from_dlpack(dlpack, self%id), stat, errmsg)
  end subroutine from_dlpack

  !> The same, for a DLManagedTensor.
  recursive subroutine from_legacy_dlpack(self, dlpack, stat, errmsg)
    class(tb_tensor), intent(inout) :: self
    type(c_ptr), intent(in) :: dlpack
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(c_from_legacy_dlpack(dlpack, self%id), stat, errmsg)
  end subroutine from_legacy_dlpack

  recursive subroutine pass_tensor(tensor, argument)
    type(tb_tensor), intent(in), target :: tensor
    type(tb_argument), intent(out) :: argument

    argument%rank = 0
    argument%tensor = c_loc(tensor%id)
  end subroutine pass_tensor

  !> Describes the tensor for a pointer of that type and rank, with the model's last axis first.
  recursive integer(c_int) function typed_view(tensor, writable, dtype, rank, view) result(status)
    type(tb_tensor), intent(in) :: tensor
    logical(c_bool), intent(in) :: writable
    integer(c_int32_t), intent(in) :: dtype, rank
    type(c_array), intent(out) :: view

    status = c_view(tensor%id, writable, dtype, rank, view)
    if (status == 0) view%shape(:rank) = view%shape(rank:1:-1)
  end function typed_view
end module tensorbridge_tensors
