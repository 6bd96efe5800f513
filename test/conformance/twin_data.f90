!> The twin networks' inputs and Python's results. The first argument of the program is their folder.
module twin_data
  use, intrinsic :: iso_c_binding, only: c_float
  use checks, only: argument, check
  implicit none (type, external)
  private

  public :: rows, device, read_matrix, check_close

  integer, parameter :: rows = 10

contains

  !> Where the promises that also hold on a device are checked.
  function device() result(name)
    character(32) :: name

    call get_environment_variable('CONFORMANCE_DEVICE', name)
    if (name == '') name = 'cpu'
  end function device

  !> A float32 .npy file of `rows` rows, as Fortran sees the same memory.
  function read_matrix(name, width) result(values)
    character(*), intent(in) :: name
    integer, intent(in) :: width
    real(c_float) :: values(width, rows)
    integer, parameter :: header_bytes = 128
    integer :: unit

    open(newunit=unit, file=trim(argument(1))//'/'//name//'.npy', access='stream', action='read')
    read(unit, pos=header_bytes + 1) values
    close(unit)
  end function read_matrix

  subroutine check_close(got, expected, what)
    real(c_float), intent(in) :: got(:, :), expected(:, :)
    character(*), intent(in) :: what

    call check(all(shape(got) == shape(expected)), what//' has the right shape')
    call check(all(abs(got - expected) <= 1e-5 * maxval(abs(expected))), what//" has Python's numbers")
  end subroutine check_close
end module twin_data
