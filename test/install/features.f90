!> Fields, derivatives, training and standalone source in one program. Its argument is a plan of y = x(1) + 2 x(2).
program features
  use, intrinsic :: iso_c_binding, only: c_double, c_float
  use fields_mod, only: fields_model
  use inline_mod, only: inline_predict
  implicit none (type, external)

  type(fields_model) :: net
  character(1000) :: path
  real(c_float) :: a(2, 1) = 3, b(2, 1) = 4, y(1, 2, 1) = 0, a_ad(2, 1), b_ad(2, 1), row(1)
  real(c_double) :: loss

  call get_command_argument(1, path)
  call net%load(path)
  call net%predict(a=a, b=b, y=y, where=reshape([.true., .false.], [2, 1]))
  call net%adjoint(a=a, b=b, y_ad=y, a_ad=a_ad, b_ad=b_ad)
  call net%set_optimizer('sgd')
  call net%train(a=a, b=b, y_target=0*y, loss=loss)
  call net%close()
  call inline_predict(x=[5.0_c_float, 1.0_c_float], y=row)
  print '(*(i0, :, 1x))', nint(y), nint(b_ad), nint(loss), nint(row)
end program features
