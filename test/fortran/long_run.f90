!> What a long run needs of a module. It runs among the plans that long-run.test.ts makes from models.py.
program long_run
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use tensorbridge, only: tb_tensor, tb_view
  use checks, only: check, check_refused
  use half_mod, only: half_model
  use layers_mod, only: layers_model
  use memory_mod, only: memory_model
  use noisy_grid_mod, only: noisy_grid_model
  use noisy_mod, only: noisy_model
  use pair_mod, only: pair_model
  use pair_weights, only: weights_of
  use remembers_mod, only: remembers_model
  implicit none

  character(1000) :: message
  integer :: stat, i

  call facts_and_units()
  call drawing()
  call batch_on_another_axis()
  call weighing_the_loss()
  call keeping_state()

contains

  subroutine check_close(got, expected, what)
    real, intent(in) :: got(:), expected(:)
    character(*), intent(in) :: what

    call check(all(abs(got - expected) <= 1e-5 * maxval(abs(expected))), what)
  end subroutine check_close

  subroutine facts_and_units()
    type(memory_model) :: net
    character(:), allocatable :: text

    text = net%describe(stat, message)
    call check_refused(stat, message, 'Call load')
    call net%load('memory.tbm')
    text = net%describe()
    call check(index(text, 'memory.onnx') > 0 .and. index(text, '0042') > 0, 'describe gives the facts: '//text)
    call check(text(len(text):) /= new_line(text), 'and ends with no empty line')
    call net%load('pascals.tbm', stat=stat, errmsg=message)
    call check_refused(stat, message, "'hPa'")
    call check_refused(stat, message, "'Pa'")
    call net%load('no-units.tbm')
    call net%close()
  end subroutine facts_and_units

  subroutine drawing()
    type(noisy_model) :: net
    type(noisy_grid_model) :: grid
    type(tb_tensor) :: owned
    real(real32), pointer, contiguous :: view(:, :)
    real(real32) :: x(2, 6), y(2, 6), again(2, 6)
    real(real64) :: u(3, 2, 2), v(3, 2, 2)
    integer :: ids(6)

    x = 0
    ids = [(10 * i, i = 1, 6)]
    call net%load('noisy.tbm', seed=42)
    call net%predict(x, y, step=7, row_ids=ids)
    call net%predict(x(:, 6:1:-2), again(:, 6:1:-2), step=7, row_ids=ids(6:1:-2))
    call check(all(abs(again(:, 2::2) - y(:, 2::2)) <= 0), "a row's draws follow its id")
    call net%predict(x, owned, step=7, row_ids=ids)
    call tb_view(owned, view)
    call check(all(abs(view - y) <= 0), 'into a tensor too')
    call owned%release()
    call net%predict(x, again, step=8, row_ids=ids)
    call check(all(abs(again - y) > 0), 'and the step')
    call net%predict(x(:, :0), again(:, :0), step=8, row_ids=ids(:0))
    call net%predict(x, again, stat, message, step=8)
    call check_refused(stat, message, 'come together')
    call net%predict(x, again, stat, message, step=8, row_ids=ids(:5))
    call check_refused(stat, message, 'row_ids')
    call net%close()

    call grid%load('noisy.tbm', seed=42)
    u = 0
    v = 9
    call grid%predict(u, v, where=reshape(ids /= 20, [3, 2]), step=7, row_ids=reshape(ids, [3, 2]))
    y(:, 2) = 9
    call check(all(abs([v] - [transpose(y)]) <= 0), 'on a masked grid, in the other kind and order of axes')
    call grid%close()
  end subroutine drawing

  !> h_next = h + x, for both layers of h.
  subroutine batch_on_another_axis()
    type(memory_model) :: net
    type(layers_model) :: layers
    real, dimension(3, 4, 5) :: x, y
    real, dimension(3, 4, 5, 2) :: h, h_next
    real, dimension(4, 5, 3) :: u, v, lower, upper
    real :: both(2, 4, 5, 3)
    logical :: ok(4, 5)

    x = reshape([(i, i = 1, size(x))], shape(x))
    h = reshape([(100 * i, i = 1, size(h))], shape(h))
    h_next = -1
    call net%load('memory.tbm')
    call check(len(net%rejections()) == 0, 'no rejections at first')
    call net%set_bounds(h_min=0 * h(:, 1, 1, :))
    h(2, 3, 4, 2) = -77
    call net%predict(x, h, y, h_next, valid=ok)
    call check(count(.not. ok) == 1 .and. .not. ok(3, 4) .and. all(nint(h_next(:, 3, 4, :)) == -1), 'one cell is rejected')
    h_next(:, 3, 4, :) = h(:, 3, 4, :) + spread(x(:, 3, 4), 2, 2)
    call check_close([h_next], [h + spread(x, 4, 2)], 'the grid stands where the batch stood')
    message = net%rejections()
    call check(index(message, 'h(2, 2)') > 0 .and. index(message, '-77') > 0, 'rejections names the element: '//trim(message))
    call net%close()

    u = reshape([x], shape(u))
    lower = 100 * u
    upper = 1000 * u
    call layers%load('memory.tbm')
    call layers%predict(x=u, lower=lower, upper=upper, y=v, h_next=both)
    call check_close([both(1, :, :, :), both(2, :, :, :), v], [101 * u, 1001 * u, 1001 * u], 'split before the batch')
    call layers%close()
  end subroutine batch_on_another_axis

  !> a = [w1 x1, w2 x2] and b = w3 x1 + w4 x2, from w = [1, 2, 3, 4]. With x = 1 and targets of 0, the loss is
  !> (1 + 4) / 2 + 49, and its gradient [1, 2, 14, 14].
  subroutine weighing_the_loss()
    real, parameter :: x(2, 1) = 1, a(2, 1) = 0, b(1, 1) = 0, start(4) = [1, 2, 3, 4]
    type(pair_model) :: net
    type(half_model) :: half
    real(real64) :: loss
    real :: spaced(3)

    call net%load('pair.tbm')
    call net%set_optimizer('sgd', rate=0.1)
    call net%train(x, a, b, loss, stat, message, a_weight=[1.0, 2.0, 3.0])
    call check_refused(stat, message, 'shape')
    call net%train(x, a, b, loss, stat, message, a_weight=x)
    call check_refused(stat, message, 'weight')
    spaced = [2, 0, 3]
    call net%train(x, a, b, loss, a_weight=spaced(::2), b_weight=0.5_real64)
    call check_close([real(loss), weights_of(net)], [31.5, start - 0.1 * [2, 6, 7, 7]], 'a row of weights, and a scalar')

    call net%load('pair.tbm')
    call net%set_optimizer('sgd', rate=1d0, clip=2d0)
    call net%train(x, a, b)
    call check_close(weights_of(net), start - 2 * [1, 2, 14, 14] / sqrt(397.0), 'clip')

    call half%load('pair.tbm')
    call half%set_optimizer('sgd', rate=0.1)
    call half%train(x, a, loss)
    call half%save('half.tbm')
    call net%load('half.tbm')
    call check_close([real(loss), weights_of(net)], [2.5, 0.9, 1.8, 3.0, 4.0], 'a module that leaves an output out')
    call half%close()
    call net%close()
  end subroutine weighing_the_loss

  !> y is x less the last call's x.
  subroutine keeping_state()
    type(remembers_model) :: net
    real :: x(4, 16), y(4, 16)

    x = 5
    call net%load('remembers.tbm')
    call net%predict(x, y)
    call net%save('state.tbm')
    call net%predict(3 * x, y)
    call net%load('state.tbm')
    call net%predict(x + 2, y)
    call check(all(nint(y) == 2), 'a restart has the saved state')
    call net%close()
  end subroutine keeping_state
end program long_run
