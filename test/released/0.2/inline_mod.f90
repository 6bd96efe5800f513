!> Written by `tensorbridge generate --standalone`; do not edit. It holds the weights, and links to nothing.
!> It was made from this, by its SHA-256:
!>   57fdee4fa1a0c22d2fe970ceabe281915608cb007df355ec8dd91a19fda919d9  layer.tbm
!>
!> Each procedure is pure, and works on one row. Axes are in the reverse of Python's order.
module inline_mod
  use, intrinsic :: iso_c_binding, only: c_double, c_float
  implicit none
  private
  public :: inline_predict, inline_tangent, inline_adjoint, inline_jacobian

  interface inline_predict
    module procedure predict_row_own, predict_row_real64
  end interface inline_predict

  interface inline_tangent
    module procedure tangent_row_own, tangent_row_real64
  end interface inline_tangent

  interface inline_adjoint
    module procedure adjoint_row_own, adjoint_row_real64
  end interface inline_adjoint

  interface inline_jacobian
    module procedure jacobian_row_own, jacobian_row_real64
  end interface inline_jacobian

  integer, parameter :: sp = c_float

  !> For 'layer'
  real(c_float) :: w1(0:5)
  !$acc declare copyin(w1)
  !$omp declare target(w1)
  data w1(0:5) /0.25_sp, 0.5_sp, 0.75_sp, -0.25_sp, 0.125_sp, 0.0625_sp/

  !> For 'layer'
  real(c_float) :: w2(0:1)
  !$acc declare copyin(w2)
  !$omp declare target(w2)
  data w2(0:1) /0.1_sp, -0.2_sp/

  !> For 'layer'
  real(c_float) :: w3(0:5)
  !$acc declare copyin(w3)
  !$omp declare target(w3)
  data w3(0:5) /0.25_sp, 0.75_sp, 0.125_sp, 0.5_sp, -0.25_sp, 0.0625_sp/

  !> For 'tanh'
  real(c_float) :: w4(0:3)
  !$acc declare copyin(w4)
  !$omp declare target(w4)
  data w4(0:3) /1.0_sp, 0.0_sp, 0.0_sp, 1.0_sp/

