!> Reads the four weights of models.py's pair from its results.
module pair_weights
  use pair_mod, only: pair_model
  implicit none (type, external)
  private

  public :: weights_of

contains

  function weights_of(net) result(weights)
    type(pair_model), intent(in) :: net
    real :: weights(4), a(2, 2), b(1, 2)

    call net%predict(x=reshape([1.0, 0.0, 0.0, 1.0], [2, 2]), a=a, b=b)
    weights = [a(1, 1), a(2, 2), b]
  end function weights_of
end module pair_weights
