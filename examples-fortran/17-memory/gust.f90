!> A network with memory learned a drag that lags behind the wind. The simulation holds that memory, as one more field.
program gust
  use lagging_mod, only: lagging_model
  implicit none

  type(lagging_model) :: net
  real :: u(1, 2), dudt(1, 2), memory(8, 2), later(8, 2)
  integer :: step

  call net%load('lagging.tbm')
  memory = 0
  do step = 1, 6
    ! The first column has a gust that ends, and the second a steady wind.
    u(1, :) = [merge(1.8, 0.0, step <= 3), 1.0]
    call net%predict(wind=u, memory=memory, tendency=dudt, later=later)
    memory = later
    print '(2f7.3)', dudt
  end do
  call net%close()
end program gust
