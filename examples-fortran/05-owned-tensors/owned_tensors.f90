!> TensorFlow allocates its own outputs, so filling an array costs a copy. A tb_tensor takes the buffer over instead.
program owned_tensors
  use closure_mod, only: closure_model
  use tensorbridge, only: tb_stats, tb_tensor, tb_view
  implicit none (type, external)

  type(closure_model) :: net
  type(tb_tensor) :: owned
  type(tb_stats) :: before, after
  real :: x(8, 1000), copied(8, 1000)
  real, pointer :: forcing(:, :)

  call random_number(x)
  call net%load('models/lorenz96')

  call net%predict(x=x, forcing=copied)
  before = net%stats()
  print '(a, i0)', 'bytes copied out to an array: ', before%bytes_copied_out

  call net%predict(x=x, forcing=owned)
  after = net%stats()
  print '(a, i0)', 'bytes copied out to a tensor: ', after%bytes_copied_out - before%bytes_copied_out

  ! The tensor outlives its model, and tells its own shape. The pointer is good until the release.
  call net%close()
  call tb_view(owned, forcing)
  print '(a, 2(1x, i0))', 'its shape:', shape(forcing)
  print '(a, es8.1)', 'largest difference from the array:', maxval(abs(forcing - copied))
  call owned%release()
end program owned_tensors
