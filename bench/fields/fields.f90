!> `fields PLAN` times a call on real64 fields with halos, each way in turn, and gives the medians of their ratios.
!> `fields PLAN LEVELS` gives the memory that the call adds on a grid of so many levels.
program fields
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use chem_mod, only: chem_model
  use measure, only: argument, median, milliseconds, peak_mib, reset_peak, resident_mib
  use plain_mod, only: plain_model
  use same_mod, only: same_model
  implicit none

  integer, parameter :: nx = 128, ny = 128, rounds = 11
  integer, parameter :: by_hand = 1, whole = 2, sheet = 3, scattered = 4, flagging = 5, refusing = 6
  integer, parameter :: last_by_hand = 7, last = 8
  type(plain_model) :: plain
  type(chem_model) :: net, bounded
  type(same_model) :: same
  real(real64), allocatable :: T(:, :, :), p(:, :, :), Y(:, :, :, :), wdot(:, :, :, :), heat(:, :, :)
  real(real64), allocatable :: Y_last(:, :, :, :), wdot_last(:, :, :, :)
  real(real32), allocatable :: x(:, :), results(:, :)
  logical, allocatable :: in_sheet(:, :, :), at_random(:, :, :), ok(:, :, :)
  character(1000) :: levels
  integer :: nz

  nz = 64
  levels = argument(2)
  if (levels /= '') read(levels, *) nz
  allocate(T(0:nx + 1, 0:ny + 1, 0:nz + 1), Y(9, 0:nx + 1, 0:ny + 1, 0:nz + 1), source=0.5_real64)
  allocate(p, heat, source=T)
  allocate(wdot, source=Y)
  call net%load(argument(1))
  if (levels /= '') then
    call measure_memory()
  else
    call measure_times()
  end if

