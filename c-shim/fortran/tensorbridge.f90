!> What a simulation uses beside its generated modules. docs/fortran.md is the reference.
module tensorbridge
  use tensorbridge_generated, only: tb_stats
  use tensorbridge_memory, only: tb_allocate, tb_deallocate
  use tensorbridge_tensors, only: tb_tensor
  use tensorbridge_views, only: tb_view, tb_view_read_only
  implicit none
  private

  public :: tb_allocate, tb_deallocate, tb_stats, tb_tensor, tb_view, tb_view_read_only
end module tensorbridge
