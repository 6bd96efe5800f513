!> What holds for the host's threads, traps and memory, on any back end.
module host_promises
  use, intrinsic :: ieee_exceptions, only: ieee_get_flag, ieee_get_halting_mode, ieee_set_flag, ieee_set_halting_mode, &
    ieee_usual
  use, intrinsic :: iso_c_binding, only: c_float
  use omp_lib, only: omp_get_max_threads, omp_set_num_threads
  use checks, only: check
  use tensorbridge, only: tb_stats
  use twin_data, only: check_close, device, read_matrix, rows
  use twin_mod, only: twin_model
  implicit none (type, external)
  private

  public :: one_thread, openmp, traps, steady_memory

  !> Enough rows for a runtime to share them between threads.
  integer, parameter :: repeats = 4000

contains

  !> A number from /proc/self/status.
  integer function process_status(key) result(number)
    character(*), intent(in) :: key
    character(200) :: line
    integer :: unit

    open(newunit=unit, file='/proc/self/status', action='read')
    line = ''
    do while (index(line, key) /= 1)
      read(unit, '(a)') line
    end do
    read(line(len(key) + 2:), *) number
    close(unit)
  end function process_status

  function repeated(name) result(values)
    character(*), intent(in) :: name
    real(c_float), allocatable :: values(:, :)

    values = reshape(spread(read_matrix(name, 6), 3, repeats), [6, rows * repeats])
  end function repeated

  subroutine one_thread(path)
    character(*), intent(in) :: path
    type(twin_model) :: net
    real(c_float), allocatable :: y(:, :)
    integer :: threads

    allocate(y(6, rows * repeats))
    call omp_set_num_threads(3)
    call net%load(path)
    threads = process_status('Threads:')
    call net%predict(x=repeated('x'), y=y)
    call check(process_status('Threads:') == threads, 'a call starts no thread')
    call check(omp_get_max_threads() == 3, "the host's thread count is as it was")
    call net%close()
  end subroutine one_thread

  !> The cores that the calling thread may run on.
  character(200) function allowed_cores() result(line)
    integer :: unit

    !$omp critical
    open(newunit=unit, file='/proc/thread-self/status', action='read')
    line = ''
    do while (index(line, 'Cpus_allowed_list') /= 1)
      read(unit, '(a)') line
    end do
    close(unit)
    !$omp end critical
  end function allowed_cores

  subroutine openmp(path)
    character(*), intent(in) :: path
    integer, parameter :: rounds = 100
    type(twin_model) :: net
    type(tb_stats) :: stats
    real(c_float) :: x(6, rows), y(6, rows), expected(6, rows)
    character(200) :: cores
    integer :: round, n, stat

    x = read_matrix('x', 6)
    expected = read_matrix('y', 6)
    call net%load(path, device=device())
    !$omp parallel do num_threads(4) schedule(static, 1) private(y, n, stat, cores)
    do round = 1, rounds
      n = 1 + mod(round, 3)
      cores = allowed_cores()
      call net%predict(x=x(:, n + 1:2 * n), y=y(:, :n))
      call check_close(y(:, :n), expected(:, n + 1:2 * n), "a thread's columns")
      call net%predict(x=x(:, :n), y=y(:, :n + 1), stat=stat)
      call check(stat /= 0, "a thread's wrong shape is refused")
      call check(allowed_cores() == cores, 'a thread stays on its cores')
    end do
    stats = net%stats()
    call check(stats%calls == rounds, 'calls are counted over all threads')
    call net%close()
  end subroutine openmp

  !> The first call finds no OpenMP threads, and the second finds the host's.
  subroutine traps(path)
    character(*), intent(in) :: path
    type(twin_model) :: net
    real(c_float), allocatable :: x(:, :), y(:, :)
    logical :: halting(3), raised(3)
    character(16) :: system
    integer :: round

    ! On Windows, a new thread does not inherit traps.
    call get_environment_variable('OS', system)
    x = repeated('guarded/x')
    allocate(y, mold=x)
    call ieee_set_flag(ieee_usual, .false.)
    call ieee_set_halting_mode(ieee_usual, .true.)
    call net%load(path, device=device(), threads=merge(2, 1, device() == 'cpu'))
    do round = 1, 2
      call net%predict(x=x, y=y)
      call check_close(y, repeated('guarded/y'), 'a guarded result')
      !$omp parallel num_threads(merge(1, 2, system == 'Windows_NT')) private(halting, raised)
      call ieee_get_halting_mode(ieee_usual, halting)
      call ieee_get_flag(ieee_usual, raised)
      call check(all(halting) .and. .not. any(raised), "each of the host's threads has its traps, and no flag")
      !$omp end parallel
    end do
    call net%close()
  end subroutine traps

  subroutine steady_memory(path)
    character(*), intent(in) :: path
    type(twin_model) :: net
    real(c_float) :: x(6, rows), y(6, rows)
    integer :: swap, step, stat, warm_kib

    x = read_matrix('x', 6)
    warm_kib = 0
    do swap = -10, 60
      if (swap == 0) warm_kib = process_status('RssAnon:')
      call net%load(path)
      do step = 1, 100
        call net%predict(x=x(:, :1), y=y(:, :merge(2, 1, mod(step, 10) == 0)), stat=stat)
        call check(stat /= 0 .eqv. mod(step, 10) == 0, 'only the calls of a wrong shape are refused')
      end do
    end do
    call check(process_status('RssAnon:') - warm_kib < 600, 'swaps and calls keep under 10 KiB for each swap')
    call net%close()
  end subroutine steady_memory
end module host_promises