contains

  subroutine measure_memory()
    real(real64) :: before

    call reset_peak()
    before = resident_mib()
    call predict(net)
    print '(a, i0, a, t52, f6.2, a)', 'Extra memory, 128 x 128 x ', nz, ':', peak_mib() - before, ' MiB  (target: under 4)'
  end subroutine measure_memory

  subroutine measure_times()
    real(real64) :: times(rounds, last), start
    real(real64), allocatable :: packed(:, :, :, :)
    integer :: round, way, i, j, k

    call random_init(repeatable=.true., image_distinct=.false.)
    call random_number(T)
    call random_number(p)
    call random_number(Y)
    at_random = T(1:nx, 1:ny, 1:nz) < 0.1_real64
    ! A wrinkled flame, which lies across the lines of memory.
    in_sheet = reshape([(((abs(i - 64 - 30*sin(j/9.0)*cos(k/7.0)) < 6.4, i = 1, nx), j = 1, ny), k = 1, nz)], [nx, ny, nz])
    allocate(ok(nx, ny, nz), x(11, nx*ny*nz), results(10, nx*ny*nz))
    call plain%load(argument(1))
    call bounded%load(argument(1))
    call bounded%set_bounds(T_min=0.0, T_max=1.0, p_min=0.0, p_max=1.0, Y_min=spread(0.0, 1, 9), Y_max=spread(1.0, 1, 9))
    call run(by_hand)
    packed = wdot
    wdot(:, 1:nx, 1:ny, 1:nz) = 0
    call run(flagging)
    if (maxval(abs(packed - wdot)) > 0 .or. .not. all(ok)) error stop 'the two ways give different numbers'
    allocate(Y_last(0:nx + 1, 0:ny + 1, 0:nz + 1, 9))
    Y_last = reshape(Y, shape(Y_last), order=[4, 1, 2, 3])
    allocate(wdot_last, source=Y_last)
    call same%load(argument(1))
    call run(last)
    if (maxval(abs(wdot_last(1:nx, 1:ny, 1:nz, 9) - packed(9, 1:nx, 1:ny, 1:nz))) > 0) error stop 'the two orders differ'
    do round = 1, rounds
      do way = by_hand, last
        start = milliseconds()
        call run(way)
        times(round, way) = milliseconds() - start
      end do
    end do
    print '(a, t52, f6.1, a, f5.1, a)', 'On fields:', median(times(:, whole)), ' ms, and by hand ', median(times(:, by_hand)), ' ms'
    call show('Times as fast as by hand:', times(:, by_hand)/times(:, whole), '1.3')
    call show('The same, with the species last:', times(:, last_by_hand)/times(:, last), '1.3')
    call show('Share of the time, for a sheet of 10% of the cells:', times(:, sheet)/times(:, whole), 'at most 0.25')
    call show('Share of the time, for 10% of the cells at random:', times(:, scattered)/times(:, whole), 'at most 0.25')
    call show('Time with bounds on every input, and valid:', times(:, flagging)/times(:, whole), 'under 1.10')
    call show('Time with those bounds, and no valid:', times(:, refusing)/times(:, whole), 'under 1.15')
  end subroutine measure_times

  subroutine show(label, ratios, wanted)
    character(*), intent(in) :: label, wanted
    real(real64), intent(in) :: ratios(:)

    print '(a, t52, f6.2, 3a)', label, median(ratios), '      (target: ', wanted, ')'
  end subroutine show

  subroutine run(way)
    integer, intent(in) :: way

    select case (way)
    case (by_hand)
      call pack_predict_unpack(T, p, Y, wdot, heat, x, results)
    case (whole)
      call predict(net)
    case (sheet)
      call predict(net, where=in_sheet)
    case (scattered)
      call predict(net, where=at_random)
    case (flagging)
      call predict(bounded, valid=ok)
    case (last_by_hand)
      call pack_predict_unpack_last(T, p, Y_last, wdot_last, heat, x, results)
    case (last)
      call same%predict(T=T(1:nx, 1:ny, 1:nz), p=p(1:nx, 1:ny, 1:nz), Y=Y_last(1:nx, 1:ny, 1:nz, :), &
        wdot=wdot_last(1:nx, 1:ny, 1:nz, :), heat=heat(1:nx, 1:ny, 1:nz))
    case default
      call predict(bounded)
    end select
  end subroutine run

  subroutine predict(model, where, valid)
    type(chem_model), intent(in) :: model
    logical, intent(in), optional :: where(:, :, :)
    logical, intent(inout), optional :: valid(:, :, :)

    call model%predict(T=T(1:nx, 1:ny, 1:nz), p=p(1:nx, 1:ny, 1:nz), Y=Y(:, 1:nx, 1:ny, 1:nz), &
      wdot=wdot(:, 1:nx, 1:ny, 1:nz), heat=heat(1:nx, 1:ny, 1:nz), where=where, valid=valid)
  end subroutine predict

  !> With explicit shapes, and matrices that are kept between calls, so that the compiler does its best.
  subroutine pack_predict_unpack(T, p, Y, wdot, heat, x, results)
    real(real64), intent(in) :: T(0:nx + 1, 0:ny + 1, 0:nz + 1), p(0:nx + 1, 0:ny + 1, 0:nz + 1), Y(9, 0:nx + 1, 0:ny + 1, 0:nz + 1)
    real(real64), intent(inout) :: wdot(9, 0:nx + 1, 0:ny + 1, 0:nz + 1), heat(0:nx + 1, 0:ny + 1, 0:nz + 1)
    real(real32), intent(inout) :: x(11, nx*ny*nz), results(10, nx*ny*nz)
    integer :: i, j, k, n

    do k = 1, nz
      do j = 1, ny
        do i = 1, nx
          n = i + nx*(j - 1 + ny*(k - 1))
          x(1, n) = real(T(i, j, k), real32)
          x(2, n) = real(p(i, j, k), real32)
          x(3:11, n) = real(Y(:, i, j, k), real32)
        end do
      end do
    end do
    call plain%predict(x=x, y=results)
    do k = 1, nz
      do j = 1, ny
        do i = 1, nx
          n = i + nx*(j - 1 + ny*(k - 1))
          wdot(:, i, j, k) = results(1:9, n)
          heat(i, j, k) = results(10, n)
        end do
      end do
    end do
  end subroutine pack_predict_unpack

  subroutine pack_predict_unpack_last(T, p, Y, wdot, heat, x, results)
    real(real64), intent(in) :: T(0:nx + 1, 0:ny + 1, 0:nz + 1), p(0:nx + 1, 0:ny + 1, 0:nz + 1), Y(0:nx + 1, 0:ny + 1, 0:nz + 1, 9)
    real(real64), intent(inout) :: wdot(0:nx + 1, 0:ny + 1, 0:nz + 1, 9), heat(0:nx + 1, 0:ny + 1, 0:nz + 1)
    real(real32), intent(inout) :: x(11, nx*ny*nz), results(10, nx*ny*nz)
    integer :: i, j, k, n

    do k = 1, nz
      do j = 1, ny
        do i = 1, nx
          n = i + nx*(j - 1 + ny*(k - 1))
          x(1, n) = real(T(i, j, k), real32)
          x(2, n) = real(p(i, j, k), real32)
          x(3:11, n) = real(Y(i, j, k, :), real32)
        end do
      end do
    end do
    call plain%predict(x=x, y=results)
    do k = 1, nz
      do j = 1, ny
        do i = 1, nx
          n = i + nx*(j - 1 + ny*(k - 1))
          wdot(i, j, k, :) = results(1:9, n)
          heat(i, j, k) = results(10, n)
        end do
      end do
    end do
  end subroutine pack_predict_unpack_last
end program fields
