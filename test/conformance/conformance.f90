!> Checks one promise: conformance FOLDER PROMISE COPIES_OUT MODEL...
program conformance
  use array_promises, only: batches, counts, fixed_batch, kinds_and_axes, refusals, sections
  use checks, only: argument, check
  use host_promises, only: one_thread, openmp, steady_memory, traps
  use ownership_promises, only: chains, failed_swap, owned_output, swaps
  implicit none (type, external)

  character(1000), allocatable :: paths(:)
  logical :: copies_out
  integer :: i

  paths = [(argument(i), i = 4, command_argument_count())]
  copies_out = argument(3) == 'true'
  select case (argument(2))
  case ('counts')
    call counts(paths(1), copies_out)
  case ('sections')
    call sections(paths(1))
  case ('kinds-and-axes')
    call kinds_and_axes(paths(1))
  case ('batches')
    call batches(paths(1))
  case ('fixed-batch')
    call fixed_batch(paths(1))
  case ('refusals')
    call refusals(paths(1), copies_out)
  case ('owned-output')
    call owned_output(paths(1))
  case ('failed-swap')
    call failed_swap(paths(1), paths(2:))
  case ('swaps')
    call swaps(paths(1), paths(2:))
  case ('chains')
    call chains(paths)
  case ('one-thread')
    call one_thread(paths(1))
  case ('openmp')
    call openmp(paths(1))
  case ('traps')
    call traps(paths(1))
  case ('steady-memory')
    call steady_memory(paths(1))
  case default
    call check(.false., 'there is no promise '//trim(argument(2)))
  end select
end program conformance
