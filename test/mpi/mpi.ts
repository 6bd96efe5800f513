/** Open MPI 4 and 5 have different names for oversubscription. The ranks talk through shared memory alone. */
export const ON_ANY_MACHINE = {
  OMPI_ALLOW_RUN_AS_ROOT: '1',
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: '1',
  OMPI_MCA_rmaps_base_oversubscribe: '1',
  PRTE_MCA_rmaps_default_mapping_policy: ':oversubscribe',
  OMPI_MCA_mpi_yield_when_idle: '1',
  OMPI_MCA_pml: 'ob1',
  OMPI_MCA_btl: '^tcp,openib,ofi,uct',
  UCX_TLS: 'sm,self',
  OMP_WAIT_POLICY: 'passive',
};