contains

  pure recursive subroutine predict_row_own(x, y)
    !$acc routine seq
    !$omp declare target
    real(c_float), intent(in) :: x(3)   !< 'x' float32 [None, 3]
    real(c_float), intent(out) :: y(2)  !< 'y' float32 [None, 2]
    call predict_row(x, y)
  end subroutine predict_row_own

  pure recursive subroutine predict_row_real64(x, y)
    !$acc routine seq
    !$omp declare target
    real(c_double), intent(in) :: x(3)   !< 'x' float32 [None, 3]
    real(c_double), intent(out) :: y(2)  !< 'y' float32 [None, 2]
    real(c_float) :: flat1(0:2), flat2(0:1)
    integer :: i
    do i = 0, 2
      flat1(i) = real(x(1 + i), c_float)
    end do
    call predict_row(flat1, flat2)
    do i = 0, 1
      y(1 + i) = real(flat2(i), c_double)
    end do
  end subroutine predict_row_real64

  pure recursive subroutine predict_row(x, y)
    !$acc routine seq
    !$omp declare target
    real(c_float), intent(in) :: x(0:2)
    real(c_float), intent(out) :: y(0:1)
    real(c_float) :: sums_sp(0:1)
    integer :: i

    ! 'layer': product
    sums_sp(:1) = 0
    call add_product_sp(2, 3, w1(0), x(0), sums_sp)
    do i = 0, 1
      y(i) = tanh(sums_sp(i) + w2(i))
    end do
  end subroutine predict_row

  pure recursive subroutine tangent_row_own(x, x_tl, y_tl, y)
    !$acc routine seq
    !$omp declare target
    real(c_float), intent(in) :: x(3)             !< 'x' float32 [None, 3]
    real(c_float), intent(in) :: x_tl(3)          !< the tangent of x
    real(c_float), intent(out) :: y_tl(2)         !< the tangent of y
    real(c_float), intent(out), optional :: y(2)  !< 'y' float32 [None, 2]
    real(c_float) :: flat3(0:1)
    integer :: i
    call tangent_row(x, x_tl, flat3, y_tl)
    if (present(y)) then
      do i = 0, 1
        y(1 + i) = flat3(i)
      end do
    end if
  end subroutine tangent_row_own

  pure recursive subroutine tangent_row_real64(x, x_tl, y_tl, y)
    !$acc routine seq
    !$omp declare target
    real(c_double), intent(in) :: x(3)             !< 'x' float32 [None, 3]
    real(c_double), intent(in) :: x_tl(3)          !< the tangent of x
    real(c_double), intent(out) :: y_tl(2)         !< the tangent of y
    real(c_double), intent(out), optional :: y(2)  !< 'y' float32 [None, 2]
    real(c_float) :: flat1(0:2), flat2(0:2), flat3(0:1), flat4(0:1)
    integer :: i
    do i = 0, 2
      flat1(i) = real(x(1 + i), c_float)
    end do
    do i = 0, 2
      flat2(i) = real(x_tl(1 + i), c_float)
    end do
    call tangent_row(flat1, flat2, flat3, flat4)
    if (present(y)) then
      do i = 0, 1
        y(1 + i) = real(flat3(i), c_double)
      end do
    end if
    do i = 0, 1
      y_tl(1 + i) = real(flat4(i), c_double)
    end do
  end subroutine tangent_row_real64

  pure recursive subroutine tangent_row(x, x_tl, y, y_tl)
    !$acc routine seq
    !$omp declare target
    real(c_float), intent(in) :: x(0:2)
    real(c_float), intent(in) :: x_tl(0:2)
    real(c_float), intent(out) :: y(0:1)
    real(c_float), intent(out) :: y_tl(0:1)
    real(c_float) :: sums_sp(0:1)
    integer :: i

    ! 'layer': product
    sums_sp(:1) = 0
    call add_product_sp(2, 3, w1(0), x(0), sums_sp)
    do i = 0, 1
      y(i) = tanh(sums_sp(i) + w2(i))
    end do

    ! 'layer': product
    sums_sp(:1) = 0
    call add_product_sp(2, 3, w1(0), x_tl(0), sums_sp)
    do i = 0, 1
      y_tl(i) = merge(sums_sp(i) * (1.0_sp - (y(i) * y(i))), 0.0_sp, sums_sp(i) /= 0)
    end do
  end subroutine tangent_row

  pure recursive subroutine adjoint_row_own(x, y_ad, x_ad, y, accumulate)
    !$acc routine seq
    !$omp declare target
    real(c_float), intent(in) :: x(3)             !< 'x' float32 [None, 3]
    real(c_float), intent(in) :: y_ad(2)          !< the adjoint of y
    real(c_float), intent(inout) :: x_ad(3)       !< the adjoint of x
    real(c_float), intent(out), optional :: y(2)  !< 'y' float32 [None, 2]
    logical, intent(in), optional :: accumulate   !< add to the inputs' adjoints
    real(c_float) :: flat3(0:1), flat4(0:2)
    logical :: adding
    integer :: i
    adding = .false.
    if (present(accumulate)) adding = accumulate
    call adjoint_row(x, y_ad, flat3, flat4)
    if (present(y)) then
      do i = 0, 1
        y(1 + i) = flat3(i)
      end do
    end if
    do i = 0, 2
      if (adding) then
        x_ad(1 + i) = x_ad(1 + i) + flat4(i)
      else
        x_ad(1 + i) = flat4(i)
      end if
    end do
  end subroutine adjoint_row_own

  pure recursive subroutine adjoint_row_real64(x, y_ad, x_ad, y, accumulate)
    !$acc routine seq
    !$omp declare target
    real(c_double), intent(in) :: x(3)             !< 'x' float32 [None, 3]
    real(c_double), intent(in) :: y_ad(2)          !< the adjoint of y
    real(c_double), intent(inout) :: x_ad(3)       !< the adjoint of x
    real(c_double), intent(out), optional :: y(2)  !< 'y' float32 [None, 2]
    logical, intent(in), optional :: accumulate    !< add to the inputs' adjoints
    real(c_float) :: flat1(0:2), flat2(0:1), flat3(0:1), flat4(0:2)
    logical :: adding
    integer :: i
    adding = .false.
    if (present(accumulate)) adding = accumulate
    do i = 0, 2
      flat1(i) = real(x(1 + i), c_float)
    end do
    do i = 0, 1
      flat2(i) = real(y_ad(1 + i), c_float)
    end do
    call adjoint_row(flat1, flat2, flat3, flat4)
    if (present(y)) then
      do i = 0, 1
        y(1 + i) = real(flat3(i), c_double)
      end do
    end if
    do i = 0, 2
      if (adding) then
        x_ad(1 + i) = x_ad(1 + i) + real(flat4(i), c_double)
      else
        x_ad(1 + i) = real(flat4(i), c_double)
      end if
    end do
  end subroutine adjoint_row_real64

  pure recursive subroutine adjoint_row(x, y_ad, y, x_ad)
    !$acc routine seq
    !$omp declare target
    real(c_float), intent(in) :: x(0:2)
    real(c_float), intent(in) :: y_ad(0:1)
    real(c_float), intent(out) :: y(0:1)
    real(c_float), intent(out) :: x_ad(0:2)
    real(c_float) :: t1(0:1), sums_sp(0:2)
    integer :: i

    ! 'layer': product
    sums_sp(:1) = 0
    call add_product_sp(2, 3, w1(0), x(0), sums_sp)
    do i = 0, 1
      y(i) = tanh(sums_sp(i) + w2(i))
    end do

    ! 'tanh': map
    do i = 0, 1
      t1(i) = merge(y_ad(i) * (1.0_sp - (y(i) * y(i))), 0.0_sp, y_ad(i) /= 0)
    end do

    ! 'layer': product
    sums_sp(:2) = 0
    call add_product_sp(3, 2, w3(0), t1(0), sums_sp)
    do i = 0, 2
      x_ad(i) = sums_sp(i)
    end do
  end subroutine adjoint_row

  pure recursive subroutine jacobian_row_own(x, dy_dx, y)
    !$acc routine seq
    !$omp declare target
    real(c_float), intent(in) :: x(3)             !< 'x' float32 [None, 3]
    real(c_float), intent(out) :: dy_dx(2, 3)     !< the derivative of y by x
    real(c_float), intent(out), optional :: y(2)  !< 'y' float32 [None, 2]
    real(c_float) :: flat2(0:1)
    integer :: i
    call jacobian_row(x, flat2, dy_dx)
    if (present(y)) then
      do i = 0, 1
        y(1 + i) = flat2(i)
      end do
    end if
  end subroutine jacobian_row_own

  pure recursive subroutine jacobian_row_real64(x, dy_dx, y)
    !$acc routine seq
    !$omp declare target
    real(c_double), intent(in) :: x(3)             !< 'x' float32 [None, 3]
    real(c_double), intent(out) :: dy_dx(2, 3)     !< the derivative of y by x
    real(c_double), intent(out), optional :: y(2)  !< 'y' float32 [None, 2]
    real(c_float) :: flat1(0:2), flat2(0:1), flat3(0:5)
    integer :: i, j
    do i = 0, 2
      flat1(i) = real(x(1 + i), c_float)
    end do
    call jacobian_row(flat1, flat2, flat3)
    if (present(y)) then
      do i = 0, 1
        y(1 + i) = real(flat2(i), c_double)
      end do
    end if
    do i = 0, 2
      do j = 0, 1
        dy_dx(1 + j, 1 + i) = real(flat3(j + 2 * i), c_double)
      end do
    end do
  end subroutine jacobian_row_real64

  pure recursive subroutine jacobian_row(x, y, dy_dx)
    !$acc routine seq
    !$omp declare target
    real(c_float), intent(in) :: x(0:2)
    real(c_float), intent(out) :: y(0:1)
    real(c_float), intent(out) :: dy_dx(0:5)
    real(c_float) :: t1(0:5), t2(0:3), sums_sp(0:2)
    integer :: i, j

    ! 'layer': product
    sums_sp(:1) = 0
    call add_product_sp(2, 3, w1(0), x(0), sums_sp)
    do i = 0, 1
      y(i) = tanh(sums_sp(i) + w2(i))
    end do

    ! 'tanh': map
    do i = 0, 1
      t1(i) = 1.0_sp - (y(i) * y(i))
    end do

    ! 'tanh': map
    do i = 0, 1
      do j = 0, 1
        t2(j + 2 * i) = merge(w4(j + 2 * i) * t1(j), 0.0_sp, w4(j + 2 * i) /= 0)
      end do
    end do

    ! 'layer': product
    do i = 0, 1
      sums_sp(:2) = 0
      call add_product_sp(3, 2, w3(0), t2(2 * i), sums_sp)
      do j = 0, 2
        t1(j + 3 * i) = sums_sp(j)
      end do
    end do

    ! map
    do i = 0, 2
      do j = 0, 1
        dy_dx(j + 2 * i) = t1(3 * j + i)
      end do
    end do
  end subroutine jacobian_row

  pure recursive subroutine add_product_sp(n, depth, w, x, sums)
    !$acc routine seq
    !$omp declare target
    integer, intent(in) :: n, depth
    real(c_float), intent(in) :: w(n, depth), x(depth)
    real(c_float), intent(inout) :: sums(n)
    integer :: k
    do k = 1, depth - 3, 4
      sums = sums + w(:, k) * x(k) + w(:, k + 1) * x(k + 1) + w(:, k + 2) * x(k + 2) + w(:, k + 3) * x(k + 3)
    end do
    do k = depth - mod(depth, 4) + 1, depth
      sums = sums + w(:, k) * x(k)
    end do
  end subroutine add_product_sp
end module inline_mod
