!> Staging 64 MiB, against plain Fortran that does the same. The model reads one element, so a call is its staging.
program staging
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use grid_mod, only: grid_model
  use measure, only: argument, median, milliseconds
  use same_mod, only: same_model
  implicit none (type, external)

  integer, parameter :: rounds = 21, elements = 8*1024*1024, widths(*) = [40, 128, 137, 2048]
  type(grid_model) :: grid
  type(same_model) :: same
  integer :: i

  call grid%load(argument(1))
  call same%load(argument(1))
  print '(a)', '| Staging 64 MiB | Width | Fortran, ms | tensorbridge, ms | Ratio |', '|---|--:|--:|--:|--:|'
  do i = 1, size(widths)
    call halo_section(widths(i), elements/widths(i))
    call same_axes_real64(widths(i), elements/widths(i))
    call same_axes_real32(widths(i), 2*elements/widths(i))
  end do

contains

  subroutine halo_section(width, rows)
    integer, intent(in) :: width, rows
    real(real64), allocatable :: field(:, :)
    real(real32), allocatable :: plain(:, :)
    real(real64) :: y(1, 1), clock(rounds, 3)
    integer :: round

    allocate(field(-1:width + 2, -1:rows + 2), plain(width, rows))
    call random_number(field)
    do round = 1, rounds
      clock(round, 1) = milliseconds()
      plain(:, :) = real(field(1:width, 1:rows), real32)
      clock(round, 2) = milliseconds()
      call grid%predict(field(1:width, 1:rows), y)
      clock(round, 3) = milliseconds()
    end do
    call report('real64 halo section', width, clock, real(y(1, 1), real32) - plain(1, 1))
  end subroutine halo_section

  subroutine same_axes_real64(width, rows)
    integer, intent(in) :: width, rows
    real(real64), allocatable :: q(:, :)
    real(real32), allocatable :: plain(:, :)
    real(real64) :: y(1, 1), clock(rounds, 3)
    integer :: round

    allocate(q(rows, width), plain(width, rows))
    call random_number(q)
    do round = 1, rounds
      clock(round, 1) = milliseconds()
      plain(:, :) = real(transpose(q), real32)
      clock(round, 2) = milliseconds()
      call same%predict(q, y)
      clock(round, 3) = milliseconds()
    end do
    call report('real64, same axes', width, clock, real(y(1, 1), real32) - plain(1, 1))
  end subroutine same_axes_real64

  subroutine same_axes_real32(width, rows)
    integer, intent(in) :: width, rows
    real(real32), allocatable :: q(:, :), plain(:, :)
    real(real32) :: y(1, 1)
    real(real64) :: clock(rounds, 3)
    integer :: round

    allocate(q(rows, width), plain(width, rows))
    call random_number(q)
    do round = 1, rounds
      clock(round, 1) = milliseconds()
      plain(:, :) = transpose(q)
      clock(round, 2) = milliseconds()
      call same%predict(q, y)
      clock(round, 3) = milliseconds()
    end do
    call report('real32, same axes', width, clock, y(1, 1) - plain(1, 1))
  end subroutine same_axes_real32

  subroutine report(what, width, clock, difference)
    character(*), intent(in) :: what
    integer, intent(in) :: width
    real(real64), intent(in) :: clock(:, :)
    real(real32), intent(in) :: difference
    real(real64) :: plain, ours

    if (abs(difference) > 0) error stop 'the two ways disagree'
    plain = median(clock(:, 2) - clock(:, 1))
    ours = median(clock(:, 3) - clock(:, 2))
    print '("| ", a, " | ", i0, 2(" | ", f0.1), " | ", f5.2, " |")', what, width, plain, ours, plain/ours
  end subroutine report
end program staging
